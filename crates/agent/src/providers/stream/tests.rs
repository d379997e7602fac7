use fastrand::Rng;
use serde_json::{Value, json};
use wharfd_config::Provider;

use super::*;
use crate::fixtures::{call, reasoning, reply, said};
use crate::providers::fixtures::{TRANSIENT, decode, decode_chunks, sse};

const TEXT: &str = "漢字 🦀";

/// A stream of [`TEXT`] and one call. Only its last event marks the reply as finished.
fn events(provider: Provider) -> Vec<Value> {
    match provider {
        Provider::Openai => {
            let delta = |delta| json!({"choices": [{"delta": delta}]});
            let call = json!({"id": "c", "function": {"name": "read", "arguments": "{}"}});
            vec![
                delta(json!({"content": "漢字"})),
                delta(json!({"content": " 🦀"})),
                delta(json!({"tool_calls": [call]})),
                json!({"choices": [{"finish_reason": "tool_calls"}]}),
            ]
        }
        Provider::OpenaiResponses => {
            let done = |item| json!({"type": "response.output_item.done", "item": item});
            vec![
                json!({"type": "response.output_text.delta", "delta": "漢字"}),
                json!({"type": "response.output_text.delta", "delta": " 🦀"}),
                done(json!({"type": "message", "content": [{"text": TEXT}]})),
                done(json!({
                    "type": "function_call", "call_id": "c", "name": "read", "arguments": "{}",
                })),
                json!({"type": "response.completed", "response": {}}),
            ]
        }
        Provider::Anthropic => {
            let start =
                |at, it| json!({"type": "content_block_start", "index": at, "content_block": it});
            let delta = |text| json!({"type": "content_block_delta", "delta": {"text": text}});
            vec![
                start(0, json!({"type": "text"})),
                delta("漢字"),
                delta(" 🦀"),
                start(1, json!({"type": "tool_use", "id": "c", "name": "read", "input": {}})),
                json!({"type": "message_stop"}),
            ]
        }
    }
}

/// The same events in each of the ways in which servers frame them.
fn framings(provider: Provider) -> [String; 4] {
    let plain = sse(&events(provider));
    let with_pings = plain.replace("data: ", ": ping\ndata:").replace("\n\n", "\n\n: ping\n\n");
    let with_names = plain.replace("data: ", "data:\n\nevent: update\ndata: ");
    [with_pings.replace('\n', "\r\n"), with_pings, with_names, plain]
}

fn split_at_random<'a>(mut bytes: &'a [u8], longest: usize, rng: &mut Rng) -> Vec<&'a [u8]> {
    let mut chunks = Vec::new();
    while !bytes.is_empty() {
        chunks.extend(bytes.split_off(..rng.usize(1..=longest.min(bytes.len()))));
    }
    chunks
}

#[test]
fn any_framing_and_any_split_into_chunks_gives_the_same_reply() {
    for provider in Provider::ALL {
        let expected = reply(provider, [said(TEXT), call("c", "read", "{}")]);
        for stream in framings(provider) {
            // The first split gives one byte at a time, which divides every character and CRLF.
            for longest in 1..50 {
                let mut rng = Rng::with_seed(longest as u64);
                let chunks = split_at_random(stream.as_bytes(), longest, &mut rng);
                let (reply, live_text) = decode_chunks(provider, chunks);
                assert_eq!(reply.unwrap(), expected, "seed {longest}: {stream}");
                assert_eq!(live_text, TEXT, "seed {longest}: {stream}");
            }
        }
    }
}

#[test]
fn a_stream_that_is_cut_at_any_byte_is_a_transient_failure() {
    for provider in Provider::ALL {
        let stream = sse(&events(provider));
        for length in 0..stream.trim_end().len() {
            let (reply, _) = decode_chunks(provider, [&stream.as_bytes()[..length]]);
            assert_eq!(reply.unwrap_err().kind, TRANSIENT, "{provider:?} cut at {length}");
        }
    }
}

#[test]
fn an_error_in_the_middle_of_a_stream_fails_the_reply() {
    for provider in Provider::ALL {
        for (event, kind, message) in [
            (json!({"type": "error", "error": {"message": "Overloaded"}}), TRANSIENT, "Overloaded"),
            (json!({"error": {"code": 400, "message": "Bad"}}), ErrorKind::Refused, "Bad"),
            (json!("<html>"), TRANSIENT, "not JSON"),
        ] {
            let mut events = events(provider);
            events.insert(2, event);
            let error = decode(provider, &events).unwrap_err();
            assert_eq!(error.kind, kind, "{error}");
            assert!(error.message.contains(message), "{error}");
        }
    }
}

#[test]
fn an_error_of_the_response_body_keeps_its_kind() {
    let wrapped = sse_stream::Error::Body(Box::new(ModelError::permanent("too long")));
    let error = stream_error(wrapped);
    assert_eq!((error.kind, &*error.message), (ErrorKind::Permanent, "too long"));
}

#[test]
fn parts_that_must_not_be_run_or_sent_back_are_removed() {
    let (thought, read) = (|| reasoning(json!({"thinking": "Hm."})), || call("c", "read", "{}"));
    let empty = || Err(ErrorKind::EmptyReply);
    for (finish, parts, expected) in [
        (Finish::Complete, vec![thought(), said(" \n"), read()], Ok(vec![thought(), read()])),
        (Finish::Complete, vec![said("a"), thought()], Ok(vec![said("a")])),
        (Finish::MaxTokens, vec![said("a"), thought(), read()], Ok(vec![said("a")])),
        (Finish::Refusal, vec![thought(), read()], Ok(vec![])),
        (Finish::Complete, vec![thought(), said(" ")], empty()),
        (Finish::Complete, vec![], empty()),
    ] {
        let reply = Reply { finish, parts, ..Reply::default() };
        let kept = without_unusable_parts(reply.clone());
        assert_eq!(kept.map(|it| it.parts).map_err(|it| it.kind), expected, "{reply:?}");
    }
}
