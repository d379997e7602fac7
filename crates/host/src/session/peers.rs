//! The outside agent and the MCP servers that are running for a session, together called its peers.
//! A turn starts them when it needs them, and they stop once the session has been idle for a while.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use wharfd_agent::{McpServer, OutsideAgent};
use wharfd_protocol::TerminalId;

use super::Session;

/// Dropping a peer's connection ends its program.
#[derive(Default)]
pub(crate) struct Peers {
    agent: Mutex<Option<(OutsideAgent, TerminalId)>>,
    servers: Mutex<BTreeMap<String, McpServer>>,
    idle_timer: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Peers {
    /// Takes the agent for the length of a turn, if it is still running.
    pub fn take_agent(&self) -> Option<(OutsideAgent, TerminalId)> {
        self.agent.lock().take().filter(|(agent, _)| !agent.has_exited())
    }

    pub fn keep_agent(&self, agent: OutsideAgent, id: TerminalId) {
        *self.agent.lock() = Some((agent, id));
    }

    pub fn server(&self, name: &str) -> Option<McpServer> {
        self.servers.lock().get(name).cloned()
    }

    pub fn keep_server(&self, name: String, server: McpServer) {
        self.servers.lock().insert(name, server);
    }

    pub fn stop_server(&self, name: &str) {
        self.servers.lock().remove(name);
    }

    pub fn stop(&self) {
        self.agent.lock().take();
        self.servers.lock().clear();
        self.cancel_idle_timer();
    }

    pub fn cancel_idle_timer(&self) {
        self.idle_timer.lock().take();
    }
}

impl Session {
    /// Stops the peers after `idle`, unless a turn cancels the timer first. The timer keeps the session
    /// in memory until then.
    pub fn stop_peers_after(self: &Arc<Self>, idle: Duration) {
        if self.peers.agent.lock().is_none() && self.peers.servers.lock().is_empty() {
            return;
        }
        let session = self.clone();
        *self.peers.idle_timer.lock() = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(idle).await;
            session.peers.stop();
        })));
    }
}
