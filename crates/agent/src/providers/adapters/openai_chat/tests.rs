use wharfd_config::Provider;

use super::*;
use crate::fixtures::{call, model, object, outcome, outcome_with_image, reasoning, reply, said};
use crate::providers::adapters::request_body;
use crate::providers::fixtures::{self, request, step, user};

const PROVIDER: Provider = Provider::Openai;

#[test]
fn another_models_call_gets_an_id_in_the_form_that_mistral_needs() {
    let reply = reply(Provider::Anthropic, [call("toolu_01A09q90qw90lq917835lq9", "list", "{}")]);
    let body = fixtures::body(PROVIDER, &request([user("go"), step(&reply, &outcome("ok"))]));
    let id = text(&body["messages"][3]["tool_call_id"]);
    assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
    assert_eq!(body["messages"][2]["tool_calls"][0]["id"], id);
}

#[test]
fn images_follow_all_the_results_in_one_user_message_with_any_later_text() {
    let reply = reply(PROVIDER, [call("a", "read", "{}"), call("b", "read", "{}")]);
    let result = outcome_with_image("ok");
    let body = fixtures::body(PROVIDER, &request([user("go"), step(&reply, &result), user("and")]));
    let each = |list, field| Vec::from_iter(items(list).iter().map(|it: &Value| text(&it[field])));
    assert_eq!(
        each(&body["messages"], "role"),
        ["system", "user", "assistant", "tool", "tool", "assistant", "user"]
    );
    assert_eq!(
        each(&body["messages"][6]["content"], "type"),
        ["text", "image_url", "image_url", "text"]
    );
}

#[test]
fn blank_reasoning_is_added_once_a_server_has_sent_some_or_asked_for_it() {
    let plain = reply(PROVIDER, [said("a")]);
    let reasoned = reply(PROVIDER, [reasoning(json!({"reasoning_content": "Hm"})), said("a")]);
    let result = outcome("");
    let steps = [&plain, &reasoned, &plain].map(|reply| [user("go"), step(reply, &result)]);
    let request = request(Vec::from_iter(steps.into_iter().flatten()));
    for (quirks, expected) in [
        (Quirks::new(), [None, Some("Hm"), Some("")]),
        (Quirks::from([Quirk::NeedsReasoningContent]), [Some(""), Some("Hm"), Some("")]),
    ] {
        let body = body(&model(PROVIDER), &request, &quirks);
        assert_eq!(
            [2, 4, 6].map(|at| body["messages"][at]["reasoning_content"].as_str()),
            expected
        );
    }
}

#[test]
fn the_name_of_the_output_limit_depends_on_the_server() {
    let usual = Model { max_output_tokens: Some(77), ..model(PROVIDER) };
    let openai = Model { base_url: PROVIDER.default_base_url().parse().unwrap(), ..usual.clone() };
    let overridden =
        Model { extra_body: object(json!({"max_completion_tokens": 5})), ..usual.clone() };
    for (model, quirk, expected) in [
        (&usual, None, [Some(77), None]),
        (&usual, Some(Quirk::RejectsMaxTokens), [None, Some(77)]),
        (&openai, None, [None, Some(77)]),
        (&overridden, None, [None, Some(5)]),
    ] {
        let body = request_body(model, &request([user("go")]), &Quirks::from_iter(quirk));
        assert_eq!(["max_tokens", "max_completion_tokens"].map(|it| body[it].as_u64()), expected);
    }
}
