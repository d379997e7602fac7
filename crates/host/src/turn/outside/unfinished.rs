//! Telling an outside agent that its last prompt did not finish.
//!
//! The agent keeps its own conversation, in which such a prompt may look like one that still waits
//! for an answer, above all if the agent was killed and has reloaded it.

use wharfd_store::{Event, StopReason, TurnId};

use crate::Result;
use crate::session::Session;

const CANCELLED: &str = "[The user cancelled the previous request. Do not carry it out or go on \
    with it, unless the message below asks for that.]";
const CUT_SHORT: &str = "[The work on the previous request was cut short, and may be partly done. \
    Go on with it only if the message below asks for that.]";

/// What to tell the agent of the last turn before `turn` that it was given.
pub(super) async fn notice(session: &Session, turn: TurnId) -> Result<Option<&'static str>> {
    Ok(match last_ending(session, turn).await? {
        Some(StopReason::Cancelled) => Some(CANCELLED),
        Some(StopReason::Interrupted | StopReason::Error) => Some(CUT_SHORT),
        _ => None,
    })
}

/// Reads the log backwards, in spans of growing length, as far as the last `agent_prompted` entry.
async fn last_ending(session: &Session, turn: TurnId) -> Result<Option<StopReason>> {
    let read = session.read(move |log| {
        let (mut end, mut length, mut endings) = (turn.0, 16, Vec::new());
        while end > 0 {
            let (start, mut prompted) = (end.saturating_sub(length), None);
            log.seek(start)?;
            for entry in log.entries() {
                let entry = entry?;
                match entry.event {
                    _ if entry.seq >= end => break,
                    Event::AgentPrompted { .. } => prompted = entry.turn_id,
                    Event::TurnEnded { stop_reason, .. } => {
                        endings.push((entry.turn_id, stop_reason))
                    }
                    _ => {}
                }
            }
            if prompted.is_some() {
                return Ok(endings.iter().find(|(id, _)| *id == prompted).map(|(_, why)| *why));
            }
            (end, length) = (start, length * 2);
        }
        Ok(None)
    });
    read.await
}
