//! Rewinding and forking a session that has an outside agent, and handing it to another engine.

use super::{claude_session, with_claude};
use crate::support::*;

/// Writes the prompt's last word to the file `word`, and keeps what it hears in its home.
const WORKS: &str = r#"
    echo "$line" >> ~/heard; [[ $line =~ ([a-z]+)\",\"type\"|([a-z]+)\"\}\] ]]; word=${BASH_REMATCH[1]}${BASH_REMATCH[2]}
    call '"toolCallId":"a","kind":"edit","status":"in_progress"'; echo $word > word
    news '"toolCallId":"a","status":"completed"'; say "Wrote $word."
    update '{"sessionUpdate":"cursor_update","cursorId":"after-'$word'"}'"#;
const FORKS: &str = r#"echo "$line" >> ~/heard; result '{"sessionId":"forked"}'"#;

/// The last `count` requests that the session's agent has noted.
fn heard(host: &Host, session: &Session, count: usize) -> String {
    shell(&host.setup.home(), &format!("tail -n {count} agents/{}/heard", session.id))
}

async fn two_turns(session: &Session) -> [Value; 2] {
    let [one, two] = [session.prompt("Write apple").await, session.prompt("Write pear").await];
    assert_eq!(two["final_text"], "Wrote pear.", "{two}");
    [one, two].map(|turn| json!({"turn_id": turn["turn_id"]}))
}

#[tokio::test]
async fn an_agent_that_names_its_points_is_rewound_and_forked_by_its_own_fork() {
    let host = with_claude().await;
    let session = claude_session(&host, "auto", WORKS).await;
    std::fs::write(session.root.join("fork"), FORKS).unwrap();
    let [one, two] = two_turns(&session).await;

    let forked = session.call("session_fork", one).await;
    assert_eq!(forked["conversation"], "agent_fork");
    let fork = Session::new(&host.client, forked);
    assert_eq!(fork.file("word"), "apple\n");
    fork.prompt("Write plum").await;
    let requests = heard(&host, &fork, 3);
    for part in ["Write pear", "after-apple", r#""sessionId":"forked""#, "now a copy"] {
        assert_has!(requests, part);
    }
    assert!(!requests.contains("transcript"), "{requests}");

    let rewound = session.call("session_rewind", two).await;
    assert_eq!(
        (&rewound["conversation"], &*session.file("word")),
        (&json!("agent_fork"), "apple\n")
    );
    session.call("session_rewind", json!({"turn_id": rewound["undo_turn_id"]})).await;
    session.prompt("Write fig").await;
    assert_has!(heard(&host, &session, 2), "after-pear");
}

#[tokio::test]
async fn a_fork_that_the_agent_refuses_falls_back_to_the_transcript_with_a_notice() {
    let host = with_claude().await;
    let session = claude_session(&host, "auto", WORKS).await;
    std::fs::write(session.root.join("fork"), "fail -32602 'No such cursor'").unwrap();
    session.call("session_rewind", two_turns(&session).await[1].clone()).await;
    session.prompt("Write fig").await;
    assert_has!(heard(&host, &session, 1), "Agent: Wrote apple.");
    assert_has!(session.entries("notice").await[0]["text"], "with the transcript");
}

#[tokio::test]
async fn any_other_agent_gets_the_transcript_up_to_that_point() {
    let host = Setup::new().config(&puppet::agent("puppet")).start().await;
    let session = puppet::session(&host, "auto", WORKS).await;
    let [_, two] = two_turns(&session).await;
    assert_eq!(session.call("session_rewind", two).await["conversation"], "transcript");
    assert_eq!(session.file("word"), "apple\n");
    session.prompt("Write fig").await;
    let prompt = heard(&host, &session, 1);
    assert_has!(prompt, "User: Write apple");
    assert_has!(prompt, "Agent: Wrote apple.");
    assert!(!prompt.contains("pear"), "{prompt}");
    session.prompt("Write lime").await;
    assert!(!heard(&host, &session, 1).contains("apple"));
}

#[tokio::test]
async fn a_checkpoint_follows_each_call_that_the_agent_reports() {
    let host = Setup::new().config(&puppet::agent("puppet")).start().await;
    let script = r#"for it in a b; do
        ask $it; hear; echo > $it; news '"toolCallId":"'$it'","status":"completed"'; done"#;
    let session = puppet::session(&host, "auto", script).await;
    assert_eq!(session.prompt("go").await["stop_reason"], "end_turn");
    let history = session.history().await;
    let steps =
        list(&history).iter().filter(|it| it["own"] == true || it["type"] == "tool_finished");
    let steps = Vec::from_iter(steps.map(|entry| text(&entry["type"])));
    assert_eq!(steps, ["checkpoint", "tool_finished", "checkpoint", "tool_finished"]);
}

#[tokio::test]
async fn a_session_is_handed_from_an_agent_to_a_model_and_back() {
    for wire in Wire::ALL {
        let model = Model::start(wire).await;
        let host = Setup::new().model(&model).config(&puppet::agent("puppet")).start().await;
        let session = puppet::session(&host, "auto", WORKS).await;
        session.prompt("Write apple").await;
        let both = json!({"model": "default", "agent": "puppet"});
        session.fails("session_fork", both, "invalid_argument").await;

        let built_in = session.fork(json!({"model": "default"})).await;
        assert_eq!(built_in.prompt(&writing(&["by-model"])).await["stop_reason"], "end_turn");
        assert_has!(model.last().dialogue(), "Agent: Wrote apple.");
        assert_eq!(built_in.file("word"), "apple\n");

        let back = built_in.call("session_fork", json!({"agent": "puppet"})).await;
        assert_eq!(back["conversation"], "transcript");
        let back = Session::new(&host.client, back);
        back.prompt("Write fig").await;
        assert_eq!(back.file("by-model"), "new\n");
        for part in ["Wrote apple.", "Call: write_file"] {
            assert_has!(heard(&host, &back, 1), part);
        }
    }
}
