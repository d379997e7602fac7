use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;

fn entry(fields: &Value) -> Entry {
    let mut line = json!({"seq": 1, "at": "2026-12-01T09:00:00Z", "by": "ann"});
    line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(line).unwrap_or_else(|error| panic!("{fields}: {error}"))
}

/// Every type of entry, both with no optional field and with all of them.
fn stored_events() -> Vec<Value> {
    let usage = json!({"input_tokens": 3, "output_tokens": 2, "cached_input_tokens": 1});
    let idempotency = json!({"key": "k", "fingerprint": "f"});
    let native = json!({"signature": "s"});
    vec![
        json!({"type": "turn_started", "text": "t"}),
        json!({"type": "turn_started", "text": "t", "role": "r", "idempotency": idempotency}),
        json!({
            "type": "turn_started", "text": "t", "until_check": true,
            "notify": {"needs_approval": [], "turn_ended": ["r"]},
        }),
        json!({"type": "notified", "of": 1, "receiver": "r", "delivered": true}),
        json!({"type": "check_started", "command": "c", "tree": "t"}),
        json!({"type": "check_finished", "started": 1, "command": "c", "passed": false, "output": ""}),
        json!({
            "type": "check_finished", "started": 1, "command": "c", "passed": false, "exit_code": 0,
            "output": "o", "truncated": true, "changed": ["a"], "round": 1,
        }),
        json!({"type": "steered", "text": "t"}),
        json!({"type": "steered", "text": "t", "idempotency": idempotency}),
        json!({"type": "approval_withdrawn", "tool": "n"}),
        json!({"type": "notice", "text": "t", "through": 1}),
        json!({
            "type": "reply", "saw": 1, "provider": "p", "model": "m", "parts": [],
            "finish": "complete", "usage": usage,
        }),
        json!({
            "type": "reply", "saw": 1, "provider": "p", "model": "m", "finish": "stopped",
            "parts": [
                {"type": "text", "text": "t"},
                {"type": "text", "text": "t", "native": native},
                {"type": "reasoning", "native": native},
                {"type": "tool_call", "id": "c", "name": "n", "arguments": "{", "native": native},
            ],
            "usage": usage, "fell_back": "why", "fallback": "f", "request_hash": "h",
            "briefing": {"workspace": "/w", "date": "d", "read_only": true, "rules": "r"},
            "gave_up": {
                "reasoning": true, "images": ["c"], "results": ["c"], "messages": [1], "tools": ["n"],
            },
            "warnings": ["w"],
        }),
        json!({"type": "tool_started", "tool": "n", "arguments": {}}),
        json!({
            "type": "tool_started", "tool": "n", "call_id": "c", "arguments": {"a": 1},
            "idempotency": idempotency,
        }),
        json!({"type": "tool_finished", "tool": "n", "text": "t", "is_error": true}),
        json!({
            "type": "tool_finished", "tool": "n", "call_id": "c", "started": 1, "text": "t",
            "is_error": false, "image": {"mime_type": "image/png", "base64": "AA=="}, "result": {},
            "file_versions": [{"path": "a"}, {"path": "b", "version": "v", "page": "middle"}],
        }),
        json!({
            "type": "approval_requested", "call_id": "c", "approval_id": "approval_1", "tool": "n",
            "arguments": {},
        }),
        json!({"type": "approval_decided", "approval_id": "approval_1", "allow": true, "remember": false}),
        json!({"type": "compacted", "summary": "s", "keep_from": 1, "usage": usage}),
        json!({
            "type": "approval_decided", "approval_id": "approval_1", "allow": false, "remember": false,
            "reason": "r",
        }),
        json!({"type": "agent_prompted", "agent_session": "a"}),
        json!({
            "type": "agent_prompted", "agent_session": "a", "terminal_id": "term_1",
            "conversation": "agent_fork",
        }),
        json!({
            "type": "agent_finished", "stop_reason": "end_turn", "saw": 1,
            "point": {
                "session_id": "s_0000000000000001", "agent_session": "a",
                "cursor": "c", "cost": 0.5,
            },
        }),
        json!({"type": "rate_limited", "until": "2026-12-01T09:00:00Z", "error": "e"}),
        json!({"type": "cancel_requested"}),
        json!({"type": "turn_paused"}),
        json!({"type": "turn_resumed", "crashed": true}),
        json!({"type": "turn_ended", "stop_reason": "end_turn", "final_text": "t", "usage": usage}),
        json!({"type": "turn_ended", "stop_reason": "error", "final_text": "", "usage": usage, "error": "e"}),
        json!({"type": "checkpoint", "tree": "b", "own": false}),
        json!({
            "type": "checkpoint", "from": "a", "tree": "b", "own": true, "due": 1, "disputed": ["p"],
            "missed": {"due": 1, "error": "e", "changed": {".": "2026-12-01T09:00:00Z"}, "incomplete": true},
        }),
        json!({
            "type": "restore_started", "plan": "p", "purpose": "rewind", "to": "turn_1",
            "context": [[1, 2]], "untold_calls": [3],
        }),
        json!({"type": "restore_started", "plan": "p", "purpose": "apply", "tree": "b"}),
        json!({"type": "restore_finished"}),
        json!({"type": "restore_finished", "error": "e"}),
        json!({"type": "setup_started", "command": "c"}),
        json!({"type": "setup_finished"}),
        json!({"type": "setup_finished", "exit_code": 1, "output": "o"}),
        json!({"type": "sync_started", "from": "main", "commit": "c"}),
        json!({"type": "synced", "from": "main", "conflicts": ["p"]}),
        json!({"type": "landed", "branch": "b", "commit": "c"}),
        json!({"type": "landed", "branch": "b", "commit": "c", "onto": "o"}),
        json!({"type": "shared", "with": "*", "access": "read"}),
        json!({"type": "closed"}),
        json!({"type": "reopened"}),
    ]
}

#[test]
fn every_entry_is_written_with_the_names_that_it_was_read_with() {
    for stored in stored_events() {
        assert_eq!(json!(entry(&stored).event), stored);
    }
}

#[test]
fn the_stored_examples_cover_every_type_of_entry() {
    let schema = json!(schemars::schema_for!(Event));
    let mut types: Vec<_> = stored_events().iter().map(|event| event["type"].clone()).collect();
    types.sort_by_key(|it| it.to_string());
    types.dedup();
    assert_eq!(types.len(), schema["oneOf"].as_array().unwrap().len());
}

#[test]
fn enum_values_keep_their_stored_names() {
    use StopReason::*;
    assert_eq!(
        json!([EndTurn, Running, NeedsApproval, Cancelled, MaxSteps]),
        json!(["end_turn", "running", "needs_approval", "cancelled", "max_steps"])
    );
    assert_eq!(
        json!([MaxTokens, Refusal, Interrupted, Error]),
        json!(["max_tokens", "refusal", "interrupted", "error"])
    );
    assert_eq!(
        json!([Finish::Complete, Finish::MaxTokens, Finish::Refusal, Finish::Stopped]),
        json!(["complete", "max_tokens", "refusal", "stopped"])
    );
    assert_eq!(json!([Share::None, Share::Read, Share::Write]), json!(["none", "read", "write"]));
    assert_eq!(json!([Page::First, Page::Middle, Page::Last]), json!(["first", "middle", "last"]));
}

#[test]
fn a_line_starts_with_the_entry_number() {
    let entry = entry(&json!({"type": "closed", "turn_id": "turn_1"}));
    assert_eq!(
        serde_json::to_string(&entry).unwrap(),
        r#"{"seq":1,"at":"2026-12-01T09:00:00Z","turn_id":"turn_1","by":"ann","type":"closed"}"#
    );
}

fn missed(due: u64, paths: impl IntoIterator<Item = impl ToString>) -> Missed {
    let time = Timestamp::from_second(due as i64).unwrap();
    let changed = paths.into_iter().map(|path| (path.to_string(), time)).collect();
    Missed { due, error: format!("error {due}"), changed, incomplete: false }
}

#[test]
fn merged_failures_keep_the_earlier_place_and_the_later_times_and_error() {
    let merged = missed(2, ["b", "c"]).after(Some(missed(1, ["a", "b"])));
    let times: Vec<_> = merged.changed.iter().map(|(path, at)| (&**path, at.as_second())).collect();
    assert_eq!(times, [("a", 1), ("b", 2), ("c", 2)]);
    assert_eq!((merged.due, &*merged.error, merged.incomplete), (1, "error 2", false));
}

#[test]
fn merged_failures_with_too_many_paths_are_incomplete() {
    let merged = missed(2, ["one more"]).after(Some(missed(1, 0..2000)));
    assert_eq!((merged.changed.len(), merged.incomplete), (2000, true));
}

#[test]
fn a_tool_call_without_arguments_has_an_empty_object() {
    for (arguments, expected) in [
        ("", Some(json!({}))),
        (" null ", Some(json!({}))),
        (r#"{"a": 1}"#, Some(json!({"a": 1}))),
        ("[]", None),
        (r#"{"a": "#, None),
    ] {
        let call = ToolCall { arguments: arguments.into(), ..ToolCall::default() };
        assert_eq!(call.parse_arguments().ok().map(Value::Object), expected, "{arguments:?}");
    }
}

#[test]
fn remarks_describe_entries_that_are_not_conversation() {
    for (fields, expected) in [
        (json!({"type": "closed"}), Some("Closed by ann.")),
        (json!({"type": "shared", "with": "bo", "access": "read"}), Some("ann let bo read.")),
        (
            json!({"type": "shared", "with": "bo", "access": "none"}),
            Some("ann stopped sharing with bo."),
        ),
        (json!({"type": "restore_finished", "error": "full"}), Some("That failed: full")),
        (json!({"type": "restore_finished"}), None),
        (json!({"type": "notice", "text": "hello", "through": 0}), Some("hello")),
        (json!({"type": "notice", "text": "hello", "through": 3}), None),
        (json!({"type": "turn_started", "text": "hello"}), None),
    ] {
        assert_eq!(remark(&entry(&fields)).as_deref(), expected);
    }
}
