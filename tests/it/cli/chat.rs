//! `wharf chat` on a terminal.

use crate::support::*;

#[tokio::test]
async fn a_person_edits_lines_recalls_them_in_a_later_chat_and_writes_several() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    host.open(json!({"scratch": true, "name": "s"})).await;
    let (_desk, terminal) = person(&host, "chat s").await;
    terminal.shows(">").await;
    // Ctrl-C clears the line, and Ctrl-A goes to its start.
    terminal.send("junk\x03world\x01hello \r", r"echo: hello world\s+>").await;
    for (typed, answer) in [("one\x1b\rtwo\r", "one"), ("six\\\rtwo\r", "six")] {
        terminal.send(typed, &format!(r"echo: {answer}\s+two\s+>")).await;
        assert_eq!(model.last().prompt().1, format!("{answer}\ntwo"));
    }
    terminal.send("last\r", r"echo: last\s+>").await;
    terminal.call("terminal_send", json!({"keys": ["ctrl+d"]})).await;
    assert_eq!(terminal.ended().await["exit_code"], 0);

    let (_desk, terminal) = person(&host, "chat s").await;
    terminal.shows(">").await;
    terminal.send("\x10 again\r", "echo: last again").await;
}

#[tokio::test]
async fn each_edit_is_shown_as_a_diff_and_a_denial_can_have_a_reason() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let edit = r#"{"path": "a", "old_text": "old", "new_text": "new"}"#;
    let session = host.open_on("s", "echo old > a").await;
    model.queue([Answer::call("edit_file", edit), Answer::say("Edited.")]);
    let (_, _, shown) = host.setup.cli(&["chat", &session.id], b"go\n").await;
    assert_has!(shown, "  -old\n  +new\n");

    let session = host.asking().await;
    model.queue([Answer::call("run_command", r#"{"command": "ls"}"#), Answer::say("Fine.")]);
    let (_desk, terminal) = person(&host, &format!("chat {}", session.id)).await;
    terminal.shows(">").await;
    terminal.send("go\r", "Allow it").await;
    terminal.send("no, use find\r", r"Fine\.\s+>").await;
    assert_has!(model.last().results(), "They say: use find");
    terminal.send("next\r", "echo: next").await;
}

#[tokio::test]
async fn an_isolated_chat_leaves_the_folder_as_it_is() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let (repo, prompts) = (host.setup.folder("repo", INIT_REPO), host.setup.path("prompts"));
    std::fs::write(&prompts, writing(&["new"]) + "\n").unwrap();
    let mut chat = host.setup.command(&["chat", "--isolate"]);
    chat.current_dir(&repo).stdin(std::fs::File::open(prompts).unwrap());
    assert!(soon("the chat", chat.output()).await.unwrap().status.success());
    let listed = host.call("session_list", json!({})).await;
    assert_eq!(listed["sessions"][0]["changes"]["files"], 1);
    assert_eq!(shell(&repo, "git status -s"), "");
}

#[tokio::test]
async fn the_replies_before_and_after_a_steer_are_on_separate_lines() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    let say = model.speak();
    session.begin("one").await;
    say(Some("First."));
    until("the request", async || !model.requests().is_empty()).await;
    session.call("session_steer", json!({"text": "two"})).await;
    say(None);
    assert_eq!(host.setup.stdout(&["wait", &session.id]).await, "First.\necho: two\n");
}
