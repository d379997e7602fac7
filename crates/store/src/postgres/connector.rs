//! Opening a connection to Postgres as libpq would for the same URL.

use std::time::Duration;

use futures::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Socket};

use super::database::causes;
use super::tls::{Mode, Tls};
use super::url::Keys;

/// Session settings. A replica that is paused in a transaction must lose its locks before its lease
/// expires. `idle_in_transaction_session_timeout` covers a server that waits for the next statement, and
/// `tcp_user_timeout` covers one that waits for the replica to read a result. `lock_timeout` is shorter
/// than the client's own timeout, because a server that waits for a lock does not notice a closed client.
const OPTIONS: &str = "-c search_path=wharf -c synchronous_commit=on \
    -c default_transaction_isolation=read\\ committed \
    -c idle_in_transaction_session_timeout=5s -c tcp_user_timeout=5s -c lock_timeout=10s";
/// The default timeout for each server if the URL lists several, so that the next one is tried in time.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// The keys that the driver reads as libpq does.
const DRIVER_KEYS: &[&str] = &[
    "user",
    "dbname",
    "port",
    "connect_timeout",
    "tcp_user_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "channel_binding",
    "load_balance_hosts",
    "sslnegotiation",
];
/// Keys that Wharf cannot act on. They are accepted only with values that match what it does anyway.
const FIXED_KEYS: &[(&str, &[&str])] = &[
    ("client_encoding", &["UTF8", "UTF-8", "unicode", "auto"]),
    ("gssencmode", &["disable", "prefer"]),
    ("gssdelegation", &["0"]),
    ("min_protocol_version", &["3.0"]),
    ("max_protocol_version", &["3.0", "3.2", "latest"]),
    ("replication", &["false", "off", "no", "0"]),
];
/// These only tune GSSAPI, which is not used, and compression, which no supported server has.
const IGNORED_KEYS: &[&str] = &["krbsrvname", "gsslib", "sslcompression"];

type Connection = tokio_postgres::Connection<Socket, <Tls as MakeTlsConnect<Socket>>::Stream>;

#[derive(Clone)]
pub(super) struct Connector {
    config: Config,
    tls: Tls,
}

impl Connector {
    /// The error names the key that is invalid.
    pub fn new(url: &str) -> Result<Self, String> {
        let mut keys = Keys::parse(url)?;
        let hostaddr = keys.take("hostaddr");
        // The driver starts TLS only if `host` is set, so `hostaddr` stands in for it.
        let host = keys.take("host").or(hostaddr.clone()).ok_or("the URL names no host")?;
        let is_local = hostaddr.is_none() && host.split(',').all(|host| host.starts_with('/'));
        let tls = Tls::new(&mut keys, is_local)?;
        if tls.mode() != Mode::Disable && !tls.verifies() {
            tracing::warn!(
                "the Postgres server's certificate is not checked; add sslmode=verify-full to the URL"
            );
        }

        // Wharf writes, so a standby is of no use.
        let targets = [("any", "any"), ("read-write", "read-write"), ("primary", "read-write")];
        let target = keys.choice("target_session_attrs", &targets)?;
        let fallback_name = keys.take("fallback_application_name").unwrap_or("wharf".into());
        let options = format!("{OPTIONS} {}", keys.take("options").unwrap_or_default());
        let mut passed = vec![
            ("host", Some(host)),
            ("hostaddr", hostaddr),
            ("options", Some(options)),
            ("target_session_attrs", target.map(str::to_owned)),
            ("application_name", keys.take("application_name").or(Some(fallback_name))),
            ("keepalives_retries", keys.take("keepalives_count")),
        ];
        passed.extend(DRIVER_KEYS.iter().map(|key| (*key, keys.take(key))));
        let mut config = driver_config(passed)?;
        if let Some(password) = keys.password.take() {
            config.password(password);
        }
        if config.get_hosts().len() > 1 && config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }

        for (key, words) in FIXED_KEYS {
            keys.choice(key, &Vec::from_iter(words.iter().map(|word| (*word, ()))))?;
        }
        IGNORED_KEYS.iter().for_each(|key| drop(keys.take(key)));
        keys.finish()?;
        Ok(Self { config, tls })
    }

    /// The longest time that can be spent on unresponsive servers before the last one is tried.
    pub fn failover_time(&self) -> Duration {
        let each = self.config.get_connect_timeout().copied().unwrap_or_default();
        each.saturating_mul(self.config.get_hosts().len() as u32 - 1)
    }

    /// If the server's `pg_hba.conf` refuses the first attempt, `allow` retries with TLS and `prefer`
    /// retries without it.
    /// A certificate that fails its check never leads to a connection without TLS.
    pub async fn open(&self) -> Result<(Client, Connection), tokio_postgres::Error> {
        let (first, second) = match self.tls.mode() {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
        };
        let is_refusal = |error: &tokio_postgres::Error| {
            error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        };
        match (self.open_with(first).await, second) {
            (Err(refusal), Some(second)) if is_refusal(&refusal) => {
                self.open_with(second).await.map_err(|_| refusal)
            }
            (opened, _) => opened,
        }
    }

    async fn open_with(
        &self,
        mode: SslMode,
    ) -> Result<(Client, Connection), tokio_postgres::Error> {
        self.config.clone().ssl_mode(mode).connect(self.tls.clone()).await
    }
}

impl deadpool_postgres::Connect for Connector {
    fn connect(
        &self,
        _: &Config,
    ) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), tokio_postgres::Error>> {
        Box::pin(async {
            let (client, connection) = self.open().await?;
            // The connection's failure also fails the client's next statement, which reports it.
            Ok((client, tokio::spawn(async { drop(connection.await) })))
        })
    }
}

/// Passes the values to the driver's own parser, in its `key='value'` syntax.
fn driver_config(values: Vec<(&str, Option<String>)>) -> Result<Config, String> {
    let pairs = values.into_iter().filter_map(|(key, value)| {
        Some(format!("{key}='{}' ", value?.replace('\\', r"\\").replace('\'', r"\'")))
    });
    pairs.collect::<String>().parse().map_err(|error: tokio_postgres::Error| causes(&error))
}
