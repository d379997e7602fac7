//! What an outside agent is given: the prompt, after any transcript and notices, and later guidance.

use wharfd_agent::{Conversation, OutsideAgent};
use wharfd_protocol::{AgentConversation, Event, Result, StopReason, TurnId};

use super::OutsideTurn;
use crate::session::Session;
use crate::turn::direct_calls;

/// A conversation shortens results to fit this many tokens. A transcript shortens them further.
const WINDOW: u64 = 200_000;
const NO_IMAGES: &str = "[The agent takes no images, so it was given only the prompt's text.]";
const CANCELLED: &str = "[The user cancelled the previous request. Do not carry it out or go on \
    with it, unless the message below asks for that.]";
const CUT_SHORT: &str = "[The work on the previous request was cut short, and may be partly done. \
    Go on with it only if the message below asks for that.]";

impl OutsideTurn<'_> {
    /// Logs what the agent must be told before the prompt. The prompt is then put together from the
    /// log alone, so that any host can send it.
    pub(super) async fn log_notices(
        &self,
        agent: &OutsideAgent,
        conversation: AgentConversation,
    ) -> Result<()> {
        let session = self.turn.session;
        if conversation == AgentConversation::Continued
            && self.logged.prompt.is_some()
            && let Some(text) = unfinished_notice(session, self.turn.id).await?
        {
            self.log_notice(text.into()).await?;
        }
        if !self.logged.images.is_empty() && !agent.takes_images() {
            self.log_notice(NO_IMAGES.into()).await?;
        }
        if let Some((text, through)) = direct_calls::notice(session).await? {
            self.turn.record(Event::Notice { text, through }).await?;
        }
        Ok(())
    }

    /// Sends the prompt and the guidance that the agent lacks, as far as it can take them now.
    pub(super) async fn give_texts(&self, agent: &mut OutsideAgent) -> Result<()> {
        let (mut entries, mut texts, mut images) = (Vec::new(), Vec::new(), &[][..]);
        if agent.can_take(self.turn.id.0) {
            entries.push(self.turn.id.0);
            texts = self.opening_texts().await?;
            images = if agent.takes_images() { &self.logged.images } else { images };
        }
        // Such an agent stops at a denial, and so does a second prompt that has joined the first.
        let holds_reasons = self.config.dialect().steers_by_prompt && agent.is_working();
        let is_due = |entry| {
            agent.can_take(entry) && !(holds_reasons && self.logged.denials.contains(&entry))
        };
        for (entry, text) in self.logged.guidance.iter().filter(|(it, _)| is_due(**it)) {
            entries.push(*entry);
            texts.push(text.clone());
        }
        if !entries.is_empty() {
            agent.give(&entries, &texts.join("\n\n"), images);
        }
        Ok(())
    }

    async fn opening_texts(&self) -> Result<Vec<String>> {
        let (session, mut texts) = (self.turn.session, Vec::new());
        let conversation = self.logged.conversation.unwrap_or_default();
        if conversation == AgentConversation::Transcript {
            texts.extend(session.header.system.clone());
            let so_far = session.read_conversation(Conversation::new(WINDOW)).await?;
            let unsent = self.logged.prompt.as_ref().map(|_| self.turn.id);
            let transcript = Some(so_far.transcript_without(unsent)).filter(|it| !it.is_empty());
            texts.extend(transcript.map(|transcript| {
                format!(
                    "[You are taking over a conversation. This is its transcript, and the files are as \
                     it left them. Do not carry out its requests again.]\n\
                     <transcript>\n{transcript}</transcript>"
                )
            }));
        }
        if conversation != AgentConversation::Continued && session.header.forked_from.is_some() {
            let root = session.workspace.settings().root.display();
            texts.push(format!(
                "[The workspace is now a copy, at {root}. Use paths in that folder.]"
            ));
        }
        texts.extend(self.logged.notices.iter().chain(&self.logged.prompt).cloned());
        Ok(texts)
    }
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
