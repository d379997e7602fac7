//! Drops the file descriptors and signal settings that a long-lived process inherits from its
//! parent, so that it neither keeps them in use nor passes them to a session's programs.
#![allow(unsafe_code)]

use std::os::fd::RawFd;
use std::ptr::{null, null_mut};

/// Closes every inherited descriptor but stdin, stdout and stderr. One may hold a lock, keep a pipe
/// from ending, or let a sandboxed program write to a file outside its sandbox.
pub fn close_inherited_descriptors() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > libc::STDERR_FILENO) {
        // SAFETY: this program opens everything with close-on-exec, so no Rust value owns a
        // descriptor that lacks the flag.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
}

/// Unblocks all signals, and gives ignored ones their default action. Threads inherit the mask, so
/// call it before any is started.
pub fn reset_signals() {
    /// Large enough for the kernel's `sigaction`, which starts with the handler.
    type Action = [usize; 8];
    const DEFAULT: Action = [libc::SIG_DFL; 8];
    const SET_BYTES: usize = 8;

    // Rust ignores `SIGPIPE` on purpose, and restores it in the programs that it starts.
    for signal in (1..=64).filter(|signal| *signal != libc::SIGPIPE) {
        // This is a raw system call because libc's wrapper rejects libc's two internal signals,
        // which `posix_spawn` leaves ignored.
        // SAFETY: each pointer is null or points to a whole `Action`, and no handler is installed.
        let exchange = |new: *const Action, old: *mut Action| unsafe {
            libc::syscall(libc::SYS_rt_sigaction, libc::c_long::from(signal), new, old, SET_BYTES)
        };
        let mut action = DEFAULT;
        exchange(null(), &mut action);
        if action[0] == libc::SIG_IGN {
            exchange(&DEFAULT, null_mut());
        }
    }
    // SAFETY: a set of all zeros is valid, and is the empty one.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), null_mut()) };
}
