//! `include`, `.worktreeinclude` and `setup`.

use super::{changed, repository};
use crate::support::*;

/// A set-up that runs until it is typed to.
const WAITING: &str = "echo waiting; read; echo ran >> .git/ready";

#[tokio::test]
async fn included_paths_are_copied_into_clones_and_forks_and_stay_out_of_diffs() {
    let host = Host::start().await;
    let then = r#"printf '.env*\nnode_modules\nbuild\nlinked\n*.key\n' > .gitignore; printf '*.key\nbuild/keep\n' > .worktreeinclude
        echo 'include = [".env*", "node_modules/", "linked", "linked/file", "absent"]
hide = [".env.production"]' > .wharf.toml; mkdir -p node_modules/.bin build sub ../outside; touch sub/code; git add .; git commit -qm project
        echo x | tee .env .env.production node_modules/lib build/keep build/other sub/a.key ../outside/file
        ln -s ../lib node_modules/.bin/tool; ln -s ../outside linked"#;
    let source = repository(&host.setup, then);
    let ignored = ".env\nbuild/keep\nlinked\nnode_modules/.bin/tool\nnode_modules/lib\nsub/a.key\n";
    let session = host.isolate(&source).await;
    let fork = session.fork(json!({})).await;
    for session in [&session, &fork, &host.open(json!({"cwd": source, "base": "main"})).await] {
        assert_eq!(
            session.output("git ls-files -oi --exclude-standard; test -L linked").await,
            ignored
        );
        assert!(changed(session).await.is_empty());
    }
    session.output("echo changed | tee node_modules/lib a").await;
    assert!(session.call("session_diff", json!({})).await["left_out"].is_null());
    let applied = session.call("session_apply", json!({})).await;
    assert_eq!((each(&applied["files"], "path"), &applied["left_out"]), (vec!["a"], &Value::Null));
    assert_eq!(shell(&source, "cat node_modules/lib"), "x\n");
    let checkpoints = host.setup.home().join("checkpoints").join(&session.id);
    assert!(
        !shell(&checkpoints, "git --git-dir . cat-file --batch-all-objects --batch-check")
            .contains("blob 2\n")
    );
}

#[tokio::test]
async fn the_first_command_and_turn_wait_for_a_set_up_that_runs_once_across_a_crash() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let source = repository(&host.setup, &format!("echo 'setup = \"{WAITING}\"' > .wharf.toml"));
    assert!(host.call("session_new", json!({"cwd": source})).await["setup"].is_null());
    let opened = host.call("session_new", json!({"cwd": source, "isolate": true})).await;
    assert_eq!(opened["setup"]["running"], true);
    let session = Session::new(&host.client, opened.clone());
    let terminal = session.terminal_of(&opened["setup"]);
    terminal.shows("waiting").await;
    session.call("read_file", json!({"path": "a"})).await;
    session.begin(&running("cat .git/ready")).await;
    host.crash().await;

    let activity =
        async || session.status().await["last_turn"]["activity"] == "waiting for the set-up";
    until("the turn to wait", activity).await;
    let finish = terminal.call("terminal_send", json!({"text": "\n"}));
    let (printed, _) = tokio::join!(session.output("cat .git/ready"), finish);
    assert_eq!(printed, "ran\n");
    session.wait().await;
    assert_has!(model.last().body, "ran\\n[Exit code 0]");
    assert_eq!(
        session.status().await["setup"],
        json!({"running": false, "exit_code": 0, "terminal_id": terminal.id})
    );

    let forked = session.call("session_fork", json!({})).await;
    let fork = Session::new(&host.client, forked.clone());
    fork.terminal_of(&forked["setup"]).call("terminal_send", json!({"text": "\n"})).await;
    assert_eq!(fork.output("cat .git/ready").await, "ran\n");
}

#[tokio::test]
async fn a_failed_set_up_is_shown_and_told_to_the_agent() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open(json!({"scratch": true, "setup": "echo no network; exit 3"})).await;
    assert_has!(session.run("false").await["hint"], "set-up had failed");
    assert_eq!(session.status().await["setup"]["exit_code"], 3);
    assert_eq!(host.call("session_list", json!({})).await["sessions"][0]["setup"]["exit_code"], 3);
    session.prompt("Go.").await;
    assert_has!(
        model.last().body,
        "failed with exit code 3, so the workspace may not be ready.\\nno network"
    );
}

#[tokio::test]
async fn a_command_that_outwaits_the_set_up_does_nothing_and_closing_its_terminal_ends_the_wait() {
    let host = Setup::new().config("limits.wait_seconds = 1").start().await;
    let opened = host.call("session_new", json!({"scratch": true, "setup": WAITING})).await;
    let session = Session::new(&host.client, opened.clone());
    let refusal =
        session.fails("run_command", json!({"command": "touch ran"}), "session_busy").await;
    assert_has!(refusal, text(&opened["setup"]["terminal_id"]));
    session.terminal_of(&opened["setup"]).call("terminal_close", json!({})).await;
    until("the set-up to end", async || session.status().await["setup"]["running"] == false).await;
    assert!(!session.root.join("ran").exists());
}

#[tokio::test]
async fn a_repositorys_set_up_runs_where_its_file_is_and_only_in_the_sandbox() {
    for (config, runs) in [("", true), ("sandbox = 'off'", false)] {
        let host = Setup::new().config(config).start().await;
        let source = repository(
            &host.setup,
            "mkdir part; touch part/file; echo 'setup = \"touch ran\"' > .wharf.toml",
        );
        let session = host.isolate(&source.join("part")).await;
        assert_eq!(session.run("test -e ../ran").await["exit_code"] == 0, runs);
        assert_eq!(session.status().await["warnings"].to_string().contains("no sandbox"), !runs);
        let passed = host.open(json!({"cwd": source, "isolate": true, "setup": "touch own"})).await;
        assert_eq!(passed.output("ls own ran 2>/dev/null || true").await, "own\n");
    }
}

#[tokio::test]
async fn wait_any_with_commands_returns_when_a_set_up_or_a_command_ends() {
    let host = Host::start().await;
    let opened = host.call("session_new", json!({"scratch": true, "setup": "read; exit 4"})).await;
    let (setting_up, working) = (Session::new(&host.client, opened.clone()), host.scratch().await);
    working.output("mkfifo go").await;
    let command = working
        .call("run_command", json!({"command": "read < go; exit 5", "wait_seconds": 0}))
        .await;
    let wait = |ids: &[&String], seconds| {
        host.call(
            "session_wait_any",
            json!({"session_ids": ids, "commands": true, "wait_seconds": seconds}),
        )
    };
    let both = [&setting_up.id, &working.id];
    assert_eq!(wait(&both, 0).await, json!({"settled": [], "running": both}));

    let setup = setting_up.terminal_of(&opened["setup"]);
    let (first, _) =
        tokio::join!(wait(&both, 100), setup.call("terminal_send", json!({"text": "\n"})));
    assert_eq!(
        (&first["ended"][0]["exit_code"], &first["ended"][0]["setup"]),
        (&json!(4), &json!(true))
    );
    assert_eq!(first["running"], json!([working.id]));
    let (second, _) = tokio::join!(wait(&both[1..], 100), async {
        std::fs::write(working.root.join("go"), "\n")
    });
    assert_eq!(
        (&second["ended"][0]["terminal_id"], &second["ended"][0]["exit_code"]),
        (&command["terminal_id"], &json!(5))
    );
}

#[tokio::test]
async fn terminal_open_waits_for_a_pattern() {
    let host = Host::start().await;
    let session = host.scratch().await;
    session.output("mkfifo go").await;
    let open = session.call(
        "terminal_open",
        json!({"command": "echo starting; cat go; read", "wait_for": "on \\d+"}),
    );
    let (shown, _) = tokio::join!(open, tokio::fs::write(session.root.join("go"), "on 3000\n"));
    assert_eq!(shown["matched"], true);
    session.fails("terminal_open", json!({"wait_for": "("}), "invalid_argument").await;
    assert_eq!(list(&session.status().await["terminals"]).len(), 1);
}

#[tokio::test]
async fn an_included_secret_is_not_landed_even_if_gitignore_stops_covering_it() {
    let host = Host::start().await;
    let then = "echo .env | tee .gitignore > .worktreeinclude; git add .; git commit -qm ignore; echo secret > .env";
    let source = repository(&host.setup, then);
    for base in [Value::Null, json!("HEAD~")] {
        let session = host.open(json!({"cwd": source, "isolate": true, "base": base})).await;
        session.output("echo build > .gitignore; test -e .env; git add -A").await;
        let branch = session.call("session_land", json!({})).await["branch"].take();
        assert!(!shell(&source, &format!("git ls-tree --name-only {branch}")).contains(".env"));
    }
}
