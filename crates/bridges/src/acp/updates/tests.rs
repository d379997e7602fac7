use serde_json::json;

use super::*;

fn mapper() -> UpdateMapper {
    UpdateMapper::new(Path::new("/w"))
}

fn call(tool: &str, arguments: Value) -> SessionEvent {
    let arguments = serde_json::from_value(arguments).unwrap();
    SessionEvent::ToolCall { id: "c".into(), tool: tool.into(), arguments, by: None }
}

fn success(text: &str) -> ToolOutcome {
    ToolOutcome { text: text.into(), ..ToolOutcome::default() }
}

fn diff(old: Option<&str>, new: &str) -> Value {
    json!([{"type": "diff", "path": "/w/a", "oldText": old, "newText": new}])
}

fn text(text: &str) -> Value {
    json!([{"type": "content", "content": {"type": "text", "text": text}}])
}

#[test]
fn text_events_become_chunks() {
    let prompt = SessionEvent::Prompt { text: "a".into(), by: "ann".into(), turn: None };
    for (event, kind, text) in [
        (prompt, "user_message_chunk", "a"),
        (SessionEvent::Text("a".into()), "agent_message_chunk", "a"),
        (SessionEvent::Remark("a".into()), "agent_thought_chunk", "a\n"),
    ] {
        let expected = json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}});
        assert_eq!(json!(mapper().update(event)), expected);
    }
    assert!(mapper().update(SessionEvent::CaughtUp).is_none());
}

#[test]
fn an_edit_is_announced_with_its_diff_and_location() {
    let arguments = json!({"path": "a", "old_text": "x", "new_text": "y"});
    let expected = json!({
        "sessionUpdate": "tool_call", "toolCallId": "c", "title": "edit_file a", "kind": "edit",
        "status": "pending", "rawInput": arguments, "content": diff(Some("x"), "y"),
        "locations": [{"path": "/w/a"}],
    });
    assert_eq!(json!(mapper().update(call("edit_file", arguments))), expected);
}

#[test]
fn what_an_outcome_shows_depends_on_what_its_call_showed() {
    let edit = json!({"path": "a", "old_text": "x", "new_text": "y"});
    let write = json!({"path": "a", "content": "y"});
    let failure = ToolOutcome { is_error: true, ..success("no") };
    let reported = ToolOutcome { result: Some(json!({"edits": [edit]})), ..success("done") };
    let replaced = success(r#"{"bytes":1,"replaced":true}"#);
    for (tool, arguments, outcome, content) in [
        ("git", &json!({}), success("a\n```"), Some(text("    a\n    ```"))),
        ("edit_file", &edit, success("done"), None),
        ("edit_file", &edit, failure, Some(text("    no"))),
        ("edit", &json!({}), reported, Some(diff(Some("x"), "y"))),
        ("write_file", &write, success(r#"{"bytes":1}"#), Some(diff(None, "y"))),
        ("write_file", &write, replaced, Some(text("Replaced the file with:\n\n    y"))),
    ] {
        let mut mapper = mapper();
        mapper.update(call(tool, arguments.clone()));
        let status = if outcome.is_error { "failed" } else { "completed" };
        let update = json!(mapper.update(SessionEvent::ToolOutcome { id: "c".into(), outcome }));
        assert_eq!((&update["status"], update.get("content")), (&json!(status), content.as_ref()));
    }
}

#[test]
fn a_write_that_was_approved_with_its_diff_keeps_the_diff() {
    let (mut mapper, write) = (mapper(), json!({"path": "a", "content": "y"}));
    mapper.update(call("write_file", write.clone()));
    let old = OldContent::Text("x".into());
    let asked = mapper.call("c".into(), "write_file", serde_json::from_value(write).unwrap(), &old);
    assert_eq!(json!(asked.content), diff(Some("x"), "y"));
    assert!(mapper.outcome("c".into(), &success("")).content.is_none());
}
