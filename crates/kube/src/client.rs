//! Finding the cluster as `kubectl` does, and making a client for it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use crate::proxy;

/// Returns the client, and words for where it connects.
pub(crate) async fn connect(namespace: &str) -> Result<(Client, String)> {
    let (mut config, proxy) = match kubeconfig()? {
        Some(mut kubeconfig) => {
            let named = take_proxy_url(&mut kubeconfig);
            let options = KubeConfigOptions::default();
            let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
            config.proxy_url = None;
            let proxy = proxy::choose(&config.cluster_url, named, |name| std::env::var(name).ok())?;
            (config, proxy)
        }
        None => {
            let config = Config::incluster()
                .context("--kube-namespace needs a cluster: run in one, or set KUBECONFIG")?;
            (config, None)
        }
    };
    config.default_namespace = namespace.into();
    // Its retries would hide an outage for minutes.
    config.default_retry = false;
    // A connection to a pod may be silent for long.
    config.read_timeout = None;
    let place = format!("Kubernetes at {}", config.cluster_url);
    Ok(match proxy {
        Some(proxy) => {
            (proxy::client(&config, &proxy)?, format!("{place}, through the proxy {}", proxy.uri()))
        }
        None => (Client::try_from(config)?, place),
    })
}

/// `None` if no file selects a cluster. Unlike the `kube` crate, this skips a file that is missing, and
/// does not turn to the cluster that it runs in when a file is damaged.
fn kubeconfig() -> Result<Option<Kubeconfig>> {
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|it| !it.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    let mut merged = Kubeconfig::default();
    for path in paths.iter().filter(|path| path.exists()) {
        // The parser's own rendering quotes the lines, which may hold a token.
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

/// Returns the `proxy-url` of the current cluster. A stand-in is left in its place, since the `kube`
/// crate would otherwise read `HTTPS_PROXY`, and fail on one that the cluster is exempt from.
fn take_proxy_url(kubeconfig: &mut Kubeconfig) -> Option<String> {
    let current = kubeconfig.current_context.as_ref()?;
    let context = kubeconfig.contexts.iter().find(|it| it.name == *current)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter_mut().find(|it| it.name == context.cluster)?;
    let named = cluster.cluster.as_mut()?.proxy_url.replace("http://unused.invalid".into());
    named.filter(|url| !url.is_empty())
}
