use wharfd_config::Provider;

use super::*;
use crate::fixtures::{outcome, reasoning, said};
use crate::providers::fixtures::{self, TRANSIENT, body, request, step, user};

const PROVIDER: Provider = Provider::Openai;

fn delta(delta: &Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn decode(deltas: Value, finish_reason: &str) -> Result<Reply, ModelError> {
    let last = json!({"choices": [{"delta": {}, "finish_reason": finish_reason}]});
    fixtures::decode(PROVIDER, &Vec::from_iter(items(&deltas).iter().map(delta).chain([last])))
}

/// The assistant message with which `reply` is sent back in the next request.
fn sent_back(reply: &Reply) -> Value {
    body(PROVIDER, &request([user("go"), step(reply, &outcome(""))]))["messages"][2].take()
}

#[test]
fn calls_are_told_apart_however_a_server_numbers_them() {
    let arguments = |path| json!({"path": path}).to_string();
    let whole = |path| json!({"name": "write_file", "arguments": arguments(path)});
    let (name, rest) =
        (json!({"name": "write_file"}), |path| json!({"arguments": arguments(path)}));
    let named = |arguments: Value| json!({"name": "write_file", "arguments": arguments});
    for pieces in [
        json!([{"id": "1", "function": whole("a")}, {"id": "2", "function": whole("b")}]),
        json!([{"function": whole("a")}, {"function": whole("b")}]),
        json!([
            {"index": 0, "id": "1", "function": whole("a")},
            {"index": 0, "id": "1", "function": whole("b")},
        ]),
        json!([
            {"index": 0, "id": "1", "function": name}, {"index": 0, "id": "", "function": rest("a")},
            {"index": 0, "id": "2", "function": name}, {"index": 0, "id": "", "function": rest("b")},
        ]),
        json!([
            {"index": 0, "id": "1", "function": name}, {"index": 1, "id": "2", "function": name},
            {"index": 0, "function": rest("a")}, {"index": 1, "function": rest("b")},
        ]),
        // Every piece repeats the id and the name.
        json!([
            {"id": "1", "function": named(json!(r#"{"path":"#))},
            {"id": "1", "function": named(json!(r#""a"}"#))},
            {"id": "1", "function": name}, {"id": "2", "function": whole("b")},
        ]),
        // The arguments are an object instead of a string.
        json!([{"function": named(json!({"path": "a"}))}, {"function": named(json!({"path": "b"}))}]),
    ] {
        let deltas = items(&pieces).iter().map(|piece| json!({"tool_calls": [piece]}));
        // Such servers also give the finish reason "stop" when the reply has tool calls.
        let reply = decode(deltas.collect(), "stop").unwrap();
        let calls = Vec::from_iter(reply.tool_calls().map(|it| (&*it.name, it.arguments.clone())));
        assert_eq!(calls, ["a", "b"].map(|path| ("write_file", arguments(path))), "{pieces}");
    }
}

#[test]
fn the_finish_reason_says_how_the_reply_finished() {
    for (reason, expected) in [
        ("stop", Ok(Finish::Complete)),
        ("eos", Ok(Finish::Complete)),
        ("length", Ok(Finish::MaxTokens)),
        ("model_length", Ok(Finish::MaxTokens)),
        ("content_filter", Ok(Finish::Refusal)),
        ("insufficient_system_resource", Err(TRANSIENT)),
        ("error", Err(TRANSIENT)),
        ("", Err(TRANSIENT)),
    ] {
        let finish = decode(json!([{"content": "Half"}]), reason).map(|reply| reply.finish);
        assert_eq!(finish.map_err(|error| error.kind), expected, "{reason}");
    }
}

#[test]
fn text_in_the_refusal_field_makes_the_reply_a_refusal() {
    let reply = decode(json!([{"refusal": "I can"}, {"refusal": "not."}]), "stop").unwrap();
    assert_eq!((reply.finish, &*reply.text()), (Finish::Refusal, "I cannot."));
}

#[test]
fn done_stands_for_a_missing_finish_reason_unless_the_reply_is_empty() {
    let events = [delta(&json!({"content": "a"})), json!("[DONE]"), json!("never read")];
    assert_eq!(fixtures::decode(PROVIDER, &events).unwrap().finish, Finish::Complete);
    assert_eq!(fixtures::decode(PROVIDER, &events[1..]).unwrap_err().kind, TRANSIENT);
}

#[test]
fn usage_may_follow_the_finish_and_has_two_names_for_cached_tokens() {
    for (field, cached) in [
        ("prompt_tokens_details", json!({"cached_tokens": 5})),
        ("prompt_cache_hit_tokens", json!(5)),
    ] {
        let events = [
            json!({"choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]}),
            json!({"usage": {"prompt_tokens": 9, "completion_tokens": 7, field: cached}}),
            json!({"choices": [], "usage": null}),
        ];
        assert_eq!(
            fixtures::decode(PROVIDER, &events).unwrap().usage,
            Usage { input_tokens: 9, output_tokens: 7, cached_input_tokens: 5, cost: None }
        );
    }
}

#[test]
fn reasoning_text_is_joined_under_the_field_that_it_came_in() {
    for field in ["reasoning_content", "reasoning"] {
        let reply = decode(json!([{field: "H"}, {field: "m"}, {"content": "a"}]), "stop").unwrap();
        assert_eq!(reply.parts, [reasoning(json!({field: "Hm"})), said("a")]);
    }
}

#[test]
fn reasoning_details_are_joined_into_blocks() {
    let summary =
        |index, text| json!({"type": "reasoning.summary", "index": index, "summary": text});
    let sealed = |data| json!({"type": "reasoning.encrypted", "index": 0, "data": data});
    for (pieces, expected) in [
        (
            json!([summary(0, "a"), summary(0, "b"), sealed("x"), sealed("y"), summary(1, "c")]),
            json!([summary(0, "ab"), sealed("x"), sealed("y"), summary(1, "c")]),
        ),
        // Without an index, the signature ends a block.
        (
            json!([{"text": "a"}, {"text": "b", "signature": ""}, {"signature": "s"}, {"text": "c"}]),
            json!([{"text": "ab", "signature": "s"}, {"text": "c"}]),
        ),
    ] {
        let reply = decode(json!([{"reasoning_details": pieces}, {"content": "ok"}]), "stop");
        assert_eq!(sent_back(&reply.unwrap())["reasoning_details"], expected);
    }
}

#[test]
fn content_may_be_a_list_of_parts() {
    let part = |text| json!({"type": "text", "text": text});
    let thinking = |text| json!({"type": "thinking", "thinking": [part(text)]});
    let deltas = json!([
        {"content": [thinking("Is it ")]},
        {"content": [thinking("safe?"), part("Do not ")]},
        {"content": "merge."},
    ]);
    let reply = decode(deltas, "stop").unwrap();
    assert_eq!(reply.text(), "Do not merge.");
    assert_eq!(
        sent_back(&reply)["content"],
        json!([thinking("Is it safe?"), part("Do not merge.")])
    );
}

#[test]
fn geminis_signature_on_a_call_is_sent_back() {
    let extra = json!({"google": {"thought_signature": "s"}});
    let call = json!({"id": "c", "function": {"name": "read"}, "extra_content": extra});
    let reply = decode(json!([{"tool_calls": [call]}]), "stop").unwrap();
    assert_eq!(sent_back(&reply)["tool_calls"][0]["extra_content"], extra);
}
