//! Checkpoints of a workspace, and what is made of them: diffs, restores, merges and clones.
//!
//! A checkpoint is a git tree in a bare repository of the session's own. The files are read through
//! the jail and git never looks at the workspace, so no hook, filter or attribute has a say.

mod budget;
mod cache;
mod clone;
mod compare;
mod cutoffs;
mod durable;
mod fingerprint;
mod left_behind;
mod merge;
mod objects;
mod pack;
mod patch;
mod plan;
mod restore;
mod revealed;
mod scan;
mod scope;
mod stamp;
mod tree;
mod unheld;

pub(crate) use self::clone::{clone, share_checkpoints};
pub(crate) use self::durable::sync_tree;
pub(crate) use self::patch::diff;
pub(crate) use self::plan::plan;
pub(crate) use self::restore::restore;
pub(crate) use self::scan::{catch_up, checkpoint, forget_ignored};
