//! The files that are in a folder now, as opposed to those in a checkpoint.
//!
//! `read` looks at one path. `stat_hash` detects changes from metadata alone, and `content_hash`
//! from content. `fsync` makes a clone's files durable.

pub(super) mod content_hash;
pub(super) mod fsync;
pub(super) mod read;
pub(super) mod stat_hash;
