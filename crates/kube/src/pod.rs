//! One session's pod: finding it, starting it, and connecting to it.

mod state;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::ObjectMeta;
use wharfd_store::Header;
use wharfd_workspace::{Error, ErrorKind, PodControl, Result, Stream};

use self::state::{PodState, state_of};
use crate::api::{self, request};
use crate::namespace::Namespace;
use crate::pod_object::Pod;
use crate::{exec, manifest};

/// How often to poll a starting pod. Pods start rarely and within seconds, so it is not worth requiring
/// the `watch` permission.
const POLL: Duration = Duration::from_millis(200);
/// Connecting is retried, because a pod may exit just before the request and its status lags behind.
const EXEC_ATTEMPTS: u32 = 6;
pub(crate) struct SessionPod {
    pub namespace: Arc<Namespace>,
    pub store: String,
    pub header: Header,
}

impl PodControl for SessionPod {
    fn make_volume(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            let (_, volume) = self.manifests().await?;
            api::create(&self.namespace.volumes(), &volume).await
        })
    }

    fn dial(&self, may_start: bool) -> BoxFuture<'_, Result<Option<Stream>>> {
        Box::pin(async move {
            let mut attempts = 1;
            loop {
                let running = match self.find().await? {
                    Some(pod) if matches!(state_of(&pod), PodState::Running) => pod,
                    _ if may_start => self.start().await?,
                    _ => return Ok(None),
                };
                match exec::work(&self.namespace.pods(), &running).await {
                    Err(error) if api::is_refusal(&error) && attempts < EXEC_ATTEMPTS => {
                        tokio::time::sleep(POLL * attempts).await;
                        attempts += 1;
                    }
                    connected => return connected.map(Some),
                }
            }
        })
    }

    fn release(&self, volume: bool) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.namespace.release(&self.header.session_id, volume))
    }
}

impl SessionPod {
    async fn find(&self) -> Result<Option<Pod>> {
        let name = manifest::name(&self.header.session_id);
        let pods = self.namespace.pods();
        let found = request(|| pods.get_opt(&name)).await?;
        found.map(|pod| self.check_own("pod", &pod.metadata).map(|()| pod)).transpose()
    }

    fn check_own(&self, kind: &str, object: &ObjectMeta) -> Result<()> {
        if manifest::is_own(object, &self.header.session_id) {
            return Ok(());
        }
        Err(cannot_start(&format!(
            "a {kind} that Wharf did not make has its name, {}",
            manifest::name(&self.header.session_id)
        )))
    }

    async fn start(&self) -> Result<Pod> {
        let seconds = self.namespace.settings.start_seconds.get();
        let (began, mut is_fresh, mut waiting) = (Instant::now(), false, String::new());
        while began.elapsed().as_secs() < seconds.into() {
            let Some(pod) = self.find().await? else {
                self.create().await?;
                is_fresh = true;
                continue;
            };
            match state_of(&pod) {
                PodState::Running => return Ok(pod),
                PodState::Waiting(why) => waiting = why,
                PodState::Ended(failure) => {
                    api::remove(&self.namespace.pods(), &pod.metadata).await?;
                    // The failure of a pod from before this call is no reason not to try a new one.
                    if is_fresh && let Some(why) = failure {
                        return Err(cannot_start(&why));
                    }
                }
            }
            tokio::time::sleep(POLL).await;
        }
        self.release(false).await?;
        Err(cannot_start(&format!(
            "after {seconds} s (kube.start_seconds) it still waits: {waiting}"
        )))
    }

    /// Creates the pod but never its volume, because replacing a lost volume with an empty one would
    /// hide the loss.
    async fn create(&self) -> Result<()> {
        let name = manifest::name(&self.header.session_id);
        let (pod, _) = self.manifests().await?;
        let volumes = self.namespace.volumes();
        let volume = request(|| volumes.get_opt(&name)).await?;
        let gone = || {
            cannot_start(&format!(
                "its volume claim {name} is gone. Restore it, or delete the session"
            ))
        };
        self.check_own("volume claim", &volume.ok_or_else(gone)?.metadata)?;
        api::create(&self.namespace.pods(), &pod).await
    }

    /// The template is read each time, so that a change to it applies to the session's next pod.
    async fn manifests(&self) -> Result<(Pod, PersistentVolumeClaim)> {
        let wanted = self.header.workspace.template().unwrap_or_default();
        let mut templates =
            self.namespace.read_templates().await.map_err(|error| cannot_start(&error.message))?;
        let template = templates
            .remove(wanted)
            .ok_or_else(|| cannot_start(&format!("its template {wanted:?} is gone")))?;
        let template = template.map_err(|error| cannot_start(&error.message))?;
        manifest::for_session(&self.namespace.settings, &self.store, &self.header, &template)
            .map_err(|why| cannot_start(&why))
    }
}

fn cannot_start(why: &str) -> Error {
    ErrorKind::Unavailable
        .because(format!("The session's pod cannot start: {}.", why.trim().trim_end_matches('.')))
}
