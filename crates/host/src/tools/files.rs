//! The file tools. The workspace does their work, so all that is here is what each declares.

use std::sync::Arc;

use wharfd_protocol::Result;
use wharfd_protocol::tools::{DeleteFile, EditFile, Edited, MoveFile, ReadFile, WriteFile};
use wharfd_workspace::Operation;

use crate::call::{Call, Effect, FileRead, FileWrite};
use crate::session::Session;

pub(super) const READS: Effect<ReadFile> = Effect::ReadsFile(|read| FileRead {
    path: read.path.clone(),
    from_start: read.cursor.is_none() && read.offset.is_none_or(|line| line <= 1),
});
pub(super) const REPLACES: Effect<WriteFile> =
    Effect::WritesFiles(|write| FileWrite::Replace(write.path.clone()));
pub(super) const EDITS: Effect<EditFile> =
    Effect::WritesFiles(|edit| FileWrite::Edit(edit.path.clone()));
pub(super) const MOVES: Effect<MoveFile> =
    Effect::WritesFiles(|it| FileWrite::Move { from: it.from.clone(), to: it.to.clone() });
pub(super) const DELETES: Effect<DeleteFile> =
    Effect::WritesFiles(|delete| FileWrite::Delete(delete.path.clone()));

/// The handler of a tool whose input is itself a request to the workspace.
pub(super) async fn forward<O: Operation>(
    call: Call,
    session: Arc<Session>,
    operation: O,
) -> Result<O::Output> {
    call.operate(&session, operation).await
}

/// A program that calls the tool relies on an exact match. A model often misquotes spaces.
pub(super) async fn edit(call: Call, session: Arc<Session>, edit: EditFile) -> Result<Edited> {
    call.operate(&session, EditFile { is_tolerant: call.turn_id().is_some(), ..edit }).await
}
