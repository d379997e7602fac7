//! Ignored files are held if git tracks them or a file tool writes them, and otherwise named.

use super::diff_of;
use crate::support::*;

const FILES: &str = "printf '*.lock\\n.env\\nbuild\\n' > .gitignore; mkdir -p build/deep part; \
    echo old | tee a.lock part/b.lock .env build/tracked build/deep/out";
const TRACK: &str = "git add -f a.lock part/b.lock build/tracked";

#[tokio::test]
async fn a_tracked_file_is_held_though_it_is_ignored_whatever_the_form_of_the_index() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let long = "n".repeat(200);
    let forms = [
        ("", "true"),
        ("--object-format=sha256", "true"),
        ("", "touch intended; git add -N intended"),
        ("", &format!("touch a{long}; git add .; git update-index --index-version 4")),
        ("", "git update-index --split-index; touch more; git add more"),
        ("", "git config core.fsmonitor 'touch ../ran; false'"),
    ];
    for (number, (init, then)) in forms.into_iter().enumerate() {
        let script = format!("{FILES}; git init -q {init}; {TRACK}; {then}");
        let session = host.open_on(&format!("repo{number}"), &script).await;
        let before = tree(&session.root);
        let turn =
            session.turn_running("echo new | tee a.lock build/tracked; rm part/b.lock").await;
        let held = json!(["a.lock", "build/tracked", "part/b.lock"]);
        assert_eq!(diff_of(&session, json!({})).await, (held, json!([])), "{init} {then}");
        session.call("session_rewind", turn).await;
        assert_eq!(tree(&session.root), before);
    }
    assert!(!host.setup.path("ran").exists());
}

#[tokio::test]
async fn tracked_files_are_found_from_a_subfolder_in_a_worktree_and_in_a_nested_repository() {
    let host = Host::start().await;
    let script =
        format!("{FILES}; git init -q; {TRACK}; {INIT_REPO}; git worktree add -q ../../linked");
    host.setup.folder("outer/repo", &script);
    for (folder, file) in
        [("outer/repo/part", "b.lock"), ("linked", "a.lock"), ("outer", "repo/a.lock")]
    {
        let session = host.open(json!({"cwd": host.setup.path(folder)})).await;
        session.output(&format!("echo new >> {file}")).await;
        assert_eq!(diff_of(&session, json!({})).await, (json!([file]), json!([])));
    }
}

#[tokio::test]
async fn what_a_file_tool_does_to_an_ignored_file_is_rewound_and_can_be_redone() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", FILES).await;
    let before = tree(&session.root);
    let calls = json!([[
        ["write_file", {"path": ".env", "content": "new"}],
        ["edit_file", {"path": "build/deep/out", "old_text": "old", "new_text": "new"}],
        ["write_file", {"path": "part/build/fresh", "content": "new"}],
        ["move_file", {"from": "a.lock", "to": "c.lock"}],
        ["delete_file", {"path": "part/b.lock"}],
        ["run_command", {"command": "echo made > made.lock"}],
        ["write_file", {"path": "made.lock", "content": "new"}],
    ]]);
    let turn = json!({"turn_id": session.prompt(&script(calls)).await["turn_id"]});
    let held = ".env a.lock build/deep/out c.lock made.lock part/b.lock part/build/fresh";
    let held = json!(Vec::from_iter(held.split(' ')));
    assert_eq!(diff_of(&session, turn.clone()).await, (held, json!([])));
    let after = tree(&session.root);
    let rewound = session.call("session_rewind", turn).await;
    assert_eq!(tree(&session.root), before);
    session.call("session_rewind", json!({"turn_id": rewound["undo_turn_id"]})).await;
    assert_eq!(tree(&session.root), after);
}

#[tokio::test]
async fn an_ignored_file_that_a_command_changes_is_named_and_one_that_others_change_is_not() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", FILES).await;
    session.output("true").await;
    shell(&session.root, "echo person >> a.lock");
    let turn = session.turn_running("echo new | tee -a .env build/deep/out").await;
    assert_eq!(diff_of(&session, json!({})).await, (json!([]), json!([".env", "build"])));
    assert_eq!(session.call("session_rewind", turn).await["left_out"], json!([".env", "build"]));
    assert_eq!(session.file(".env"), "old\nnew\n");
}

#[tokio::test]
async fn an_ignored_file_that_a_file_tool_writes_in_a_clone_is_forked_and_applied() {
    let host = Host::start().await;
    let source = host.setup.folder("repo", &format!("{FILES}; {INIT_REPO}"));
    let session = host.isolate(&source).await;
    session.write("build/settings", "new\n").await;
    session.output("echo made > build/made").await;
    assert_eq!(session.fork(json!({})).await.output("ls build").await, "settings\n");
    assert_eq!(session.call("session_apply", json!({})).await["left_out"], json!(["build/made"]));
    assert_eq!(shell(&source, "ls build"), "deep\nsettings\ntracked\n");
}
