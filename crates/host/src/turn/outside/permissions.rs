//! Answering an outside agent's requests for permission, by the session's approval mode.

use serde_json::Value;
use wharfd_agent::{CallStatus, OutsideAgent, PermissionRequest, ToolCallUpdate};
use wharfd_protocol::{Object, Result};

use super::OutsideTurn;
use crate::policy::{Consent, Decision, Verdict, decide, judge};

/// Requests beyond this many unanswered ones are dismissed.
const MAX_QUESTIONS: usize = 64;
/// The kinds of tool in ACP that write files. A tool of an unknown kind is assumed to.
const WRITING_KINDS: [&str; 4] = ["edit", "delete", "move", "other"];

pub(super) struct Question {
    call_id: String,
    tool: String,
    arguments: Object,
    pub request: PermissionRequest,
    tape_line: u64,
}

impl OutsideTurn<'_> {
    pub(super) async fn on_question(
        &mut self,
        update: ToolCallUpdate,
        request: PermissionRequest,
        tape_line: u64,
    ) -> Result<()> {
        let (call_id, budget) = (update.id.clone(), self.turn.services.config.limits.result_bytes);
        // The text of a request describes the call, and is not its output.
        let update = ToolCallUpdate { status: Some(CallStatus::Pending), output: None, ..update };
        let call = self.calls.update(update, &self.redactor, budget);
        let (begun, tool, arguments) = (call.begin(&call_id), call.tool(), call.arguments.clone());
        self.log_call(begun, tape_line).await?;
        self.questions.push_back(Question { call_id, tool, arguments, request, tape_line });
        Ok(())
    }

    /// Answers questions in order until one needs a person. That one becomes the pending approval.
    pub(super) async fn answer_questions(&mut self, agent: &mut OutsideAgent) -> Result<()> {
        let kept = self.questions.len().min(MAX_QUESTIONS);
        self.questions.drain(kept..).for_each(|it| agent.answer(&it.request, None));
        while let Some(question) = self.questions.front() {
            let allow = match self.logged.approvals.get(&question.tape_line) {
                // A call that was allowed just before a cancel must not begin after it.
                _ if self.turn.cancel.is_cancelled() => None,
                Some(None) => break,
                Some(allow) => *allow,
                None => match self.decide(question).await? {
                    // Do not read the log here. If it had the decision already, `has_news` would never report it.
                    Decision::Ask => {
                        self.logged.approvals.insert(question.tape_line, None);
                        break;
                    }
                    Decision::Run => Some(true),
                    // Some agents stop at a refusal, unless they have been given more to go on with.
                    Decision::Refuse => {
                        self.logged.catch_up(self.turn).await?;
                        self.give_texts(agent).await?;
                        Some(false)
                    }
                },
            };
            self.questions.pop_front().iter().for_each(|it| agent.answer(&it.request, allow));
        }
        Ok(())
    }

    /// Also logs the request for approval, or the reason for a refusal.
    async fn decide(&self, question: &Question) -> Result<Decision> {
        let (session, Question { call_id, tool, arguments, tape_line, .. }) =
            (self.turn.session, question);
        let is_allowed = session.summary().allowed_tools.contains(tool);
        let consent = if is_allowed { Consent::ToTool } else { Consent::None };
        let verdict =
            judge(&self.turn.services.config.commands, self.shell_line(question).as_deref());
        let decision =
            decide(session.approval_mode(), WRITING_KINDS.contains(&&**tool), consent, &verdict);
        let why = match (decision, verdict) {
            (Decision::Run, _) => return Ok(decision),
            (Decision::Ask, _) => {
                let (call_id, tool, arguments) = (call_id.clone(), tool.clone(), arguments.clone());
                session
                    .record_approval_request(
                        self.turn.id,
                        call_id,
                        tool,
                        arguments,
                        Some(*tape_line),
                    )
                    .await?;
                return Ok(decision);
            }
            (Decision::Refuse, Verdict::Deny(rule)) => format!("the host's rules deny `{rule}`"),
            (Decision::Refuse, _) => "the session is read_only".into(),
        };
        self.log_notice(format!(
            "[A call was refused, because {why}. Do not try it in another form.]"
        ))
        .await?;
        Ok(decision)
    }

    /// ACP has no field for a command. Most agents put it in `command`, as a line or as a list of words.
    fn shell_line(&self, Question { tool, arguments, .. }: &Question) -> Option<String> {
        let field = if self.config.dialect().command_is_title { "title" } else { "command" };
        match arguments.get(field).filter(|_| tool == "execute")? {
            Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
            line => line.as_str().map(Into::into),
        }
    }
}
