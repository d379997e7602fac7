//! The transport sessions of stateful mode: rmcp's, with UUIDv7 ids, an owner each and a cap.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures::Stream;
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::WorkerTransport;
use rmcp::transport::streamable_http_server::session::local::{
    LocalSessionManager, LocalSessionManagerError, LocalSessionWorker, create_local_session,
};
use rmcp::transport::streamable_http_server::session::{
    ServerSseMessage, SessionId, SessionManager,
};
use wharfd_host::Principal;
use wharfd_host::config::Limits;

type Result<T> = std::result::Result<T, LocalSessionManagerError>;

pub(super) struct TransportSessions {
    inner: LocalSessionManager,
    records: Mutex<HashMap<SessionId, Record>>,
    most: usize,
}

struct Record {
    /// Set before the client learns the id.
    owner: Option<Principal>,
    /// Whether it has carried a request beyond its handshake.
    worked: bool,
    last_seen: Instant,
}

impl TransportSessions {
    pub fn new(limits: &Limits) -> Self {
        let mut inner = LocalSessionManager::default();
        let idle = Duration::from_secs(limits.transport_idle_seconds.get().into());
        inner.session_config.keep_alive = Some(idle);
        Self { inner, records: Mutex::default(), most: limits.transport_sessions.get() }
    }

    pub fn bind(&self, id: &str, principal: Principal) {
        if let Some(record) = self.records.lock().get_mut(id) {
            record.owner.get_or_insert(principal);
        }
    }

    /// Whether the transport session exists and is this principal's.
    pub fn admits(&self, id: &str, principal: &Principal) -> bool {
        let mut records = self.records.lock();
        let record = records.get_mut(id).filter(|record| {
            record.owner.as_ref().is_some_and(|owner| owner.name() == principal.name())
        });
        record.map(|record| record.last_seen = Instant::now()).is_some()
    }

    /// Records a new one, and returns the one that must make room for it. Bare handshakes go
    /// first, so that a flood of them pushes out no client that works.
    fn add(&self, id: SessionId) -> Option<SessionId> {
        let mut records = self.records.lock();
        let evicted = (records.len() >= self.most)
            .then(|| records.iter().min_by_key(|(_, record)| (record.worked, record.last_seen)))
            .flatten()
            .map(|(id, _)| id.clone());
        evicted.iter().for_each(|id| _ = records.remove(id));
        records.insert(id, Record { owner: None, worked: false, last_seen: Instant::now() });
        evicted
    }
}

impl SessionManager for TransportSessions {
    type Error = LocalSessionManagerError;
    type Transport = WorkerTransport<LocalSessionWorker>;

    async fn create_session(&self) -> Result<(SessionId, Self::Transport)> {
        let id = SessionId::from(uuid::Uuid::now_v7().to_string());
        let (handle, worker) = create_local_session(id.clone(), self.inner.session_config.clone());
        self.inner.sessions.write().await.insert(id.clone(), handle);
        if let Some(evicted) = self.add(id.clone()) {
            self.inner.close_session(&evicted).await?;
        }
        Ok((id, WorkerTransport::spawn(worker)))
    }

    async fn close_session(&self, id: &SessionId) -> Result<()> {
        self.records.lock().remove(id);
        self.inner.close_session(id).await
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.records.lock().entry(id.clone()).and_modify(|record| record.worked = true);
        self.inner.create_stream(id, message).await
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage> {
        self.inner.initialize_session(id, message).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool> {
        self.inner.has_session(id).await
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<()> {
        self.inner.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.inner.create_standalone_stream(id).await
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.inner.resume(id, last_event_id).await
    }
}
