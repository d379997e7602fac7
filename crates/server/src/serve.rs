//! Starts and stops a host's server: check the settings, bind, write `daemon.json`, serve, drain.

mod listener;

use std::fs::File;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::serve::ListenerExt;
use futures::future::select_all;
use rustix::process::Resource;
use tokio::process::Command;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wharfd_client::daemon::{self, Daemon, StartedBy};
use wharfd_client::token;
use wharfd_config::{Config, Home};
use wharfd_host::{Cluster, Host, Table};

use crate::VERSION;
use crate::auth::{Authenticator, Oidc};
use crate::http::OriginCheck;
use crate::mcp::Factory;
use crate::router::router;

/// After the host has drained, how long the last responses have to reach their clients.
const RESPONSE_GRACE_PERIOD: Duration = Duration::from_millis(500);
/// For the check of the settings before a restart, which only reads files.
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);
/// Each waiting call holds a socket, so the usual limit is too low. This is no higher because child
/// processes inherit it, and some are slow when it is huge.
const OPEN_FILE_LIMIT: u64 = 65_536;

/// A host that is ready for calls.
pub struct Serving {
    pub daemon: Daemon,
    pub host: Arc<Host>,
    home: Home,
    signals: Signals,
    stop_accepting: CancellationToken,
    server: JoinHandle<std::io::Result<()>>,
    /// Keeps a second host from using the same home.
    _home_lock: File,
}

/// What the process should do once the host has drained.
#[derive(PartialEq, Eq)]
pub enum Next {
    Exit,
    Restart,
}

struct Signals {
    stop: [Signal; 3],
    restart: Signal,
}

/// Returns the error that would keep a host from starting with these settings and this process's
/// environment. It does not try the store, the cluster or the port.
pub fn check(config: Config, table: &Table) -> Result<()> {
    wharfd_host::check_sandbox(config.sandbox, config.network)?;
    table.check_roles(&config.roles).map_err(|reason| anyhow!(reason))?;
    OriginCheck::new(&config)?;
    Oidc::from_config(&config).map(drop)
}

/// Starts a host. Any error in its settings or its tool table is found before it binds.
pub async fn serve(
    home: Home,
    config: Config,
    table: Table,
    cluster: Option<Arc<dyn Cluster>>,
    started_by: StartedBy,
) -> Result<Serving> {
    let signals = Signals::install()?;
    raise_open_file_limit();
    let home_lock = daemon::lock(&home)?;
    let token = token::read_or_create(&home, wharfd_store::random_secret)?;
    let host = Host::open(home.clone(), config, table, cluster)?;
    let factory = Factory::new(host.clone()).map_err(|reason| anyhow!(reason))?;
    let origin_check = OriginCheck::new(&host.config)?;
    let authenticator = Authenticator::new(host.clone(), token)?;

    let configured = SocketAddr::new(host.config.bind, host.config.port);
    let listener = if started_by == StartedBy::Client {
        listener::bind_preferring_last_port(configured, &home)?
    } else {
        listener::bind(configured)?
    };
    let address = listener.local_addr()?;
    host.start(&listener::local_url(address)).await?;

    let stop_accepting = CancellationToken::new();
    let router = router(&host, origin_check.with_port(address.port()), authenticator, factory);
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let server = axum::serve(listener, router)
        .with_graceful_shutdown(stop_accepting.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());

    let daemon = Daemon {
        url: listener::local_url(address),
        port: address.port(),
        pid: std::process::id(),
        version: VERSION.into(),
        started_by,
        config: host.config.file.clone(),
        postgres: host.config.store.is_some(),
        instance: uuid::Uuid::now_v7().to_string(),
    };
    daemon::publish(&home, &daemon).context("cannot write daemon.json")?;
    Ok(Serving { daemon, host, home, signals, stop_accepting, server, _home_lock: home_lock })
}

impl Serving {
    /// Serves until a signal says to stop or restart, and then drains the host.
    ///
    /// `settings_check` runs the program that a restart would run, to check the settings as they are by
    /// then. If it fails, the restart is refused and the host keeps serving.
    pub async fn run(mut self, mut settings_check: Command) -> Next {
        let stop = select_all(self.signals.stop.iter_mut().map(|signal| Box::pin(signal.recv())));
        let restart = async {
            while self.signals.restart.recv().await.is_some() {
                let Err(why) = run_check(&mut settings_check).await else { break };
                tracing::warn!(why, "not restarting");
                let _ = daemon::refuse_restart(&self.home, &why);
            }
        };
        let next = tokio::select! {
            _ = stop => Next::Exit,
            () = restart => Next::Restart,
        };
        tracing::info!("draining");
        daemon::unpublish(&self.home);
        self.stop_accepting.cancel();
        let has_unfinished_turns = self.host.drain().await;
        let _ = tokio::time::timeout(RESPONSE_GRACE_PERIOD, self.server).await;
        // The turns must resume with the settings that the user gave this host. Leaving `daemon.json`
        // behind keeps a client from starting a host with other settings.
        if has_unfinished_turns && next == Next::Exit && self.daemon.started_by == StartedBy::User {
            let _ = daemon::publish(&self.home, &self.daemon);
        }
        next
    }
}

impl Signals {
    fn install() -> std::io::Result<Self> {
        // With a handler for SIGXFSZ, a write past the file size limit fails instead of killing the
        // process. The handler stays installed after its stream is dropped.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        Ok(Self {
            stop: [
                signal(SignalKind::terminate())?,
                signal(SignalKind::interrupt())?,
                signal(SignalKind::hangup())?,
            ],
            restart: signal(SignalKind::user_defined2())?,
        })
    }
}

/// The error says why the host cannot restart.
async fn run_check(command: &mut Command) -> Result<(), String> {
    match tokio::time::timeout(CHECK_TIMEOUT, command.kill_on_drop(true).output()).await {
        Ok(Ok(output)) if output.status.success() => Ok(()),
        Ok(Ok(output)) => Err(String::from_utf8_lossy(&output.stderr).trim().into()),
        Ok(Err(error)) => Err(format!(
            "cannot run its program {:?}: {error}. If Wharf has moved, run `wharf stop` first",
            command.as_std().get_program()
        )),
        Err(_) => Err("the check of its settings timed out".into()),
    }
}

fn raise_open_file_limit() {
    let mut limit = rustix::process::getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(OPEN_FILE_LIMIT).min(OPEN_FILE_LIMIT);
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = rustix::process::setrlimit(Resource::Nofile, limit);
}
