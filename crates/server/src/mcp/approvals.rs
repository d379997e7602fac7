//! Asks the user for a turn's approvals during a call, if the client can show a form.
//!
//! The pending approval is in the session's log, and the answer is given with `session_approve`. So if
//! a form is lost or dismissed, the turn keeps waiting, as it would for a client without forms.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use futures::StreamExt;
use rmcp::model::{CallToolRequestParams, CallToolResponse, InputRequiredResult, ServerRequest};
use rmcp::{Peer, RoleServer};
use serde_json::json;
use wharfd_client::Client;
use wharfd_protocol::tools::SessionApprove;
use wharfd_protocol::{ApprovalId, Code, Error, Request, Result};

use super::backend::{Backend, Caller};
use super::forms::{ApprovalForm, Decision};
use super::results::tool_result;
use super::turns::{self, NO_WAIT, TurnRef, parse_report};

/// The MCP SDKs fail a call at ten round trips. After this many, the call returns the turn's report.
const MAX_ROUND_TRIPS: u32 = 8;
/// A client that gets no progress gives up after a minute, so its form is withdrawn before that.
const FORM_TIMEOUT_WITHOUT_PROGRESS: Duration = Duration::from_secs(45);

/// How a form gets to the client.
#[derive(Clone, Copy)]
pub(super) enum FormDelivery<'a> {
    /// From revision 2026-07-28: the call returns `input_required`, and the client calls again with
    /// the answer.
    RoundTrip,
    /// In earlier revisions: the server sends `elicitation/create` while the call is open.
    Request(&'a Peer<RoleServer>),
}

/// How a form that was sent as a request ended.
enum FormOutcome {
    Decided(Decision),
    /// Another client decided the approval, or the turn ended.
    NoLongerPending,
    /// The user dismissed the form, the wait ran out, or the client failed.
    Unanswered,
}

/// The `requestState` that a client sends back with its answer, written `session/turn#count`. It needs
/// no signature, because it only names a turn, and the host authorizes each call about that turn.
struct RoundTripState {
    turn: TurnRef,
    round_trips: u32,
}

/// Runs a call that returns a turn's report, and asks for each approval that the turn stops at. Once a
/// form goes unanswered, it stops asking and returns the report.
pub(super) async fn call_and_ask<B: Backend>(
    caller: &Caller<'_, B>,
    delivery: Option<FormDelivery<'_>>,
    request: CallToolRequestParams,
) -> Result<CallToolResponse> {
    let arguments = request.arguments.unwrap_or_default();
    let wait_seconds = turns::wait_seconds(&arguments);
    let mut delivery = delivery.filter(|_| wait_seconds != NO_WAIT);
    let (mut output, round_trips) = match &request.request_state {
        None => (caller.call_tool(&request.name, arguments).await?, 0),
        // The client repeats its call with the answer, so the tool must not run again.
        Some(state) => {
            let RoundTripState { turn, round_trips } = state.parse()?;
            let decision =
                Decision::from_input_responses(&request.input_responses.unwrap_or_default())?;
            delivery = delivery.filter(|_| decision.is_some());
            (turn.decide_and_wait(caller, decision, wait_seconds).await?, round_trips)
        }
    };
    // A report that cannot be parsed is from another version of Wharf, and is passed on as it is.
    while let Some(how) = delivery
        && let Ok(report) = parse_report(&output)
        && let Some(form) = ApprovalForm::for_turn(&report)
        && may_approve(caller).await
    {
        let turn = TurnRef::of(&report);
        let peer = match how {
            FormDelivery::Request(peer) => peer,
            FormDelivery::RoundTrip if round_trips >= MAX_ROUND_TRIPS => break,
            FormDelivery::RoundTrip => {
                let state = RoundTripState { turn, round_trips: round_trips + 1 }.to_string();
                return Ok(
                    InputRequiredResult::new(Some(form.into_input_requests()), Some(state)).into()
                );
            }
        };
        let timeout = form_timeout(wait_seconds, caller.progress.is_some());
        let decision = match send_form(caller, peer, &turn, form, timeout).await {
            FormOutcome::Decided(decision) => Some(decision),
            FormOutcome::NoLongerPending => None,
            FormOutcome::Unanswered => {
                delivery = None;
                None
            }
        };
        output = turn.decide_and_wait(caller, decision, wait_seconds).await?;
    }
    Ok(tool_result(Ok(output)).into())
}

async fn may_approve<B: Backend>(caller: &Caller<'_, B>) -> bool {
    let tools = caller.backend.tools(&caller.principal).await;
    tools.is_ok_and(|tools| tools.iter().any(|tool| tool.name == SessionApprove::TOOL))
}

/// A client that gets progress does not time out, so by default its user has as long as they need.
fn form_timeout(wait_seconds: Option<f64>, gets_progress: bool) -> Duration {
    match wait_seconds {
        Some(seconds) => Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX),
        None if gets_progress => Duration::MAX,
        None => FORM_TIMEOUT_WITHOUT_PROGRESS,
    }
}

/// Sends `elicitation/create`, and cancels that request if it ends without the client's response.
async fn send_form<B: Backend>(
    caller: &Caller<'_, B>,
    peer: &Peer<RoleServer>,
    turn: &TurnRef,
    ApprovalForm { approval_id, request }: ApprovalForm,
    timeout: Duration,
) -> FormOutcome {
    let request = ServerRequest::ElicitRequest(request);
    let Ok(mut sent) = peer.send_cancellable_request(request, Default::default()).await else {
        return FormOutcome::Unanswered;
    };
    let watched = tokio::select! {
        response = &mut sent.rx => {
            let Ok(Ok(response)) = response else { return FormOutcome::Unanswered };
            let decision = Decision::from_response(approval_id, &json!(response));
            return decision.map_or(FormOutcome::Unanswered, FormOutcome::Decided);
        }
        watched = tokio::time::timeout(timeout, wait_while_pending(caller, turn, approval_id)) => watched,
    };
    let _ = sent.cancel(None).await;
    match watched {
        Ok(Ok(())) => FormOutcome::NoLongerPending,
        _ => FormOutcome::Unanswered,
    }
}

async fn wait_while_pending<B: Backend>(
    caller: &Caller<'_, B>,
    turn: &TurnRef,
    approval_id: ApprovalId,
) -> Result<()> {
    let mut changes = caller.backend.changes(&caller.principal, &turn.session).await?;
    while changes.next().await.is_some() {
        let pending = parse_report(&turn.wait(caller, NO_WAIT).await?)?.approval;
        if pending.is_none_or(|pending| pending.approval_id != approval_id) {
            break;
        }
    }
    Ok(())
}

impl fmt::Display for RoundTripState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.turn, self.round_trips)
    }
}

impl FromStr for RoundTripState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts =
            text.split_once('#').and_then(|(turn, count)| Some((turn, count.parse().ok()?)));
        let (turn, round_trips) = parts.ok_or_else(|| {
            Code::InvalidArgument.because("This requestState did not come from Wharf.")
        })?;
        Ok(Self { turn: turn.parse()?, round_trips })
    }
}

#[cfg(test)]
mod tests;
