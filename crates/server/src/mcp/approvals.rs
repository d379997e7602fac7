//! Putting a turn's approval to the user, where the client can show a form.
//!
//! The log holds the question and the answer, and `session_approve` gives the answer, so a form
//! that is lost or dismissed leaves the turn waiting as it would for any other client.

use std::time::Duration;

use futures::StreamExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequest, ElicitRequestParams, ElicitationSchema,
    InputRequest, InputRequests, InputRequiredResult, InputResponses, ServerRequest,
};
use rmcp::{Peer, RoleServer};
use serde_json::{Value, json};
use wharfd_host::{Code, Output, Result};

use super::Backend;
use super::calls::result;
use super::handler::Caller;
use super::tasks::TurnRef;

/// The tools whose result is a turn's report.
pub(super) const TURN_TOOLS: [&str; 3] = ["session_prompt", "session_wait", "session_approve"];
/// The SDKs fail a call at ten round trips. Before that, the report itself is returned.
const MOST_ROUNDS: u32 = 8;
/// Within the minute after which a client that gets no progress gives up.
const UNATTENDED_SECONDS: f64 = 45.0;

/// How a form gets to the client.
#[derive(Clone, Copy)]
pub(crate) enum FormDelivery<'a> {
    /// From revision 2026-07-28: the call returns `input_required`, and the client calls again with
    /// the answer.
    RoundTrip,
    /// In earlier revisions: the server sends `elicitation/create` while the call is open.
    Request(&'a Peer<RoleServer>),
}

pub(super) async fn call_and_ask<B: Backend>(
    caller: &Caller<'_, B>,
    delivery: Option<FormDelivery<'_>>,
    request: CallToolRequestParams,
) -> Result<CallToolResponse> {
    let arguments = Value::Object(request.arguments.unwrap_or_default());
    let wait = arguments["wait_seconds"].clone();
    let mut asks = wait.as_f64() != Some(0.0) && wait != "0";
    let (mut output, mut rounds) = (None, 0);
    let mut answered = match &request.request_state {
        Some(state) => {
            let (turn, so_far) = parse_state(state)?;
            rounds = so_far;
            Some((turn, request.input_responses.unwrap_or_default()))
        }
        None => {
            output = Some(caller.call_json(&request.name, arguments).await?);
            None
        }
    };
    loop {
        if let Some((turn, responses)) = answered.take() {
            asks &= responses
                .values()
                .any(|response| response.is_null() || decision(response).is_some());
            output = Some(answer(caller, &turn, &responses, &wait).await?);
        }
        let output = output.take().expect("a call or an answer has given a report");
        let question = delivery.filter(|_| asks).zip(question(&output.structured));
        let may_answer = question.is_some() && may_approve(caller).await;
        let Some((delivery, (id, form))) = question.filter(|_| may_answer) else {
            return Ok(result(Ok(output)).into());
        };
        let turn = TurnRef::of(&output.structured);
        match delivery {
            FormDelivery::Request(peer) => {
                let response = elicit(caller, peer, &turn, &id, form, &wait).await;
                asks = response.is_some();
                answered =
                    Some((turn, response.map(|response| (id, response)).into_iter().collect()));
            }
            FormDelivery::RoundTrip if rounds < MOST_ROUNDS => {
                let state = format!("{turn}#{}", rounds + 1);
                return Ok(InputRequiredResult::new(Some(requests(id, form)), Some(state)).into());
            }
            FormDelivery::RoundTrip => return Ok(result(Ok(output)).into()),
        }
    }
}

/// The user's response: null if someone else decided first, and `None` if the wait ran out. A
/// client that gets progress does not time out, so its user gets as long as they need.
async fn elicit<B: Backend>(
    caller: &Caller<'_, B>,
    peer: &Peer<RoleServer>,
    turn: &TurnRef,
    id: &str,
    form: ElicitRequestParams,
    wait_seconds: &Value,
) -> Option<Value> {
    let request = ServerRequest::ElicitRequest(ElicitRequest::new(form));
    let mut asked = peer.send_cancellable_request(request, Default::default()).await.ok()?;
    let decided_elsewhere = async {
        let mut changes = caller.backend.changes(&caller.principal, &turn.session).await.ok()?;
        while changes.next().await.is_some()
            && turn.report(caller, &0.into()).await.ok()?.structured["approval"]["approval_id"]
                == id
        {}
        Some(Value::Null)
    };
    let usual = caller.progress.is_none().then_some(UNATTENDED_SECONDS);
    let time = wait_seconds.as_f64().or(usual).and_then(|it| Duration::try_from_secs_f64(it).ok());
    let outcome = tokio::select! {
        response = &mut asked.rx => return Some(json!(response.ok()?.ok()?)),
        outcome = tokio::time::timeout(time.unwrap_or(Duration::MAX), decided_elsewhere) => outcome,
    };
    let _ = asked.cancel(None).await;
    outcome.ok()?
}

/// The state only names a turn, and is authorised like any argument, so it needs no signature.
fn parse_state(state: &str) -> Result<(TurnRef, u32)> {
    let parsed =
        state.split_once('#').and_then(|(turn, rounds)| Some((turn, rounds.parse().ok()?)));
    let (turn, rounds) =
        parsed.ok_or_else(|| Code::InvalidArgument.because("requestState is not Wharf's."))?;
    Ok((turn.parse()?, rounds))
}

async fn may_approve<B: Backend>(caller: &Caller<'_, B>) -> bool {
    caller
        .backend
        .tools(&caller.principal)
        .await
        .is_ok_and(|tools| tools.iter().any(|tool| tool.name == "session_approve"))
}

/// The id and the form of the approval that a report waits for.
pub(super) fn question(report: &Value) -> Option<(String, ElicitRequestParams)> {
    let approval = &report["approval"];
    let (id, tool) = (approval["approval_id"].as_str()?, approval["tool"].as_str()?);
    let requested_schema = ElicitationSchema::builder()
        .required_bool_with("allow", |field| field.title("Allow this call"))
        .optional_bool_with("remember", |field| {
            field.title(format!("Do not ask again for {tool} in this session"))
        })
        .build()
        .ok()?;
    let message = format!(
        "The agent of session {} wants to call {tool}:\n{:#}",
        report["name"].as_str()?,
        approval["arguments"]
    );
    let form = ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema };
    Some((id.into(), form))
}

pub(super) fn requests(id: String, form: ElicitRequestParams) -> InputRequests {
    [(id, InputRequest::Elicitation(ElicitRequest::new(form)))].into()
}

/// Whether the user allowed the call, and for good. A dismissed form decides nothing.
fn decision(response: &Value) -> Option<(bool, bool)> {
    let content = &response["content"];
    match response["action"].as_str()? {
        "accept" => Some((content["allow"].as_bool()?, content["remember"] == true)),
        "decline" => Some((false, false)),
        _ => None,
    }
}

/// Applies the user's response, and reports on the turn.
pub(super) async fn answer<B: Backend>(
    caller: &Caller<'_, B>,
    turn: &TurnRef,
    responses: &InputResponses,
    wait_seconds: &Value,
) -> Result<Output> {
    let decided = responses.iter().find_map(|(id, response)| Some((id, decision(response)?)));
    if let Some((id, (allow, remember))) = decided {
        let arguments = json!({
            "session_id": turn.session, "approval_id": id, "allow": allow, "remember": remember,
            "wait_seconds": wait_seconds,
        });
        match caller.call_json("session_approve", arguments).await {
            // Someone else decided first.
            Err(error) if error.code == Code::NotFound => {}
            approved => return approved,
        }
    }
    turn.report(caller, wait_seconds).await
}
