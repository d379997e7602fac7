//! What a turn costs, and waiting for the end of a rate limit.

use crate::support::*;

/// The mock model's replies have 7 tokens, so each costs 0.07.
const PRICE: &str = "price = { input = 0, output = 10000 }\n";

fn rate_limit() -> Answer {
    Answer::Error { status: 429, message: "Daily limit reached", retry_after: Some("7200") }
}

async fn paused(session: &Session) -> Value {
    until("the pause", async || session.status().await["last_turn"]["paused_until"].is_string())
        .await;
    session.status().await["last_turn"].take()
}

#[tokio::test]
async fn usage_has_a_cost_and_max_cost_ends_each_turn_that_reaches_it() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().config(&(model.table("default") + PRICE)).start().await;
    let session = host.open(json!({"scratch": true, "max_cost": 0.1})).await;
    let turn = session.prompt(&writing(&["a", "b", "c"])).await;
    assert_eq!((&turn["stop_reason"], &turn["usage"]["cost"]), (&json!("max_cost"), &json!(0.14)));
    assert_eq!(shell(&session.root, "ls"), "a\nb\n");
    assert_eq!(session.prompt("hi").await["stop_reason"], "end_turn");
    assert_eq!(session.status().await["usage"]["cost"], 0.21);
    assert_has!(host.setup.stdout(&["status", &session.id]).await, "0.2100");
}

#[tokio::test]
async fn a_max_cost_that_could_not_be_kept_is_refused() {
    let model = Model::start(Wire::Chat).await;
    let priced = model.table("priced") + PRICE + "fallback = 'default'\n";
    let config = priced + &model.table("default") + &puppet::agent("puppet");
    let host = Setup::new().config(&config).start().await;
    for (mut arguments, code, cause) in [
        (json!({"max_cost": 1, "model": "priced"}), "model_not_configured", "[models.default]"),
        (json!({"max_cost": 1, "agent": "puppet"}), "invalid_argument", "built-in agent"),
        (json!({"max_cost": 0}), "invalid_argument", "more than 0"),
    ] {
        arguments["scratch"] = true.into();
        assert_has!(host.fails("session_new", arguments, code).await, cause);
    }
    assert_eq!(host.scratch().await.prompt("hi").await["usage"].get("cost"), None);
}

#[tokio::test]
async fn a_rate_limit_pauses_the_turn_across_crashes_until_it_is_steered_or_cancelled() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    model.queue([rate_limit()]);
    session.begin("go").await;
    let turn = paused(&session).await;
    let until: jiff::Timestamp = text(&turn["paused_until"]).parse().unwrap();
    assert!((7000..=7200).contains(&until.duration_since(jiff::Timestamp::now()).as_secs()));
    assert_has!(turn["activity"], until.strftime("until %Y-%m-%d %H:").to_string());
    for _ in 0..4 {
        host.crash().await;
        assert_eq!(paused(&session).await["paused_until"], turn["paused_until"]);
    }
    assert_has!(host.setup.stdout(&["log", &session.id]).await, "Daily limit reached");
    assert_has!(host.setup.stdout(&["ls"]).await, "rate limited");
    session.call("session_steer", json!({"text": "Try now."})).await;
    assert_eq!(session.wait().await["final_text"], "echo: Try now.");
    assert_eq!(model.requests().len(), 2);

    model.queue([rate_limit()]);
    session.begin("go").await;
    paused(&session).await;
    session.call("session_cancel", json!({})).await;
    assert_eq!(session.wait().await["stop_reason"], "cancelled");
}

#[tokio::test]
async fn a_paused_turn_goes_on_by_itself_once_the_limit_has_ended() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    model.queue([rate_limit()]);
    session.begin("go").await;
    paused(&session).await;
    let logged = session.entries("rate_limited").await[0]["until"].take();
    host.terminate().await;
    // Bring the end forward, in place of waiting for two hours.
    let soon = jiff::Timestamp::now() + std::time::Duration::from_secs(2);
    std::fs::write(
        host.log_path(&session),
        host.log(&session).replace(text(&logged), &soon.to_string()),
    )
    .unwrap();
    shell(&host.setup.home(), "rm index.db*");
    host.revive().await;
    assert_eq!(session.wait().await["final_text"], "echo: go");
}

#[tokio::test]
async fn a_fallback_model_is_asked_before_the_turn_pauses() {
    let (first, second) = (Model::start(Wire::Chat).await, Model::start(Wire::Chat).await);
    let config = first.table("default") + "fallback = 'spare'\n" + &second.table("spare");
    let host = Setup::new().config(&config).start().await;
    let session = host.scratch().await;
    first.queue([rate_limit(), rate_limit()]);
    assert_has!(session.prompt("one").await["fell_back"], "Daily limit reached");
    second.queue([Answer::error(401, "bad key")]);
    session.begin("two").await;
    paused(&session).await;
}
