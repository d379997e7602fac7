//! An outside agent's turn goes on when its host does not.

use super::with_puppet;
use crate::support::*;

/// The type of each entry that the agent caused, with its text if it has any.
async fn story(session: &Session) -> Vec<String> {
    let entries = session.history().await;
    let told = list(&entries).iter().filter_map(|entry| match text(&entry["type"]) {
        "reply" => {
            let parts = list(&entry["parts"]).iter();
            let parts = parts.map(|part| text(part.get("text").unwrap_or(&part["id"])));
            Some(Vec::from_iter(parts).join("+"))
        }
        "tool_finished" => Some(format!("{} ended", text(&entry["call_id"]))),
        kind @ ("approval_requested" | "agent_prompted") => Some(kind.into()),
        _ => None,
    });
    told.collect()
}

#[tokio::test]
async fn what_an_agent_does_while_no_host_runs_is_logged_once_and_is_its_own() {
    let mut host = with_puppet().await;
    let script = format!(
        r#"echo >> prompts; say one
        call '"toolCallId":"a","status":"in_progress"'; news '"toolCallId":"a","status":"completed"'
        call '"toolCallId":"b","status":"in_progress"'; say "two, "
        ( {} )
        echo new > made; news '"toolCallId":"b","status":"completed"'; say three
        update '{{"sessionUpdate":"usage_update","cost":{{"amount":0.25}}}}'
        result '{{"stopReason":"end_turn","usage":{{"outputTokens":7}}}}'; : > finished; exit"#,
        Gate::WAIT
    );
    for is_killed in [true, false] {
        let session = puppet::session(&host, "auto", &script).await;
        let mut gate = Gate::new(&session.root);
        session.begin("go").await;
        gate.reached().await;
        until("the second call", async || story(&session).await.len() == 4).await;
        if is_killed {
            host.kill().await
        } else {
            assert!(host.terminate().await.success())
        }
        gate.open().await;
        until("the agent to finish", async || session.root.join("finished").exists()).await;
        host.revive().await;

        let turn = session.wait().await;
        assert_eq!(
            [&turn["stop_reason"], &turn["final_text"]],
            ["end_turn", "two, three"],
            "{turn}"
        );
        assert_eq!(
            (&turn["usage"]["output_tokens"], &turn["usage"]["cost"]),
            (&json!(7), &json!(0.25))
        );
        let expected = ["agent_prompted", "one+a", "a ended", "b", "b ended", "two, three"];
        assert_eq!(story(&session).await, expected);
        assert_eq!(session.entries("turn_resumed").await[0]["crashed"], is_killed);
        assert_eq!(session.file("prompts"), "\n");
        assert_has!(session.patch(json!({"turn_id": turn["turn_id"]})).await, "+new\n");
    }
}

#[tokio::test]
async fn a_pending_approval_outlives_crashes_and_no_answer_is_sent_twice() {
    let mut host = with_puppet().await;
    let script = r#"ask a; hear; ask b; ask c; hear; echo "$heard" > second; hear"#;
    let session = puppet::session(&host, "ask", script).await;
    session.approve(&session.prompt("go").await, false).await;
    let mut asked = session.wait().await;
    for _ in 0..4 {
        host.crash().await;
        assert_eq!(session.wait().await["approval"], asked["approval"]);
    }
    asked = session.approve(&asked, true).await;
    host.crash().await;
    assert_eq!(session.approve(&asked, false).await["final_text"], "yes no ");
    assert_has!(session.file("second"), r#""id":"b""#);
    assert_eq!(session.entries("approval_requested").await.len(), 3);
}

#[tokio::test]
async fn an_agent_that_an_earlier_host_left_working_can_be_cancelled() {
    let mut host = with_puppet().await;
    let session = puppet::session(&host, "auto", Gate::WAIT).await;
    let mut gate = Gate::new(&session.root);
    session.begin("go").await;
    gate.reached().await;
    host.crash().await;
    session.call("session_cancel", json!({})).await;
    assert_eq!(session.wait().await["stop_reason"], "cancelled");
    gate.all_ended().await;
}

#[tokio::test]
async fn an_agent_ends_with_its_host_between_turns_and_its_turn_ends_with_its_holder() {
    let mut host = with_puppet().await;
    let session = puppet::session(&host, "auto", Gate::ENTER).await;
    let mut gate = Gate::new(&session.root);
    session.prompt("one").await;
    host.crash().await;
    gate.all_ended().await;

    let session = puppet::session(&host, "ask", "echo >> prompts; ask a; hear").await;
    assert_eq!(session.prompt("two").await["stop_reason"], "needs_approval");
    host.kill().await;
    let agent = session.process("bash");
    shell(&session.root, &format!("kill -9 $(cut -d' ' -f4 /proc/{agent}/stat)"));
    exited(&agent).await;
    host.revive().await;
    until("the turn to end", async || session.status().await["busy"] == false).await;
    assert_eq!(session.wait().await["stop_reason"], "interrupted");
    assert_eq!(session.file("prompts"), "\n");
}
