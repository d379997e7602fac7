//! The `[commands]` rules decide which of an agent's commands need approval.

use crate::support::*;

const RULES: &str =
    "[commands]\nallow = ['echo', 'git --version']\nask = ['rm']\ndeny = ['touch', 'git push']\n";

#[tokio::test]
async fn each_part_of_a_line_decides_for_the_agent_and_none_for_a_direct_call() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().model(&model).config(RULES).start().await;
    let (auto, asking) = (host.scratch().await, host.asking().await);
    for (session, call, stop_reason, said) in [
        (&asking, json!(["run_command", {"command": "echo one && echo two"}]), "end_turn", "two"),
        (&asking, json!(["git", {"args": ["--version"]}]), "end_turn", "git version"),
        (&asking, json!(["run_command", {"command": "echo one; ls"}]), "needs_approval", ""),
        (&auto, json!(["run_command", {"command": "ls; rm -f a"}]), "needs_approval", ""),
        (
            &auto,
            json!(["run_command", {"command": "echo $(touch made)"}]),
            "end_turn",
            "deny `touch`",
        ),
        (&auto, json!(["terminal_open", {"command": "touch made"}]), "end_turn", "deny `touch`"),
        (&auto, json!(["git", {"args": ["-C", "a b", "push"]}]), "end_turn", "deny `git push`"),
    ] {
        let turn = session.prompt(&script(json!([[call]]))).await;
        assert_eq!(turn["stop_reason"], stop_reason, "{call}");
        if stop_reason == "needs_approval" {
            assert_has!(session.approve(&turn, true).await["final_text"], "[Exit code 0]");
        } else {
            assert_has!(turn["final_text"], said);
        }
    }
    assert_eq!(auto.output("ls; touch own; ls").await, "own\n");
}

#[tokio::test]
async fn an_outside_agents_questions_are_answered_by_the_rules() {
    let host = Setup::new().config(&format!("{}{RULES}", puppet::agent("puppet"))).start().await;
    let prompt = r#"
        call '"toolCallId":"a","rawInput":{"command":"echo hello"}'; ask a; hear
        call '"toolCallId":"b","rawInput":{"command":["bash","-lc","echo; touch made"]}'; ask b; hear"#;
    let session = puppet::session(&host, "ask", prompt).await;
    assert_eq!(session.prompt("Go").await["stop_reason"], "end_turn");
    let said = json!(session.entries("reply").await).to_string();
    assert!(said.find("yes ").unwrap() < said.find("no ").unwrap(), "{said}");
}

#[tokio::test]
async fn a_rule_that_could_never_match_is_refused_at_the_start() {
    assert_has!(Setup::new().config("commands.deny = ['rm *']").refusal().await, "no wildcard");
}
