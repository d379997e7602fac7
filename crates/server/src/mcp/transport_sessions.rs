//! The transport sessions of stateful mode. They wrap rmcp's, and add UUIDv7 ids, an owner for each, and
//! a limit on their number. A transport session is an MCP connection, and is unrelated to Wharf's sessions.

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
use wharfd_config::Limits;

/// The header that holds a transport session's id.
pub(super) const TRANSPORT_SESSION: &str = "mcp-session-id";

type Result<T> = std::result::Result<T, LocalSessionManagerError>;

pub(super) struct TransportSessions {
    inner: LocalSessionManager,
    records: Mutex<HashMap<SessionId, Record>>,
    limit: usize,
}

struct Record {
    /// The name of the principal that opened it. It is set before the client learns the id.
    owner: Option<String>,
    /// Whether it has carried a request after its handshake.
    has_served: bool,
    last_used: Instant,
}

impl TransportSessions {
    pub fn new(limits: &Limits) -> Self {
        let mut inner = LocalSessionManager::default();
        let idle = Duration::from_secs(limits.transport_idle_seconds.get().into());
        inner.session_config.keep_alive = Some(idle);
        Self { inner, records: Mutex::default(), limit: limits.transport_sessions.get() }
    }

    /// Does nothing if the transport session already has an owner.
    pub fn set_owner(&self, id: &str, principal: &str) {
        if let Some(record) = self.records.lock().get_mut(id) {
            record.owner.get_or_insert_with(|| principal.into());
        }
    }

    /// Returns false, and records nothing, unless the transport session exists and is this principal's.
    pub fn record_use(&self, id: &str, principal: &str) -> bool {
        let mut records = self.records.lock();
        let record =
            records.get_mut(id).filter(|record| record.owner.as_deref() == Some(principal));
        record.map(|record| record.last_used = Instant::now()).is_some()
    }

    fn record_served(&self, id: &str) {
        if let Some(record) = self.records.lock().get_mut(id) {
            record.has_served = true;
        }
    }

    /// Records a new transport session. At the limit, it returns the least recently used one, which must
    /// be closed. Those that have only had a handshake go first, so that a flood of handshakes does not
    /// evict a working client.
    fn add(&self, id: SessionId) -> Option<SessionId> {
        let mut records = self.records.lock();
        let evicted = (records.len() >= self.limit)
            .then(|| records.iter().min_by_key(|(_, record)| (record.has_served, record.last_used)))
            .flatten()
            .map(|(id, _)| id.clone());
        if let Some(evicted) = &evicted {
            records.remove(evicted);
        }
        records.insert(id, Record { owner: None, has_served: false, last_used: Instant::now() });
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
        self.record_served(id);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http::testing::config;

    fn with_limit(limit: usize) -> TransportSessions {
        TransportSessions::new(&config(&format!("limits.transport_sessions = {limit}")).limits)
    }

    #[test]
    fn only_the_principal_that_opened_a_transport_session_may_use_it() {
        let sessions = with_limit(1);
        sessions.add("a".into());
        assert!(!sessions.record_use("a", "ana"));
        sessions.set_owner("a", "ana");
        sessions.set_owner("a", "bo");
        assert!(sessions.record_use("a", "ana"));
        assert!(!sessions.record_use("a", "bo") && !sessions.record_use("b", "ana"));
    }

    #[test]
    fn a_bare_handshake_is_evicted_first_and_then_the_least_recently_used() {
        let sessions = with_limit(2);
        assert_eq!([sessions.add("old".into()), sessions.add("bare".into())], [None, None]);
        sessions.record_served("old");
        sessions.records.lock().get_mut("old").unwrap().last_used -= Duration::from_secs(1);
        assert_eq!(sessions.add("new".into()).as_deref(), Some("bare"));
        sessions.record_served("new");
        assert_eq!(sessions.add("newest".into()).as_deref(), Some("old"));
    }
}
