//! MCP's tasks extension. A task is a turn: its id names the turn, and its state is read from the
//! session's log, so it survives a lost connection and a restart of the host.

use rmcp::model::{
    CallToolRequestParams, CreateTaskResult, DetailedTask, GetTaskResult, Task, TaskPayload,
    TaskStatus, UpdateTaskParams,
};
use serde_json::{Value, json};
use wharfd_client::{Client, parse_result};
use wharfd_protocol::tools::{SessionPrompt, SessionStatus, TurnReport};
use wharfd_protocol::{ApprovalMode, Error, Request, Result, SESSION_ID, StopReason};

use super::forms::{ApprovalForm, Decision};
use super::results::tool_result;
use super::turns::{NO_WAIT, TurnRef, WAIT_SECONDS, parse_report};

const POLL_INTERVAL_MS: u64 = 1000;

/// Whether a call should become a task. Only a new prompt that does not say how long to wait does.
pub(super) async fn is_suitable(
    client: &impl Client,
    request: &CallToolRequestParams,
    has_forms: bool,
) -> bool {
    let argument = |name| request.arguments.as_ref()?.get(name).filter(|value| !value.is_null());
    request.name == SessionPrompt::TOOL
        && request.request_state.is_none()
        && argument(WAIT_SECONDS).is_none()
        // A client without forms would poll forever on a turn that waits for approval.
        && (has_forms || never_asks(client, argument(SESSION_ID)).await)
}

/// `session` is passed on as the client gave it. If it is missing, the stdio bridge may have a default.
async fn never_asks(client: &impl Client, session: Option<&Value>) -> bool {
    let arguments =
        session.map(|session| (SESSION_ID.into(), session.clone())).into_iter().collect();
    let output = client.call_tool(SessionStatus::TOOL, arguments).await;
    let status = output.and_then(|output| parse_result::<SessionStatus>(&output.structured));
    status.is_ok_and(|status| status.approval != ApprovalMode::Ask)
}

pub(super) async fn start(
    client: &impl Client,
    prompt: CallToolRequestParams,
) -> Result<CreateTaskResult> {
    let mut arguments = prompt.arguments.unwrap_or_default();
    arguments.insert(WAIT_SECONDS.into(), 0.into());
    let report = parse_report(&client.call_tool(SessionPrompt::TOOL, arguments).await?)?;
    Ok(CreateTaskResult::new(task_of(&report)))
}

pub(super) async fn get(client: &impl Client, task_id: &str) -> Result<GetTaskResult> {
    let output = task_id.parse::<TurnRef>()?.wait(client, NO_WAIT).await?;
    let report = parse_report(&output)?;
    let payload = match (ApprovalForm::for_turn(&report), report.stop_reason) {
        (Some(form), _) => {
            TaskPayload::InputRequired { input_requests: form.into_input_requests() }
        }
        (None, StopReason::Running) => TaskPayload::Working,
        (None, StopReason::Cancelled) => TaskPayload::Cancelled,
        (None, _) => {
            let result = serde_json::from_value(json!(tool_result(Ok(output))));
            TaskPayload::Completed { result: result.map_err(Error::bug)? }
        }
    };
    Ok(GetTaskResult::new(DetailedTask::new(task_of(&report), payload)))
}

/// Applies the user's response to an approval form.
pub(super) async fn update(client: &impl Client, request: UpdateTaskParams) -> Result<()> {
    let turn: TurnRef = request.task_id.parse()?;
    let decision = Decision::from_input_responses(&request.input_responses)?;
    turn.decide_and_wait(client, decision, NO_WAIT).await.map(drop)
}

pub(super) async fn cancel(client: &impl Client, task_id: &str) -> Result<()> {
    task_id.parse::<TurnRef>()?.cancel(client).await
}

/// The status is `Working`, which [`DetailedTask::new`] replaces with that of its payload.
fn task_of(report: &TurnReport) -> Task {
    let (started_at, updated_at) = (report.started_at.clone(), report.updated_at.clone());
    let mut task =
        Task::new(TurnRef::of(report).to_string(), TaskStatus::Working, started_at, updated_at);
    task.status_message = report.activity.clone();
    task.with_poll_interval_ms(POLL_INTERVAL_MS)
}

#[cfg(test)]
mod tests;
