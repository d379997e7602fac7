//! The entries of a log. These types are the stored format: `docs/log-format.md` describes them.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Reply;
use crate::ids::{ApprovalId, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// First on the line, so a search can read it without parsing the rest.
    pub seq: u64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<TurnId>,
    /// The principal that caused it; absent for what a turn or the host did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(flatten)]
    pub event: Event,
}

/// An entry before the log has given it a number and a time.
#[derive(Debug, Clone)]
pub struct Draft {
    pub turn_id: Option<TurnId>,
    pub by: Option<String>,
    pub event: Event,
}

impl Draft {
    /// Of what a turn itself does.
    pub fn of_turn(id: TurnId, event: Event) -> Self {
        Self { turn_id: Some(id), by: None, event }
    }

    /// Of what the host does, for no caller and no turn.
    pub fn of_host(event: Event) -> Self {
        Self { turn_id: None, by: None, event }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    TurnStarted {
        text: String,
        /// The role of whoever prompted, unless that is the host's owner.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        role: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        idempotency: Option<Idempotency>,
    },
    Steered {
        text: String,
    },
    /// What the model is told of the direct calls up to entry `through`.
    Notice {
        text: String,
        through: u64,
    },
    Reply {
        /// The last entry that the request held. Text steered in later comes after this reply.
        saw: u64,
        #[serde(flatten)]
        reply: Reply,
    },
    /// The intent to run a tool that has an effect.
    ToolStarted {
        tool: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call_id: Option<String>,
        #[schemars(with = "serde_json::Map<String, Value>")]
        arguments: Value,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        idempotency: Option<Idempotency>,
    },
    ToolFinished {
        tool: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call_id: Option<String>,
        /// The number of its `tool_started` entry, if it got that far.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        started: Option<u64>,
        #[serde(flatten)]
        outcome: ToolOutcome,
    },
    ApprovalRequested {
        call_id: String,
        #[serde(flatten)]
        approval: Approval,
    },
    ApprovalDecided {
        approval_id: ApprovalId,
        allow: bool,
        remember: bool,
    },
    /// From here on, `summary` stands for the conversation before entry `keep_from`.
    Compacted {
        summary: String,
        keep_from: u64,
        usage: Usage,
    },
    /// The intent to send the turn's prompt to an outside agent, in this session of the agent's own.
    AgentPrompted {
        agent_session: String,
    },
    CancelRequested,
    /// The host stopped in good order, so the next start is not counted as a crash.
    TurnPaused,
    TurnResumed {
        crashed: bool,
    },
    TurnEnded {
        stop_reason: StopReason,
        final_text: String,
        usage: Usage,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    /// The workspace has changed from one tree to another, by this session's doing if `own`.
    Checkpoint {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        from: Option<String>,
        tree: String,
        own: bool,
        /// If it makes up for failed checkpoints, where in the log the first of them belongs.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        due: Option<u64>,
        /// With `due`, the paths that it passed over because they had changed since the failure.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        disputed: Vec<String>,
        /// Set if it failed. `tree` is then the same as `from`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        missed: Option<Missed>,
    },
    RestoreStarted(Restoring),
    /// With an error, the files were put back and the restore has had no effect.
    RestoreFinished {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    /// What a principal, or with `*` every one, may do from here on.
    Shared {
        with: String,
        access: Share,
    },
    Closed,
    Reopened,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Share {
    None,
    Read,
    Write,
}

/// Changes of the session's own that a checkpoint failed to record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Missed {
    /// The number that the checkpoint's entry would have had.
    pub due: u64,
    pub error: String,
    /// Each path, with the time until which the changes at and below it are the session's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub changed: BTreeMap<String, Timestamp>,
    /// True if the session may have changed more, which cannot be told from what others did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

impl Missed {
    /// Stands for the paths if they are not known.
    pub const EVERYTHING: &str = ".";
    const MOST_PATHS: usize = 2000;

    /// This failure and an earlier one, as one. A path keeps its earlier time, since someone else
    /// may have changed it between the two.
    pub fn after(self, earlier: Option<Self>) -> Self {
        let Some(Self { due, mut changed, incomplete, .. }) = earlier else { return self };
        let fits = changed.len() + self.changed.len() <= Self::MOST_PATHS;
        for (path, time) in self.changed.into_iter().filter(|_| fits) {
            changed.entry(path).or_insert(time);
        }
        Self { due, error: self.error, changed, incomplete: incomplete || self.incomplete || !fits }
    }
}

/// The intent to write files from checkpoints. `plan` names the list of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restoring {
    pub plan: String,
    #[serde(flatten)]
    pub purpose: Purpose,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "purpose", rename_all = "snake_case")]
pub enum Purpose {
    /// The conversation becomes the entries in these ranges, as it was before `to`.
    Rewind { to: TurnId, context: Vec<(u64, u64)>, untold_calls: VecDeque<u64> },
    /// The source folder gets the changes up to `tree`.
    Apply { tree: String },
}

impl Event {
    /// Whether this is the intent to open a terminal.
    ///
    /// This is the only place where the meaning of an entry depends on a tool's name. Logs written by
    /// released versions record nothing else about the call, so the name is part of the log format
    /// and must stay here even if the tool is renamed.
    pub fn opens_terminal(&self) -> bool {
        matches!(self, Self::ToolStarted { tool, .. } if tool == "terminal_open")
    }

    pub fn idempotency(&self) -> Option<&Idempotency> {
        match self {
            Self::TurnStarted { idempotency, .. } | Self::ToolStarted { idempotency, .. } => {
                idempotency.as_ref()
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolOutcome {
    pub text: String,
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// The structured result, kept when an idempotency key may ask for it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    /// For a turn's call, the files that the agent has read or changed by it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub file_versions: Vec<FileVersion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileVersion {
    /// Relative to the workspace, and free of links.
    pub path: String,
    /// Changes with the file's content. `None` if there was no such file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Set if the agent read only a part of the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<Page>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Page {
    First,
    Middle,
    Last,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub mime_type: String,
    pub base64: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Idempotency {
    pub key: String,
    /// A hash of the tool and its arguments, to tell a repeat from a reuse of the key.
    pub fingerprint: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub approval_id: ApprovalId,
    pub tool: String,
    pub arguments: serde_json::Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(default)]
    pub cached_input_tokens: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cached_input_tokens =
            self.cached_input_tokens.saturating_add(more.cached_input_tokens);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    EndTurn,
    Running,
    NeedsApproval,
    Cancelled,
    MaxSteps,
    MaxTokens,
    Refusal,
    Interrupted,
    Error,
}
