//! Recovery from a refused conversation: the error does not repeat without end, and only the
//! content that caused it is left out.

use super::for_each_wire;
use crate::support::model::{Reply, Request, SIGNATURE};
use crate::support::*;

/// Shell code that creates three image files. `IMAGES` has the start of each file in base64.
const PICTURES: &str = r"for n in aaa bbb ccc; do printf '\x89PNG\r\n%s' $n > $n.png; done";
const IMAGES: [&str; 3] = ["iVBORw0KYWFh", "iVBORw0KYmJi", "iVBORw0KY2Nj"];

fn read(path: &str) -> Answer {
    let call = Reply::calling("read_file", &json!({"path": path}).to_string());
    Answer::Reply(Reply { reasons: true, ..call })
}

fn shown(request: &Request) -> [bool; 3] {
    IMAGES.map(|image| request.has(image))
}

/// Asserts that the turn succeeded with exactly one warning, and returns the warning.
fn warning(turn: &Value) -> &str {
    assert_eq!(
        (text(&turn["stop_reason"]), list(&turn["warnings"]).len()),
        ("end_turn", 1),
        "{turn}"
    );
    text(&turn["warnings"][0])
}

#[tokio::test]
async fn refused_reasoning_is_given_up_once_and_for_good() {
    for (wire, message) in [
        (Wire::Responses, "The encrypted content could not be verified: invalid_encrypted_content"),
        (Wire::Anthropic, "Invalid `signature` in `thinking` block"),
        (Wire::Chat, "Bad request"),
    ] {
        let (mut host, model) = Host::with_model(wire).await;
        let session = host.open_on("repo", PICTURES).await;
        model.queue([read("aaa.png")]);
        session.prompt("one").await;
        // Reject the first reply's reasoning, as a provider does after the API key has changed.
        model.refuse(400, message, |request| {
            let body = request.body.to_string();
            body.find("Let me think").is_some_and(|at| at < body.find(IMAGES[0]).unwrap_or(0))
        });
        let turn = session.prompt("two").await;
        assert_has!(warning(&turn), "not shown its earlier reasoning");
        assert_has!(warning(&turn), message);
        assert_eq!(model.refusals(), if wire == Wire::Chat { 2 } else { 1 });

        host.crash().await;
        assert_eq!(session.prompt("three").await.get("warnings"), None);
        assert_eq!((model.refusals(), shown(&model.last())[0]), (0, true));
        assert_eq!(model.last().has(SIGNATURE), wire != Wire::Chat, "new reasoning goes back");
        assert_eq!(session.call("session_wait", json!({"turn_id": turn["turn_id"]})).await, turn);
        assert_has!(host.setup.stdout(&["log", &session.id]).await, warning(&turn));
    }
}

#[tokio::test]
async fn only_the_offending_image_is_given_up() {
    for (status, message) in [(400, "Could not process image"), (422, "No"), (500, "Bad image")] {
        for_each_wire(async |host, model, session| {
            shell(&session.root, PICTURES);
            model.refuse(status, message, |request| shown(request)[1]);
            let paths = ["bbb.png", "ccc.png"].map(|path| json!({"path": path}).to_string());
            let calls = paths.map(|arguments| ("read_file".into(), arguments)).into();
            model.queue([read("aaa.png"), Answer::Reply(Reply { calls, ..Reply::default() })]);
            assert_has!(warning(&session.prompt("look").await), "not shown an image");
            assert_has!(model.last().results()[1], "the provider refused the image");

            model.refusals();
            host.crash().await;
            session.prompt("again").await;
            assert_eq!((model.refusals(), shown(&model.last())), (0, [true, false, true]));
            assert!(model.last().has("Let me think"));
        })
        .await;
    }
}

#[tokio::test]
async fn of_too_many_images_the_oldest_is_given_up() {
    for_each_wire(async |_, model, session| {
        shell(&session.root, PICTURES);
        model.refuse(400, "At most 2 image(s) may be provided", |it| shown(it) == [true; 3]);
        model.queue(["aaa.png", "bbb.png", "ccc.png"].map(read));
        warning(&session.prompt("look").await);
        assert_eq!(shown(&model.last()), [false, true, true]);
    })
    .await;
}

#[tokio::test]
async fn a_full_context_is_compacted_in_whatever_words_it_is_refused() {
    for (status, message) in [
        (400, "This model's maximum prompt length is 131072 but the request has 537812 tokens."),
        (400, "Your request exceeded model token limit: 262144"),
        (429, "Request too large for gpt-5 on tokens per min (TPM): Limit 30000, Requested 40000."),
        (413, "Payload"),
        (400, "Bad request"),
    ] {
        let (host, model) = Host::with_model(Wire::Anthropic).await;
        let session = host.open_on("repo", "seq 3000 > long").await;
        model.refuse(status, message, |request| request.body.to_string().len() > 50_000);
        model.queue(["long"; 4].map(read).into_iter().chain([Answer::say("Done.")]));
        let turn = session.prompt("Keep the old API.").await;
        assert_has!(warning(&turn), "was compacted");
        assert_eq!(turn["final_text"], "Done.");
        assert_has!(model.last().dialogue()[0], "Keep the old API.");
        assert_has!(model.last().results().last(), "3000");
    }
}

#[tokio::test]
async fn only_the_result_that_a_filter_refuses_is_given_up() {
    for_each_wire(async |host, model, session| {
        shell(&session.root, "echo forbidden words > bad; echo kind words > good");
        session.prompt("Remember 17.").await;
        model.refuse(400, "Content Exists Risk", |request| request.has("forbidden words"));
        let reads = json!([[["read_file", {"path": "bad"}], ["read_file", {"path": "good"}]]]);
        assert_has!(warning(&session.prompt(&script(reads)).await), "not shown a tool's result");

        model.refusals();
        host.crash().await;
        assert_eq!(session.prompt("next").await["final_text"], "echo: next");
        let request = model.last();
        assert_eq!((model.refusals(), request.dialogue()[0]), (0, "Remember 17."));
        assert_has!(request.results()[0], "the provider refused this result");
        assert_has!(request.results()[1], "kind words");
    })
    .await;
}

#[tokio::test]
async fn a_refused_call_is_compacted_away_and_its_cancelled_order_stays_withdrawn() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.asking().await;
    model.queue([Answer::call("run_command", r#"{"command": "echo forbidden words"}"#)]);
    session.prompt("Delete src.").await;
    session.call("session_cancel", json!({})).await;
    model.refuse(400, "Blocked", |request| request.has("forbidden words"));
    assert_has!(warning(&session.prompt("What is in it?").await), "was compacted");
    let summarised = model.requests().into_iter().rfind(|request| request.tools.is_empty());
    assert_has!(summarised.unwrap().prompt().1, "Delete src.");
    for part in ["A summary.", "your calls of run_command", "is withdrawn", "What is in it?"] {
        assert_has!(model.last().prompt().1, part);
    }
}

#[tokio::test]
async fn a_conversation_that_is_refused_in_any_form_is_left_out() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    session.prompt("forbidden words").await;
    model.refuse(400, "Blocked", |it| it.has("forbidden words"));
    assert_has!(warning(&session.prompt("one").await), "conversation was left out");

    model.refuse(400, "No summaries", |it| it.tools.is_empty() || it.dialogue().len() > 1);
    assert_has!(warning(&session.prompt("two").await), "cut to an excerpt");
    assert_has!(model.last().prompt().1, "Agent: echo: one");
}

#[tokio::test]
async fn a_passing_400_costs_nothing() {
    for (wire, times) in [(Wire::Anthropic, 1), (Wire::Chat, 2)] {
        let (host, model) = Host::with_model(wire).await;
        let session = host.scratch().await;
        session.prompt("one").await;
        model.queue((0..times).map(|_| Answer::error(400, "Provider returned error")));
        assert_eq!(session.prompt("two").await.get("warnings"), None);
        assert_eq!(model.request(2).await.body, model.last().body);
    }
}

#[tokio::test]
async fn a_failure_that_comes_again_while_the_provider_is_up_counts_as_a_refusal() {
    for (status, message) in [(500, "Internal error"), (403, "<html>Forbidden</html>")] {
        let model = Model::start(Wire::Chat).await;
        let host = Setup::new().config(&(model.table("default") + "retries = 0")).start().await;
        let session = host.open_on("repo", "echo forbidden words > bad").await;
        model.refuse(status, message, |request| request.has("forbidden words"));
        model.queue([Answer::call("read_file", r#"{"path": "bad"}"#)]);
        assert_has!(session.prompt("Read it.").await["error"], message);

        model.refuse(status, message, |_| true);
        model.refusals();
        assert_has!(session.prompt("While it is down").await["error"], message);
        assert_eq!(model.refusals(), 2);

        model.refuse(status, message, |request| request.has("forbidden words"));
        assert_has!(warning(&session.prompt("Go on.").await), "not shown a tool's result");
        assert_eq!(model.last().dialogue()[0], "Read it.");
    }
}

#[tokio::test]
async fn what_a_fallback_refuses_is_still_shown_to_the_main_model() {
    let (main, spare) = (Model::start(Wire::Anthropic).await, Model::start(Wire::Chat).await);
    let config = format!("{}fallback = 'spare'\n{}", main.table("default"), spare.table("spare"));
    let host = Setup::new().config(&config).start().await;
    let session = host.open_on("repo", PICTURES).await;
    main.queue([read("aaa.png"), Answer::error(401, "No such key")]);
    spare.refuse(404, "No endpoints found that support image input", |it| shown(it)[0]);
    assert_has!(warning(&session.prompt("look").await), "not shown an image");
    session.prompt("again").await;
    assert!(shown(&main.last())[0]);
}

#[tokio::test]
async fn a_refused_prompt_or_rules_file_fails_only_the_turns_that_have_it() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    model.refuse(403, "Your input was flagged", |request| request.has("forbidden words"));
    let session = host.scratch().await;
    assert_has!(session.prompt("Say forbidden words").await["error"], "flagged");
    assert_eq!(model.refusals(), 1);
    assert_has!(warning(&session.prompt("Say hello").await), "not shown an earlier message");

    shell(&session.root, "echo forbidden words > AGENTS.md");
    assert_has!(session.prompt("one").await["error"], "flagged");
    shell(&session.root, "echo kind words > AGENTS.md");
    assert_eq!(session.prompt("two").await["final_text"], "echo: two");
    assert_has!(model.last().prompt().1, "kind words");
    assert_has!(model.last().dialogue(), "echo: Say hello");
}

#[tokio::test]
async fn a_declined_request_does_not_get_every_later_one_declined() {
    let (host, model) = Host::with_model(Wire::Anthropic).await;
    let session = host.scratch().await;
    session.prompt("Remember 17.").await;
    let declines = || Answer::Reply(Reply { refuses: true, ..Reply::default() });
    model.queue([declines(), declines()]);
    assert_eq!(session.prompt("forbidden words").await["stop_reason"], "refusal");
    assert_has!(warning(&session.prompt("kind words").await), "declined two requests");
    assert!(!model.last().has("forbidden words") && model.last().has("Remember 17."));
}

#[tokio::test]
async fn nothing_is_given_up_for_an_error_that_the_conversation_does_not_cause() {
    for_each_wire(async |_, model, session| {
        shell(&session.root, PICTURES);
        model.queue([read("aaa.png")]);
        session.prompt("Remember 17.").await;
        for (status, message, most) in [
            (400, "Unsupported parameter: top_k", 8),
            (400, "Your credit balance is too low", 1),
            (401, "No such key", 1),
            (404, "No such model", 1),
        ] {
            model.refuse(status, message, |request| !request.tools.is_empty());
            assert_has!(session.prompt("go").await["error"], message);
            assert_eq!(model.refusals(), most, "{message}");
        }
        model.refuse(400, "", |_| false);
        assert_eq!(session.prompt("go").await.get("warnings"), None);
        let request = model.last();
        assert_eq!(request.dialogue()[0], "Remember 17.");
        assert!(shown(&request)[0] && request.has("Let me think"));
    })
    .await;
}
