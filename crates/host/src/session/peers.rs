//! The outside agent and the MCP servers that are running for a session, together called its peers.
//! A turn starts them when it needs them, and they stop once the session has been idle for a while.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use wharfd_agent::{Earlier, McpServer, OutsideAgent};
use wharfd_config::CommandRules;
use wharfd_protocol::{AgentConversation, AgentPoint, ApprovalMode, TerminalId};
use wharfd_store::Summary;
use wharfd_workspace::End;

use super::Session;

/// Dropping a peer's connection ends its program.
#[derive(Default)]
pub(crate) struct Peers {
    agent: Mutex<AgentSlot>,
    servers: Mutex<BTreeMap<String, McpServer>>,
    idle_timer: Mutex<Option<AbortOnDropHandle<()>>>,
}

#[derive(Default)]
struct AgentSlot {
    idle: Option<(OutsideAgent, TerminalId)>,
    /// Set if the peers were told to stop while a turn had the agent. It then stops with that turn.
    must_stop: bool,
}

impl Peers {
    /// Takes the agent for the length of a turn.
    pub fn take_agent(&self) -> Option<(OutsideAgent, TerminalId)> {
        std::mem::take(&mut *self.agent.lock()).idle
    }

    pub fn has_agent(&self) -> bool {
        self.agent.lock().idle.is_some()
    }

    pub fn keep_agent(&self, agent: OutsideAgent, id: TerminalId) {
        let mut slot = self.agent.lock();
        slot.idle = (!slot.must_stop).then_some((agent, id));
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
        *self.agent.lock() = AgentSlot { idle: None, must_stop: true };
        self.servers.lock().clear();
        self.cancel_idle_timer();
    }

    pub fn cancel_idle_timer(&self) {
        self.idle_timer.lock().take();
    }
}

impl Session {
    /// Ends the idle outside agent and the programs that it has left running.
    pub async fn stop_agent(&self) {
        if let Some((_agent, id)) = self.peers.take_agent() {
            let _ = self.workspace.call(End::Terminal(id), &CancellationToken::new()).await;
        }
    }

    /// Whether the session may have to refuse an outside agent's call, or ask about it.
    pub fn needs_questions(&self, rules: &CommandRules) -> bool {
        self.approval_mode() != ApprovalMode::Auto
            || !(rules.ask.is_empty() && rules.deny.is_empty())
    }

    /// The conversation that the outside agent would open for a turn that follows this state.
    pub fn earlier_conversation(&self, summary: &Summary) -> Earlier {
        let point = summary.agent_point.as_deref();
        if let Some(id) = &summary.agent_session {
            return Earlier::Continue(id.clone(), point.and_then(|point| point.cost));
        }
        point.filter(|it| self.can_fork_at(it)).cloned().map_or(Earlier::None, Earlier::Fork)
    }

    /// A fork without a cursor is of no use: it gives only the conversation's end, and opencode's stays in
    /// the parent's folder.
    pub fn can_fork_at(&self, point: &AgentPoint) -> bool {
        let has_parents = self.header.forked_from.as_ref().is_some_and(|it| it.has_agent_state);
        point.cursor.is_some() && (point.session_id == *self.id() || has_parents)
    }

    /// How the next turn's outside agent gets the conversation. `None` for the built-in agent.
    pub fn next_conversation(&self) -> Option<AgentConversation> {
        self.header.agent.as_ref().map(|_| match self.earlier_conversation(&self.summary()) {
            Earlier::None => AgentConversation::Transcript,
            Earlier::Continue(..) => AgentConversation::Continued,
            Earlier::Fork(_) => AgentConversation::AgentFork,
        })
    }

    /// Stops the peers after `idle`, unless a turn cancels the timer first. The timer keeps the session
    /// in memory until then.
    pub fn stop_peers_after(self: &Arc<Self>, idle: Duration) {
        if !self.peers.has_agent() && self.peers.servers.lock().is_empty() {
            return;
        }
        let session = self.clone();
        *self.peers.idle_timer.lock() = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(idle).await;
            session.peers.stop();
        })));
    }
}
