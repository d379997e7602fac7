//! A clone: a private copy of a work tree, with a repository that behaves like its source's.
//!
//! The host never runs git on a source or a clone, because their settings name programs. It runs the
//! scripts in `scripts/` in the sandbox instead, and reads their results as untrusted files.
//!
//! | Module | Job |
//! |---|---|
//! | `create` | Makes a clone. It uses `files`, `repository` and `config` |
//! | `include` | Copies the ignored paths that the project asks for |
//! | `history` | Finds a clone's base, and merges and lands commits |
//! | `unsaved` | Finds commits that would be lost with a clone |
//! | `source`, `objects` | Describes the source's repositories, and lends their objects |
//! | `script` | Runs a script |

mod config;
mod create;
mod files;
mod history;
mod include;
mod objects;
mod repository;
mod script;
mod source;
mod unsaved;

pub(crate) use self::create::{create, record_start};
pub(crate) use self::files::copy_agent_home;
pub(crate) use self::history::{
    check_apply, commit, count_behind, fetch, find_base, find_branch, list_conflicts, merge,
    publish, reset_head,
};
pub(crate) use self::include::copy_included;
pub use self::script::is_script;
pub(crate) use self::unsaved::has_unsaved_commits;
