//! Everything that touches a workspace: files, checkpoints and programs. Internal to Wharf: this
//! API is not offered to other programs.
//!
//! The entry point is [`Workspace::call`]. Its requests, replies and errors are serialisable, so
//! the code that serves them can run in the host's process or in a pod.
//!
//! A module may use only those in the rows below it:
//!
//! | Module | Job |
//! |---|---|
//! | `workspace` | Passes each request to `local` or `remote` |
//! | `remote` | The host's connection to a pod, and the worker in the pod |
//! | `local` | Dispatches each request to the function that serves it |
//! | `clone` | Making a clone, and moving commits between it and its source |
//! | `checkpoint` | Checkpoints, diffs and restores |
//! | `process` | Commands, terminals, and the holder process that owns them |
//! | `fs`, `sandbox` | The file tools and their jail; the paths that a program may access |
//! | `git`, `gateway` | Git's file formats; the proxy and the ports of a session that has its own network |
//! | `api`, `os` | The requests and replies; the calls that depend on the operating system |
//! | `settings`, `hidden`, `json_lines`, `threads`, `error` | Small parts that the others share |

#[cfg(not(target_os = "linux"))]
compile_error!("Wharf runs on Linux. The calls to port are in os/linux.rs.");

mod api;
mod checkpoint;
mod clone;
mod error;
#[cfg(test)]
mod fixture;
mod fs;
mod gateway;
mod git;
mod hidden;
mod json_lines;
mod local;
mod os;
mod process;
mod remote;
mod sandbox;
mod settings;
mod threads;
mod workspace;

pub use api::*;
pub use checkpoint::{after_freeing_memory, counted_paths, trim_pool};
pub use clone::is_script;
pub use error::{Error, ErrorKind, Result};
pub use fs::guidance::user_skill_folders;
pub use fs::managed::remove_tree;
pub use fs::project::{check_hidden, read_project_file};
pub use hidden::Hidden;
pub use os::Landlock;
pub use os::linux::{close_inherited_descriptors, landlock, reap_inherited, reset_signals};
pub use process::{
    has_holder, hold, limits_allowed, namespaces_allowed, try_limits, try_namespaces,
};
pub use remote::{POD_FOLDER, PodControl, idle, work};
pub use sandbox::find_repository;
pub use settings::{Limits, Resources, Settings};
pub use threads::on_blocking_pool;
pub use workspace::Workspace;
