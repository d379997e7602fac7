//! `session_diff`: what a turn, or the whole session, has changed.

use std::sync::Arc;

use wharfd_protocol::tools::{Changed, SessionDiff};
use wharfd_protocol::{Code, Entry, Error, Event, Result, TurnId};
use wharfd_workspace::Diff;

use crate::call::Call;
use crate::session::{OwnChanges, Session};

/// A cursor holds the number of the last entry that the first page covered, so that later changes do
/// not shift the pages.
pub(super) async fn diff(
    call: Call,
    session: Arc<Session>,
    request: SessionDiff,
) -> Result<Changed> {
    call.policy().check_roots(&call.principal, &session)?;
    let (last, position) = match &request.cursor {
        Some(cursor) => parse_cursor(cursor).ok_or_else(|| {
            Code::InvalidArgument.because("cursor is not a next_cursor of session_diff.")
        })?,
        None => {
            let scanned = session.clone();
            // Use a task, so that a caller who leaves does not interrupt the checkpoint.
            let taken = call.services.tasks.spawn(async move {
                let checkpoints = scanned.checkpoints();
                checkpoints.take_whole(&*checkpoints.lock().await?).await
            });
            taken.await.map_err(Error::bug)??;
            (session.summary().last_seq, (0, 0))
        }
    };
    let OwnChanges { spans, gap } = changes(&session, request.turn_id, last).await?;
    let diff = Diff { spans, path: request.path, position, ..Diff::default() };
    let page = call.operate(&session, diff).await?;
    Ok(Changed {
        next_cursor: page.next.map(|(file, byte)| format!("d{last}.{file}.{byte}")),
        files: page.files,
        total_files: page.total_files,
        patch: page.patch,
        left_out: page.left_out,
        checkpoint_error: gap,
    })
}

fn parse_cursor(cursor: &str) -> Option<(u64, (usize, usize))> {
    let (last, position) = cursor.strip_prefix('d')?.split_once('.')?;
    let (file, byte) = position.split_once('.')?;
    Some((last.parse().ok()?, (file.parse().ok()?, byte.parse().ok()?)))
}

async fn changes(session: &Arc<Session>, turn: Option<TurnId>, last: u64) -> Result<OwnChanges> {
    match (turn, session.header.workspace.base()) {
        (Some(turn), _) => {
            session
                .checkpoints()
                .own_changes(turn.0, end_of(session, turn).await?.unwrap_or(last).min(last))
                .await
        }
        (None, None) => session.checkpoints().own_changes(1, last).await,
        // Every change in a clone is the session's own, as it is for session_apply.
        (None, Some(base)) => {
            let tree = session.summary_before(last + 1).await?.tree.clone();
            let spans = Vec::from_iter(tree.map(|tree| (base.to_owned(), tree)));
            Ok(OwnChanges { spans, gap: None })
        }
    }
}

/// The number of the entry that ended a turn, or `None` if it is still open.
pub(super) async fn end_of(session: &Session, turn: TurnId) -> Result<Option<u64>> {
    let found = session.read(move |log| {
        if log.entry(turn.0)?.is_none_or(|first| first.turn_id != Some(turn)) {
            return Ok(None);
        }
        for entry in log.entries() {
            if let Entry { seq, event: Event::TurnEnded { .. }, .. } = entry? {
                return Ok(Some(Some(seq)));
            }
        }
        Ok(Some(None))
    });
    found.await?.ok_or_else(|| no_such_turn(turn))
}

pub(super) fn no_such_turn(turn: TurnId) -> Error {
    Code::NotFound.because(format!("This session has no {turn}. session_history shows its turns."))
}
