//! What the host needs from a cluster. The `kube` crate implements it.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use wharfd_config::Template;
use wharfd_protocol::{Code, Result, SessionId};
use wharfd_store::Header;
use wharfd_workspace::{ErrorKind, PodControl, Stream};

const NO_CLUSTER: &str = "This host has no cluster. Pods need `wharf serve --kube-namespace NS`.";

/// Pod templates by name. A template that cannot be used has an error that says why.
pub type Templates = BTreeMap<String, Result<Template>>;

/// Several stores may share a cluster, so `store` gives the id of the one whose sessions are meant.
pub trait Cluster: Send + Sync {
    fn templates(&self) -> BoxFuture<'_, Result<Templates>>;

    fn pod(self: Arc<Self>, store: &str, header: &Header) -> Box<dyn PodControl>;

    /// Removes the pods that have exited.
    fn remove_finished<'a>(&'a self, store: &'a str) -> BoxFuture<'a, Result<()>>;

    /// The sessions that have had a pod or a volume for longer than `age`.
    fn sessions_older_than<'a>(
        &'a self,
        store: &'a str,
        age: Duration,
    ) -> BoxFuture<'a, Result<Vec<SessionId>>>;

    /// Removes a session's pod and volume.
    fn remove<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<()>>;
}

/// The cluster in which this host runs pods, if it has one.
#[derive(Clone)]
pub(crate) enum Pods {
    Unavailable,
    In { cluster: Arc<dyn Cluster>, store_id: String },
}

impl Pods {
    pub fn require_cluster(&self) -> Result<()> {
        match self {
            Self::Unavailable => Err(Code::InvalidArgument.because(NO_CLUSTER)),
            Self::In { .. } => Ok(()),
        }
    }

    pub async fn templates(&self) -> Result<Templates> {
        match self {
            Self::Unavailable => Ok(Templates::new()),
            Self::In { cluster, .. } => cluster.templates().await,
        }
    }

    pub(super) fn control(&self, header: &Header) -> Box<dyn PodControl> {
        match self {
            Self::Unavailable => Box::new(NoCluster),
            Self::In { cluster, store_id } => cluster.clone().pod(store_id, header),
        }
    }
}

/// Stands in for a session's pod on a host that has no cluster, so that its log can still be read.
struct NoCluster;

fn refuse<T: Send + 'static>() -> BoxFuture<'static, wharfd_workspace::Result<T>> {
    Box::pin(ready(Err(ErrorKind::Unavailable.because(NO_CLUSTER))))
}

impl PodControl for NoCluster {
    fn make_volume(&self) -> BoxFuture<'_, wharfd_workspace::Result<()>> {
        refuse()
    }

    fn dial(&self, may_start: bool) -> BoxFuture<'_, wharfd_workspace::Result<Option<Stream>>> {
        if may_start { refuse() } else { Box::pin(ready(Ok(None))) }
    }

    fn release(&self, _: bool) -> BoxFuture<'_, wharfd_workspace::Result<()>> {
        refuse()
    }
}
