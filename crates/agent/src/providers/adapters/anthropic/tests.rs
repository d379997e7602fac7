use wharfd_config::Provider;

use super::*;
use crate::fixtures::{call, model, outcome, reasoning, reply, said};
use crate::providers::fixtures::{self, request, step, user};
use crate::providers::{Cause, ErrorKind};

const PROVIDER: Provider = Provider::Anthropic;

/// The events of one content block.
fn block_events(index: u64, start: Value, deltas: &[(&str, &str)]) -> Vec<Value> {
    let start = json!({"type": "content_block_start", "index": index, "content_block": start});
    let deltas = deltas.iter().map(|(field, piece)| {
        json!({"type": "content_block_delta", "index": index, "delta": {*field: piece}})
    });
    [start].into_iter().chain(deltas).collect()
}

/// Decodes `events`, followed by the events that end a message.
fn decode(mut events: Vec<Value>, stop_reason: &str) -> Result<Reply, ModelError> {
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}}));
    events.push(json!({"type": "message_stop"}));
    fixtures::decode(PROVIDER, &events)
}

fn text_events() -> Vec<Value> {
    block_events(0, json!({"type": "text", "text": ""}), &[("text", "a"), ("text", "b")])
}

#[test]
fn each_block_is_joined_from_its_deltas() {
    let tool_use = |input| json!({"type": "tool_use", "id": "c", "name": "read", "input": input});
    let redacted = json!({"type": "redacted_thinking", "data": "x"});
    for (start, deltas, expected) in [
        (
            json!({"type": "thinking", "thinking": ""}),
            &[("thinking", "H"), ("thinking", "m"), ("signature", "s")][..],
            Some(reasoning(json!({"type": "thinking", "thinking": "Hm", "signature": "s"}))),
        ),
        (redacted.clone(), &[], Some(reasoning(redacted))),
        (
            tool_use(json!({})),
            &[("partial_json", r#"{"a""#), ("partial_json", ": 1}")],
            Some(call("c", "read", r#"{"a": 1}"#)),
        ),
        (tool_use(json!({})), &[("partial_json", "")], Some(call("c", "read", "{}"))),
        (tool_use(json!({"a": 1})), &[], Some(call("c", "read", r#"{"a":1}"#))),
        (json!({"type": "server_tool_use"}), &[], None),
    ] {
        let last = block_events(1, json!({"type": "text"}), &[("text", "a"), ("text", "b")]);
        let events = [block_events(0, start, deltas), vec![json!({"type": "ping"})], last].concat();
        let expected = Vec::from_iter(expected.into_iter().chain([said("ab")]));
        assert_eq!(decode(events, "end_turn").unwrap().parts, expected);
    }
}

#[test]
fn the_stop_reason_says_how_the_reply_finished() {
    for (stop_reason, expected) in [
        ("end_turn", Ok(Finish::Complete)),
        ("tool_use", Ok(Finish::Complete)),
        ("max_tokens", Ok(Finish::MaxTokens)),
        ("refusal", Ok(Finish::Refusal)),
        ("model_context_window_exceeded", Err((ErrorKind::Refused, Cause::TooManyTokens))),
    ] {
        let finish = decode(text_events(), stop_reason).map(|reply| reply.finish);
        assert_eq!(finish.map_err(|it| (it.kind, it.cause)), expected, "{stop_reason}");
    }
}

#[test]
fn usage_takes_the_latest_of_each_count_and_includes_cached_tokens() {
    let first = json!({
        "input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300,
        "output_tokens": 1,
    });
    let counts = vec![
        json!({"type": "message_start", "message": {"usage": first}}),
        json!({"type": "message_delta", "usage": {"input_tokens": null, "output_tokens": 7}}),
    ];
    assert_eq!(
        decode([counts, text_events()].concat(), "end_turn").unwrap().usage,
        Usage { input_tokens: 321, output_tokens: 7, cached_input_tokens: 300, cost: None }
    );
}

#[test]
fn requests_mark_their_prefix_for_the_cache() {
    let replies = ["a", "b"].map(|id| reply(PROVIDER, [call(id, "list_files", "{}")]));
    let result = outcome("[No files]");
    let [first, second, third] = [0, 1, 2].map(|steps| {
        let steps = replies[..steps].iter().map(|reply| step(reply, &result));
        fixtures::body(PROVIDER, &request(Vec::from_iter([user("go")].into_iter().chain(steps))))
    });
    for marked in [&second["system"][0], &second["messages"][2]["content"][0]] {
        assert_eq!(marked["cache_control"]["type"], "ephemeral");
    }
    assert_eq!(
        [&first["system"], &first["messages"][0]],
        [&second["system"], &second["messages"][0]]
    );
    // The API accepts at most four marks, so older ones must go.
    assert_eq!(third.to_string().matches("cache_control").count(), 3);
}

#[test]
fn the_default_output_limit_is_at_most_a_fifth_of_the_window() {
    for (context_window, max_output_tokens, expected) in
        [(1_000_000, None, 32_000), (50_000, None, 10_000), (50_000, Some(77), 77)]
    {
        let model = Model { context_window, max_output_tokens, ..model(PROVIDER) };
        assert_eq!(body(&model, &request([user("go")]))["max_tokens"], expected);
    }
}
