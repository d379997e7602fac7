//! What a log records about the conversation that an outside agent keeps itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::SessionId;

/// The conversation in which an outside agent gets a turn's prompt: the one of its last turn, a copy of
/// an earlier one that it makes itself, or a new one that is handed the transcript so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentConversation {
    #[default]
    Continued,
    AgentFork,
    Transcript,
}

impl AgentConversation {
    pub(super) fn is_continued(&self) -> bool {
        *self == Self::Continued
    }
}

/// Where an outside agent's conversation stood at the end of a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentPoint {
    /// The session that ran the turn.
    pub session_id: SessionId,
    /// The agent's own id for the conversation.
    pub agent_session: String,
    /// The agent's own name for this point, if it can fork the conversation from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    /// What the agent has reported as the cost of the whole conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}
