use wharfd_protocol::Code;

use super::*;
use crate::mcp::testing::{FakeBackend, SESSION, TURN, report};

fn request(params: Value) -> CallToolRequestParams {
    serde_json::from_value(params).unwrap()
}

#[tokio::test]
async fn only_a_new_prompt_that_gives_no_wait_becomes_a_task() {
    let backend = FakeBackend::returning([]);
    for (params, expected) in [
        (json!({"name": "session_prompt"}), true),
        (json!({"name": "session_prompt", "arguments": {"wait_seconds": null}}), true),
        (json!({"name": "session_prompt", "arguments": {"wait_seconds": 0}}), false),
        (json!({"name": "session_prompt", "requestState": "a/turn_1#1"}), false),
        (json!({"name": "session_wait"}), false),
    ] {
        let is_task = is_suitable(&backend.caller(), &request(params.clone()), true).await;
        assert_eq!(is_task, expected, "{params}");
    }
}

#[tokio::test]
async fn a_client_without_forms_gets_no_task_if_the_sessions_mode_is_unknown() {
    let backend = FakeBackend::returning([Err(Code::Forbidden)]);
    let prompt =
        json!({"name": "session_prompt", "arguments": {"session_id": "docs", "text": "go"}});
    assert!(!is_suitable(&backend.caller(), &request(prompt), false).await);
    assert_eq!(backend.calls(), json!([["session_status", {"session_id": "docs"}]]));
}

#[tokio::test]
async fn a_task_starts_its_turn_without_waiting_and_is_named_after_it() {
    let backend = FakeBackend::returning([Ok(json!(report(StopReason::Running)))]);
    let prompt = request(json!({"name": "session_prompt", "arguments": {"text": "go"}}));
    assert_eq!(json!(start(&backend.caller(), prompt).await.unwrap())["taskId"], TURN);
    assert_eq!(backend.calls(), json!([["session_prompt", {"text": "go", "wait_seconds": 0}]]));
}

#[tokio::test]
async fn a_tasks_status_follows_from_its_turns_stop_reason() {
    for (stop_reason, status) in [
        (StopReason::Running, "working"),
        (StopReason::NeedsApproval, "input_required"),
        (StopReason::Cancelled, "cancelled"),
        (StopReason::EndTurn, "completed"),
        // The report says why the turn failed, so the task has a result.
        (StopReason::Error, "completed"),
    ] {
        let report = json!(report(stop_reason));
        let backend = FakeBackend::returning([Ok(report.clone())]);
        let task = json!(get(&backend.caller(), TURN).await.unwrap());
        assert_eq!(task["status"], status);
        assert_eq!(task["result"]["structuredContent"] == report, status == "completed");
        let arguments = json!({"session_id": SESSION, "turn_id": "turn_2", "wait_seconds": 0.0});
        assert_eq!(backend.calls(), json!([["session_wait", arguments]]));
    }
}
