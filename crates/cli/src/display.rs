//! Formats things for a person: tools' `results`, a session's `events`, and a call that waits for
//! `approval`. Unlike the output of `--json`, this text may change between releases.

pub mod approval;
pub mod events;
pub mod results;
