//! The prompt for an outside agent: the user's text, after any notices that the agent needs.

use wharfd_agent::OutsideAgent;
use wharfd_protocol::{Draft, Event, Result, StopReason, TurnId};
use wharfd_store::TurnState;

use crate::session::Session;
use crate::turn::{RunningTurn, context};

const FORGOTTEN: &str = "[The agent no longer has its earlier conversation, and starts a new one.]";
const CANCELLED: &str = "[The user cancelled the previous request. Do not carry it out or go on \
    with it, unless the message below asks for that.]";
const CUT_SHORT: &str = "[The work on the previous request was cut short, and may be partly done. \
    Go on with it only if the message below asks for that.]";

/// Logs that the agent is prompted, then prompts it. Returns false, with nothing sent, if the turn was
/// cancelled while the agent started.
pub(super) async fn send(turn: RunningTurn<'_>, agent: &mut OutsideAgent) -> Result<bool> {
    if turn.cancel.is_cancelled() {
        return Ok(false);
    }
    let prompt = compose(turn, agent.is_new_session, agent.servers_left_out.join(", ")).await?;
    let (id, agent_session) = (turn.id, agent.session_id.clone());
    let recorded = turn.session.record_with(move |summary| {
        summary.open_turn().filter(|turn| turn.state != TurnState::Cancelling)?;
        Some(Draft::of_turn(id, Event::AgentPrompted { agent_session: agent_session.clone() }))
    });
    Ok(recorded.await?.inspect(|_| agent.prompt(&prompt)).is_some())
}

async fn compose(
    turn: RunningTurn<'_>,
    is_first: bool,
    servers_left_out: String,
) -> Result<String> {
    let RunningTurn { session, id, .. } = turn;
    let log_notice = |text: String| turn.record(Event::Notice { text, through: 0 });
    if is_first && session.summary().agent_session.is_some() {
        log_notice(FORGOTTEN.into()).await?;
    }
    if is_first && !servers_left_out.is_empty() {
        let why = "The agent cannot reach MCP servers by URL, so it was not given";
        log_notice(format!("[{why}: {servers_left_out}.]")).await?;
    }
    let mut parts = Vec::from_iter(session.header.system.clone().filter(|_| is_first));
    if !is_first && let Some(text) = unfinished_notice(session, id).await? {
        log_notice(text.into()).await?;
        parts.push(text.into());
    }
    if let Some((text, through)) = context::direct_calls_notice(session).await? {
        turn.record(Event::Notice { text: text.clone(), through }).await?;
        parts.push(text);
    }
    let first_entry = session.read(move |log| log.entry(id.0)).await?;
    if let Some(Event::TurnStarted { text, .. }) = first_entry.map(|entry| entry.event) {
        parts.push(text);
    }
    Ok(parts.join("\n\n"))
}

/// Tells the agent that its last prompt did not finish. In the agent's own conversation such a prompt may
/// seem to be waiting for an answer, above all if the agent was killed and has reloaded it.
async fn unfinished_notice(session: &Session, turn: TurnId) -> Result<Option<&'static str>> {
    Ok(match last_ending(session, turn).await? {
        Some(StopReason::Cancelled) => Some(CANCELLED),
        Some(StopReason::Interrupted | StopReason::Error) => Some(CUT_SHORT),
        _ => None,
    })
}

/// How the last turn that the agent was given has ended. This reads the log backwards from `turn`, in
/// spans of growing length, as far as the last `agent_prompted` entry.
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
