//! Reading a session's log a page at a time, and following it as it grows.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wharfd_store::{Line, Reader, TurnId};

use crate::output::clip_strings;
use crate::session::{Session, Speech, State};
use crate::{Call, Code, Object, Result, ToolOutput};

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
    let (budget, limit) = (call.host.config.limits.result_bytes, request.limit.unwrap_or(100));
    session.read(move |log| page(log, request.after.unwrap_or(0), limit, budget, limit > 1)).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Follow {
    /// The last cursor, or the seq of an entry. Default: the log's start.
    cursor: Option<String>,
    /// How long to wait for news. Default 45.
    #[schemars(range(min = 0))]
    wait_seconds: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Followed {
    entries: Vec<Object>,
    /// It comes after the entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<LiveText>,
    cursor: String,
}

impl ToolOutput for Followed {
    fn text(&self) -> Option<String> {
        Some("News of a session, for a client that follows it.".into())
    }
}

/// More of the reply that is being written.
#[derive(Serialize, JsonSchema)]
struct LiveText {
    turn_id: TurnId,
    /// Whether it begins a reply, in place of any text since the last reply entry.
    first: bool,
    text: String,
}

/// A cursor is an entry's number, then which live text has been heard after it, and how much.
pub(super) async fn follow(call: Call, session: Arc<Session>, request: Follow) -> Result<Followed> {
    let cursor = request.cursor.unwrap_or("0".into());
    let (after, draft, heard) = match cursor
        .trim()
        .split('.')
        .map(str::parse)
        .collect::<std::result::Result<Vec<u64>, _>>()
        .as_deref()
    {
        Ok(&[after]) => (after, 0, 0),
        Ok(&[after, draft, heard]) => (after, draft, heard as usize),
        _ => {
            return Err(Code::InvalidArgument
                .because(format!("{cursor:?} is not an event's id or an entry's seq.")));
        }
    };
    let heard_of = |speech: &Speech| if u64::from(speech.draft) == draft { heard } else { 0 };
    let mut state = session.state.subscribe();
    let news = async {
        let _ = state
            .wait_for(|it| {
                it.deleted
                    || it.summary.last_seq > after
                    || it.speech.text.len() > heard_of(&it.speech)
            })
            .await;
    };
    call.wait_for(request.wait_seconds, news).await;
    let (last, text, position) = {
        let State { summary, speech, .. } = &*session.state.borrow();
        let from = heard_of(speech);
        let more = summary.open_turn().zip(speech.text.get(from..).filter(|more| !more.is_empty()));
        let text = more.map(|(turn, more)| LiveText {
            turn_id: turn.id,
            first: from == 0,
            text: more.into(),
        });
        (summary.last_seq, text, format!("{}.{}", speech.draft, speech.text.len()))
    };
    let budget = call.host.config.limits.result_bytes;
    let page = session
        .read(move |log| page(&mut log.through(last)?, after, usize::MAX, budget, false))
        .await?;
    Ok(match page.next_after {
        Some(after) => Followed {
            entries: page.entries,
            text: None,
            cursor: format!("{after}.{draft}.{heard}"),
        },
        None => Followed {
            entries: page.entries,
            text,
            cursor: format!("{}.{position}", last.max(after)),
        },
    })
}

fn page(
    log: &mut Reader,
    mut after: u64,
    limit: usize,
    budget: usize,
    clips: bool,
) -> std::io::Result<Entries> {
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
        if clips && json.to_string().len() > budget && clip_strings(&mut json, budget / 4) {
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
