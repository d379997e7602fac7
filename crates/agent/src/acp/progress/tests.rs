use serde_json::json;

use super::*;

impl Progress {
    fn sent(mut self, method: &str, entry: u64) -> Self {
        self.note_sent(&parse_object(
            json!({"id": request_id(method, &[entry]), "method": method}),
        ));
        self
    }

    fn answered(mut self, method: &str, entry: u64, result: Value) -> Self {
        self.receive(parse_object(json!({"id": request_id(method, &[entry]), "result": result})));
        self
    }

    fn updated(mut self, update: Value) -> Self {
        self.receive(parse_object(json!({"method": UPDATE, "params": {"update": update}})));
        self
    }
}

fn prompted() -> Progress {
    Progress::default().sent(PROMPT, 1)
}

#[test]
fn guidance_that_the_agent_hands_back_waits_for_the_end_of_its_prompt() {
    for (outcome, is_left) in [("injected", false), ("promptRequired", true), ("failed", true)] {
        let steered = prompted().sent(STEER, 2).answered(STEER, 2, json!({"outcome": outcome}));
        assert!(!steered.can_take(2, true) && steered.can_take(3, true));
        let call = json!({"sessionUpdate": "tool_call"});
        let ended = steered.updated(call).answered(PROMPT, 1, json!({}));
        assert_eq!(
            (ended.can_take(1, true), ended.can_take(2, true)),
            (false, is_left),
            "{outcome}"
        );
    }
}

#[test]
fn guidance_is_sent_again_only_if_the_agent_gave_up_before_it_did_anything_more() {
    for (status, is_left) in [("failed", true), ("pending", false)] {
        let ended = prompted()
            .sent(STEER, 2)
            .answered(STEER, 2, json!({"outcome": "injected"}))
            .updated(json!({"sessionUpdate": "tool_call_update", "status": status}))
            .answered(PROMPT, 1, json!({"stopReason": "cancelled"}));
        assert_eq!(
            (ended.can_take(1, true), ended.can_take(2, true)),
            (false, is_left),
            "{status}"
        );
    }
}

#[test]
fn a_turns_cost_is_what_it_adds_to_the_conversations() {
    for (before, reported, expected) in
        [(None, [1.0, 3.0], 3.0), (Some(2.0), [2.0, 2.5], 0.5), (Some(9.0), [1.0, 3.0], 3.0)]
    {
        let progress =
            reported.iter().fold(Progress::new(Dialect::default(), before), |it, amount| {
                it.updated(json!({"sessionUpdate": "usage_update", "cost": {"amount": amount}}))
            });
        assert_eq!(progress.usage.cost, Some(expected), "{before:?}");
    }
}

#[test]
fn a_response_that_is_given_to_two_prompts_counts_once() {
    let response = json!({"usage": {"outputTokens": 7}});
    let progress = Progress::new(Dialect { steers_by_prompt: true, ..Dialect::default() }, None)
        .sent(PROMPT, 1)
        .sent(PROMPT, 2)
        .answered(PROMPT, 1, response.clone())
        .answered(PROMPT, 2, response);
    assert_eq!(progress.usage.output_tokens, 7);
}
