//! The file tools, and the jail that keeps every path inside the workspace.

pub(crate) mod atomic;
pub(crate) mod edit;
mod encoding;
pub(crate) mod files;
mod glob;
pub(crate) mod ignores;
pub(crate) mod jail;
pub(crate) mod list;
pub(crate) mod mirror;
pub(crate) mod read;
pub(crate) mod search;
pub(crate) mod tracked;
mod versions;
pub(crate) mod walk;
