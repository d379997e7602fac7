//! A session's user, PID, IPC and mount namespaces.
//!
//! The holder is the first process of the PID namespace, so the kernel ends all of the session's
//! processes when the holder dies. The holder itself still sees all of the machine's files, which lets
//! it build each program's file system from the grants of the moment: see `view`.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt::Display;
use std::path::Path;
use std::{fs, io};

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::process::{Pid, Signal, WaitOptions, getegid, geteuid};
use rustix::thread::UnshareFlags;

use crate::os::MemoryFolders;

/// Enters new namespaces, and returns in a child that is their first process. The calling process waits
/// for that child, and exits as it did. This process must have only one thread.
pub(crate) fn enter_namespaces() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    let mut flags = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    // Root needs no user namespace, and in one would lose its access to other users' files.
    flags.set(UnshareFlags::NEWUSER, !user.is_root());
    // SAFETY: the flags do not include `FILES`, so every descriptor stays valid.
    step("creating the namespaces", unsafe { rustix::thread::unshare_unsafe(flags) })?;
    if !user.is_root() {
        let to_itself = |id: u32| format!("{id} {id} 1");
        let mapped = fs::write("/proc/self/setgroups", "deny")
            .and_then(|()| fs::write("/proc/self/uid_map", to_itself(user.as_raw())))
            .and_then(|()| fs::write("/proc/self/gid_map", to_itself(group.as_raw())));
        step("mapping the user", mapped)?;
    }
    // SAFETY: this process has one thread, so the child inherits no lock that is held.
    match Pid::from_raw(step("starting the first process", check(unsafe { libc::fork() }))?) {
        Some(child) => exit_like(child),
        None => Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?),
    }
}

fn exit_like(child: Pid) -> ! {
    let _ = rustix::thread::set_name(c"wharf-parent");
    let wait = || rustix::process::waitpid(Some(child), WaitOptions::empty());
    let status = rustix::io::retry_on_intr(wait).ok().flatten().map(|(_, status)| status);
    let code = status
        .and_then(|it| it.exit_status().or(it.terminating_signal().map(|signal| 128 + signal)));
    std::process::exit(code.unwrap_or(1))
}

/// Mounts what all of the session's programs share: their process list, PTYs and folders in memory.
pub(crate) fn mount_session_folders(memory: &MemoryFolders) -> io::Result<()> {
    // The machine's later mounts appear here, and nothing that is mounted here appears outside.
    let downstream = MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC;
    step("separating the mounts", mount_change("/", downstream))?;
    let plain = MountFlags::NOSUID | MountFlags::NODEV;
    let new = |kind: &str, at: &Path, flags, options: &CStr| {
        step(format_args!("mounting {}", at.display()), mount(kind, at, kind, flags, options))
    };
    new("proc", "/proc".as_ref(), plain | MountFlags::NOEXEC, c"")?;
    let pty_options = c"newinstance,ptmxmode=0666,mode=0620";
    new("devpts", "/dev/pts".as_ref(), MountFlags::NOSUID | MountFlags::NOEXEC, pty_options)?;
    fs::create_dir_all(&memory.0)?;
    new("tmpfs", &memory.0, plain, c"mode=0700")?;
    [memory.root(), memory.shared_memory(), memory.run()].iter().try_for_each(fs::create_dir)
}

/// Says in an error which step failed.
pub(super) fn step<T>(
    doing: impl Display,
    result: Result<T, impl Into<io::Error>>,
) -> io::Result<T> {
    result.map_err(|error| io::Error::other(format!("{doing} failed: {}", error.into())))
}

/// Turns the result of a libc call into a `Result`.
pub(super) fn check<T: PartialOrd + Default>(returned: T) -> io::Result<T> {
    if returned < T::default() { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
