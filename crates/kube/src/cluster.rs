//! The host's `Cluster`: connecting at start-up, and finding the pods and volumes to clean up.

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::future::BoxFuture;
use kube::api::ListParams;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use wharfd_config::Config;
use wharfd_host::{Cluster, Templates};
use wharfd_protocol::SessionId;
use wharfd_store::Header;
use wharfd_workspace::{PodControl, Result};

use crate::api::{remove, request};
use crate::client::Connection;
use crate::manifest::{MANAGED_BY, SESSION, STORE};
use crate::namespace::Namespace;
use crate::pod::SessionPod;
use crate::{permissions, template};

/// How many objects one list request returns.
const PAGE: u32 = 500;

/// Connects to the config's namespace, if it names one. Fails if a template in the config is invalid,
/// or if the account lacks a permission that Wharf needs.
pub async fn connect(config: &Config) -> anyhow::Result<Option<Arc<dyn Cluster>>> {
    let Some(name) = &config.kube.namespace else { return Ok(None) };
    for (name, template) in &config.templates {
        template::check(template).map_err(|why| anyhow!("[templates.{name}]: {why}"))?;
    }
    let connection = Connection::new(name).await?;
    permissions::check(&connection.client(), name).await.with_context(|| connection.describe())?;
    Ok(Some(Arc::new(Namespace::new(connection, config))))
}

impl Cluster for Namespace {
    fn templates(&self) -> BoxFuture<'_, wharfd_protocol::Result<Templates>> {
        Box::pin(self.read_templates())
    }

    fn pod(self: Arc<Self>, store: &str, header: &Header) -> Box<dyn PodControl> {
        Box::new(SessionPod { namespace: self, store: store.into(), header: header.clone() })
    }

    fn remove_finished<'a>(&'a self, store: &'a str) -> BoxFuture<'a, wharfd_protocol::Result<()>> {
        Box::pin(async {
            let finished = of_store(store).fields("status.phase!=Pending,status.phase!=Running");
            let pods = self.pods();
            // This runs every few seconds, so it is the first request to fail when credentials expire.
            let listed = request(|| pods.list_metadata(&finished)).await;
            for pod in listed.inspect_err(|_| self.connection.renew())? {
                remove(&pods, &pod.metadata).await?;
            }
            Ok(())
        })
    }

    fn sessions_older_than<'a>(
        &'a self,
        store: &'a str,
        age: Duration,
    ) -> BoxFuture<'a, wharfd_protocol::Result<Vec<SessionId>>> {
        Box::pin(async move {
            let pods = owners_of_old(&self.pods(), store, age).await?;
            let volumes = owners_of_old(&self.volumes(), store, age).await?;
            Ok(pods.union(&volumes).cloned().collect())
        })
    }

    fn remove<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, wharfd_protocol::Result<()>> {
        Box::pin(async { Ok(self.release(session, true).await?) })
    }
}

/// Selects the objects that Wharf created for the sessions of this store.
fn of_store(store: &str) -> ListParams {
    ListParams::default().labels(&format!("{MANAGED_BY}=wharf,{STORE}={store}")).limit(PAGE)
}

/// The sessions that have an object of this kind that is older than `age`.
async fn owners_of_old<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    store: &str,
    age: Duration,
) -> Result<HashSet<SessionId>> {
    let mut sessions = HashSet::new();
    let mut wanted = of_store(store);
    let before = k8s_openapi::jiff::Timestamp::now() - age;
    loop {
        let page = request(|| api.list_metadata(&wanted)).await?;
        let old = page
            .iter()
            .map(|it| &it.metadata)
            .filter(|it| it.creation_timestamp.as_ref().is_some_and(|made| made.0 < before));
        sessions.extend(old.filter_map(|it| SessionId::parse(it.labels.as_ref()?.get(SESSION)?)));
        wanted.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if wanted.continue_token.is_none() {
            return Ok(sessions);
        }
    }
}
