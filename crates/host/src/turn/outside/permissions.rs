//! Answering an outside agent's requests for permission, by the session's approval mode.

use serde_json::Value;
use wharfd_agent::{CallStatus, PermissionRequest, ToolCallUpdate};
use wharfd_protocol::{Event, Object, Result};

use super::OutsideTurn;
use crate::policy::{Consent, Decision, decide, judge};

/// Requests beyond this many unanswered ones are dismissed.
const MAX_QUESTIONS: usize = 64;
/// The kinds of tool in ACP that write files. A tool of an unknown kind is assumed to.
const WRITING_KINDS: [&str; 4] = ["edit", "delete", "move", "other"];

pub(super) struct Question {
    call_id: String,
    tool: String,
    arguments: Object,
    request: PermissionRequest,
    /// The number of its `approval_requested` entry, once it has one.
    logged_as: Option<u64>,
}

impl Question {
    /// ACP has no field for a command. Agents put it in `command`, as a line or as a list of words.
    fn shell_line(&self) -> Option<String> {
        match self.arguments.get("command").filter(|_| self.tool == "execute")? {
            Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
            line => line.as_str().map(Into::into),
        }
    }

    /// Tells the agent that there will be no decision.
    pub fn dismiss(self) {
        self.request.answer(None);
    }
}

impl OutsideTurn<'_> {
    pub(super) async fn on_question(
        &mut self,
        update: ToolCallUpdate,
        request: PermissionRequest,
    ) -> Result<()> {
        let (call_id, budget) = (update.id.clone(), self.turn.services.config.limits.result_bytes);
        // The text of a request describes the call, and is not its output.
        let update = ToolCallUpdate { status: Some(CallStatus::Pending), output: None, ..update };
        let call = self.calls.update(update, &self.redactor, budget);
        let (begun, tool, arguments) = (call.begin(&call_id), call.tool(), call.arguments.clone());
        self.log_call(begun).await?;
        let question = Question { call_id, tool, arguments, request, logged_as: None };
        if self.questions.len() < MAX_QUESTIONS {
            self.questions.push_back(question);
        } else {
            question.dismiss();
        }
        Ok(())
    }

    /// Answers questions in order until one needs a person. That one becomes the pending approval.
    pub(super) async fn answer_questions(&mut self) -> Result<()> {
        let session = self.turn.session;
        while let Some(mut question) = self.questions.pop_front() {
            if self.turn.cancel.is_cancelled() {
                question.dismiss();
                continue;
            }
            if question.logged_as.is_none() {
                let writes_files = WRITING_KINDS.contains(&&*question.tool);
                let is_allowed = session.summary().allowed_tools.contains(&question.tool);
                let consent = if is_allowed { Consent::ToTool } else { Consent::None };
                let verdict =
                    judge(&self.turn.services.config.commands, question.shell_line().as_deref());
                let decision = decide(session.approval_mode(), writes_files, consent, &verdict);
                if decision != Decision::Ask {
                    question.request.answer(Some(decision == Decision::Run));
                    continue;
                }
                let (call_id, tool) = (question.call_id.clone(), question.tool.clone());
                let arguments = std::mem::take(&mut question.arguments);
                let logged =
                    session.record_approval_request(self.turn.id, call_id, tool, arguments);
                question.logged_as = Some(logged.await?);
            }
            self.questions.push_front(question);
            break;
        }
        Ok(())
    }

    /// Tells the agent what became of the approval that is no longer pending.
    pub(super) async fn pass_on_decision(&mut self) -> Result<()> {
        let Some(Question { request, logged_as: Some(seq), .. }) = self.questions.pop_front()
        else {
            return Ok(());
        };
        let decision = self.turn.session.read(move |log| {
            log.seek(seq)?;
            Ok(log.entries().flatten().find_map(|entry| match entry.event {
                Event::ApprovalDecided { allow, .. } => Some(allow),
                _ => None,
            }))
        });
        // A call that was allowed just before a cancel must not begin after it.
        request.answer(decision.await?.filter(|_| !self.turn.cancel.is_cancelled()));
        Ok(())
    }
}
