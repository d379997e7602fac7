mod dialects;
mod prefix;
mod refusals;
mod settings;
mod stopped_turns;

use std::time::Duration;

use crate::support::model::{KEY, Reply, SIGNATURE, THOUGHT};
use crate::support::*;

const WRITE: &str = r#"{"path": "made", "content": "漢字"}"#;

async fn for_each_wire(test: impl AsyncFn(&mut Host, &Model, Session)) {
    for wire in Wire::ALL {
        let (mut host, model) = Host::with_model(wire).await;
        let session = host.scratch().await;
        test(&mut host, &model, session).await;
    }
}

#[tokio::test]
async fn parallel_calls_all_run_and_usage_adds_up() {
    for_each_wire(async |_, model, session| {
        let write = |path| json!(["write_file", {"path": path, "content": path}]);
        let calls = json!([[write("a"), write("b")], [["read_file", {"path": "b"}]]]);
        let turn = session.prompt(&script(calls)).await;
        assert_eq!((text(&turn["final_text"]), session.file("a")), ("done: b", "a".into()));
        let sent: usize =
            model.requests().iter().map(|request| request.body.to_string().len() / 4).sum();
        assert_eq!([&turn["usage"]["input_tokens"], &turn["usage"]["output_tokens"]], [sent, 21]);
        session.prompt("more").await;
        assert_eq!(session.status().await["usage"]["output_tokens"], 28);
    })
    .await;
}

#[tokio::test]
async fn empty_arguments_are_an_empty_object_and_broken_ones_can_be_corrected() {
    for_each_wire(async |_, model, session| {
        let calls = [
            ("list_files", ""),
            ("write_file", r#"{"path": "made", "cont"#),
            ("write_file", WRITE),
        ];
        model.queue(calls.map(|(tool, arguments)| Answer::call(tool, arguments)));
        assert_eq!(session.prompt("go").await["stop_reason"], "end_turn");
        assert_eq!(model.last().results()[0], "[No files]");
        assert_has!(model.last().results()[1], "not a JSON object");
        assert_eq!(session.file("made"), "漢字");
    })
    .await;
}

#[tokio::test]
async fn reasoning_goes_back_unchanged_also_after_a_restart() {
    for_each_wire(async |host, model, session| {
        model.queue([Answer::Reply(Reply { reasons: true, ..Reply::calling("list_files", "{}") })]);
        assert_eq!(session.prompt("think").await["final_text"], "echo: think");
        host.crash().await;
        session.prompt("again").await;
        for request in &model.requests()[1..] {
            assert_has!(request.body, THOUGHT);
            assert_eq!(request.body.to_string().contains(SIGNATURE), model.wire != Wire::Chat);
        }
    })
    .await;
}

#[tokio::test]
async fn a_stream_that_fails_or_is_cut_runs_nothing_and_is_retried() {
    for_each_wire(async |_, model, session| {
        let mut cut = Reply::calling("write_file", WRITE).events(model.wire, 1);
        cut.truncate(cut.len() - if model.wire == Wire::Chat { 3 } else { 1 });
        let error = br#"data: {"type": "error", "error": {"message": "Overloaded"}}"#;
        let failed = [cut.clone(), vec![error.to_vec(), b"\n\n".to_vec()]].concat();
        model.queue([Answer::Raw(cut), Answer::Raw(failed), Answer::error(529, "Overloaded")]);
        assert_eq!(session.prompt("go").await["final_text"], "echo: go");
        assert_eq!(model.requests().len(), 4);
        assert!(!session.root.join("made").exists());
    })
    .await;
}

#[tokio::test]
async fn a_refused_key_is_reported_in_the_providers_words_without_the_key() {
    for_each_wire(async |host, model, session| {
        model.queue([Answer::error(401, "Incorrect API key provided: sk-scripted-0123456789")]);
        let turn = session.prompt("go").await;
        assert_eq!((text(&turn["stop_reason"]), model.requests().len()), ("error", 1));
        assert_has!(turn["error"], "401: Incorrect API key provided");
        assert!(!host.log(&session).contains(KEY));
        assert_eq!(session.prompt("again").await["stop_reason"], "end_turn");
    })
    .await;
}

#[tokio::test]
async fn retry_after_is_honoured() {
    for_each_wire(async |_, model, session| {
        model.queue([Answer::Error { status: 429, message: "Slow down", retry_after: Some("1") }]);
        assert_eq!(session.prompt("go").await["stop_reason"], "end_turn");
        assert!(model.request(2).await.at - model.request(1).await.at >= Duration::from_secs(1));
    })
    .await;
}

#[tokio::test]
async fn a_reply_that_is_cut_short_or_refused_ends_the_turn_and_runs_nothing() {
    for_each_wire(async |_, model, session| {
        let call = Reply::calling("write_file", WRITE);
        model.queue([
            Answer::Reply(Reply { out_of_tokens: true, ..call.clone() }),
            Answer::Reply(Reply { refuses: true, ..call }),
            Answer::say(""),
        ]);
        for stop_reason in ["max_tokens", "refusal", "end_turn", "end_turn"] {
            assert_eq!(session.prompt("go").await["stop_reason"], stop_reason);
        }
        assert!(!session.root.join("made").exists());
        assert_has!(model.request(2).await.prompt().1, "cut off. No tool call in it was run");
    })
    .await;
}

#[tokio::test]
async fn an_image_reaches_the_model_unless_it_is_refused() {
    for_each_wire(async |_, model, session| {
        shell(&session.root, r"printf '\x89PNG\r\n' > dot.png");
        model.queue([Answer::call("read_file", r#"{"path": "dot.png"}"#)]);
        session.prompt("look").await;
        assert_has!(model.last().body, "iVBORw0K");
        model.queue([Answer::error(400, "Could not process image")]);
        assert_eq!(session.prompt("again").await["stop_reason"], "end_turn");
        assert!(!model.last().body.to_string().contains("iVBORw0K"));
    })
    .await;
}

#[tokio::test]
async fn a_session_uses_its_named_model_and_then_the_fallback() {
    let (usual, main, spare) = (
        Model::start(Wire::Chat).await,
        Model::start(Wire::Anthropic).await,
        Model::start(Wire::Responses).await,
    );
    let config = format!(
        "{}{}retries = 1\ntimeout_seconds = 1\nfallback = 'spare'\nextra_body = {{ top_k = 5 }}\n{}",
        usual.table("default"),
        main.table("main"),
        spare.table("spare")
    );
    let host = Setup::new().config(&config).start().await;
    let session = host.open(json!({"scratch": true, "model": "main"})).await;
    main.queue([Answer::Reply(Reply { reasons: true, ..Reply::calling("list_files", "{}") })]);
    let _silent = main.hold();
    main.queue([Answer::error(500, "Down")]);
    spare.queue([Answer::call("list_files", "{}")]);

    let turn = session.prompt("go").await;
    assert_eq!(turn["final_text"], "echo: go");
    assert_has!(turn["fell_back"], "500: Down");
    assert_eq!([&usual, &main, &spare].map(|model| model.requests().len()), [0, 3, 2]);
    assert_eq!(main.last().body["top_k"], 5);
    assert!(!spare.last().body.to_string().contains(SIGNATURE));
}

#[tokio::test]
async fn a_turn_stays_with_the_fallback_through_approvals_and_a_restart() {
    let (main, spare) = (Model::start(Wire::Chat).await, Model::start(Wire::Chat).await);
    // The same model from two vendors.
    let config = format!(
        "{}model = 'm'\nretries = 0\nfallback = 'spare'\n{}model = 'm'",
        main.table("default"),
        spare.table("spare")
    );
    let mut host = Setup::new().config(&config).start().await;
    let session = host.asking().await;
    main.queue([Answer::error(500, "Down")]);
    let first = session.prompt(&writing(&["a", "b"])).await;
    let second = session.approve(&first, true).await;
    host.crash().await;
    let turn = session.approve(&second, true).await;
    assert_eq!((text(&turn["stop_reason"]), main.requests().len()), ("end_turn", 1));
    assert_has!(turn["fell_back"], "500: Down");
    assert_has!(host.setup.stdout(&["log", &session.id]).await, "The fallback answered after m:");

    session.prompt("The next turn").await;
    assert_eq!([&main, &spare].map(|model| model.requests().len()), [2, 3]);
}

#[tokio::test]
async fn a_model_with_no_reasoning_is_not_asked_for_it_again() {
    let (host, model) = Host::with_model(Wire::Responses).await;
    model.queue([Answer::error(400, "Encrypted content is not supported with this model.")]);
    let turn = host.scratch().await.prompt(&script(json!([[["list_files", {}]]]))).await;
    assert_eq!(turn["stop_reason"], "end_turn");
    let asked: Vec<_> =
        model.requests().iter().map(|it| it.body.get("include").is_some()).collect();
    assert_eq!(asked, [true, false, false]);
}

#[tokio::test]
async fn a_stream_with_no_events_and_an_empty_reply_are_retried() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let narrating = Reply { text: "Now I will look.".into(), ..Reply::calling("list_files", "{}") };
    model.queue([
        Answer::Reply(narrating),
        Answer::Raw(vec![b"data: [DONE]\n\n".into()]),
        Answer::say(""),
    ]);
    assert_eq!(host.scratch().await.prompt("go").await["final_text"], "echo: go");
    assert_eq!(model.requests().len(), 4);
}

#[tokio::test]
async fn a_model_that_keeps_saying_nothing_fails_the_turn() {
    for_each_wire(async |_, model, session| {
        let only_thinks = || Answer::Reply(Reply { reasons: true, ..Reply::default() });
        model.queue([Answer::say(" "), only_thinks(), only_thinks()]);
        assert_has!(session.prompt("go").await["error"], "reply was empty");
        assert_eq!(session.prompt("again").await["final_text"], "echo: again");
    })
    .await;
}

#[tokio::test]
async fn a_rate_limit_that_outlasts_the_retries_is_reported_in_the_providers_words() {
    for wire in Wire::ALL {
        let model = Model::start(wire).await;
        let host = Setup::new().config(&(model.table("default") + "retries = 1")).start().await;
        model.queue([Answer::error(429, "Slow down"), Answer::error(429, "Out of credit")]);
        let turn = host.scratch().await.prompt("go").await;
        assert_eq!((text(&turn["stop_reason"]), model.requests().len()), ("error", 2));
        assert_has!(turn["error"], "429: Out of credit");
    }
}
