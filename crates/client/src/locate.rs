//! Finds the host's URL and token for one call. `spawn` starts a host if none is running.

mod spawn;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use url::Url;
use wharfd_config::{Home, Secret};

use crate::daemon::{self, Daemon, POLL_INTERVAL, StartedBy, State};
use crate::token;

/// Long enough for one host to drain and the next to rebuild its index, and shorter than an MCP
/// client's own timeout.
const READY_TIMEOUT: Duration = Duration::from_secs(40);

/// Which host to call.
#[derive(Clone)]
pub enum Target {
    /// The host of this home. `program` is the binary that can start one.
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

/// When to start a host for a home that has none running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StartPolicy {
    Always,
    /// Only to replace a host that died.
    AfterCrash,
    Never,
}

pub(crate) struct Endpoint {
    /// Has no path and no trailing slash.
    pub url: String,
    pub token: Secret,
}

impl Target {
    /// Whether the host's paths are likely to be this machine's. A loopback address may still be a
    /// tunnel to another.
    pub fn is_on_this_machine(&self) -> bool {
        let Self::Url(url) = self else { return true };
        match url.host() {
            Some(url::Host::Domain(name)) => name == "localhost",
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    /// The home's token is sent only to the process that holds the home's lock, because any program
    /// could be listening on a port that a host once had.
    pub(crate) async fn locate(&self, policy: StartPolicy) -> Result<Endpoint> {
        let (url, token) = match self {
            Self::Home { home, program } => {
                let ready = tokio::time::timeout(READY_TIMEOUT, wait_for(home, program, policy));
                let daemon =
                    ready.await.context("The host is still starting or stopping. Call again")??;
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
                (base_url(url).to_owned(), token)
            }
        };
        Ok(Endpoint { url, token })
    }
}

/// A host's URL without the `/mcp` or the trailing slash that a user may have included.
pub fn base_url(url: &Url) -> &str {
    url.as_str().trim_end_matches('/').trim_end_matches("/mcp")
}

/// Waits until the home's host is ready, and starts one if the policy allows it.
async fn wait_for(home: &Home, program: &Path, policy: StartPolicy) -> Result<Daemon> {
    let mut start_lock = None;
    loop {
        match next_step(daemon::state(home)?, policy)? {
            Step::Connect(daemon) => return Ok(daemon),
            Step::Wait => {}
            // Check the state again after taking the lock, because the client that held it last may
            // have started a host.
            Step::Start if start_lock.is_none() => start_lock = daemon::try_start_lock(home)?,
            Step::Start => spawn::start_host(home, program).await?,
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

enum Step {
    Connect(Daemon),
    Wait,
    Start,
}

fn next_step(state: State, policy: StartPolicy) -> Result<Step> {
    Ok(match (state, policy) {
        (State::Ready(daemon), _) => Step::Connect(daemon),
        (State::Changing, _) => Step::Wait,
        // A replacement would lack the flags and variables that the user gave this host.
        (State::Died(daemon), _) if daemon.started_by == StartedBy::User => bail!(
            "The host at {} was started by hand and has died, or stopped with turns to finish. \
             Start it again with `wharf serve`, or run `wharf stop` to let clients start one.",
            daemon.url
        ),
        (_, StartPolicy::Never) | (State::Stopped, StartPolicy::AfterCrash) => {
            bail!("No host is running. Start one with `wharf serve`.")
        }
        (State::Died(_) | State::Stopped, _) => Step::Start,
    })
}
