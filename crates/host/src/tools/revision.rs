//! The revision that `session_diff` gives, with which a later call insists on the files that were reviewed.

use sha2::{Digest, Sha256};
use wharfd_protocol::{Code, Result};
use wharfd_store::Summary;

use crate::session::Session;

/// Identifies the session's changes and its `HEAD`. Ignored files have no part in it.
pub(super) fn revision(session: &Session, summary: &Summary) -> String {
    let digest = summary.work.standing.as_ref().map_or("", |standing| &standing.digest);
    let head = session.head_in(summary).unwrap_or_default();
    // If the changes could not be counted, only the checkpoint tells them apart.
    let tree = summary.tree.as_deref().filter(|_| summary.work.is_uncounted);
    let parts = [Some(digest), head.commit.as_deref(), head.merging.as_deref(), tree];
    hex::encode(&Sha256::digest(parts.map(Option::unwrap_or_default).join(" "))[..8])
}

pub(super) fn check_revision(session: &Session, reviewed: Option<&str>) -> Result<()> {
    if reviewed.is_none_or(|it| it.trim() == revision(session, &session.summary())) {
        return Ok(());
    }
    Err(Code::EditConflict.because(
        "Nothing was changed. The session's files or commits are not as they were at that revision. \
         Review them again with session_diff, and pass its revision.",
    ))
}
