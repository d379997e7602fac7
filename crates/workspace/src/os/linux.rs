//! Every call that only Linux has. A port to another system starts here.

mod cgroup;
mod confine;
mod files;
mod inheritance;
mod inotify;
mod namespaces;
mod network;
mod processes;
mod session_sandbox;
mod view;

pub(crate) use self::cgroup::{Delegated, LimitsMet, SessionGroup, missing_limits};
pub(crate) use self::confine::Confiner;
pub use self::confine::landlock;
pub(crate) use self::files::{
    is_local, open_without_links, open_without_waiting, read_without_waiting, sync_file_system,
};
pub use self::inheritance::{close_inherited_descriptors, reset_signals};
pub(crate) use self::inotify::{Inotify, Report, Watches};
pub(crate) use self::namespaces::{enter_namespaces, mount_session_folders};
pub(crate) use self::network::{NetworkNamespace, listening_below, listening_here};
pub use self::processes::reap_inherited;
pub(crate) use self::processes::{
    OWN_PROGRAM, become_holder, descendants, die_with_parent, is_alone, kill_tree,
    prefer_for_oom_kill, short_path, started_with,
};
pub(crate) use self::session_sandbox::SessionSandbox;
