//! The entries of a log. These types are the stored format: `docs/log-format.md` describes them.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    AgentConversation, AgentPoint, CheckOutcome, Head, Image, Landing, Reply, Standing, Usage,
};
use crate::ids::{ApprovalId, TerminalId, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// The entry's number, from 1. It comes first on the line, so a search can read it without
    /// parsing the rest.
    pub seq: u64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<TurnId>,
    /// The principal who caused the entry. Absent if a turn or the host caused it.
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
    /// A draft for something that a turn did.
    pub fn of_turn(id: TurnId, event: Event) -> Self {
        Self { turn_id: Some(id), by: None, event }
    }

    /// A draft for something that the host did, on behalf of no caller or turn.
    pub fn of_host(event: Event) -> Self {
        Self { turn_id: None, by: None, event }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    TurnStarted {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
        /// The role of the caller who sent the prompt. Absent for the host's owner.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        role: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        idempotency: Option<Idempotency>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        until_check: bool,
        #[serde(default, skip_serializing_if = "Receivers::is_empty")]
        notify: Receivers,
    },
    Steered {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        idempotency: Option<Idempotency>,
    },
    /// A message to the model about the direct calls up to entry `through`. `through` is 0 in a notice
    /// that is not about direct calls, such as one about an MCP server that failed.
    Notice {
        text: String,
        through: u64,
    },
    Reply {
        /// The last entry that the request included. Steering text that was logged after it follows
        /// this reply in the conversation.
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
        /// The number of the call's `tool_started` entry, if it has one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        started: Option<u64>,
        #[serde(flatten)]
        outcome: ToolOutcome,
    },
    ApprovalRequested {
        call_id: String,
        #[serde(flatten)]
        approval: Approval,
        /// The line of an outside agent's tape that asked for it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tape_line: Option<u64>,
    },
    ApprovalDecided {
        approval_id: ApprovalId,
        allow: bool,
        remember: bool,
        /// Why the call is denied. The agent is told.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// The tool needs approval again, after an approval with `remember`.
    ApprovalWithdrawn {
        tool: String,
    },
    /// From here on, `summary` replaces the conversation before entry `keep_from`.
    Compacted {
        summary: String,
        keep_from: u64,
        usage: Usage,
    },
    /// The intent to send the turn's prompt to an outside agent. `agent_session` is that agent's
    /// own id for its session.
    AgentPrompted {
        agent_session: String,
        /// The agent's program, if its holder keeps a tape of the turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        terminal_id: Option<TerminalId>,
        #[serde(default, skip_serializing_if = "AgentConversation::is_continued")]
        conversation: AgentConversation,
    },
    /// The log has all that the outside agent did for that prompt, so its tape may go. The turn goes on
    /// only if it has been steered since the entry `saw`.
    AgentFinished {
        stop_reason: StopReason,
        saw: u64,
        point: Box<AgentPoint>,
    },
    /// A provider refuses requests until then, so the turn waits.
    RateLimited {
        #[schemars(with = "String")]
        until: Timestamp,
        error: String,
    },
    CancelRequested,
    /// The host shut down cleanly, so the next start is not counted as a crash.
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
    /// The workspace changed from the tree `from` to `tree`. `own` is true if this session made the
    /// change.
    Checkpoint {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        from: Option<String>,
        tree: String,
        own: bool,
        /// Set if this checkpoint catches up on failed ones: the entry number that the first of
        /// them would have had.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        due: Option<u64>,
        /// The paths that a catch-up skipped, because they had changed again since the failure.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        disputed: Vec<String>,
        /// Set if the checkpoint failed. `tree` is then the same as `from`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        missed: Option<Missed>,
        /// Absent if the checkpoint has no bearing on it, or it could not be worked out.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        standing: Option<Box<Standing>>,
        /// True if the held files are those that the latest check began on.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        as_checked: bool,
    },
    /// The intent to run the session's check on the checkpoint `tree`. Its command has this entry's number.
    CheckStarted {
        command: String,
        tree: String,
    },
    CheckFinished {
        /// The number of the `check_started` entry.
        started: u64,
        #[serde(flatten)]
        outcome: CheckOutcome,
    },
    /// The receiver has been told of the entry numbered `of`, or Wharf has given up on that.
    Notified {
        of: u64,
        receiver: String,
        delivered: bool,
    },
    /// The intent to run the session's set-up. Its terminal has this entry's number.
    SetupStarted {
        command: String,
    },
    SetupFinished {
        /// Absent if the set-up could not start, was stopped, or was lost.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        exit_code: Option<i32>,
        /// The end of its output, if it failed.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        output: String,
    },
    /// The intent to merge the source's `commit`, known there as `from`, into a clone.
    SyncStarted {
        from: String,
        commit: String,
    },
    /// A sync has changed the files. The agent is told of it.
    Synced {
        from: String,
        conflicts: Vec<String>,
    },
    Landed(Landing),
    RestoreStarted(Restoring),
    /// If `error` is set, the restore was rolled back and had no effect.
    RestoreFinished {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    /// Sets the access of the principal `with`, or of every principal if `with` is `*`.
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

/// The ids of the config's receivers that are to be told of each event of a turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receivers {
    pub needs_approval: Vec<String>,
    pub turn_ended: Vec<String>,
}

impl Receivers {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The session's own changes that a failed checkpoint did not record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Missed {
    /// The number that the checkpoint's entry would have had.
    pub due: u64,
    pub error: String,
    /// The changed paths, each with a time. Changes at or below the path until that time are the
    /// session's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub changed: BTreeMap<String, Timestamp>,
    /// True if the session may have made more changes, which cannot be told apart from other
    /// people's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

impl Missed {
    /// The key in `changed` that means any path, for when the paths are not known.
    pub const EVERYTHING: &str = ".";
    const MAX_PATHS: usize = 2000;

    /// Merges this failure with an earlier one. A path that both have takes the later time.
    pub fn after(self, earlier: Option<Self>) -> Self {
        let Some(Self { due, mut changed, incomplete, .. }) = earlier else { return self };
        let added = self.changed.keys().filter(|path| !changed.contains_key(*path)).count();
        let fits = changed.len() + added <= Self::MAX_PATHS;
        changed.extend(self.changed.into_iter().filter(|_| fits));
        Self { due, error: self.error, changed, incomplete: incomplete || self.incomplete || !fits }
    }
}

/// The intent to write files from checkpoints. `plan` is the id of the blob that lists the files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restoring {
    pub plan: String,
    #[serde(flatten)]
    pub purpose: Purpose,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "purpose", rename_all = "snake_case")]
pub enum Purpose {
    /// Returns the conversation to how it was before the turn `to`. `context` has the ranges of
    /// entries that then make it up, and `untold_calls` has the direct calls that the agent has yet
    /// to be told about.
    Rewind {
        to: TurnId,
        context: Vec<(u64, u64)>,
        untold_calls: VecDeque<u64>,
        /// Set if the rewind also puts git's `HEAD` back.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        head: Option<Box<Head>>,
        /// Git's ranges of the commits whose work is rewound from then on, but which stay.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        rewound_commits: Vec<String>,
        /// Where an outside agent's conversation stood then.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        agent_point: Option<Box<AgentPoint>>,
    },
    /// Merges the changes up to `tree` into the source folder.
    Apply {
        tree: String,
        /// Set if only some of the paths are applied.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        partial: bool,
    },
}

impl Event {
    /// Whether this is the intent to open a terminal.
    ///
    /// This is the only place where the meaning of an entry depends on a tool's name. Logs written
    /// by released versions record nothing else about the call, so the name is part of the log
    /// format and must stay here even if the tool is renamed.
    pub fn opens_terminal(&self) -> bool {
        matches!(self, Self::ToolStarted { tool, .. } if tool == "terminal_open")
    }

    pub fn idempotency(&self) -> Option<&Idempotency> {
        match self {
            Self::TurnStarted { idempotency, .. }
            | Self::Steered { idempotency, .. }
            | Self::ToolStarted { idempotency, .. } => idempotency.as_ref(),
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
    /// The structured result, kept if a call with the same idempotency key may ask for it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    /// The files that the agent read or changed in this call. Empty for a direct call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub file_versions: Vec<FileVersion>,
    /// The line of an outside agent's tape that reported it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tape_line: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileVersion {
    /// Relative to the workspace, with symlinks resolved.
    pub path: String,
    /// Changes whenever the file's content does. Absent if there was no such file.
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Idempotency {
    pub key: String,
    /// A hash of the tool and its arguments, to tell a repeated call from a different call with the
    /// same key.
    pub fingerprint: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub approval_id: ApprovalId,
    pub tool: String,
    pub arguments: serde_json::Map<String, Value>,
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
    MaxCost,
    CheckFailed,
    Refusal,
    Interrupted,
    Error,
}
