mod bisect;
mod chat;
mod clones;
mod close;
mod completion;
mod exec;
mod land;
mod project;
mod run;

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

fn writing_crlf(path: &str) -> String {
    script(json!([[["write_file", {"path": path, "content": "new\r\n"}]]]))
}

#[tokio::test]
async fn a_session_is_opened_prompted_forked_rewound_applied_and_deleted_by_command() {
    let model = Model::start(Wire::Chat).await;
    let setup = Setup::new().model(&model);
    let repo = setup.folder("repo", INIT_REPO);
    assert_eq!(setup.stdout(&["new", "repo", "--isolate", "-n", "try"]).await, "try\n");
    let (code, said, activity) =
        setup.cli(&["prompt", "try"], format!("\u{feff}{}", writing_crlf("a")).as_bytes()).await;
    assert_eq!((code, &*said), (0, "done: {\"bytes\":5}\n"));
    assert_has!(activity, "● write_file a\n");

    assert_has!(setup.stdout(&["diff", "try"]).await, "+new\r\n");
    assert_eq!(setup.stdout(&["fork", "try", "--name", "the second"]).await, "the second\n");
    assert_has!(setup.stdout(&["log", "try"]).await, "turn_1 by owner\n");
    assert_has!(setup.stdout(&["rewind", "try", "turn_1"]).await, "deleted  a\n");
    assert_has!(setup.stdout(&["apply", "the second"]).await, "added  a\n");
    assert!(repo.join("a").exists());

    let table = setup.stdout(&["ls"]).await;
    assert!(
        table.starts_with("NAME        REPOSITORY  TITLE")
            && table.contains("\ntry         repo  "),
        "{table}"
    );
    assert_has!(setup.stdout(&["status", "try"]).await, "turn_1  end_turn");
    setup.stdout(&["close", "try", "--delete"]).await;
    assert_eq!(each(&setup.json(&["ls", "--all"]).await["sessions"], "name"), ["the second"]);
}

#[tokio::test]
async fn exit_codes_say_how_it_went() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open(json!({"scratch": true, "name": "s", "approval": "ask"})).await;
    let code = async |arguments: &[&str]| host.setup.cli(arguments, b"").await.0;
    assert_eq!(code(&["prompt", "s"]).await, 2);
    assert_eq!(code(&["prompt", "s", &writing_crlf("a")]).await, 3);
    assert_eq!(code(&["prompt", "s", "more"]).await, 5);
    assert_eq!(code(&["wait", "s"]).await, 3);
    assert_eq!(code(&["approve", "s"]).await, 0);
    assert_eq!(session.file("a"), "new\r\n");
    assert_eq!(code(&["wait", "s"]).await, 0);
    model.queue([Answer::error(401, "bad key")]);
    let (code, report, _) = host.setup.cli(&["prompt", "s", "hi", "--json"], b"").await;
    assert_eq!((code, &report.parse::<Value>().unwrap()["stop_reason"]), (6, &json!("error")));
    let (code, failure, advice) = host.setup.cli(&["status", "t", "--json"], b"").await;
    assert_eq!(
        (code, &failure.parse::<Value>().unwrap()["error"]["code"]),
        (4, &json!("session_not_found"))
    );
    assert_has!(advice, "`wharf ls`");
    let stranger = Setup::new().env("WHARF_TOKEN", "wrong").env("WHARF_URL", &host.client.url());
    assert_eq!(stranger.cli(&["ls"], b"").await.0, 8);
    assert_eq!(Setup::new().cli(&["ls", "--port", "1"], b"").await.0, 7);
}

#[tokio::test]
async fn a_person_chats_sees_text_as_it_comes_approves_and_cancels() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open(json!({"scratch": true, "name": "s", "approval": "ask"})).await;
    let (_desk, person) = person(&host, "chat s").await;
    person.shows("^>").await;
    person.send(&format!("{}\n", writing_crlf("a")), "Allow it").await;
    person.send("y\n", "done: ").await;
    assert_eq!(session.file("a"), "new\r\n");

    let say = model.speak();
    say(Some("half \x1b]0;title\x07a"));
    person.send("talk\n", "half .\\]0;title.a").await;
    let _held = model.hold();
    host.kill().await;
    person.shows("The host is not responding").await;
    host.revive().await;
    person.shows("resumed").await;
    person.send("\x03", "ended as cancelled").await;
    assert_eq!(session.wait().await["stop_reason"], "cancelled");
    person.call("terminal_send", json!({"keys": ["C-d"]})).await;
    assert_eq!(person.ended().await["exit_code"], 0);
}

#[tokio::test]
async fn log_follow_prints_each_entry_as_it_comes() {
    let host = Setup::new().config("limits.result_bytes = 1024").start().await;
    let session = host.open_on("repo", "").await;
    let mut log = host
        .setup
        .command(&["log", "repo", "--follow", "--json"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(log.stdout.take().unwrap()).lines();
    session.output("seq 2000 > a; seq 9 > b").await;
    for entry in list(&session.history().await) {
        assert_eq!(soon("an entry", lines.next_line()).await.unwrap().unwrap(), entry.to_string());
    }
}

#[tokio::test]
async fn diff_prints_all_pages_as_one_patch_in_colour_only_where_wanted() {
    let host = Setup::new().config("limits.result_bytes = 1024").start().await;
    let session = host.open_on("repo", "").await;
    session.output("seq 2000 > a; seq 9 > b").await;
    assert_eq!(host.setup.stdout(&["diff", "repo"]).await, session.patch(json!({})).await);
    for (variable, is_coloured) in [("TERM", true), ("NO_COLOR", false)] {
        let mut diff = host.setup.command(&["diff", "repo", "b"]);
        let output = diff.env("CLICOLOR_FORCE", "1").env(variable, "1").output().await.unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap().contains("\x1b[32m+9"), is_coloured);
    }
}

#[tokio::test]
async fn connect_prints_settings_that_lead_to_this_binary_and_home() {
    let setup = Setup::new();
    for client in ["claude-desktop", "cursor", "vscode", "opencode", "zed"] {
        let settings: Value = setup.stdout(&["connect", client]).await.parse().unwrap();
        assert_has!(settings, WHARF);
        assert_has!(settings, setup.home().to_str().unwrap());
    }
    assert_has!(
        setup.stdout(&["connect", "claude-code", "--http"]).await,
        "http://127.0.0.1:7420/mcp"
    );
    assert_eq!(setup.cli(&["connect", "zed", "--http"], b"").await.0, 2);
}

#[tokio::test]
async fn completions_offer_the_commands_and_flags_that_are_not_hidden() {
    let setup = Setup::new();
    std::fs::write(setup.path("completions"), setup.stdout(&["completions", "bash"]).await)
        .unwrap();
    let complete = ". ./completions; COMP_WORDS=(wharf rew); COMP_CWORD=1; _wharf wharf rew wharf; echo $COMPREPLY";
    assert_eq!(shell(&setup.path(""), complete), "rewind\n");
    let zsh = setup.stdout(&["completions", "zsh"]).await;
    assert!(zsh.contains("'doctor:") && zsh.contains("--json") && !zsh.contains("'hold:"));
}

#[tokio::test]
async fn a_piped_chat_answers_no_approval_and_remembers_a_failure() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open(json!({"scratch": true, "name": "s", "approval": "ask"})).await;
    model.queue([Answer::error(401, "bad key")]);
    let (code, said, _) = host.setup.cli(&["chat", "s"], b"one\ntwo\n").await;
    assert!(code == 6 && said.contains("two"), "{code}: {said}");
    let (code, _, advice) =
        host.setup.cli(&["chat", "s"], format!("{}\ny\n", writing_crlf("a")).as_bytes()).await;
    assert_eq!(code, 3);
    assert_has!(advice, "wharf approve s");
    assert_eq!(session.wait().await["stop_reason"], "needs_approval");
}

#[tokio::test]
async fn stdin_that_is_not_sent_stays_unread_and_gets_a_note() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let (session, setup) = (host.scratch().await, &host.setup);
    let prompt = format!("{:?} prompt {} Review", setup.program, session.id);
    for (script, stdout, is_noted) in [
        (format!("echo diff | {{ {prompt}; cat; }}"), "echo: Review\ndiff\n", true),
        (format!("echo diff > f; {{ {prompt}; cat; }} < f"), "echo: Review\ndiff\n", true),
        (format!("echo diff | {prompt} -"), "echo: diff\n", false),
        (format!("{prompt} < /dev/null"), "echo: Review\n", false),
        (format!(": | {{ cat; {prompt}; }}"), "echo: Review\n", false),
    ] {
        let mut bash = tokio::process::Command::new("bash");
        bash.args(["-c", &script]).env_clear().envs(setup.variables()).current_dir(setup.path(""));
        let output = bash.output().await.unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(String::from_utf8_lossy(&output.stdout), stdout, "{script}: {stderr}");
        assert_eq!(stderr.contains("add `-`"), is_noted, "{script}: {stderr}");
    }
}
