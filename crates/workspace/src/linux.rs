//! Every call that only Linux has. A port starts here.

mod confine;
mod processes;

pub(crate) use self::confine::{Confiner, abilities, scope_signals};
pub use self::processes::reap_inherited;
pub(crate) use self::processes::{
    OWN_PROGRAM, Tree, adopt_orphans, die_with_parent, kill_tree, short_path,
};
