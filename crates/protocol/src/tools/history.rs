//! Reading and following a session's log.
//!
//! Entries are sent as plain objects, so that a client can skip a type that it does not know.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::TurnId;
use crate::tool::{Object, ToolOutput};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionHistory {
    /// Start after this seq. For the newest N, pass session_status's entry_count minus N.
    pub after: Option<u64>,
    /// Most entries to return. Default 100. With 1, the entry is not clipped.
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Entries {
    /// Each has seq, at and type. An entry whose long text was cut also has clipped.
    pub entries: Vec<Object>,
    /// Set when there is more: pass it as after.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_after: Option<u64>,
    /// Where the log is damaged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
}

impl ToolOutput for Entries {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub after: u64,
    pub damaged_bytes: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionFollow {
    /// The last cursor, or the seq of an entry. Default: the log's start.
    pub cursor: Option<String>,
    /// How long to wait for new entries or text. Default 45.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Followed {
    pub entries: Vec<Object>,
    /// Live text, which follows the entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<LiveText>,
    pub cursor: String,
}

impl ToolOutput for Followed {
    fn text(&self) -> Option<String> {
        Some("A session's new entries and live text, for a client that follows it.".into())
    }
}

/// The next piece of a reply that is still streaming.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LiveText {
    pub turn_id: TurnId,
    /// True if this piece starts a reply. It then replaces any live text received since the last
    /// reply entry.
    pub first: bool,
    pub text: String,
}
