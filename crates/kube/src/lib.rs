//! Workspaces in Kubernetes pods. Internal to Wharf: this API is not offered to other programs.
//!
//! It keeps no state: a session's pod and volume are found by name, and known by their labels.

mod api;
mod client;
mod cluster;
mod exec;
mod manifest;
mod permissions;
mod pod;
mod proxy;

use std::sync::Arc;

use anyhow::{Context, anyhow};
use wharfd_host::{Cluster, Config};

use self::client::Connection;
use self::cluster::Namespace;

/// The config's namespace, if it names one, once it is known that Wharf can do its work there.
pub async fn connect(config: &Config) -> anyhow::Result<Option<Arc<dyn Cluster>>> {
    let Some(name) = &config.kube.namespace else { return Ok(None) };
    for (name, template) in &config.templates {
        manifest::check(template).map_err(|why| anyhow!("[templates.{name}]: {why}"))?;
    }
    let connection = Connection::new(name).await?;
    permissions::check(&connection.client(), name).await.with_context(|| connection.describe())?;
    Ok(Some(Arc::new(Namespace::new(connection, config))))
}
