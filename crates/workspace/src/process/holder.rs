//! `wharf hold`: the process that owns one session's programs, so that they outlive the host. It
//! starts with the first program, and exits soon after the last one ends.
//!
//! This file has the main loop. `requests.rs` serves each connection, and `program.rs` looks after
//! one running program, using `spawn.rs`, `output.rs` and `keyboard.rs`. `enclosure.rs` has what confines
//! the programs, and `incidents.rs` reports what that has stopped. `tape.rs` records an outside agent's turn.
//!
//! The holder works on one thread, which keeps it small. Views are built on another, and the gateway has
//! its own.

mod enclosure;
mod incidents;
mod keyboard;
mod output;
mod program;
mod requests;
mod spawn;
mod tape;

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

use self::enclosure::Enclosure;
use self::requests::Holder;
use super::folder::inputs_folder;
use super::protocol::{Connection, KEY_FILE, SOCKET_FILE};
use crate::os::MemoryFolders;
use crate::os::linux::{self, Delegated, SessionSandbox};

/// How long the holder waits with no program before it exits, because commands come in bursts.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);

/// Runs the holder of the session whose run folder this is. It prints an empty line once it is
/// listening, or else a line that says why it cannot start.
pub fn hold(folder: &Path, with_namespaces: bool, with_limits: bool) -> io::Result<()> {
    let run = || {
        rustix::process::setsid()?;
        let session_id = folder.file_name().unwrap_or_default().to_string_lossy();
        let group =
            with_limits.then(|| Delegated::claim()?.session_group(&session_id)).transpose()?;
        let sandbox =
            if with_namespaces { isolate(folder)? } else { SessionSandbox::without_namespaces() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        LocalSet::new().block_on(&runtime, serve(folder, Enclosure::new(folder, sandbox, group)))
    };
    run().inspect_err(|error| drop(writeln!(io::stdout(), "{error}")))
}

/// Returns in a new process, which is the first in the session's namespaces.
fn isolate(folder: &Path) -> io::Result<SessionSandbox> {
    linux::enter_namespaces()?;
    let memory = MemoryFolders::in_run_folder(folder);
    linux::mount_session_folders(&memory)?;
    SessionSandbox::with_namespaces(memory.root())
}

async fn serve(folder: &Path, enclosure: Enclosure) -> io::Result<()> {
    linux::become_holder()?;
    // With a handler for SIGXFSZ, a file size limit fails the write instead of killing the holder.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let mut child_ended = signal(SignalKind::child())?;
    let mut terminated = signal(SignalKind::terminate())?;
    fs::create_dir_all(inputs_folder(folder))?;
    let opened = File::open(folder)?;
    if opened.try_lock().is_err() {
        // The session has another holder.
        return Ok(());
    }
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(io::Error::other)?;
    let key = format!("{:032x}", u128::from_ne_bytes(random));
    let holder = Rc::new(Holder::new(folder, &key, enclosure));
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
