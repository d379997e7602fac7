//! A host's life: check everything, bind, announce, serve, drain.

use std::fs::File;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::serve::ListenerExt;
use rustix::process::Resource;
use tokio::net::{TcpListener, TcpSocket};
use tokio::process::Command;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wharfd_client::daemon::{self, Daemon, StartedBy};
use wharfd_client::token;
use wharfd_host::{Cluster, Config, Home, Host, Table};

use crate::auth::{Authenticator, Oidc};
use crate::{Factory, VERSION, http};

/// After the drain, how long the last replies get to leave.
const LAST_REPLIES: Duration = Duration::from_millis(500);
/// Checking the settings only reads files.
const TRIAL_TIME: Duration = Duration::from_secs(30);
/// Hundreds of clients may connect in the same instant.
const BACKLOG: u32 = 4096;
/// Each waiting call holds a socket. Children inherit the limit, and some are slow with a huge one.
const OPEN_FILES: u64 = 65_536;

/// A host that is ready for calls.
pub struct Serving {
    pub daemon: Daemon,
    pub host: Arc<Host>,
    home: Home,
    signals: [Signal; 3],
    restart: Signal,
    closing: CancellationToken,
    server: JoinHandle<std::io::Result<()>>,
    _lock: File,
}

/// Finds what would keep a host with these settings, and this process's variables, from starting. It
/// tries no store, cluster or port.
pub fn check(config: Config, table: &Table) -> Result<()> {
    wharfd_host::check_sandbox(config.sandbox, config.network)?;
    wharfd_host::check_roles(&config.roles, table).map_err(|fault| anyhow!(fault))?;
    http::OriginCheck::new(&config)?;
    Oidc::from_config(&config).map(drop)
}

/// Starts a host. Whatever is wrong with its settings or tools is found before it binds.
pub async fn serve(
    home: Home,
    config: Config,
    table: Table,
    cluster: Option<Arc<dyn Cluster>>,
    started_by: StartedBy,
) -> Result<Serving> {
    let kinds = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()];
    let signals = [signal(kinds[0])?, signal(kinds[1])?, signal(kinds[2])?];
    let restart = signal(SignalKind::user_defined2())?;
    // With a handler in place, a limit on file size fails the write and not the process.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    raise_open_files();
    let lock = daemon::lock(&home)?;
    let token = token::read_or_create(&home, wharfd_store::random_secret)?;
    let host = Host::open(home.clone(), config, table, cluster)?;
    let factory = Factory::new(host.clone()).map_err(|fault| anyhow!(fault))?;
    let origin_check = http::OriginCheck::new(&host.config)?;
    let authenticator = Authenticator::new(host.clone(), token)?;

    let wanted = SocketAddr::new(host.config.bind, host.config.port);
    // A host that clients start takes its last port if it can, so that an open dashboard finds it.
    let last_port =
        std::fs::read_to_string(home.join("port")).ok().filter(|_| started_by == StartedBy::Client);
    let again =
        last_port.and_then(|port| listen(SocketAddr::new(wanted.ip(), port.parse().ok()?)).ok());
    let listener = again.map_or_else(|| listen(wanted), Ok).map_err(|error| {
        anyhow!("cannot listen on {wanted}: {error}. Choose another --port (0 picks one) or --bind")
    })?;
    let port = listener.local_addr()?.port();
    if started_by == StartedBy::Client {
        let _ = std::fs::write(home.join("port"), port.to_string());
    }
    host.start().await?;

    let closing = CancellationToken::new();
    let router = http::router(&host, origin_check.with_port(port), authenticator, factory);
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let server =
        axum::serve(listener, router).with_graceful_shutdown(closing.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());

    let url = format!("http://{}", SocketAddr::new(reachable(wanted.ip()), port));
    let daemon = Daemon {
        url,
        port,
        pid: std::process::id(),
        version: VERSION.into(),
        started_by,
        config: host.config.file.clone(),
        postgres: host.config.store.is_some(),
        instance: uuid::Uuid::now_v7().to_string(),
    };
    daemon::publish(&home, &daemon).context("cannot write daemon.json")?;
    Ok(Serving { daemon, host, home, signals, restart, closing, server, _lock: lock })
}

/// What the process is to do once it has drained.
#[derive(PartialEq, Eq)]
pub enum Next {
    Exit,
    Restart,
}

impl Serving {
    /// Serves until a signal comes, then drains. It restarts only if `trial` succeeds, which is the
    /// program checking its settings as they are by then.
    pub async fn run(mut self, mut trial: Command) -> Next {
        let stop =
            futures::future::select_all(self.signals.iter_mut().map(|one| Box::pin(one.recv())));
        let restart = async {
            while self.restart.recv().await.is_some() {
                let tried = tokio::time::timeout(TRIAL_TIME, trial.kill_on_drop(true).output());
                let why = match tried.await {
                    Ok(Ok(tried)) if tried.status.success() => break,
                    Ok(Ok(tried)) => String::from_utf8_lossy(&tried.stderr).trim().to_owned(),
                    Ok(Err(error)) => format!("cannot run its program: {error}"),
                    Err(_) => "the check of its settings does not end".into(),
                };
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
        self.closing.cancel();
        let has_turns = self.host.drain().await;
        let _ = tokio::time::timeout(LAST_REPLIES, self.server).await;
        // Those turns need this host's settings, so no client may start another in its place.
        if has_turns && next == Next::Exit && self.daemon.started_by == StartedBy::User {
            let _ = daemon::publish(&self.home, &self.daemon);
        }
        next
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn reachable(bound: IpAddr) -> IpAddr {
    match bound {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        address => address,
    }
}

fn raise_open_files() {
    let mut limit = rustix::process::getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES);
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = rustix::process::setrlimit(Resource::Nofile, limit);
}
