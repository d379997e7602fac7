use super::*;

fn event(kind: &str, mut update: Value) -> Update {
    update["sessionUpdate"] = kind.into();
    read_update(json!({"sessionId": "s", "update": update}))
}

fn call(kind: &str, update: Value) -> ToolCallUpdate {
    match event(kind, update) {
        Update::ToolCall(call) => call,
        _ => panic!("a {kind} must give a tool call"),
    }
}

#[test]
fn only_the_text_of_the_agents_own_message_becomes_text() {
    let text = json!({"content": {"type": "text", "text": "a"}});
    for (kind, update, expected) in [
        ("agent_message_chunk", text.clone(), Some("a")),
        ("agent_message_chunk", json!({"content": {"type": "image"}}), None),
        ("agent_message_chunk", json!({"content": ["a"]}), None),
        ("agent_message_chunk", json!({}), None),
        ("agent_thought_chunk", text.clone(), None),
        ("user_message_chunk", text, None),
    ] {
        let text = match event(kind, update) {
            Update::Text(text, _) => Some(text),
            Update::Other => None,
            _ => panic!("a {kind} must give text or nothing"),
        };
        assert_eq!(text.as_deref(), expected, "{kind}");
    }
}

#[test]
fn a_missing_status_is_pending_for_a_new_call_and_unchanged_for_an_update() {
    for (kind, status, expected) in [
        ("tool_call", None, Some(CallStatus::Pending)),
        ("tool_call_update", None, None),
        ("tool_call_update", Some("pending"), Some(CallStatus::Pending)),
        ("tool_call_update", Some("in_progress"), Some(CallStatus::Running)),
        ("tool_call_update", Some("failed"), Some(CallStatus::Ended { failed: true })),
        ("tool_call", Some("completed"), Some(CallStatus::Ended { failed: false })),
    ] {
        assert_eq!(call(kind, json!({"status": status})).status, expected, "{kind} {status:?}");
    }
}

#[test]
fn the_arguments_are_the_title_the_input_and_the_diffs() {
    let diff = json!({"type": "diff", "path": "f", "newText": "new"});
    let update = json!({"title": "Edit f", "rawInput": {"n": 1}, "content": [diff]});
    let edit = json!({"path": "f", "old_text": null, "new_text": "new"});
    assert_eq!(
        json!(call("tool_call", update).arguments),
        json!({"title": "Edit f", "n": 1, "edits": [edit]})
    );
}

#[test]
fn output_is_read_from_wherever_an_agent_puts_it() {
    let block = |text| json!({"type": "content", "content": {"type": "text", "text": text}});
    for (update, output, more_output) in [
        (json!({"content": [block("a"), 7, block("b")], "rawOutput": "raw"}), Some("a\nb"), None),
        (json!({"rawOutput": "raw"}), Some("raw"), None),
        (json!({"rawOutput": {"exit": 0}}), Some(r#"{"exit":0}"#), None),
        (json!({"_meta": {"terminal_output": {"data": "a"}}}), None, Some("a")),
        (json!({"_meta": {"terminal_output_delta": {"data": "a"}}}), None, Some("a")),
        (json!({}), None, None),
    ] {
        let call = call("tool_call_update", update);
        assert_eq!((call.output.as_deref(), call.more_output.as_deref()), (output, more_output));
    }
}

#[test]
fn a_field_of_the_wrong_type_does_not_hide_the_others() {
    for field in ["title", "status", "rawInput", "content", "_meta"] {
        let call = call("tool_call", json!({"toolCallId": "c", "kind": "read", field: 7}));
        assert_eq!((&*call.id, call.kind.as_deref()), ("c", Some("read")), "{field}");
    }
}

#[test]
fn a_prompts_response_gives_the_stop_reason_and_usage_with_cached_tokens() {
    for (reason, expected) in [
        ("end_turn", StopReason::EndTurn),
        ("cancelled", StopReason::Cancelled),
        ("max_tokens", StopReason::MaxTokens),
        ("max_turn_requests", StopReason::MaxSteps),
        ("refusal", StopReason::Refusal),
        ("unheard_of", StopReason::EndTurn),
    ] {
        let usage = json!({
            "inputTokens": 1, "cachedWriteTokens": 20, "cachedReadTokens": 300, "outputTokens": 7,
        });
        assert_eq!(
            read_prompt_response(json!({"stopReason": reason, "usage": usage})),
            (
                expected,
                Usage { input_tokens: 321, output_tokens: 7, cached_input_tokens: 300, cost: None }
            )
        );
    }
}

#[test]
fn a_lost_session_is_recognised_by_the_code_or_the_message() {
    for (code, message, expected) in [
        (-32002, "No such thing", true),
        (-32603, "Session not found", true),
        (-32603, "SESSION_NOT_FOUND", true),
        (-32603, "no rollout found for thread", true),
        (-32603, "The disk is busy", false),
        (-32601, "Method not found", false),
        (-32000, "Key not found", false),
    ] {
        assert_eq!(Failure { code, ..Failure::new(message) }.is_not_found(), expected, "{message}");
    }
}
