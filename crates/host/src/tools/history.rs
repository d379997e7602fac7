//! Reading a session's log a page at a time, and following it as it grows.

use std::sync::Arc;

use serde_json::Value;
use wharfd_protocol::text::clip_strings;
use wharfd_protocol::tools::{Entries, Followed, Gap, LiveText, SessionFollow, SessionHistory};
use wharfd_protocol::{Code, Result};
use wharfd_store::{Line, Reader};

use crate::call::Call;
use crate::session::{PartialReply, Session, State};

pub(super) async fn history(
    call: Call,
    session: Arc<Session>,
    request: SessionHistory,
) -> Result<Entries> {
    let (budget, limit) = (call.result_bytes(), request.limit.unwrap_or(100));
    session.read(move |log| page(log, request.after.unwrap_or(0), limit, budget, limit > 1)).await
}

/// How far a follower has read: a number of entries, and then a part of the live text.
struct Cursor {
    after: u64,
    attempt: u64,
    live_bytes: usize,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let numbers: Option<Vec<u64>> = text.trim().split('.').map(|it| it.parse().ok()).collect();
        match numbers?[..] {
            [after] => Some(Self { after, attempt: 0, live_bytes: 0 }),
            [after, attempt, bytes] => Some(Self { after, attempt, live_bytes: bytes as usize }),
            _ => None,
        }
    }

    /// How much of this partial reply the follower has.
    fn position_in(&self, reply: &PartialReply) -> usize {
        if u64::from(reply.attempt) == self.attempt { self.live_bytes } else { 0 }
    }
}

pub(super) async fn follow(
    call: Call,
    session: Arc<Session>,
    request: SessionFollow,
) -> Result<Followed> {
    let cursor = request.cursor.unwrap_or("0".into());
    let cursor = Cursor::parse(&cursor).ok_or_else(|| {
        Code::InvalidArgument.because(format!("{cursor:?} is not an event's id or an entry's seq."))
    })?;
    let Cursor { after, attempt, live_bytes } = cursor;
    let has_more = session.state.wait_until(|State { deleted, summary, partial_reply, .. }| {
        *deleted
            || summary.last_seq > after
            || partial_reply.text.len() > cursor.position_in(partial_reply)
    });
    call.wait_for(request.wait_seconds, has_more).await;
    let (last, text, position) = {
        let State { summary, partial_reply: reply, .. } = &*session.state.now();
        let from = cursor.position_in(reply);
        let more = summary.open_turn().zip(reply.text.get(from..).filter(|more| !more.is_empty()));
        let text = more.map(|(turn, more)| LiveText {
            turn_id: turn.id,
            first: from == 0,
            text: more.into(),
        });
        (summary.last_seq, text, format!("{}.{}", reply.attempt, reply.text.len()))
    };
    let budget = call.result_bytes();
    let page = session
        .read(move |log| page(&mut log.through(last)?, after, usize::MAX, budget, false))
        .await?;
    Ok(match page.next_after {
        Some(after) => Followed {
            entries: page.entries,
            text: None,
            cursor: format!("{after}.{attempt}.{live_bytes}"),
        },
        None => Followed {
            entries: page.entries,
            text,
            cursor: format!("{}.{position}", last.max(after)),
        },
    })
}

/// Up to `limit` entries and about `budget` bytes. With `clips`, an entry that is larger than the budget
/// has its long strings shortened.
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
                note_gap(&mut page, after, bytes);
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
            note_gap(&mut page, after, 0);
        }
        after = entry.seq;
        if let Value::Object(entry) = json {
            page.entries.push(entry);
        }
    }
    Ok(page)
}

fn note_gap(page: &mut Entries, after: u64, damaged_bytes: u64) {
    match page.gaps.last_mut() {
        Some(gap) if gap.after == after => gap.damaged_bytes += damaged_bytes,
        _ => page.gaps.push(Gap { after, damaged_bytes }),
    }
}
