//! Readers for git's own files: its configuration, refs and index. Git itself is never run here.

pub(crate) mod config;
pub(crate) mod head;
pub(crate) mod index;
#[cfg(test)]
pub(crate) mod testing;
