//! The model is told about a turn that did not finish, in a request that every server accepts.

use futures::StreamExt;

use super::for_each_wire;
use crate::support::*;

#[tokio::test]
async fn a_cancelled_order_and_its_unread_steering_are_withdrawn() {
    for_each_wire(async |host, model, session| {
        let _held = model.hold();
        session.begin("Delete src.").await;
        model.request(1).await;
        session.call("session_steer", json!({"text": "And tests."})).await;
        session.call("session_cancel", json!({})).await;
        host.crash().await;
        session.prompt("What is in it?").await;
        let request = model.last();
        assert_eq!(
            request.dialogue()[..4],
            ["Delete src.", "[No reply]", "And tests.", "[No reply]"]
        );
        assert_has!(request.prompt().1, "cancelled the turn above");
        assert!(request.prompt().1.ends_with("\n\nWhat is in it?"));
    })
    .await;
}

#[tokio::test]
async fn the_model_is_told_of_a_turn_that_failed_or_ran_out_of_steps() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().model(&model).config("limits.steps = 1").start().await;
    let session = host.scratch().await;
    model.queue([Answer::error(401, "No such key"), Answer::call("list_files", "{}")]);
    session.prompt("Delete src.").await;
    assert_eq!(session.prompt("List it.").await["stop_reason"], "max_steps");
    assert_eq!(model.last().dialogue()[0], "Delete src.");
    assert_has!(model.last().prompt().1, "failed with an error");
    session.prompt("Hello.").await;
    assert_has!(model.last().prompt().1, "limit of steps");
}

#[tokio::test]
async fn text_that_had_streamed_outlasts_a_cancel_and_a_failure() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().config(&(model.table("default") + "retries = 0")).start().await;
    let session = host.scratch().await;
    let (say, mut events) = (model.speak(), session.events("0").await);
    session.begin("one").await;
    say(Some("I will begin with"));
    while !soon("the text", events.next()).await.unwrap().2.to_string().contains("begin with") {}
    session.call("session_cancel", json!({})).await;
    assert_eq!(session.wait().await["final_text"], "I will begin with");

    let piece = json!({"choices": [{"delta": {"content": "Half a"}}]});
    model.queue([Answer::Raw(vec![format!("data: {piece}\n\n").into()])]);
    assert_eq!(session.prompt("two").await["stop_reason"], "error");
    session.prompt("three").await;
    let log = host.setup.stdout(&["log", &session.id]).await;
    for said in ["I will begin with", "Half a"] {
        assert!(model.last().dialogue().contains(&said));
        assert_has!(log, said);
    }
}

#[tokio::test]
async fn steering_a_notice_and_an_image_can_all_follow_a_result() {
    for_each_wire(async |_, model, session| {
        shell(&session.root, r"printf '\x89PNG\r\n' > dot.png");
        for (number, path) in [(1, "dot.png"), (3, "missing")] {
            let held = model.hold();
            session.begin("look").await;
            model.request(number).await;
            session.write("notes", path).await;
            session.call("session_steer", json!({"text": "closely"})).await;
            let _ = held.send(Answer::call("read_file", &json!({"path": path}).to_string()));
            assert_eq!(session.wait().await["final_text"], "echo: closely");
            assert_has!(model.last().prompt().1, "by someone else");
        }
    })
    .await;
}
