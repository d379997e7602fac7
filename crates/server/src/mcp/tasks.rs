//! The tasks extension. A task is a turn by another name: its id names the turn, and its state is
//! read from the log, so it outlives connections and the host.

use std::fmt;
use std::str::FromStr;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CreateTaskResult, DetailedTask, GetTaskResult, Task,
    TaskPayload, TaskStatus, UpdateTaskParams,
};
use serde_json::{Value, json};
use wharfd_host::{Code, Error, Output, Result};

use super::calls::ClientFeatures;
use super::handler::Caller;
use super::{Backend, approvals, calls, object};

const POLL_MILLISECONDS: u64 = 1000;

/// A turn of a session, written `session/turn`.
pub(super) struct TurnRef {
    pub session: String,
    turn: String,
}

impl TurnRef {
    pub fn of(report: &Value) -> Self {
        Self { session: text(&report["session_id"]), turn: text(&report["turn_id"]) }
    }

    pub async fn report<B: Backend>(&self, caller: &Caller<'_, B>, wait: &Value) -> Result<Output> {
        let arguments =
            json!({"session_id": self.session, "turn_id": self.turn, "wait_seconds": wait});
        caller.call_json("session_wait", arguments).await
    }
}

impl fmt::Display for TurnRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.session, self.turn)
    }
}

impl FromStr for TurnRef {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        match id.split_once('/') {
            Some((session, turn)) if !session.is_empty() && !turn.is_empty() => {
                Ok(Self { session: session.into(), turn: turn.into() })
            }
            _ => Err(Code::NotFound.because(format!("There is no task or turn {id:?}."))),
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Makes a prompt a task, for a client that has tasks and has not said how long it wants to wait.
pub(super) async fn start<B: Backend>(
    caller: &Caller<'_, B>,
    features: ClientFeatures<'_>,
    request: &CallToolRequestParams,
) -> Result<Option<CallToolResponse>> {
    if request.name != "session_prompt" || request.request_state.is_some() || !features.tasks {
        return Ok(None);
    }
    let mut arguments = Value::Object(request.arguments.clone().unwrap_or_default());
    if !arguments["wait_seconds"].is_null() {
        return Ok(None);
    }
    // A client that cannot be asked would poll for ever on a turn that waits for approval.
    if features.forms.is_none() {
        let status =
            caller.call_json("session_status", json!({"session_id": arguments["session_id"]}));
        if !status.await.is_ok_and(|status| status.structured["approval"] != "ask") {
            return Ok(None);
        }
    }
    arguments["wait_seconds"] = 0.into();
    let report = caller.call_json("session_prompt", arguments).await?.structured;
    Ok(Some(CreateTaskResult::new(task(&report)).into()))
}

fn task(report: &Value) -> Task {
    let (id, started, updated) =
        (TurnRef::of(report).to_string(), text(&report["started_at"]), text(&report["updated_at"]));
    let mut task = Task::new(id, TaskStatus::Working, started, updated);
    task.status_message = report["activity"].as_str().map(str::to_owned);
    task.with_poll_interval_ms(POLL_MILLISECONDS)
}

pub(super) async fn get<B: Backend>(caller: &Caller<'_, B>, id: &str) -> Result<GetTaskResult> {
    let output = id.parse::<TurnRef>()?.report(caller, &0.into()).await?;
    let task = task(&output.structured);
    let payload = match (approvals::question(&output.structured), &output.structured["stop_reason"])
    {
        (Some((id, form)), _) => {
            TaskPayload::InputRequired { input_requests: approvals::requests(id, form) }
        }
        (_, reason) if reason == "running" => TaskPayload::Working,
        (_, reason) if reason == "cancelled" => TaskPayload::Cancelled,
        _ => TaskPayload::Completed { result: object(json!(calls::result(Ok(output)))) },
    };
    Ok(GetTaskResult::new(DetailedTask::new(task, payload)))
}

pub(super) async fn update<B: Backend>(
    caller: &Caller<'_, B>,
    request: UpdateTaskParams,
) -> Result<()> {
    let turn = request.task_id.parse()?;
    approvals::answer(caller, &turn, &request.input_responses, &0.into()).await.map(drop)
}

pub(super) async fn cancel<B: Backend>(caller: &Caller<'_, B>, id: &str) -> Result<()> {
    let TurnRef { session, turn } = id.parse()?;
    caller
        .call_json("session_cancel", json!({"session_id": session, "turn_id": turn}))
        .await
        .map(drop)
}
