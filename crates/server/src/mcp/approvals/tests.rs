use serde_json::Value;
use wharfd_protocol::StopReason::{EndTurn, NeedsApproval};

use super::*;
use crate::mcp::testing::{FakeBackend, SESSION, TURN, report, sent};

async fn call(backend: &FakeBackend, params: Value) -> Result<Value> {
    let request = serde_json::from_value(params).unwrap();
    call_and_ask(&backend.caller(), Some(FormDelivery::RoundTrip), request).await.map(sent)
}

fn prompt(wait_seconds: Value) -> Value {
    json!({"name": "session_prompt", "arguments": {"text": "go", "wait_seconds": wait_seconds}})
}

fn answer(round_trips: u32, action: &str) -> Value {
    let mut params = prompt(json!("5"));
    params["requestState"] = format!("{TURN}#{round_trips}").into();
    params["inputResponses"] =
        json!({"approval_3": {"action": action, "content": {"allow": true}}});
    params
}

#[tokio::test]
async fn a_form_is_sent_only_to_a_caller_that_waits_and_may_approve() {
    for (stop_reason, wait, may_approve, is_asked) in [
        (NeedsApproval, json!(null), true, true),
        (NeedsApproval, json!(5), true, true),
        (NeedsApproval, json!(0), true, false),
        (NeedsApproval, json!("0"), true, false),
        (NeedsApproval, json!(null), false, false),
        (EndTurn, json!(null), true, false),
    ] {
        let mut backend = FakeBackend::returning([Ok(json!(report(stop_reason)))]);
        backend.may_approve = may_approve;
        let result = call(&backend, prompt(wait)).await.unwrap();
        assert_eq!(result["requestState"] == format!("{TURN}#1"), is_asked, "{result}");
        assert_eq!(result["structuredContent"].is_null(), is_asked, "{result}");
    }
}

#[tokio::test]
async fn an_answer_is_applied_and_the_prompt_is_not_repeated() {
    let backend = FakeBackend::returning([Ok(json!(report(NeedsApproval)))]);
    let result = call(&backend, answer(1, "accept")).await.unwrap();
    assert_eq!(result["requestState"], format!("{TURN}#2"));
    let arguments = json!({
        "session_id": SESSION, "approval_id": "approval_3", "allow": true, "remember": false,
        "wait_seconds": 5.0,
    });
    assert_eq!(backend.calls(), json!([["session_approve", arguments]]));
}

#[tokio::test]
async fn a_dismissed_form_or_the_last_round_trip_returns_the_report() {
    for (params, tool) in [
        (answer(1, "cancel"), "session_wait"),
        (answer(MAX_ROUND_TRIPS, "accept"), "session_approve"),
    ] {
        let backend = FakeBackend::returning([Ok(json!(report(NeedsApproval)))]);
        let result = call(&backend, params).await.unwrap();
        assert_eq!(result["structuredContent"]["stop_reason"], "needs_approval");
        assert_eq!(backend.calls()[0][0], tool);
    }
}

#[tokio::test]
async fn an_answer_that_comes_after_someone_elses_is_no_error() {
    let backend = FakeBackend::returning([Err(Code::NotFound), Ok(json!(report(EndTurn)))]);
    let result = call(&backend, answer(1, "accept")).await.unwrap();
    assert_eq!(result["structuredContent"]["stop_reason"], "end_turn");
}

#[tokio::test]
async fn a_report_from_another_version_is_passed_on() {
    let unknown = json!({"stop_reason": "something_new"});
    let result = call(&FakeBackend::returning([Ok(unknown.clone())]), prompt(json!(null))).await;
    assert_eq!(result.unwrap()["structuredContent"], unknown);
}

#[test]
fn a_malformed_state_is_refused() {
    for state in ["", "a/turn_1", "a/turn_1#", "a/turn_1#-1", "a/1#1"] {
        assert_eq!(state.parse::<RoundTripState>().err().unwrap().code, Code::InvalidArgument);
    }
}

#[test]
fn a_form_stays_open_for_the_wait_or_as_long_as_the_client_will() {
    for (wait_seconds, gets_progress, expected) in [
        (Some(0.5), true, Duration::from_millis(500)),
        (Some(1e300), false, Duration::MAX),
        (None, true, Duration::MAX),
        (None, false, Duration::from_secs(45)),
    ] {
        assert_eq!(form_timeout(wait_seconds, gets_progress), expected);
    }
}
