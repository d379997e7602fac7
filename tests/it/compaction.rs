use crate::support::*;

#[tokio::test]
async fn five_hundred_turns_fit_a_small_window_and_the_last_cost_no_more() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().config(&(model.table("small") + "context_window = 8000")).start().await;
    let session = host.scratch().await;
    let mut bytes_read = Vec::new();
    for hundred in 0..5 {
        let before = host.bytes_read();
        for turn in 0..100 {
            let prompt = format!("{hundred}{turn:02} {}", "word ".repeat(60));
            assert_eq!(session.prompt(&prompt).await["final_text"], format!("echo: {prompt}"));
        }
        bytes_read.push(host.bytes_read() - before);
    }
    assert!(bytes_read[4] < bytes_read[1] * 3 / 2, "{bytes_read:?}");
    assert!(model.requests().iter().all(|request| request.body.to_string().len() / 4 < 8000));
    assert_has!(model.last().dialogue()[0], "A summary.");
    assert_eq!(session.entries("turn_started").await.len(), 500);
}

#[tokio::test]
async fn a_context_that_the_provider_calls_full_is_compacted_in_mid_turn() {
    for wire in Wire::ALL {
        let (mut host, model) = Host::with_model(wire).await;
        let session = host.open_on("repo", "seq 3000 > long").await;
        model.limit_context(50_000);
        let read = || Answer::call("read_file", r#"{"path": "long"}"#);
        model.queue([read(), read(), read(), read(), Answer::say("Done.")]);
        assert_eq!(session.prompt("Keep the old API.").await["final_text"], "Done.");
        assert_eq!(session.entries("compacted").await.len(), 1);

        host.crash().await;
        session.prompt("next").await;
        for kept in ["A summary.", "Keep the old API."] {
            assert_has!(model.last().dialogue()[0], kept);
        }
    }
}

#[tokio::test]
async fn a_prompt_that_can_never_fit_fails_and_the_session_goes_on() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    model.limit_context(30_000);
    let turn = session.prompt(&"long ".repeat(20_000)).await;
    assert_eq!(turn["stop_reason"], "error");
    assert_has!(turn["error"], "context length");
    assert_eq!(session.prompt("short").await["final_text"], "echo: short");
}

#[tokio::test]
async fn results_are_cut_to_fit_and_read_before_they_are_summarised() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().config(&(model.table("small") + "context_window = 8000")).start().await;
    let session =
        host.open_on("repo", "for n in 1 2 3 4 5 6; do seq -f \"$n:%g\" 4000 > $n; done").await;
    let read = |n: u32| Answer::call("read_file", &json!({"path": n.to_string()}).to_string());
    model.queue((1..=6).map(read));
    assert_eq!(session.prompt("Read them all.").await["stop_reason"], "end_turn");
    assert!(!session.entries("compacted").await.is_empty());
    let requests = model.requests();
    for n in 1..=6 {
        let whole_line = format!("\n{n}:400\n");
        assert!(
            requests
                .iter()
                .any(|it| it.results().last().is_some_and(|result| result.contains(&whole_line))),
            "{n}"
        );
    }
    assert!(requests.iter().all(|request| request.body.to_string().len() / 4 < 8000));
}
