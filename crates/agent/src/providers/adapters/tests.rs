use serde_json::json;
use wharfd_config::Provider::{Anthropic, Openai, OpenaiResponses};

use super::*;
use crate::fixtures::{call, model, object, outcome, reasoning, reply};
use crate::providers::ToolSpec;
use crate::providers::fixtures::{body, check_body, request, step, user};

#[test]
fn a_base_url_may_include_part_of_the_endpoint() {
    for (provider, base, expected) in [
        (Openai, "/v1/", "/v1/chat/completions"),
        (Openai, "/v1/chat/completions", "/v1/chat/completions"),
        (Openai, "/m?api-version=1", "/m/chat/completions?api-version=1"),
        (OpenaiResponses, "/v1", "/v1/responses"),
        (OpenaiResponses, "/v1/responses/", "/v1/responses"),
        (Anthropic, "", "/v1/messages"),
        (Anthropic, "/v1", "/v1/messages"),
        (Anthropic, "/gateway/v1/messages", "/gateway/v1/messages"),
    ] {
        let base_url = format!("http://model.invalid{base}").parse().unwrap();
        let url = endpoint(&Model { base_url, ..model(provider) });
        assert_eq!(url.as_str(), format!("http://model.invalid{expected}"));
    }
}

#[test]
fn extra_body_overrides_the_adapter_but_its_tool_settings_need_tools() {
    let extra_body = object(json!({"model": "other", "tool_choice": "auto"}));
    let tools = [ToolSpec { name: "read".into(), description: "".into(), schema: <_>::default() }];
    for provider in Provider::ALL {
        let model = Model { extra_body: extra_body.clone(), ..model(provider) };
        for tools in [&tools[..], &[]] {
            let request = Request { tools, ..request([user("go")]) };
            let body = request_body(&model, &request, &Quirks::new());
            assert_eq!(body["model"], "other");
            for field in ["tools", "tool_choice"] {
                assert_eq!(body.get(field).is_some(), !tools.is_empty(), "{body}");
            }
        }
    }
}

#[test]
fn a_call_with_a_made_up_name_and_broken_arguments_is_sent_back_in_a_valid_form() {
    let (name, result) = (format!("functions.read file<|{}", "x".repeat(70)), outcome("no"));
    for provider in Provider::ALL {
        let reply = reply(provider, [call("c", &name, r#"{"path": "#)]);
        let body = body(provider, &request([user("go"), step(&reply, &result)]));
        assert_eq!(check_body(provider, &body), Ok(()), "{body}");
    }
}

#[test]
fn reasoning_and_call_ids_go_back_only_to_the_model_that_wrote_them() {
    let parts = [reasoning(json!({"encrypted_content": "own_thought"})), call("own_id", "a", "{}")];
    let result = outcome("ok");
    for author in Provider::ALL {
        let reply = reply(author, parts.clone());
        for reader in Provider::ALL {
            let body = body(reader, &request([user("go"), step(&reply, &result)])).to_string();
            for private in ["own_thought", "own_id"] {
                assert_eq!(body.contains(private), author == reader, "{body}");
            }
        }
    }
}

#[test]
fn a_quirk_is_recognised_in_any_case_and_quotation_marks() {
    for (provider, error, expected) in [
        (Openai, "Use 'max_completion_tokens' instead.", Some(Quirk::RejectsMaxTokens)),
        (Openai, "extra_forbidden: body.stream_options", Some(Quirk::RejectsStreamOptions)),
        (Openai, "Missing `reasoning_content` field", Some(Quirk::NeedsReasoningContent)),
        (Openai, "Call is missing a thought_signature", Some(Quirk::NeedsThoughtSignature)),
        (Openai, "max_tokens is too large", None),
        (Anthropic, "stream_options", None),
        (
            OpenaiResponses,
            "Encrypted content is not supported with this model.",
            Some(Quirk::RejectsEncryptedReasoning),
        ),
    ] {
        assert_eq!(quirk_in_error(provider, error), expected, "{error}");
    }
}

#[test]
fn only_anthropics_signatures_count_as_signed_reasoning() {
    let via_gateway = |detail| json!({"reasoning_details": [detail]});
    for (native, expected) in [
        (json!({"type": "thinking", "signature": "s"}), true),
        (json!({"type": "thinking", "signature": ""}), false),
        (json!({"type": "redacted_thinking"}), true),
        (json!({"type": "reasoning", "encrypted_content": "e"}), false),
        (via_gateway(json!({"format": "anthropic-claude-v1"})), true),
        (via_gateway(json!({"format": "google-gemini-v1", "signature": "s"})), false),
        (via_gateway(json!({"format": "unknown", "signature": "s"})), true),
    ] {
        let reply = reply(Openai, [reasoning(native.clone())]);
        assert_eq!(has_signed_reasoning(&reply), expected, "{native}");
    }
}
