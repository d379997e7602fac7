//! The calls that depend on the operating system.

mod confinement;
#[cfg(target_os = "linux")]
pub(crate) mod linux;
pub(crate) mod stat;

pub use self::confinement::Landlock;
pub(crate) use self::confinement::{Grant, MemoryFolders, Mount, Rules};
