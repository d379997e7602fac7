//! The workspace tools: each passes its input through the seam, and words its result for a model.

use std::sync::Arc;

use wharfd_workspace::Operation;

use crate::session::Session;
use crate::{Call, Result};

pub(super) async fn operate<O: Operation>(
    call: Call,
    session: Arc<Session>,
    operation: O,
) -> Result<O::Output> {
    call.operate(&session, operation).await
}
