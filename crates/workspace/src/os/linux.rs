//! Every call that only Linux has. A port to another system starts here.

mod confine;
mod files;
mod inheritance;
mod processes;

pub(crate) use self::confine::{Confiner, abilities, scope_signals};
pub(crate) use self::files::{
    is_local, open_without_links, open_without_waiting, read_without_waiting, sync_file_system,
};
pub use self::inheritance::{close_inherited_descriptors, reset_signals};
pub use self::processes::reap_inherited;
pub(crate) use self::processes::{
    OWN_PROGRAM, become_holder, die_with_parent, is_alone, kill_tree, short_path, started_with,
};
