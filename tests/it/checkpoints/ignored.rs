//! Checkpoints include an ignored file if git tracks it or a file tool writes it. Other changes to
//! ignored files are reported in `left_out`.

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
async fn an_ignored_file_that_a_file_tool_leaves_unchanged_is_not_held() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", FILES).await;
    let edit = |path: &str| json!({"path": path, "old_text": "no match", "new_text": "new"});
    session.fails("edit_file", edit(".env"), "edit_conflict").await;
    session.write("part/b.lock", "new\n").await;
    let calls = json!([[
        ["edit_file", edit("build/deep/out")],
        ["edit_file", edit("part/b.lock")],
        ["write_file", {"path": "a.lock", "content": "old\n"}],
    ]]);
    session.prompt(&script(calls)).await;
    let fork = session.fork(json!({})).await;
    assert_eq!(fork.output("find . -type f | sort").await, "./.gitignore\n./part/b.lock\n");
    session.output("echo secret >> .env; rm a.lock").await;
    let named = json!([".env", "a.lock"]);
    assert_eq!(diff_of(&session, json!({})).await, (json!(["part/b.lock"]), named));
}

#[tokio::test]
async fn an_ignored_file_that_a_file_tool_writes_in_a_clone_is_forked_but_not_applied() {
    let host = Host::start().await;
    let source = host.setup.folder("repo", &format!("{FILES}; {INIT_REPO}"));
    let session = host.isolate(&source).await;
    session.write("build/settings", "new\n").await;
    session.write(".env", "dummy\n").await;
    session.output("echo made | tee build/made app.js").await;
    assert_eq!(session.fork(json!({})).await.output("ls build").await, "settings\n");
    let applied = session.call("session_apply", json!({})).await;
    assert_eq!(applied["left_out"], json!([".env", "build/made", "build/settings"]));
    assert_eq!(shell(&source, "ls build; cat .env app.js"), "deep\ntracked\nold\nmade\n");

    session.output("git add -f build/settings").await;
    session.call("session_apply", json!({})).await;
    assert_eq!(shell(&source, "cat .env build/settings"), "old\nnew\n");
}

#[tokio::test]
async fn changes_to_tracked_files_are_applied_though_they_are_ignored() {
    let host = Host::start().await;
    let source = host.setup.folder("repo", &format!("{FILES}; git init -q; {TRACK}; {INIT_REPO}"));
    let session = host.isolate(&source).await;
    session.output("echo new > build/tracked; git rm -q a.lock").await;
    assert!(session.call("session_apply", json!({})).await["left_out"].is_null());
    assert_eq!(shell(&source, "ls; cat build/tracked"), "build\npart\nnew\n");
}

#[tokio::test]
async fn a_crowded_ignored_folder_is_named_as_a_whole_and_its_held_files_are_rewound() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let files = format!("{FILES}; git init -q; {TRACK}; cd build; touch $(seq 300)");
    let session = host.open_on("repo", &files).await;
    let before = tree(&session.root);
    let calls = json!([[
        ["run_command", {"command": "echo new >> build/tracked; git add -f build/3"}],
        ["write_file", {"path": "build/1", "content": "new"}],
        ["delete_file", {"path": "build/2"}],
        ["write_file", {"path": "build/sub/fresh", "content": "new"}],
    ]]);
    let turn = json!({"turn_id": session.prompt(&script(calls)).await["turn_id"]});
    let held = json!(["build/1", "build/2", "build/sub/fresh", "build/tracked"]);
    assert_eq!(diff_of(&session, turn.clone()).await.0, held);
    let after = tree(&session.root);
    let rewound = session.call("session_rewind", turn).await;
    assert_eq!(tree(&session.root), before);
    let undo = json!({"turn_id": rewound["undo_turn_id"]});
    let redone = session.call("session_rewind", undo).await;
    assert_eq!(tree(&session.root), after);
    session.call("session_rewind", json!({"turn_id": redone["undo_turn_id"]})).await;
    assert_eq!(tree(&session.root), before);

    let turn = session.turn_running("echo new >> build/tracked").await;
    assert_eq!(diff_of(&session, turn).await, (json!(["build/tracked"]), json!([])));
    let turn = session.turn_running("echo new > build/9").await;
    assert_eq!(diff_of(&session, turn).await, (json!([]), json!(["build"])));
}

#[tokio::test]
async fn ignored_folders_share_one_budget_and_a_shift_in_it_is_not_a_change() {
    // The budget is for one scan, so it is reached only by a scan of all paths.
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().model(&model).config("limits.watch_seconds = 0").start().await;
    let files = "echo build > .gitignore; \
        for n in 1 2 3 4 5 6; do mkdir -p $n/build; (cd $n/build; touch $(seq 500)); done";
    let session = host.open_on("repo", files).await;
    session.output("true").await;
    let checkpoints = session.entries("checkpoint").await.len();
    session.output("echo unwatched > 6/build/1").await;
    assert_eq!(session.entries("checkpoint").await.len(), checkpoints);
    let turn = session.turn_running("touch 6/build/new; echo new > 1/build/1").await;
    assert_eq!(diff_of(&session, turn).await.1, json!(["1/build", "6/build"]));
    let turn = session.turn_running("rm -r 1/build").await;
    assert_eq!(diff_of(&session, turn).await.1, json!(["1/build"]));
}

#[tokio::test]
async fn a_path_that_has_only_come_to_be_ignored_is_not_named() {
    let host = Host::start().await;
    let files = format!("{INIT_REPO}; mkdir .idea; echo old | tee .envrc .idea/a edited");
    let session = host.isolate(&host.setup.folder("repo", &format!("touch a; {files}"))).await;
    session
        .output("printf '.envrc\\n.idea\\nedited\\n' > .git/info/exclude; echo new > edited")
        .await;
    assert_eq!(diff_of(&session, json!({})).await, (json!([]), json!(["edited"])));
    assert_eq!(session.call("session_apply", json!({})).await["left_out"], json!(["edited"]));
}
