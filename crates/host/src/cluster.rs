//! What the host needs of a cluster. The `kube` crate provides it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use wharfd_store::{Header, SessionId};
use wharfd_workspace::PodControl;

use crate::config::Template;
use crate::error::nearest;
use crate::{Code, Host, Principal, Result};

/// How often finished pods are removed, which also shows that the cluster answers.
const TIDY_EVERY: Duration = Duration::from_secs(3);
/// A pod is idle only once no host has a connection to it.
const LONGEST_LINGER: u32 = 60;

/// By name, with why not for each that cannot be used.
pub type Templates = BTreeMap<String, Result<Template>>;

/// `store` is the id of the store that has the sessions.
pub trait Cluster: Send + Sync {
    fn templates(&self) -> BoxFuture<'_, Result<Templates>>;

    fn pod(self: Arc<Self>, store: &str, header: &Header) -> Box<dyn PodControl>;

    fn remove_finished<'a>(&'a self, store: &'a str) -> BoxFuture<'a, Result<()>>;

    /// The sessions that have had a pod or a volume for longer than `age`.
    fn occupants<'a>(
        &'a self,
        store: &'a str,
        age: Duration,
    ) -> BoxFuture<'a, Result<Vec<SessionId>>>;

    /// Removes a session's pod and volume.
    fn remove<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<()>>;
}

/// Stands for the pod of a session on a host that has no cluster.
struct NoCluster;

const NO_CLUSTER: &str = "This host has no cluster. Pods need `wharf serve --kube-namespace NS`.";

impl PodControl for NoCluster {
    fn make_volume(&self) -> BoxFuture<'_, wharfd_workspace::Result<()>> {
        self.release(true)
    }

    fn dial(
        &self,
        may_start: bool,
    ) -> BoxFuture<'_, wharfd_workspace::Result<Option<wharfd_workspace::Stream>>> {
        Box::pin(async move {
            if may_start { self.release(true).await.map(|()| None) } else { Ok(None) }
        })
    }

    fn release(&self, _: bool) -> BoxFuture<'_, wharfd_workspace::Result<()>> {
        Box::pin(async { Err(wharfd_workspace::ErrorKind::Unavailable.because(NO_CLUSTER)) })
    }
}

impl Host {
    pub(crate) fn relay(&self, header: &Header) -> Option<(Box<dyn PodControl>, Duration)> {
        header.workspace.template()?;
        let far = self
            .cluster
            .as_ref()
            .map_or(Box::new(NoCluster) as Box<dyn PodControl>, |(cluster, store)| {
                cluster.clone().pod(store, header)
            });
        Some((
            far,
            Duration::from_secs(self.config.kube.idle_seconds.get().min(LONGEST_LINGER).into()),
        ))
    }

    /// Those that the principal may use.
    pub(crate) async fn templates(&self, principal: &Principal) -> Result<Templates> {
        let Some((cluster, _)) = &self.cluster else { return Ok(Templates::new()) };
        let mut templates = cluster.templates().await?;
        templates.retain(|name, _| principal.role().may_use_template(name));
        Ok(templates)
    }

    /// A template that the principal may not use is as good as missing.
    pub(crate) async fn check_template(&self, principal: &Principal, wanted: &str) -> Result<()> {
        self.cluster.as_ref().ok_or_else(|| Code::InvalidArgument.because(NO_CLUSTER))?;
        let templates = self.templates(principal).await?;
        if let Some(template) = templates.get(wanted) {
            return template.clone().map(drop);
        }
        let names = nearest(wanted, templates.keys().map(String::as_str)).join(", ");
        let advice = if names.is_empty() {
            "You have none: ask an admin".into()
        } else {
            format!("Yours: {names}")
        };
        Err(Code::NotFound.because(format!("There is no template {wanted:?}. {advice}.")))
    }

    /// Removes finished pods, and the pods and volumes of sessions that do not exist.
    pub(crate) async fn tend_cluster(self: Arc<Self>) {
        let Some((cluster, store)) = &self.cluster else { return };
        let tidy = async {
            loop {
                self.cluster_outage.note("the cluster", cluster.remove_finished(store).await);
                tokio::time::sleep(TIDY_EVERY).await;
            }
        };
        // A session's log is made last, so anything younger may belong to one that is being made.
        let age = Duration::from_secs(self.config.kube.start_seconds.get().into()) * 5;
        let collect = async {
            loop {
                for id in cluster.occupants(store, age).await.unwrap_or_default() {
                    let sought = id.clone();
                    if let Ok(false) = self.with_store(move |store| Ok(store.has(&sought))).await {
                        let removed = cluster.remove(&id).await.is_ok();
                        tracing::info!(session_id = %id, removed, "a stray pod or volume");
                    }
                }
                tokio::time::sleep(age).await;
            }
        };
        tokio::join!(tidy, collect);
    }
}
