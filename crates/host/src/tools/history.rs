//! Reading a session's log a page at a time, and following it as it grows.

use std::sync::Arc;
use wharfd_protocol::tools::*;

use serde_json::Value;
use wharfd_store::{Line, Reader};

use crate::output::clip_strings;
use crate::session::{Session, Speech, State};
use crate::{Call, Code, Result};

pub(super) async fn history(
    call: Call,
    session: Arc<Session>,
    request: SessionHistory,
) -> Result<Entries> {
    let (budget, limit) = (call.host.config.limits.result_bytes, request.limit.unwrap_or(100));
    session.read(move |log| page(log, request.after.unwrap_or(0), limit, budget, limit > 1)).await
}

/// A cursor is an entry's number, then which live text has been heard after it, and how much.
pub(super) async fn follow(
    call: Call,
    session: Arc<Session>,
    request: SessionFollow,
) -> Result<Followed> {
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
