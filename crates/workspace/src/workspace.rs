//! The entry point of the crate. It passes each request to this machine or to a pod.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wharfd_protocol::TerminalId;

use crate::api::{AgentStream, Operation, Start, Stream};
use crate::error::{ErrorKind, Result};
use crate::local::Local;
use crate::remote::{PodControl, Relay};
use crate::settings::Settings;

/// A session's files, checkpoints and programs.
pub struct Workspace(Backend);

enum Backend {
    Local(Arc<Local>),
    Pod(Box<Relay>),
}

impl Workspace {
    /// A workspace on this machine.
    pub fn local(settings: Settings) -> Arc<Self> {
        Arc::new(Self(Backend::Local(Local::new(settings, None))))
    }

    /// A workspace in a pod. The connection to its worker closes after `linger` without a call.
    pub fn in_pod(settings: Settings, pod: Box<dyn PodControl>, linger: Duration) -> Arc<Self> {
        Arc::new(Self(Backend::Pod(Box::new(Relay::new(settings, pod, linger)))))
    }

    pub fn settings(&self) -> &Settings {
        match &self.0 {
            Backend::Local(local) => local.settings(),
            Backend::Pod(relay) => relay.settings(),
        }
    }

    /// Serves a request. Cancelling `interrupt` ends a wait for a program early, or the
    /// preparation of a checkpoint. It has no other effect.
    pub async fn call<O: Operation>(
        &self,
        operation: O,
        interrupt: &CancellationToken,
    ) -> Result<O::Output> {
        let request = operation.into();
        // The futures are boxed, or every caller's future would be as large as the largest
        // operation's.
        let reply = match &self.0 {
            Backend::Local(local) => match local.serve_from_memory(&request) {
                Some(reply) => reply?,
                None => local.serve(request, interrupt).await?,
            },
            Backend::Pod(relay) => Box::pin(relay.call(request, interrupt)).await?,
        };
        O::output(reply).ok_or_else(|| {
            ErrorKind::Internal.because("the workspace sent a reply of the wrong kind")
        })
    }

    /// Starts a program and returns its stdin and stdout. Dropping them ends the program.
    pub async fn connect(&self, start: Start) -> Result<Stream> {
        match &self.0 {
            Backend::Local(local) => local.programs().connect(start).await,
            Backend::Pod(relay) => relay.connect(start).await,
        }
    }

    /// Starts the session's outside agent, in place of any earlier one.
    pub async fn start_agent(&self, start: Start) -> Result<AgentStream> {
        match &self.0 {
            Backend::Local(local) => local.programs().start_agent(start).await,
            Backend::Pod(relay) => relay.start_agent(start).await,
        }
    }

    /// Connects to an agent whose turn an earlier connection began. `None` if its tape is gone.
    pub async fn rejoin_agent(&self, id: TerminalId) -> Result<Option<Stream>> {
        match &self.0 {
            Backend::Local(local) => local.programs().rejoin_agent(id).await,
            Backend::Pod(relay) => relay.rejoin_agent(id).await,
        }
    }

    /// Makes a new session's volume and starts its pod. Does nothing for a local workspace.
    pub async fn create(&self) -> Result<()> {
        match &self.0 {
            Backend::Local(_) => Ok(()),
            Backend::Pod(relay) => relay.create().await,
        }
    }

    /// Ends the pod and removes its volume. Does nothing for a local workspace.
    pub async fn remove(&self) -> Result<()> {
        match &self.0 {
            Backend::Local(_) => Ok(()),
            Backend::Pod(relay) => relay.remove().await,
        }
    }

    /// Replaces the files and checkpoints with those of `source`. Both must be in pods.
    pub async fn copy_from(&self, source: &Self) -> Result<()> {
        match (&self.0, &source.0) {
            (Backend::Pod(relay), Backend::Pod(source)) => relay.copy_from(source).await,
            _ => Err(ErrorKind::Internal.because("only a pod can be copied, and only to a pod")),
        }
    }
}
