//! The session's repository of checkpoints. Everything here is a stored format, which later
//! releases must be able to read.
//!
//! `objects` stores git objects in a `pack`. A `tree` and a `plan` are kinds of object.
//! `placeholders` has two side tables, for what is learned later about paths that were left out.
//! `tidy` merges packs and removes leftovers, and `lock` keeps it apart from every other use. `sharing` lets
//! several sessions use one copy of a pack. A `journal` holds a cache, whose format may change.

mod durable;
mod id;
pub(super) mod journal;
pub(super) mod lock;
pub(super) mod objects;
mod pack;
pub(super) mod placeholders;
pub(super) mod plan;
pub(super) mod sharing;
pub(super) mod tidy;
pub(super) mod tree;

pub(super) use self::id::{Id, Kind};

#[cfg(test)]
mod tests;
