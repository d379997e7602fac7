//! Workspaces in Kubernetes pods. Internal to Wharf: this API is not offered to other programs.
//!
//! It keeps no state: a session's pod and volume are found by name, and known by their labels.

mod cluster;
mod exec;
mod manifest;
mod permissions;
mod pod;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use wharfd_host::{Cluster, Config};
use wharfd_workspace::{ErrorKind, Result};

use self::cluster::Namespace;

/// For each request to the API.
const PATIENCE: Duration = Duration::from_secs(15);

/// The config's namespace, if it names one, once it is known that Wharf can do its work there.
pub async fn connect(config: &Config) -> anyhow::Result<Option<Arc<dyn Cluster>>> {
    let Some(name) = &config.kube.namespace else { return Ok(None) };
    for (name, template) in &config.templates {
        manifest::check(template).map_err(|why| anyhow!("[templates.{name}]: {why}"))?;
    }
    let mut settings = kube::Config::infer()
        .await
        .context("--kube-namespace needs a cluster: run in one, or set KUBECONFIG")?;
    // Its retries would hide an outage for minutes, and a connection to a pod may be silent for long.
    (settings.default_namespace, settings.default_retry, settings.read_timeout) =
        (name.clone(), false, None);
    let (url, client) = (settings.cluster_url.clone(), kube::Client::try_from(settings)?);
    permissions::check(&client, name).await.with_context(|| format!("Kubernetes at {url}"))?;
    Ok(Some(Arc::new(Namespace::new(client, config))))
}

/// The answer to a request, with a failure in Kubernetes' own words.
async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let silent =
        |why| ErrorKind::Unavailable.because(format!("Kubernetes does not answer: {why}."));
    match tokio::time::timeout(PATIENCE, request)
        .await
        .map_err(|_| silent("it timed out".into()))?
    {
        Ok(answer) => Ok(answer),
        Err(kube::Error::Api(status)) => {
            let kind = match status.code {
                404 => ErrorKind::NotFound,
                409 => ErrorKind::Conflict,
                _ => ErrorKind::Unavailable,
            };
            Err(kind.because(format!("Kubernetes refused: {}", status.message)))
        }
        Err(error) => Err(silent(format!("{:#}", anyhow::Error::from(error)))),
    }
}

/// For a request that another replica may have made first.
fn unless_done<T>(done: ErrorKind, answer: Result<T>) -> Result<()> {
    answer.map(drop).or_else(|error| match error.kind {
        kind if kind == done || kind == ErrorKind::Conflict => Ok(()),
        _ => Err(ErrorKind::Unavailable.because(error.message)),
    })
}
