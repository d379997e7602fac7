//! Decides which paths a session's programs may access. `os::linux` enforces the result, and
//! `docs/security.md` describes the policy and its limits.
//!
//! `policy` builds the rules. `installed` finds the system's and the user's programs, `caches`
//! provides the folders that programs write to, and `repository` finds the git folder around a
//! workspace. For a program that has namespaces, `mounts` lays out its file system, with its
//! `own_folders`, the `symlinks` that lead to granted paths, and copies of the `user_settings`.
//! `masks` covers the hidden paths in it, and `proxy_settings` leads tools to the gateway's proxy.

mod caches;
mod installed;
mod masks;
mod mounts;
mod own_folders;
mod policy;
mod proxy_settings;
mod repository;
mod symlinks;
mod user_settings;

pub(crate) use self::policy::{Needs, Policy};
pub use self::repository::find_repository;
