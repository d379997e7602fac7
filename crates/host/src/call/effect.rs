//! Running a call that can change the workspace, at most once. The order is: approval, a checkpoint, the
//! intent in the log, the handler, a second checkpoint, and the outcome in the log.

use std::sync::Arc;

use wharfd_protocol::text::clip_strings;
use wharfd_protocol::{
    Code, Draft, Error, Event, Object, Output, Result, Unfinished, WorkspacePath,
};
use wharfd_store::{KeyUse, ReplicaLock};

use super::footprint::Footprint;
use super::{Call, Returned, Tool, TurnCall, TurnCallOutcome, commands, idempotency};
use crate::policy::{Consent, Decision, Verdict, decide, judge};
use crate::session::{Session, Window};

pub(super) struct EffectCall<'a> {
    tool: &'a str,
    arguments: Object,
    secret_argument: Option<&'a str>,
    /// `None` if the call runs a program.
    written_paths: Option<Vec<WorkspacePath>>,
    shell_line: Option<String>,
}

/// What came of logging a direct call's intent.
enum Begun {
    /// The lock shows other replicas that the call is running.
    First { intent: u64, lock: Option<ReplicaLock> },
    /// Nothing was logged, because an earlier call has the same idempotency key.
    Repeat(KeyUse),
}

impl<'a> EffectCall<'a> {
    pub fn of_tool(tool: &Tool, footprint: &Footprint, arguments: Object) -> Self {
        let (secret_argument, written_paths) = (tool.secret_argument, footprint.written_paths());
        Self {
            tool: tool.name,
            arguments,
            secret_argument,
            written_paths,
            shell_line: footprint.shell_line(),
        }
    }

    pub fn of_server_tool(tool: &'a str, arguments: Object) -> Self {
        Self { tool, arguments, secret_argument: None, written_paths: None, shell_line: None }
    }

    /// A turn has no caller to report a failure of the store to, so its entries wait for the store.
    pub async fn run_in_turn<F: Future<Output = Returned>>(
        mut self,
        call: Call,
        session: &Arc<Session>,
        handler: impl FnOnce(Call) -> F,
    ) -> Result<TurnCallOutcome> {
        if self.require_approval(&call, session).await? == Decision::Ask {
            return Ok(TurnCallOutcome::AwaitsApproval);
        }
        let mut window = self.open_window(&call, session).await?;
        let intent = session.record(self.take_intent(&call)).await?;
        let running = handler(Call { intent: Some(intent), ..call.clone() });
        let mut returned = window.run(Box::pin(running)).await;
        if commands::is_handed_over(&call, &returned) {
            return Ok(TurnCallOutcome::HandedOver);
        }
        returned.log_detail(self.tool);
        close(window, &call, &mut returned).await;
        session.record(self.outcome(&call, intent, &returned)).await?;
        Ok(TurnCallOutcome::Logged { succeeded: returned.result.is_ok() })
    }

    pub async fn run_direct<F: Future<Output = Returned>>(
        mut self,
        call: Call,
        session: &Arc<Session>,
        handler: impl FnOnce(Call) -> F,
    ) -> Result<Output> {
        self.require_approval(&call, session).await?;
        let mut window = self.open_window(&call, session).await?;
        let (intent, _lock) = match begin_direct(&call, session, self.take_intent(&call)).await? {
            Begun::First { intent, lock } => (intent, lock),
            Begun::Repeat(first) => {
                drop(window);
                return Box::pin(self.repeat(&call, session, first)).await;
            }
        };
        let running = handler(Call { intent: Some(intent), ..call.clone() });
        let mut returned = window.run(Box::pin(running)).await;
        close(window, &call, &mut returned).await;
        let logged = session.append(self.outcome(&call, intent, &returned)).await;
        session.state.end_call(intent);
        match logged {
            Err(error) if returned.result.is_ok() => Err(self.outcome_not_logged(session, error)),
            _ => returned.result,
        }
    }

    /// Answers a call whose key has been used. If the first call's host died, its command may have outlived it.
    async fn repeat(&self, call: &Call, session: &Arc<Session>, first: KeyUse) -> Result<Output> {
        let intent = first.seq;
        if let Some(output) = idempotency::first_outcome(call, session, first).await? {
            return Ok(output);
        }
        let recovered = commands::recover(call, session, intent, None).await?;
        let recovered = recovered.ok_or_else(idempotency::unknown_outcome)?;
        // An ended command is not kept for long, so a later repeat needs the outcome in the log.
        if recovered.unfinished.is_none()
            && let Err(error) =
                log_once(call, session, intent, self.outcome(call, intent, &recovered)).await
        {
            tracing::warn!(%error, "the outcome of a recovered command cannot be logged");
        }
        recovered.result
    }

    /// Fails if the call is refused. If a person must decide, this logs the request for approval.
    async fn require_approval(&self, call: &Call, session: &Arc<Session>) -> Result<Decision> {
        let consent = match &call.turn {
            None | Some(TurnCall { is_approved: true, .. }) => Consent::ToCall,
            Some(_) if session.summary().allowed_tools.contains(self.tool) => Consent::ToTool,
            Some(_) => Consent::None,
        };
        // The rules are for agents. A person's own call is theirs to make.
        let verdict = judge(
            &call.config().commands,
            self.shell_line.as_deref().filter(|_| call.turn.is_some()),
        );
        let decision =
            decide(session.approval_mode(), self.written_paths.is_some(), consent, &verdict);
        match (decision, &call.turn) {
            (Decision::Refuse, _) if let Verdict::Deny(rule) = verdict => {
                return Err(Code::Forbidden.because(format!(
                    "Nothing was run, because the host's rules deny `{rule}`. Do not try it in another form."
                )));
            }
            (Decision::Refuse, _) => {
                return Err(Code::Forbidden.because(format!(
                    "This session is read_only, so {} is not allowed. Open another session to make \
                     changes.",
                    self.tool
                )));
            }
            (Decision::Ask, Some(turn)) => {
                let (call_id, arguments) = (turn.call_id.clone(), self.arguments.clone());
                session
                    .record_approval_request(
                        turn.turn_id,
                        call_id,
                        self.tool.into(),
                        arguments,
                        None,
                    )
                    .await?;
            }
            _ => {}
        }
        Ok(decision)
    }

    async fn open_window<'s>(&self, call: &Call, session: &'s Arc<Session>) -> Result<Window<'s>> {
        let turn = call.turn_id();
        let open =
            || Box::pin(Window::open(call.sessions(), session, turn, self.written_paths.clone()));
        // The first checkpoint of a large workspace takes a while, so a cancel does not wait for it.
        call.unless_cancelled(call.needing_checkpoint(session, session.retry_if_turn(turn, open)))
            .await
    }

    /// The `tool_started` entry. It takes the arguments, which are not needed after it.
    fn take_intent(&mut self, call: &Call) -> Draft {
        let mut arguments = std::mem::take(&mut self.arguments);
        arguments.values_mut().for_each(|value| _ = clip_strings(value, call.result_bytes()));
        if let Some(value) = self.secret_argument.and_then(|name| arguments.get_mut(name)) {
            *value = "[not logged]".into();
        }
        call.draft(Event::ToolStarted {
            tool: self.tool.into(),
            call_id: call.turn.as_ref().map(|turn| turn.call_id.clone()),
            arguments: arguments.into(),
            idempotency: call.idempotency.clone(),
        })
    }

    /// The `tool_finished` entry. It keeps the structured result only if a repeat may ask for it.
    fn outcome(&self, call: &Call, intent: u64, returned: &Returned) -> Draft {
        let mut outcome = returned.for_log();
        let repeatable = returned.result.as_ref().ok().filter(|_| call.idempotency.is_some());
        outcome.result = repeatable.map(|output| output.structured.clone());
        call.draft(Event::ToolFinished {
            tool: self.tool.into(),
            call_id: call.turn.as_ref().map(|turn| turn.call_id.clone()),
            started: Some(intent),
            outcome,
        })
    }

    fn outcome_not_logged(&self, session: &Arc<Session>, cause: Error) -> Error {
        let mut message =
            format!("{} ran, but its outcome could not be logged. {cause}", self.tool);
        message.extend(session.checkpoints().error().map(|error| format!(" {error}")));
        Error { detail: cause.detail, ..cause.code.because(message) }
    }
}

async fn begin_direct(call: &Call, session: &Arc<Session>, intent: Draft) -> Result<Begun> {
    let (idempotency, running) = (call.idempotency.clone(), session.clone());
    let begin = session.change(move |mut log| {
        if let Some(first) = idempotency.map(|it| log.key_use(&it.key)).transpose()?.flatten() {
            return Ok(Begun::Repeat(first));
        }
        let (intent, lock) = log.begin_call(intent)?;
        running.state.begin_call(intent);
        Ok(Begun::First { intent, lock })
    });
    begin.await
}

/// Logs a call's outcome, unless another repeat of the call has done so. A checkpoint comes first, so that a
/// fork at the outcome has what the call changed.
async fn log_once(call: &Call, session: &Arc<Session>, intent: u64, outcome: Draft) -> Result<()> {
    let chain = call.needing_checkpoint(session, session.checkpoints().lock()).await?;
    session.checkpoints().take_whole(&chain).await?;
    let append = session.change(move |log| {
        if log.summary().open_calls.contains(&intent) {
            log.append(outcome)?;
        }
        Ok(())
    });
    append.await
}

async fn close(window: Window<'_>, call: &Call, returned: &mut Returned) {
    let left_program_running =
        matches!(returned.unfinished, Some(Unfinished::Command | Unfinished::Terminal));
    let closed = window.close(returned.result.is_ok(), left_program_running, &call.cancel);
    if let Some(warning) = closed.await {
        returned.add_checkpoint_warning(warning);
    }
}
