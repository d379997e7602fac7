use wharfd_config::Provider;

use super::*;
use crate::fixtures::{call, object, outcome, reasoning, reply, said};
use crate::providers::fixtures::{self, TRANSIENT, request, step, user};
use crate::providers::{Cause, ErrorKind};

const PROVIDER: Provider = Provider::OpenaiResponses;

fn message(text: &str) -> Value {
    json!({"type": "message", "content": [{"type": "output_text", "text": text}]})
}

/// Decodes a stream that sends each of `done_items`, and then ends with `response`.
fn decode(done_items: &[Value], ending: &str, response: Value) -> Result<Reply, ModelError> {
    let done = done_items.iter().map(|it| json!({"type": "response.output_item.done", "item": it}));
    let last = json!({"type": format!("response.{ending}"), "response": response});
    fixtures::decode(PROVIDER, &Vec::from_iter(done.chain([last])))
}

#[test]
fn items_become_parts_whether_they_are_streamed_or_only_in_the_response() {
    let output = [
        json!({"type": "reasoning", "id": "r", "encrypted_content": "e", "status": "completed"}),
        json!({"type": "web_search_call"}),
        json!({"type": "message", "phase": "commentary", "content": [{"text": "a"}, {"text": "b"}]}),
        json!({"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"}),
    ];
    let expected = [
        reasoning(json!({"type": "reasoning", "id": "r", "encrypted_content": "e"})),
        Part::Text { text: "ab".into(), native: object(json!({"phase": "commentary"})) },
        call("c", "read", "{}"),
    ];
    for (streamed, in_response) in [(&output[..], &[][..]), (&[], &output), (&output, &output)] {
        let reply = decode(streamed, "completed", json!({"output": in_response})).unwrap();
        assert_eq!(reply.parts, expected);
    }
}

#[test]
fn the_response_says_how_the_reply_finished() {
    let because = |reason| json!({"incomplete_details": {"reason": reason}});
    let refusal = json!({"type": "message", "content": [{"type": "refusal", "refusal": "a"}]});
    for (item, ending, response, expected) in [
        (message("a"), "completed", json!({"status": "completed"}), Finish::Complete),
        (message("a"), "incomplete", json!({"status": "incomplete"}), Finish::MaxTokens),
        (message("a"), "incomplete", because("max_output_tokens"), Finish::MaxTokens),
        (message("a"), "incomplete", because("content_filter"), Finish::Refusal),
        (refusal, "completed", json!({"status": "completed"}), Finish::Refusal),
    ] {
        let reply = decode(&[item], ending, response.clone()).unwrap();
        assert_eq!((reply.finish, &*reply.text()), (expected, "a"), "{response}");
    }
}

#[test]
fn a_failed_response_is_classified_by_its_error() {
    for (code, expected) in [
        ("server_error", (TRANSIENT, Cause::Unknown)),
        ("context_length_exceeded", (ErrorKind::Refused, Cause::TooManyTokens)),
    ] {
        let response = json!({"error": {"code": code, "message": "Failed"}});
        let error = decode(&[message("a")], "failed", response).unwrap_err();
        assert_eq!((error.kind, error.cause), expected, "{code}");
    }
}

#[test]
fn usage_is_read_from_the_response() {
    let usage = json!({"input_tokens": 9, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 5}});
    assert_eq!(
        decode(&[message("a")], "completed", json!({"usage": usage})).unwrap().usage,
        Usage { input_tokens: 9, output_tokens: 7, cached_input_tokens: 5, cost: None }
    );
}

#[test]
fn reasoning_is_sent_back_only_with_its_content_and_a_following_item() {
    let whole = || reasoning(json!({"type": "reasoning", "encrypted_content": "e"}));
    let reference = reasoning(json!({"type": "reasoning", "id": "r"}));
    for (parts, expected) in [
        ([whole(), said("a")], &["reasoning", "message"][..]),
        ([said("a"), whole()], &["message"]),
        ([reference, said("a")], &["message"]),
    ] {
        let (reply, result) = (reply(PROVIDER, parts), outcome(""));
        let body = fixtures::body(PROVIDER, &request([user("go"), step(&reply, &result)]));
        let sent = Vec::from_iter(items(&body["input"])[1..].iter().map(|it| text(&it["type"])));
        assert_eq!(sent, expected);
    }
}
