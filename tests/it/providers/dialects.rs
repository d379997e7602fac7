//! The ways in which real servers deviate from the provider API that they imitate.

use super::for_each_wire;
use crate::support::model::{Reply, THOUGHT};
use crate::support::*;

#[tokio::test]
async fn reasoning_details_go_back_joined_with_their_signature() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    let call = Reply { through_gateway: true, ..Reply::calling("list_files", "{}") };
    model.queue([Answer::Reply(call)]);
    assert_eq!(session.prompt("go").await.get("warnings"), None);
    assert_eq!(each(&model.last().body["messages"][2]["reasoning_details"], "text"), [THOUGHT]);
}

#[tokio::test]
async fn a_call_with_a_made_up_name_does_not_spoil_the_conversation() {
    for_each_wire(async |_, model, session| {
        model.queue([Answer::call(&format!("functions.read file<|{}", "x".repeat(70)), "{}")]);
        assert_eq!(session.prompt("go").await["final_text"], "echo: go");
        assert_has!(model.last().results()[0], "not_found");
    })
    .await;
}

#[tokio::test]
async fn a_fallback_that_insists_on_reasoning_gets_a_blank_in_another_models_calls() {
    for (field, message) in [
        ("reasoning_content", "The `reasoning_content` in the thinking mode must be passed back."),
        (
            "thought_signature",
            "Function call is missing a thought_signature in functionCall parts.",
        ),
    ] {
        let (main, spare) = (Model::start(Wire::Anthropic).await, Model::start(Wire::Chat).await);
        let config =
            format!("{}fallback = 'spare'\n{}", main.table("default"), spare.table("spare"));
        let host = Setup::new().config(&config).start().await;
        main.queue([Answer::call("list_files", "{}"), Answer::error(401, "No such key")]);
        spare.refuse(400, message, move |request| !request.has(field));
        assert_eq!(host.scratch().await.prompt("go").await.get("warnings"), None);
        assert_eq!(spare.last().results(), ["[No files]"]);
    }
}

#[tokio::test]
async fn the_output_limit_goes_by_the_name_that_the_server_knows() {
    let newer_only = "Unsupported parameter: 'max_tokens' is not supported with this model. Use \
        'max_completion_tokens' instead.";
    for (unknown, message, known, refusals) in [
        ("max_completion_tokens", "Extra inputs are not permitted", "max_tokens", 0),
        ("max_tokens", newer_only, "max_completion_tokens", 1),
        ("stream_options", "extra_forbidden: body.stream_options", "max_tokens", 1),
    ] {
        let model = Model::start(Wire::Chat).await;
        model.refuse(400, message, move |request| request.body.get(unknown).is_some());
        let config = model.table("default") + "max_output_tokens = 77";
        let host = Setup::new().config(&config).start().await;
        assert_eq!(host.scratch().await.prompt(&writing(&["a"])).await["stop_reason"], "end_turn");
        assert_eq!((&model.last().body[known], model.refusals()), (&json!(77), refusals));
    }
}

#[tokio::test]
async fn a_server_that_cuts_the_prompt_in_silence_is_noticed() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let read = |path| json!([["read_file", {"path": path}]]);
    let files = host.open_on("repo", "seq 1000 > short").await;
    let reading = script(json!([read("short"), read("short"), read("short")]));
    assert_eq!(files.prompt(&reading).await.get("warnings"), None);

    model.cut_prompts_at(4096);
    // The first case gives a token count that is far too low. The second gives a count that has
    // stopped growing.
    let other = host.open(json!({"cwd": files.root})).await;
    for (session, prompt) in
        [(host.scratch().await, "several words ".repeat(3000)), (other, reading)]
    {
        let turn = session.prompt(&prompt).await;
        assert_eq!(list(&turn["warnings"]).len(), 1);
        assert_has!(turn["warnings"][0], "OLLAMA_CONTEXT_LENGTH");
    }
}
