//! What an outside agent is given after a turn that did not finish.

use super::with_puppet;
use crate::support::*;

const NOTE_PROMPT: &str = r#"echo "$line" >> heard"#;

#[tokio::test]
async fn an_agent_that_reloads_a_cancelled_order_is_told_of_the_cancel() {
    let host = with_puppet().await;
    // This agent never reads the cancellation, so it is killed.
    let session = puppet::session(&host, "auto", Gate::WAIT).await;
    let mut gate = Gate::new(&session.root);
    session.begin("Delete src.").await;
    gate.reached().await;
    session.call("session_cancel", json!({})).await;
    assert_eq!(session.wait().await["stop_reason"], "cancelled");

    // A turn that is cancelled while the agent is starting sends no prompt. The agent must still be
    // told about the earlier cancelled turn.
    gate.all_ended().await;
    shell(&session.root, "rm *.fifo");
    let mut gate = Gate::new(&session.root);
    session.write("load", Gate::WAIT).await;
    session.write("prompt", NOTE_PROMPT).await;
    session.begin("Delete docs.").await;
    gate.reached().await;
    session.call("session_cancel", json!({})).await;

    session.write("load", "result '{}'").await;
    session.prompt("What is in it?").await;
    session.prompt("Thanks.").await;
    let heard = session.file("heard");
    let [next, last] = heard.lines().collect::<Vec<_>>()[..] else { panic!("{heard}") };
    assert_has!(next, "The user cancelled the previous request.");
    assert!(!heard.contains("Delete") && !last.contains("previous request"), "{heard}");
}

#[tokio::test]
async fn an_agent_is_told_that_a_failed_turn_may_be_partly_done() {
    let host = with_puppet().await;
    let session = puppet::session(&host, "auto", "exit 1").await;
    assert_eq!(session.prompt("Delete src.").await["stop_reason"], "error");
    session.write("load", "result '{}'").await;
    session.write("prompt", NOTE_PROMPT).await;
    session.prompt("What is in it?").await;
    assert_has!(session.file("heard"), "was cut short");
}
