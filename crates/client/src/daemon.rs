//! How clients and the host of a home find each other, through files in the home.
//!
//! | File | Purpose |
//! |---|---|
//! | `host.lock` | Locked by the running host, so that a home has only one |
//! | `daemon.json` | The host's address. The host writes it when ready, and removes it when stopping |
//! | `start.lock` | Locked by the client that is starting or restarting the host |
//! | `restart.refused` | The host's reason for refusing to restart |
//! | `restart.ssh-agent` | The SSH agent's socket in the shell that asked for the restart |

#[cfg(test)]
mod tests;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::fs::FlockOperation;
use rustix::process::{Flock, FlockType, Pid, Signal};
use serde::{Deserialize, Serialize};
use wharfd_config::Home;
use wharfd_protocol::SSH_AUTH_SOCK;

const LOCK: &str = "host.lock";
const RECORD: &str = "daemon.json";
const REFUSAL: &str = "restart.refused";
const SSH_AGENT: &str = "restart.ssh-agent";
/// Clients poll, because a change to another process's lock sends no notification.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// How long a restarting host may go without its lock.
const EXEC_TIMEOUT: Duration = Duration::from_secs(10);

/// The content of `daemon.json`. Fields are only ever added, so that any two versions can read each other's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Daemon {
    /// Has no path. The MCP endpoint is at `/mcp`.
    pub url: String,
    pub port: u16,
    pub pid: u32,
    pub version: String,
    pub started_by: StartedBy,
    /// The config file, if it is not the home's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<PathBuf>,
    /// Whether the store is Postgres. The store's URL is left out, because it may hold a password.
    #[serde(default)]
    pub postgres: bool,
    /// Differs for each start, because a restart keeps the pid.
    #[serde(default)]
    pub instance: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartedBy {
    /// A bridge or a command that found no host running.
    #[serde(rename = "bridge")]
    Client,
    /// Someone who ran `wharf serve`, or a service manager.
    #[serde(rename = "hand", other)]
    User,
}

pub enum State {
    Ready(Daemon),
    /// A host holds the lock, and is starting or stopping.
    Changing,
    /// The last host crashed, or stopped with unfinished turns.
    Died(Daemon),
    Stopped,
}

pub fn state(home: &Home) -> io::Result<State> {
    let record = std::fs::read(home.join(RECORD)).ok();
    let record = record.and_then(|json| serde_json::from_slice::<Daemon>(&json).ok());
    // Query the lock after reading the record, so that a record is trusted only if the process that
    // holds the lock wrote it.
    Ok(match (lock_owner(home)?, record) {
        (Some(lock), Some(daemon))
            if lock.pid.is_none_or(|pid| pid.as_raw_pid().cast_unsigned() == daemon.pid) =>
        {
            State::Ready(daemon)
        }
        (Some(_), _) => State::Changing,
        (None, Some(daemon)) if home.join(RECORD).exists() => State::Died(daemon),
        (None, _) => State::Stopped,
    })
}

/// Stops the host and waits for it to exit. Returns false if none was running.
pub async fn stop(home: &Home) -> Result<bool> {
    let pid = signal(home, Signal::TERM)?;
    while pid.is_some() && lock_owner(home)?.is_some_and(|lock| lock.pid == pid) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    if let State::Died(_) = state(home)? {
        unpublish(home);
    }
    Ok(pid.is_some())
}

/// Tells the host to drain and `exec` its binary again, and waits until it is ready.
pub async fn restart(home: &Home) -> Result<()> {
    // The host's lock is free during the `exec`, so hold the start lock to keep other clients from
    // starting a host then.
    let _start_lock = loop {
        match try_start_lock(home)? {
            Some(lock) => break lock,
            None => tokio::time::sleep(POLL_INTERVAL).await,
        }
    };
    let State::Ready(old) = state(home)? else { bail!("the host is not ready. Try again") };
    let take_refusal = || {
        let why = std::fs::read_to_string(home.join(REFUSAL)).ok()?;
        std::fs::remove_file(home.join(REFUSAL)).ok().map(|()| why)
    };
    take_refusal();
    if let Some(socket) = std::env::var(SSH_AUTH_SOCK).ok().filter(|socket| !socket.is_empty()) {
        write_atomically(home, SSH_AGENT, &socket)?;
    }
    let pid = signal(home, Signal::USR2)?.context("the host has stopped")?;
    let mut last_seen = Instant::now();
    while last_seen.elapsed() < EXEC_TIMEOUT && rustix::process::test_kill_process(pid).is_ok() {
        if let Some(why) = take_refusal() {
            bail!(
                "the host was not restarted, because it would fail to start. It is still running.\n{}",
                why.trim()
            );
        }
        match state(home)? {
            State::Ready(new) if new.instance != old.instance => return Ok(()),
            State::Ready(_) | State::Changing => last_seen = Instant::now(),
            State::Died(_) | State::Stopped => {}
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    bail!("the host did not come back. Its output, or host.log in its home, says why")
}

/// Takes the lock that a client needs to start a host. Returns `None` if another process has it.
pub(crate) fn try_start_lock(home: &Home) -> io::Result<Option<File>> {
    let lock = File::create(home.join("start.lock"))?;
    Ok(lock.try_lock().is_ok().then_some(lock))
}

/// Signals the process that owns the lock. The pid in a stale record could be another program's.
fn signal(home: &Home, signal: Signal) -> Result<Option<Pid>> {
    let Some(lock) = lock_owner(home)? else { return Ok(None) };
    let pid = lock.pid.context("the host runs in another container: signal it there")?;
    rustix::process::kill_process(pid, signal).context("cannot signal the host")?;
    Ok(Some(pid))
}

/// The host itself must not call this, because closing the file would release its POSIX lock.
fn lock_owner(home: &Home) -> io::Result<Option<Flock>> {
    match File::open(home.join(LOCK)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => Ok(rustix::process::fcntl_getlk(file?, &FlockType::WriteLock.into())?),
    }
}

/// Locks the home until the file is dropped. It is a POSIX lock, because child processes do not
/// inherit one, and other processes can ask who owns it without taking it.
pub fn lock(home: &Home) -> Result<File> {
    let path = home.join(LOCK);
    let file = OpenOptions::new().create(true).append(true).open(&path);
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    match rustix::fs::fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
        Ok(()) => Ok(file),
        Err(rustix::io::Errno::AGAIN | rustix::io::Errno::ACCESS) => {
            let place = match state(home)? {
                State::Ready(daemon) => format!(" (pid {}, at {})", daemon.pid, daemon.url),
                _ => String::new(),
            };
            bail!(
                "a host already runs on {}{place}. End it with `wharf stop`, or set another WHARF_HOME",
                home.path().display()
            )
        }
        Err(error) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
    }
}

/// Writes `daemon.json`.
pub fn publish(home: &Home, daemon: &Daemon) -> io::Result<()> {
    write_atomically(home, RECORD, &serde_json::to_string(daemon)?)
}

/// Leaves the reason for the client that waits in [`restart`].
pub fn refuse_restart(home: &Home, why: &str) -> io::Result<()> {
    write_atomically(home, REFUSAL, why)
}

/// The variable that the restarting host should set, because each login has a new SSH agent.
pub fn take_ssh_agent(home: &Home) -> Option<(&'static str, String)> {
    let socket = std::fs::read_to_string(home.join(SSH_AGENT)).ok()?;
    std::fs::remove_file(home.join(SSH_AGENT)).ok()?;
    Some((SSH_AUTH_SOCK, socket.trim_end_matches('\n').into()))
}

fn write_atomically(home: &Home, name: &str, line: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(home.path())?;
    writeln!(file, "{line}")?;
    Ok(file.persist(home.join(name)).map(drop)?)
}

/// Removes `daemon.json`.
pub fn unpublish(home: &Home) {
    let _ = std::fs::remove_file(home.join(RECORD));
}

/// The config file that the running host uses, or that a new one would. `None` means the default.
pub fn config_file(home: &Home) -> io::Result<Option<PathBuf>> {
    let in_use = if let State::Ready(daemon) = state(home)? { daemon.config } else { None };
    Ok(in_use.or_else(|| std::env::var_os("WHARF_CONFIG").map(PathBuf::from)))
}
