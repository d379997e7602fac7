//! What a session's commands may reach. `docs/security.md` gives the policy and its limits.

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
