//! Telling a URL or a command when a turn ends or needs approval.

use crate::support::*;

async fn all_told(session: &Session, count: usize) {
    until("the record of it", async || session.entries("notified").await.len() == count).await;
}

#[tokio::test]
async fn each_receiver_gets_its_events_once_and_a_dead_one_holds_up_nothing() {
    let (dead, live) = (Webhooks::answering(None).await, Webhooks::answering(Some(204)).await);
    let (model, setup) = (Model::start(Wire::Chat).await, Setup::new());
    let out = setup.folder("out", "");
    let command = format!("cd {out:?}; env > env; cat >> events");
    let by_command = format!("[[notify]]\ncommand = {command:?}\nevents = ['turn_ended']");
    let host =
        setup.model(&model).config(&(dead.table() + &live.table() + &by_command)).start().await;
    let title = "$(touch pwned) `touch pwned` \"; touch pwned";
    let session =
        host.open(json!({"scratch": true, "name": "s", "approval": "ask", "title": title})).await;
    let asked = session.prompt(&writing(&["a"])).await;
    let approval = live.at_least(1).await.remove(0);
    assert_eq!(approval["type"], "needs_approval");
    assert_eq!(approval["data"]["approval_id"], asked["approval"]["approval_id"]);
    session.approve(&asked, true).await;
    all_told(&session, 3).await;

    let [_, ended] = &live.received()[..] else { panic!() };
    let link = format!("{}/#/{}", host.client.url(), session.id);
    let facts = ["title", "link", "text", "stop_reason"].map(|name| &ended["data"][name]);
    assert_eq!(facts, [title, &link, "s has finished", "end_turn"]);
    let piped: Value = shell(&out, "cat events").parse().unwrap();
    assert_eq!([&piped["id"], &piped["data"]], [&ended["id"], &ended["data"]]);
    assert_eq!(shell(&out, &format!("ls; grep -c {} env || true", model::KEY)), "env\nevents\n0\n");
    assert!(!session.history().await.to_string().contains("hush"));

    // A fork does not send its parent's events, though one receiver still lacks them.
    session.fork(json!({"name": "fork"})).await.prompt("hi").await;
    assert_eq!(live.at_least(3).await[2]["data"]["name"], "fork");
    assert!(
        dead.received()
            .iter()
            .all(|it| it["id"] == approval["id"] || it["data"]["turn_id"] != asked["turn_id"])
    );
}

#[tokio::test]
async fn an_event_is_sent_again_with_the_same_id_until_it_is_taken_also_after_a_crash() {
    let (receiver, model) = (Webhooks::answering(Some(500)).await, Model::start(Wire::Chat).await);
    let mut host = Setup::new().model(&model).config(&receiver.table()).start().await;
    let session = host.scratch().await;
    session.prompt("one").await;
    session.prompt("two").await;
    session.call("session_close", json!({})).await;
    let first = receiver.at_least(3).await.remove(0);
    host.kill().await;
    receiver.answer(200);
    host.revive().await;
    // The next host finds the events without a call that loads the session.
    let taken =
        || Vec::from_iter(receiver.received().into_iter().filter(|it| it["answered"] == 200));
    until("both events", async || taken().len() == 2).await;
    assert_eq!(taken()[0]["id"], first["id"]);
    assert_ne!(taken()[1]["id"], first["id"]);

    all_told(&session, 2).await;
    host.crash().await;
    let third = session.prompt("three").await;
    all_told(&session, 3).await;
    let [_, _, last] = &taken()[..] else { panic!("{:?}", taken()) };
    assert_eq!(last["data"]["turn_id"], third["turn_id"]);
}

#[tokio::test]
async fn only_the_latest_events_of_a_session_wait_for_a_receiver() {
    let (receiver, model) = (Webhooks::answering(Some(503)).await, Model::start(Wire::Chat).await);
    let host = Setup::new().model(&model).config(&receiver.table()).start().await;
    let session = host.scratch().await;
    for _ in 0..40 {
        session.prompt("hi").await;
    }
    receiver.answer(200);
    let last = session.prompt("hi").await;
    let has_last =
        async || receiver.received().last().unwrap()["data"]["turn_id"] == last["turn_id"];
    until("the last event", has_last).await;
    let taken = receiver.received().into_iter().filter(|it| it["answered"] == 200).count();
    // One more may have been under way.
    assert!((32..=33).contains(&taken), "{taken}");
}
