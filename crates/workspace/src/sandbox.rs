//! Decides which paths a session's programs may access. `os::linux` enforces the result, and
//! `docs/security.md` describes the policy and its limits.
//!
//! `policy` builds the rules. `installed` finds the system's and the user's programs, `caches`
//! provides the folders that programs write to, and `repository` finds the git folder around a
//! workspace.

mod caches;
mod installed;
mod policy;
mod repository;

pub(crate) use self::policy::Policy;
pub use self::repository::find_repository;
use crate::os::{Abilities, linux};

/// `None` if this kernel has no usable sandbox.
pub fn sandbox_abilities() -> Option<Abilities> {
    linux::abilities()
}
