//! Finding the cluster as `kubectl` does, and making a client for it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hyper_util::client::proxy::matcher::Intercept;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use crate::proxy;

/// The least time between replacements of a failing client, since each may run a credential plugin.
const RENEW_EVERY: Duration = Duration::from_secs(30);
const NO_PANIC: &str = "nothing panics while it holds this lock";

/// How to reach the API server. It is read once, so a later change of the kubeconfig's context does
/// not move a running host to another cluster.
struct Route {
    config: Config,
    proxy: Option<Intercept>,
}

/// A client that can be replaced in order to get new credentials. The `kube` crate keeps a client
/// certificate, or a plugin's token that has no expiry time, for as long as its client lives.
pub(crate) struct Connection {
    route: Route,
    client: Mutex<Client>,
    renewed_at: Mutex<Option<Instant>>,
}

impl Connection {
    pub async fn new(namespace: &str) -> Result<Self> {
        let route = Route::find(namespace).await?;
        Ok(Self { client: route.client()?.into(), route, renewed_at: Mutex::default() })
    }

    pub fn client(&self) -> Client {
        self.client.lock().expect(NO_PANIC).clone()
    }

    /// The server and the proxy, for an error message.
    pub fn describe(&self) -> String {
        let through =
            self.route.proxy.as_ref().map(|it| format!(", through the proxy {}", it.uri()));
        format!("Kubernetes at {}{}", self.route.config.cluster_url, through.unwrap_or_default())
    }

    /// Gets the credentials again, in the background. Call it after a request has failed.
    pub fn renew(self: &Arc<Self>) {
        let mut renewed_at = self.renewed_at.lock().expect(NO_PANIC);
        // Only a renewal that is still running holds a second reference.
        let is_running = Arc::strong_count(self) > 1;
        if is_running || renewed_at.is_some_and(|then| then.elapsed() < RENEW_EVERY) {
            return;
        }
        *renewed_at = Some(Instant::now());
        let this = self.clone();
        tokio::task::spawn_blocking(move || {
            // If this fails, requests go on failing, and the host reports that.
            if let Ok(client) = this.route.client() {
                *this.client.lock().expect(NO_PANIC) = client;
            }
        });
    }
}

impl Route {
    async fn find(namespace: &str) -> Result<Self> {
        let (mut config, proxy) = match kubeconfig()? {
            Some(mut kubeconfig) => {
                let named = take_proxy_url(&mut kubeconfig);
                let options = KubeConfigOptions::default();
                let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
                config.proxy_url = None;
                let variable = |name: &str| std::env::var(name).ok();
                let proxy = proxy::choose(&config.cluster_url, named, variable)?;
                (config, proxy)
            }
            None => {
                let config = Config::incluster()
                    .context("--kube-namespace needs a cluster: run in one, or set KUBECONFIG")?;
                (config, None)
            }
        };
        config.default_namespace = namespace.into();
        // The `kube` crate's own retries would hide an outage for minutes.
        config.default_retry = false;
        // A connection to a pod may be idle for a long time.
        config.read_timeout = None;
        Ok(Self { config, proxy })
    }

    fn client(&self) -> Result<Client> {
        match &self.proxy {
            Some(proxy) => proxy::client(&self.config, proxy),
            None => Ok(Client::try_from(self.config.clone())?),
        }
    }
}

/// `None` if no file selects a cluster. Unlike the `kube` crate, this skips a file that is missing, and
/// does not fall back to the in-cluster settings when a file is damaged.
fn kubeconfig() -> Result<Option<Kubeconfig>> {
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|it| !it.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    let mut merged = Kubeconfig::default();
    for path in paths.iter().filter(|path| path.exists()) {
        // The rest of the parser's message quotes the file, which may hold a token.
        let read = Kubeconfig::read_from(path).map_err(|error| {
            let why = error.to_string();
            anyhow::anyhow!(
                "the kubeconfig {}: {}",
                path.display(),
                why.lines().next().unwrap_or("")
            )
        });
        merged = merged.merge(read?)?;
    }
    Ok(Some(merged).filter(|it| it.current_context.as_ref().is_some_and(|name| !name.is_empty())))
}

/// Returns the `proxy-url` of the current cluster. A placeholder is left in its place, since the `kube`
/// crate would otherwise read `HTTPS_PROXY`, and fail on a proxy that the cluster is exempt from.
fn take_proxy_url(kubeconfig: &mut Kubeconfig) -> Option<String> {
    let current = kubeconfig.current_context.as_ref()?;
    let context = kubeconfig.contexts.iter().find(|it| it.name == *current)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter_mut().find(|it| it.name == context.cluster)?;
    let named = cluster.cluster.as_mut()?.proxy_url.replace("http://unused.invalid".into());
    named.filter(|url| !url.is_empty())
}
