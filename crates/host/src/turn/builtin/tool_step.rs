//! The step of a turn that carries out one of the model's tool calls.

use wharfd_agent::CallState;
use wharfd_protocol::{Code, Event, Result, ToolCall, ToolOutcome};

use super::BuiltinTurn;
use crate::call::{Call, Returned, TurnCall, TurnCallOutcome, commands, dispatch};

impl BuiltinTurn<'_> {
    pub(super) async fn call_tool(&mut self, call: ToolCall, state: CallState) -> Result<()> {
        let (started, outcome) = match state {
            CallState::Started(intent) => (Some(intent), self.recover(&call, intent, &state).await),
            CallState::Denied(outcome) => (None, Some(outcome)),
            _ => (None, self.make_call(&call, matches!(state, CallState::Allowed)).await?),
        };
        let Some(outcome) = outcome else { return Ok(()) };
        // Once the outcome is logged, a later host no longer attributes changes to the call.
        if started.is_some() {
            self.turn.session.checkpoints().take_between_calls().await;
        }
        let (tool, call_id) = (call.name, Some(call.id));
        self.record(Event::ToolFinished { tool, call_id, started, outcome }).await
    }

    /// The outcome of a call whose intent is logged. Such a call is never run again, but its command may
    /// have outlived the host. `None` if this host, too, stops before the command ends.
    async fn recover(
        &self,
        call: &ToolCall,
        intent: u64,
        state: &CallState,
    ) -> Option<ToolOutcome> {
        let arguments = call.parse_arguments().unwrap_or_default();
        let wait_seconds = arguments.get("wait_seconds").and_then(|wait| wait.as_f64());
        let context = self.context_of(call, true);
        match commands::recover(&context, self.turn.session, intent, wait_seconds).await {
            Ok(Some(returned)) if commands::is_handed_over(&context, &returned) => None,
            Ok(Some(returned)) => Some(returned.for_log()),
            Ok(None) | Err(_) => Some(state.outcome().clone()),
        }
    }

    /// Returns the outcome, if there is one that is still to be logged.
    async fn make_call(
        &mut self,
        call: &ToolCall,
        is_approved: bool,
    ) -> Result<Option<ToolOutcome>> {
        let before = self.conversation.last_seq();
        self.report_activity(self.steps(), &call.name);
        let returned = match self.dispatch(call, is_approved).await {
            Ok(TurnCallOutcome::Logged { succeeded }) => {
                let is_servers = self.server_tools().any(|(_, tool)| *tool.spec.name == call.name);
                self.must_list_tools |= is_servers && succeeded;
                return Ok(None);
            }
            Ok(TurnCallOutcome::AwaitsApproval | TurnCallOutcome::HandedOver) => return Ok(None),
            Ok(TurnCallOutcome::Unlogged(returned)) => returned,
            Err(error) => Returned::from(error),
        };
        returned.log_detail(&call.name);
        // A call that failed after its intent was logged is recovered by the next step.
        self.catch_up().await?;
        if self.conversation.call_advanced_after(before) {
            return Ok(None);
        }
        // The host began to stop before the call started, so the next host makes the call.
        let is_unavailable = returned.result.as_ref().is_err_and(|it| it.code == Code::Unavailable);
        if is_unavailable && self.turn.services.tasks.is_stopping() {
            return Ok(None);
        }
        Ok(Some(returned.for_log()))
    }

    async fn dispatch(&self, call: &ToolCall, is_approved: bool) -> Result<TurnCallOutcome> {
        let arguments = call.parse_arguments().map_err(|error| {
            Code::InvalidArgument.because(format!(
                "The arguments are not a JSON object ({error}). Send the call again."
            ))
        })?;
        let (context, session) = (self.context_of(call, is_approved), self.turn.session);
        let of_server = self.server_tools().find(|(_, tool)| *tool.spec.name == call.name);
        match of_server {
            Some((server, tool)) => {
                let result_bytes = context.result_bytes();
                let send = |arguments| server.call(tool, arguments, result_bytes);
                dispatch::for_server_tool(context, session, &call.name, arguments, send).await
            }
            None => dispatch::for_turn(context, session, &call.name, arguments).await,
        }
    }

    fn context_of(&self, call: &ToolCall, is_approved: bool) -> Call {
        let turn = TurnCall { turn_id: self.turn.id, call_id: call.id.clone(), is_approved };
        Call::of_turn(self.turn.services, self.turn.session, turn, self.turn.cancel.clone())
    }
}
