//! The file tools, and the jail that keeps every path inside the workspace.
//!
//! Start at `jail`, which every operation goes through. The tools are in `read`, `files` (write,
//! move and delete), `edit`, `list` and `search`. Changes go through `atomic` and `staged`.
//! Listing and searching use `walk`, which filters by `glob`, `ignores` and `tracked`.
//!
//! The rest are not tools. `guidance` and `project` read a project's rules and settings, `versions`
//! detects changed files, `mirror` writes the copy of the log, and `managed` removes Wharf's own folders.

pub(crate) mod atomic;
pub(crate) mod edit;
mod encoding;
pub(crate) mod files;
mod glob;
pub(crate) mod guidance;
pub(crate) mod ignores;
pub(crate) mod jail;
pub(crate) mod list;
pub(crate) mod managed;
pub(crate) mod mirror;
mod nearest;
pub(crate) mod project;
pub(crate) mod read;
mod reencode;
pub(crate) mod search;
pub(crate) mod staged;
pub(crate) mod tracked;
mod versions;
pub(crate) mod walk;
