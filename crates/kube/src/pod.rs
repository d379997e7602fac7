//! One session's pod: finding it, starting it, and saying why it does not start.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::{ContainerStatus, PersistentVolumeClaim, Pod};
use kube::api::ObjectMeta;
use wharfd_host::Cluster;
use wharfd_store::Header;
use wharfd_workspace::{Error, ErrorKind, Far, Result, Stream};

use crate::api::{self, ask};
use crate::cluster::Namespace;
use crate::{exec, manifest};

/// A pod starts seldom and in seconds, which is not worth the permission to watch.
const POLL: Duration = Duration::from_millis(200);
/// A pod may end just before it is reached, and its status shows that only a moment later.
const EXEC_ATTEMPTS: u32 = 6;
/// Reasons for waiting that do not pass by themselves.
const HOPELESS: &[&str] = &[
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

pub(crate) struct SessionPod {
    pub namespace: Arc<Namespace>,
    pub store: String,
    pub header: Header,
}

enum Standing {
    Running,
    /// With what it waits for.
    Waiting(String),
    /// With why, if it failed.
    Over(Option<String>),
}

impl Far for SessionPod {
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
                    Some(pod) if matches!(standing(&pod), Standing::Running) => pod,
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
        let found = ask(|| pods.get_opt(&name)).await?;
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
            match standing(&pod) {
                Standing::Running => return Ok(pod),
                Standing::Waiting(why) => waiting = why,
                Standing::Over(failure) => {
                    api::remove(&self.namespace.pods(), &pod.metadata).await?;
                    // How an earlier pod ended is no reason not to try.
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

    /// Makes the pod but never its volume: an empty one in place of a lost one would hide the loss.
    async fn create(&self) -> Result<()> {
        let name = manifest::name(&self.header.session_id);
        let (pod, _) = self.manifests().await?;
        let volumes = self.namespace.volumes();
        let volume = ask(|| volumes.get_opt(&name)).await?;
        let gone = || {
            cannot_start(&format!(
                "its volume claim {name} is gone. Restore it, or delete the session"
            ))
        };
        self.check_own("volume claim", &volume.ok_or_else(gone)?.metadata)?;
        api::create(&self.namespace.pods(), &pod).await
    }

    /// The template is read anew, so a session's next pod has its changes.
    async fn manifests(&self) -> Result<(Pod, PersistentVolumeClaim)> {
        let wanted = self.header.workspace.template().unwrap_or_default();
        let mut templates =
            self.namespace.templates().await.map_err(|error| cannot_start(&error.message))?;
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

fn standing(pod: &Pod) -> Standing {
    let status = pod.status.clone().unwrap_or_default();
    let said = |reason: &Option<String>, message: &Option<String>| {
        [reason, message].into_iter().flatten().cloned().collect::<Vec<_>>().join(": ")
    };
    let containers: Vec<_> =
        status.init_container_statuses.iter().chain(&status.container_statuses).flatten().collect();
    let failure = |container: &&ContainerStatus| {
        let state = container.state.as_ref()?;
        let stuck = state
            .waiting
            .as_ref()
            .filter(|it| HOPELESS.contains(&it.reason.as_deref().unwrap_or_default()));
        let failed = state.terminated.as_ref().filter(|it| it.exit_code != 0);
        let why = stuck
            .map(|it| said(&it.reason, &it.message))
            .or(failed.map(|it| said(&it.reason, &it.message)))?;
        Some(format!("{}: {why}", container.name))
    };
    let main = pod.spec.as_ref().and_then(|spec| {
        containers.iter().find(|it| it.name == spec.containers[0].name)?.state.as_ref()
    });
    let has_failed = status.phase.as_deref() == Some("Failed");
    match containers.iter().find_map(failure) {
        _ if pod.metadata.deletion_timestamp.is_some() => {
            Standing::Waiting("its last pod is still ending".into())
        }
        // An evicted pod may keep the last status of its containers.
        _ if !has_failed && main.is_some_and(|state| state.running.is_some()) => Standing::Running,
        Some(why) => Standing::Over(Some(why)),
        None if has_failed => Standing::Over(Some(said(&status.reason, &status.message))),
        None if main.is_some_and(|state| state.terminated.is_some()) => Standing::Over(None),
        None => {
            let unmet = status
                .conditions
                .iter()
                .flatten()
                .find(|it| it.status == "False" && it.message.is_some());
            Standing::Waiting(
                unmet.map_or("it is pending".into(), |it| said(&it.reason, &it.message)),
            )
        }
    }
}
