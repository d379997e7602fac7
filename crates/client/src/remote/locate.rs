//! Finding the host for one call, and starting one if that is in order.

use std::ffi::OsString;
use std::fs::OpenOptions;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::Url;
use wharfd_config::{Home, Secret};

use crate::daemon::{self, Daemon, POLL, StartedBy, State};
use crate::token;

/// Time for one host to drain and the next to rebuild its index, yet less than a client's patience.
const PATIENCE: Duration = Duration::from_secs(40);
/// A longer `host.log` is set aside when a host starts.
const LONGEST_LOG: u64 = 8 << 20;
/// The variables that name files for the host, and may do so relative to the caller's folder.
const PATH_VARIABLES: &[&str] =
    &["WHARF_CONFIG", "KUBECONFIG", "SSL_CERT_FILE", "SSL_CERT_DIR", "TMPDIR"];

#[derive(Clone)]
pub enum Target {
    /// The host of this home. `program` is what starts one.
    Home {
        home: Home,
        program: PathBuf,
    },
    /// The host on this port of this machine.
    Port {
        home: Home,
        port: u16,
    },
    Url(Url),
}

/// What to do when no host runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Absent {
    Start,
    /// Start one only in place of one that died.
    Revive,
    Fail,
}

impl Target {
    /// Its URL, and the token for it. The home's token goes only to the process
    /// that holds the home's lock: anything else could be listening on a port that a host once had.
    pub(crate) async fn locate(&self, absent: Absent) -> Result<(String, Secret)> {
        let (base, token) = match self {
            Self::Home { home, program } => {
                let found = tokio::time::timeout(PATIENCE, find(home, program, absent)).await;
                let daemon =
                    found.context("The host is still starting or stopping. Call again")??;
                (daemon.url, token::read(home)?)
            }
            Self::Port { home, port } => match (daemon::state(home)?, token::from_env()?) {
                (State::Ready(daemon), _) if daemon.port == *port => {
                    (daemon.url, token::read(home)?)
                }
                (_, Some(token)) => (format!("http://127.0.0.1:{port}"), token),
                (_, None) => bail!(
                    "The host of {} is not on port {port}. Start it with `wharf serve --port \
                     {port}`, or set WHARF_TOKEN to reach another host there.",
                    home.path().display()
                ),
            },
            Self::Url(url) => {
                let token =
                    token::from_env()?.context("--url needs the host's token in WHARF_TOKEN.")?;
                (url.as_str().trim_end_matches('/').trim_end_matches("/mcp").to_owned(), token)
            }
        };
        Ok((base, token))
    }
}

async fn find(home: &Home, program: &PathBuf, absent: Absent) -> Result<Daemon> {
    let mut starting = None;
    loop {
        match daemon::state(home)? {
            State::Ready(daemon) => return Ok(daemon),
            State::Changing => {}
            // A replacement would lack the flags and variables that its owner gave it.
            State::Died(daemon) if daemon.started_by == StartedBy::User => bail!(
                "The host at {} was started by hand and has died, or stopped with turns to finish. \
                 Start it again with `wharf serve`, or run `wharf stop` to let clients start one.",
                daemon.url
            ),
            state
                if absent == Absent::Fail
                    || (absent == Absent::Revive && matches!(state, State::Stopped)) =>
            {
                bail!("No host is running. Start one with `wharf serve`.")
            }
            // Looked at again with the lock held, since its last holder may have started a host.
            _ if starting.is_none() => {
                starting = daemon::reserve_start(home)?;
            }
            _ => start(home, program).await?,
        }
        tokio::time::sleep(POLL).await;
    }
}

/// The value of a variable that holds a path or a list of them, with each made absolute.
fn with_absolute_paths(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    // A colon may also be part of one file's name.
    if Path::new(&value).exists() {
        return Some(std::path::absolute(value).ok()?.into());
    }
    let paths = std::env::split_paths(&value).map(|it| std::path::absolute(&it).unwrap_or(it));
    std::env::join_paths(paths).ok()
}

/// `WHARF_STORE`, which may name certificates relative to the caller's folder.
fn store_url() -> Option<String> {
    let (url, folder) = (std::env::var("WHARF_STORE").ok()?, std::env::current_dir().ok()?);
    Some(wharfd_config::resolve_tls_paths(&url, &folder))
}

/// Returns once a host is ready, be it this one or one that somebody started meanwhile.
async fn start(home: &Home, program: &PathBuf) -> Result<()> {
    let path = home.join("host.log");
    if path.metadata().is_ok_and(|log| log.len() > LONGEST_LOG) {
        std::fs::rename(&path, home.join("host.log.old"))?;
    }
    let mut log = OpenOptions::new().create(true).read(true).append(true).open(&path)?;
    let written_before = log.metadata()?.len();
    let mut host = tokio::process::Command::new(program)
        .args(["serve", "--port", "0", "--detached"])
        .env("WHARF_HOME", home.path())
        // It must not keep this folder busy, or depend on it once that is removed.
        .current_dir("/")
        .envs(PATH_VARIABLES.iter().filter_map(|name| Some((name, with_absolute_paths(name)?))))
        .envs(store_url().map(|url| ("WHARF_STORE", url)))
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .spawn()
        .with_context(|| format!("Cannot run {}", program.display()))?;
    loop {
        let exited = tokio::time::timeout(POLL, host.wait()).await.is_ok();
        match daemon::state(home)? {
            State::Ready(_) => return Ok(()),
            State::Changing if exited => return Ok(()),
            _ if exited => break,
            _ => {}
        }
    }
    let mut said = String::new();
    log.seek(SeekFrom::Start(written_before))?;
    log.take(4096).read_to_string(&mut said)?;
    bail!("The host did not start. {}", said.trim())
}
