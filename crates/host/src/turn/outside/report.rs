//! Logging what the agent says and does. Each function takes the line of the tape that it came from.

use wharfd_agent::{CallStatus, OutsideAgent, ToolCallUpdate};
use wharfd_protocol::{Event, Part, Reply, Result, ToolCall, ToolOutcome, Usage};

use super::OutsideTurn;

/// Longer text is logged as several replies.
const MAX_REPLY_BYTES: usize = 1 << 20;

impl OutsideTurn<'_> {
    pub(super) async fn on_text(&mut self, text: &str, line: u64) -> Result<()> {
        let (state, shown) = (&self.turn.session.state, self.redactor.piece(text));
        if line > self.logged.reply_line {
            state.extend_reply(&shown);
        }
        if state.now().partial_reply.text.len() > MAX_REPLY_BYTES {
            self.log_reply(None, Usage::default(), line).await?;
        }
        Ok(())
    }

    /// Agents announce a call before they know its arguments, so it is logged only once it has begun.
    pub(super) async fn on_call_update(&mut self, update: ToolCallUpdate, line: u64) -> Result<()> {
        let (id, status) = (update.id.clone(), update.status);
        let budget = self.turn.services.config.limits.result_bytes;
        let call = self.calls.update(update, &self.redactor, budget);
        let begun = status.filter(|it| *it != CallStatus::Pending).and_then(|_| call.begin(&id));
        let (tool, outcome) = (call.tool(), call.end(status, budget));
        self.log_call(begun, line).await?;
        if let Some(outcome) = outcome.filter(|_| line > self.logged.outcome_line) {
            self.turn.session.checkpoints().take_between_calls().await;
            let (call_id, outcome) = (Some(id), ToolOutcome { tape_line: Some(line), ..outcome });
            self.turn.record(Event::ToolFinished { tool, call_id, started: None, outcome }).await?;
        }
        Ok(())
    }

    pub(super) async fn log_call(&mut self, call: Option<ToolCall>, line: u64) -> Result<()> {
        let Some(call) = call else { return Ok(()) };
        let tool = call.name.clone();
        if self.flush_text(line) {
            self.log_reply(Some(call), Usage::default(), line).await?;
            self.turn.session.state.set_note(tool);
        }
        Ok(())
    }

    /// Logs the text and the usage that the log does not have yet.
    pub(super) async fn log_rest(&mut self, agent: &OutsideAgent) -> Result<()> {
        self.flush_text(agent.tape_line());
        let logged = self.turn.state().map(|turn| turn.usage).unwrap_or_default();
        self.log_reply(
            None,
            agent.usage().since(logged.since(self.logged.earlier_usage)),
            agent.tape_line(),
        )
        .await
    }

    /// Shows the text that the redactor was holding back. Returns false if the log has this line already.
    fn flush_text(&mut self, line: u64) -> bool {
        let (rest, is_new) = (self.redactor.rest(), line > self.logged.reply_line);
        if is_new {
            self.turn.session.state.extend_reply(&rest);
        }
        is_new
    }

    /// Logs the text that has streamed since the last reply, and the call that follows it.
    async fn log_reply(&mut self, call: Option<ToolCall>, usage: Usage, line: u64) -> Result<()> {
        let session = self.turn.session;
        let text = session.state.now().partial_reply.text.clone();
        let said = (!text.trim().is_empty()).then(|| Part::text(text));
        let parts = Vec::from_iter(said.into_iter().chain(call.map(Part::ToolCall)));
        if parts.is_empty() && usage == Usage::default() {
            return Ok(());
        }
        let (provider, model) = (Reply::OUTSIDE.into(), self.config.name.clone());
        let reply =
            Reply { provider, model, parts, usage, tape_line: Some(line), ..Reply::default() };
        self.logged.note_reply(reply.tape_line, reply.text());
        self.turn.record(Event::Reply { saw: session.summary().last_seq, reply }).await.map(drop)
    }

    pub(super) async fn log_notice(&self, text: String) -> Result<()> {
        self.turn.record(Event::Notice { text, through: 0 }).await.map(drop)
    }
}
