//! Formats things for a person: tools' `results`, the `listing` of sessions, one session's `status`,
//! the `state` that both show, a diff's `stat`, a session's `events`, and a call that waits for
//! `approval`. Unlike the output of `--json`, this text may change between releases.

pub mod approval;
mod edits;
pub mod events;
pub mod listing;
pub mod results;
pub mod stat;
pub mod state;
pub mod status;
