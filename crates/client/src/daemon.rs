//! The lock that makes a host the only one on its home, and `daemon.json`, which says where it is.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::fs::FlockOperation;
use rustix::process::{Flock, FlockType, Pid, Signal};
use serde::{Deserialize, Serialize};
use wharfd_config::Home;

const LOCK: &str = "host.lock";
const RECORD: &str = "daemon.json";
/// Where a host says why it will not restart.
const REFUSAL: &str = "restart.refused";
/// No event tells of another process's lock or file, so they are looked at this often.
pub(crate) const POLL: Duration = Duration::from_millis(5);
/// How long a restarting host may go without its lock.
const EXEC_TIME: Duration = Duration::from_secs(10);

/// `daemon.json`. Fields are only ever added, so that any two versions can read each other's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Daemon {
    /// Without a path: MCP is at `/mcp` below it.
    pub url: String,
    pub port: u16,
    pub pid: u32,
    pub version: String,
    pub started_by: StartedBy,
    /// The config file, if it is not the home's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<PathBuf>,
    /// Whether its store is Postgres. The URL may hold a password, so it is not here.
    #[serde(default)]
    pub postgres: bool,
    /// Tells this start from others under the same pid.
    #[serde(default)]
    pub instance: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartedBy {
    #[serde(rename = "bridge")]
    Client,
    #[serde(rename = "hand", other)]
    User,
}

pub enum State {
    Ready(Daemon),
    /// A host holds the lock, and is starting or stopping.
    Changing,
    /// The last host did not stop in good order, or left turns to finish.
    Died(Daemon),
    Stopped,
}

pub fn state(home: &Home) -> io::Result<State> {
    let record = std::fs::read(home.join(RECORD)).ok();
    let record = record.and_then(|json| serde_json::from_slice::<Daemon>(&json).ok());
    // The lock is asked last, so a record that is trusted was written by the process that holds it.
    Ok(match (holder(home)?, record) {
        (Some(lock), Some(daemon)) if lock.pid.is_none_or(|pid| is(pid, daemon.pid)) => {
            State::Ready(daemon)
        }
        (Some(_), _) => State::Changing,
        (None, Some(daemon)) if home.join(RECORD).exists() => State::Died(daemon),
        (None, _) => State::Stopped,
    })
}

/// Ends the host and waits until it is gone. False if none was running.
pub async fn stop(home: &Home) -> Result<bool> {
    let pid = signal(home, Signal::TERM)?;
    while pid.is_some() && holder(home)?.is_some_and(|lock| lock.pid == pid) {
        tokio::time::sleep(POLL).await;
    }
    if let State::Died(_) = state(home)? {
        unpublish(home);
    }
    Ok(pid.is_some())
}

/// Has the host drain and run its program again, in the same process, and waits until it is back.
pub async fn restart(home: &Home) -> Result<()> {
    // Between the two programs nobody holds the host's lock, and no client may take its place.
    let _reserved = loop {
        match reserve_start(home)? {
            Some(lock) => break lock,
            None => tokio::time::sleep(POLL).await,
        }
    };
    let State::Ready(old) = state(home)? else { bail!("the host is not ready. Try again") };
    let take_refusal = || {
        let why = std::fs::read_to_string(home.join(REFUSAL)).ok()?;
        std::fs::remove_file(home.join(REFUSAL)).ok().map(|()| why)
    };
    take_refusal();
    let pid = signal(home, Signal::USR2)?.context("the host has stopped")?;
    let mut last_seen = Instant::now();
    while last_seen.elapsed() < EXEC_TIME && rustix::process::test_kill_process(pid).is_ok() {
        if let Some(why) = take_refusal() {
            bail!(
                "the host serves on as it was, because it would not start again.\n{}",
                why.trim()
            );
        }
        match state(home)? {
            State::Ready(new) if new.instance != old.instance => return Ok(()),
            State::Ready(_) | State::Changing => last_seen = Instant::now(),
            State::Died(_) | State::Stopped => {}
        }
        tokio::time::sleep(POLL).await;
    }
    bail!("the host did not come back. Its output, or host.log in its home, says why")
}

/// The right to start a host, unless another process has it.
pub(crate) fn reserve_start(home: &Home) -> io::Result<Option<File>> {
    let lock = File::create(home.join("start.lock"))?;
    Ok(lock.try_lock().is_ok().then_some(lock))
}

/// The kernel names the lock's holder, so a stale record can never get a stranger signalled.
fn signal(home: &Home, signal: Signal) -> Result<Option<Pid>> {
    let Some(lock) = holder(home)? else { return Ok(None) };
    let pid = lock.pid.context("the host runs in another container: signal it there")?;
    rustix::process::kill_process(pid, signal).context("cannot signal the host")?;
    Ok(Some(pid))
}

fn is(pid: Pid, number: u32) -> bool {
    pid.as_raw_pid().cast_unsigned() == number
}

/// Not for the host itself to call: closing the file would give up its lock.
fn holder(home: &Home) -> io::Result<Option<Flock>> {
    match File::open(home.join(LOCK)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => Ok(rustix::process::fcntl_getlk(file?, &FlockType::WriteLock.into())?),
    }
}

/// Takes the home for this process. A POSIX lock, because children do not inherit one and others
/// can ask who holds it without taking it.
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

pub fn publish(home: &Home, daemon: &Daemon) -> io::Result<()> {
    write_whole(home, RECORD, &serde_json::to_string(daemon)?)
}

pub fn refuse_restart(home: &Home, why: &str) -> io::Result<()> {
    write_whole(home, REFUSAL, why)
}

fn write_whole(home: &Home, name: &str, line: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(home.path())?;
    writeln!(file, "{line}")?;
    Ok(file.persist(home.join(name)).map(drop)?)
}

pub fn unpublish(home: &Home) {
    let _ = std::fs::remove_file(home.join(RECORD));
}

/// The config file that the home's host has, or would have, if it is not the home's own.
pub fn config_file(home: &Home) -> io::Result<Option<PathBuf>> {
    let in_use = if let State::Ready(daemon) = state(home)? { daemon.config } else { None };
    Ok(in_use.or_else(|| std::env::var_os("WHARF_CONFIG").map(PathBuf::from)))
}
