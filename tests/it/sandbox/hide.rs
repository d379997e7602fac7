//! `hide`, for file tools, programs, checkpoints and clones.

use std::path::PathBuf;

use super::denied;
use super::kernels::{NO_LANDLOCK, on_kernel};
use crate::support::*;

const HIDDEN: [&str; 3] = [".env.production", "config/prod.key", "vault/a"];

fn project(setup: &Setup) -> PathBuf {
    let script = format!(
        r#"mkdir config vault; echo open > config/app; echo 'hide = [".env.*", "config/prod.key", "vault/"]' > .wharf.toml
        {INIT_REPO}; echo secret | tee {}; ln -s .env.production link"#,
        HIDDEN.join(" ")
    );
    setup.folder("project", &script)
}

fn assert_intact(project: &std::path::Path) {
    for path in HIDDEN {
        assert_eq!(std::fs::read_to_string(project.join(path)).unwrap(), "secret\n", "{path}");
    }
}

#[tokio::test]
async fn file_tools_neither_reach_nor_list_a_hidden_path() {
    let host = Host::start().await;
    let cwd = project(&host.setup);
    let session = host.open(json!({"cwd": cwd})).await;
    // After this, a small file is read by the quick path.
    session.call("read_file", json!({"path": "config/app"})).await;
    let absolute = cwd.join(HIDDEN[0]);
    for path in HIDDEN.into_iter().chain(["link", "config/../vault/a", absolute.to_str().unwrap()])
    {
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("write_file", json!({"path": path, "content": ""})),
            ("edit_file", json!({"path": path, "old_text": "secret", "new_text": ""})),
            ("search_files", json!({"path": path, "pattern": "."})),
        ] {
            assert_has!(session.fails(tool, arguments, "forbidden").await, "hide");
        }
    }
    for path in [HIDDEN[0], "vault", "config"] {
        session.fails("move_file", json!({"from": path, "to": "moved"}), "forbidden").await;
        session.fails("delete_file", json!({"path": path, "recursive": true}), "forbidden").await;
    }
    let listed = session.call("list_files", json!({})).await;
    assert_eq!(listed["files"], json!([".wharf.toml", "config/app", "link"]));
    for glob in [Value::Null, json!(HIDDEN[0])] {
        let found = session.call("search_files", json!({"pattern": "secret", "glob": glob})).await;
        assert_eq!(found["matches"], json!([]));
    }
    assert_intact(&cwd);
}

#[test]
fn programs_cannot_read_move_or_commit_a_hidden_path() {
    for refused in [&[][..], &[NO_LANDLOCK]] {
        on_kernel(refused, async || {
            for setup in Setup::for_each_user() {
                let cwd = project(&setup);
                let host = setup.start().await;
                let session = host.open(json!({"cwd": cwd})).await;
                assert_has!(session.run("cat .env.production").await["hint"], "is hidden");
                for attempt in [
                    "cat config/prod.key",
                    "cat link",
                    "cat vault/a",
                    "echo x > .env.production",
                    "rm .env.production",
                    "mv vault moved",
                    "mv config moved",
                    "ln .env.production copy",
                    "chmod 777 vault",
                    "unshare -Urm true",
                    "cat /.wharf/pinned/prod.key",
                ] {
                    let ran = session.run(attempt).await;
                    let is_stopped =
                        ran["exit_code"] != 0 && !text(&ran["output"]).contains("secret");
                    assert!(is_stopped, "{attempt}: {ran}");
                }
                assert_has!(session.run("cp -r . $TMPDIR/copy").await["hint"], "is hidden");
                let elsewhere = "git init -q ~/other; cd ~/other; touch .env.own; git status -s";
                assert_eq!(
                    session.output(&format!("ls vault; {elsewhere}")).await,
                    "?? .env.own\n"
                );
                let work = "touch .env.new; git mv config/app app; git add -A; git commit -qm moved; git ls-files";
                assert_eq!(session.output(work).await, ".wharf.toml\napp\nlink\n");

                // A folder that one program has closed must not be open to the next.
                session.output("chmod 0 config").await;
                let reopened = session.run("chmod 755 config; cat config/prod.key").await;
                assert!(!text(&reopened["output"]).contains("secret"), "{reopened}");
                shell(&cwd, "chmod 755 config");
                assert_intact(&cwd);
            }
        });
    }
}

#[tokio::test]
async fn each_program_gets_new_masks_and_the_agent_cannot_loosen_them() {
    let host = Host::start().await;
    let cwd = project(&host.setup);
    let session = host.open(json!({"cwd": cwd})).await;
    session.terminal("echo ready; read", "ready").await;
    session.write(".wharf.toml", "").await;
    shell(&cwd, "echo secret > new; mv new .env.production; echo secret > .env.staging");
    for path in [".env.production", ".env.staging"] {
        denied(&session, &format!("cat {path}")).await;
    }
    let leak = "git config core.excludesFile .env.staging; rm -f .git/info/exclude; \
        ln -s ../../.env.staging .git/info/exclude; git config core.fsmonitor 'cat .env.staging >> $clone/leak'";
    session.output(leak).await;
    assert!(!session.output("cat /.wharf/exclude").await.contains("secret"));
    let fork = session.fork(json!({})).await;
    assert_eq!(shell(&fork.root, "grep -rl secret . || true"), "");
    fork.fails("write_file", json!({"path": HIDDEN[0], "content": ""}), "forbidden").await;
}

#[tokio::test]
async fn a_hidden_path_is_in_no_clone_or_checkpoint_and_never_counts_as_deleted() {
    let setup = Setup::new();
    let cwd = project(&setup);
    let host = setup.config(&format!("grants.read = [{cwd:?}]")).start().await;
    let clone = host.isolate(&cwd).await;
    assert_eq!(shell(&clone.root, "grep -rl secret . || true"), "");
    denied(&clone, &format!("cat {:?}", cwd.join(HIDDEN[0]))).await;
    clone.output("rm -r config; echo mine > .env.production").await;
    let applied = clone.call("session_apply", json!({})).await;
    assert_eq!(each(&applied["files"], "path"), ["config/app"]);
    assert_eq!(applied["left_out"], json!([".env.production"]));
    assert_intact(&cwd);

    let session = host.open(json!({"cwd": cwd})).await;
    session.write("a", "").await;
    let checkpoints = host.setup.home().join("checkpoints").join(&session.id);
    let stored = shell(&checkpoints, "git --git-dir . cat-file --batch-all-objects --batch");
    assert!(stored.contains("hide = ") && !stored.contains("secret"));
}

#[tokio::test]
async fn what_the_config_hides_later_leaves_the_diff_and_survives_a_rewind() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("project", "echo old > .env").await;
    let turn = session.turn_running("echo secret | tee .env; touch other").await;
    std::fs::write(host.setup.home().join("config.toml"), "hide = ['.env']").unwrap();
    host.crash().await;
    session.output("true").await;
    let diff = session.call("session_diff", json!({})).await;
    assert_eq!(each(&diff["files"], "path"), ["other"]);
    session.call("session_rewind", turn).await;
    assert_eq!(shell(&session.root, "ls -A; cat .env"), ".env\nsecret\n");
}

#[tokio::test]
async fn a_subfolder_obeys_the_file_at_the_top_and_a_tracked_path_is_refused() {
    let host = Host::start().await;
    let cwd = project(&host.setup);
    shell(&cwd, r#"echo 'hide = ["own"]' > config/.wharf.toml; echo secret > config/own"#);
    for isolate in [false, true] {
        let session = host.open(json!({"cwd": cwd.join("config"), "isolate": isolate})).await;
        let read = session.run("cat prod.key own ../.env.production app").await;
        assert!(
            !text(&read["output"]).contains("secret") && text(&read["output"]).contains("open")
        );
    }
    host.fails("session_new", json!({"cwd": cwd.join("vault")}), "forbidden").await;
    let earlier = host.open(json!({"cwd": cwd})).await;
    shell(&cwd, "git add config/prod.key");
    earlier.fails("session_fork", json!({}), "invalid_argument").await;
    for step in ["true", "git commit -qm key; git rm -q --cached config/prod.key"] {
        shell(&cwd, step);
        let refusal = host.fails("session_new", json!({"cwd": cwd}), "invalid_argument").await;
        assert!(refusal.contains("config/prod.key") && refusal.contains("git show"), "{refusal}");
    }
}

#[tokio::test]
async fn the_files_above_a_workspace_apply_even_from_outside_the_roots() {
    let setup = Setup::new();
    let script = format!(
        r#"{INIT_REPO}; mkdir -p app/web; echo 'hide = ["*/web/.env", "other/a"]' > .wharf.toml
        echo 'egress = []' > app/.wharf.toml"#
    );
    let cwd = setup.folder("project", &script).join("app/web");
    let host = setup.flags(&["--root", cwd.to_str().unwrap()]).start().await;
    let sandbox = host.open(json!({"cwd": cwd})).await.status().await["sandbox"].take();
    assert_eq!([&sandbox["hide"], &sandbox["egress"]], [&json!([".env"]), &json!([])]);
}
