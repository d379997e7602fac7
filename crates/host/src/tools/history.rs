//! Reading a session's log a page at a time.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wharfd_store::{Line, Reader};

use crate::dispatch::clip_strings;
use crate::session::Session;
use crate::{Call, Object, Result, ToolOutput};

#[derive(Deserialize, JsonSchema)]
pub(super) struct History {
    /// Start after this seq. For the newest N, pass session_status's entry_count minus N.
    after: Option<u64>,
    /// Most entries to return. Default 100. With 1, a long entry comes whole.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Entries {
    /// Each has seq, at and type. One with long text cut also has clipped.
    entries: Vec<Object>,
    /// Set when there is more: pass it as after.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_after: Option<u64>,
    /// Where the log is damaged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gaps: Vec<Gap>,
}

impl ToolOutput for Entries {}

#[derive(Serialize, JsonSchema)]
struct Gap {
    after: u64,
    damaged_bytes: u64,
}

pub(super) async fn history(
    call: Call,
    session: Arc<Session>,
    request: History,
) -> Result<Entries> {
    let budget = call.host.config.limits.result_bytes;
    session
        .read(move |log| {
            page(log, request.after.unwrap_or(0), request.limit.unwrap_or(100), budget)
        })
        .await
}

fn page(log: &mut Reader, mut after: u64, limit: usize, budget: usize) -> std::io::Result<Entries> {
    let (mut page, mut bytes) = (Entries::default(), 0);
    log.seek(after.saturating_add(1))?;
    for line in log {
        let entry = match line? {
            Line::Entry(entry) => entry,
            Line::Damaged { bytes } => {
                page.note_gap(after, bytes);
                continue;
            }
        };
        let mut json = serde_json::to_value(&entry)?;
        if limit > 1 && json.to_string().len() > budget && clip_strings(&mut json, budget / 4) {
            json["clipped"] = true.into();
        }
        bytes += json.to_string().len();
        if page.entries.len() == limit || (bytes > budget && !page.entries.is_empty()) {
            page.next_after = Some(after);
            page.gaps.retain(|gap| gap.after != after);
            break;
        }
        if entry.seq > after.saturating_add(1) {
            page.note_gap(after, 0);
        }
        after = entry.seq;
        if let Value::Object(entry) = json {
            page.entries.push(entry);
        }
    }
    Ok(page)
}

impl Entries {
    fn note_gap(&mut self, after: u64, damaged_bytes: u64) {
        match self.gaps.last_mut() {
            Some(gap) if gap.after == after => gap.damaged_bytes += damaged_bytes,
            _ => self.gaps.push(Gap { after, damaged_bytes }),
        }
    }
}
