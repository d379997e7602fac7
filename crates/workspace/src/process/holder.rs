//! `wharf hold`: the process that owns one session's programs, so that they outlive the host. It
//! starts with the first program, and exits soon after the last one ends.
//!
//! This file has the main loop. `requests.rs` serves each connection, and `program.rs` looks after
//! one running program, using `spawn.rs`, `output.rs` and `keyboard.rs`.
//!
//! The holder has only one thread. That keeps it small, and makes it sound to confine a child
//! between `fork` and `exec`.

mod keyboard;
mod output;
mod program;
mod requests;
mod spawn;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use rustix::process::Signal;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::sleep;

use self::requests::Holder;
use super::protocol::{Connection, KEY_FILE, SOCKET_FILE};
use crate::os::linux;

/// How long the holder waits with no program before it exits, because commands come in bursts.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);

/// Runs the holder of the session whose run folder this is. It prints an empty line once it is
/// listening, or else a line that says why it cannot start.
pub fn hold(folder: &Path) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = LocalSet::new().block_on(&runtime, serve(folder));
    result.inspect_err(|error| drop(writeln!(io::stdout(), "{error}")))
}

async fn serve(folder: &Path) -> io::Result<()> {
    rustix::process::setsid()?;
    linux::become_holder()?;
    // With a handler for SIGXFSZ, a file size limit fails the write instead of killing the holder.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let mut child_ended = signal(SignalKind::child())?;
    let mut terminated = signal(SignalKind::terminate())?;
    fs::create_dir_all(folder)?;
    let opened = File::open(folder)?;
    if opened.try_lock().is_err() {
        // The session has another holder.
        return Ok(());
    }
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(io::Error::other)?;
    let key = format!("{:032x}", u128::from_ne_bytes(random));
    let holder = Rc::new(Holder::new(folder, &key));
    // A holder removes its socket when it exits, so a leftover one means that it died and may have
    // left orphans.
    if fs::remove_file(folder.join(SOCKET_FILE)).is_ok() {
        holder.kill_all();
    }
    fs::write(folder.join(KEY_FILE), &key)?;
    let listener = UnixListener::bind(linux::short_path(&opened, SOCKET_FILE))?;
    let _ = writeln!(io::stdout());

    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    spawn_local(holder.clone().serve(Connection::new(stream)));
                }
                // The holder has run out of file descriptors, until a program ends.
                Err(_) => sleep(Duration::from_millis(50)).await,
            },
            _ = child_ended.recv() => drop(holder.reap()),
            _ = terminated.recv() => break,
            () = sleep(IDLE_TIMEOUT) => {
                // Each open connection has a reference to `holder`.
                let is_idle = !holder.reap() && Rc::strong_count(&holder) == 1;
                // If the run folder has been removed, no host can reach the holder again.
                if is_idle || opened.metadata().is_ok_and(|folder| folder.nlink() == 0) {
                    break;
                }
            }
        }
    }
    holder.kill_all();
    let _ = fs::remove_file(linux::short_path(&opened, SOCKET_FILE));
    holder.finish_all();
    Ok(())
}
