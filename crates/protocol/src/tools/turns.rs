//! Starting, steering and waiting for turns.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::ids::{ApprovalId, SessionId, SessionName, TerminalId, TurnId};
use crate::log::{Approval, StopReason, Usage};
use crate::tool::ToolOutput;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionPrompt {
    /// The task or message.
    pub text: String,
    /// Workspace paths or data: URLs.
    pub images: Option<Vec<String>>,
    /// Go on until the session's check passes.
    pub until_check: Option<bool>,
    /// Default 45; 0 returns at once.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionWait {
    /// Default: the latest turn.
    pub turn_id: Option<TurnId>,
    /// Default 45; 0 returns at once.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionWaitAny {
    /// Ids or names. One already settled ends the wait at once.
    pub session_ids: Vec<String>,
    /// Also return when a set-up or command ends.
    pub commands: Option<bool>,
    /// Default 45; 0 returns at once.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Settled {
    pub settled: Vec<TurnReport>,
    /// The sessions whose turn is running. With commands, also those whose set-up or command is.
    pub running: Vec<SessionId>,
    /// With commands: those that ended during the wait. For a session that was running nothing, its
    /// latest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended: Vec<EndedCommand>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct EndedCommand {
    pub session_id: SessionId,
    pub name: SessionName,
    pub terminal_id: TerminalId,
    /// True if it is the session's set-up.
    pub setup: bool,
    /// Absent if it was stopped or lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

impl ToolOutput for Settled {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionSteer {
    /// What to tell the agent.
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Steered {
    /// The turn that received the text.
    pub turn_id: TurnId,
}

impl ToolOutput for Steered {}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionCancel {
    /// Only if this is the running turn.
    pub turn_id: Option<TurnId>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cancelled {
    /// False if no turn was running.
    pub cancelled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<TurnId>,
}

impl ToolOutput for Cancelled {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionApprove {
    /// From the turn's approval.
    pub approval_id: ApprovalId,
    /// True to allow the call, false to deny it.
    pub allow: bool,
    /// With allow: do not ask again for this tool in this session.
    pub remember: Option<bool>,
    /// With a denial: why, for the agent.
    pub reason: Option<String>,
    /// Default 45; 0 returns at once.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TurnReport {
    pub session_id: SessionId,
    /// The session's name.
    pub name: SessionName,
    pub turn_id: TurnId,
    #[serde(deserialize_with = "known_or_error")]
    pub stop_reason: StopReason,
    /// The last thing the agent said. Empty until the turn ends.
    pub final_text: String,
    pub usage: Usage,
    pub started_at: String,
    pub updated_at: String,
    /// What a running turn is doing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    /// Set while a running turn waits for the end of a provider's rate limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_until: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Why a fallback model answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fell_back: Option<String>,
    /// Why the session's latest changes are not in a checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_error: Option<String>,
    /// What the model was not shown, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl ToolOutput for TurnReport {}

/// A newer host may end a turn for a reason that this version does not know. A client must still be able
/// to read the report, and must not take that turn for a success.
fn known_or_error<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StopReason, D::Error> {
    let name = String::deserialize(deserializer)?;
    Ok(serde_json::from_value(name.into()).unwrap_or(StopReason::Error))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stop_reason_from_a_newer_host_reads_as_an_error() {
        for (sent, read) in [("end_turn", StopReason::EndTurn), ("newer", StopReason::Error)] {
            let report = json!({
                "session_id": "s_0000000000000001", "name": "shop", "turn_id": "turn_1",
                "stop_reason": sent, "final_text": "", "usage": Usage::default(),
                "started_at": "", "updated_at": "",
            });
            assert_eq!(serde_json::from_value::<TurnReport>(report).unwrap().stop_reason, read);
        }
    }
}
