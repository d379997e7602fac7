mod faithful;
mod fleet;
mod land;
mod ready;
mod review;
mod sync;

use std::path::PathBuf;

use futures::future::join_all;

use crate::support::*;

/// A repository with the files `a`, `b` and `c` of 20 lines each. `then` runs after its first commit.
fn repository(setup: &Setup, then: &str) -> PathBuf {
    setup.folder("repo", &format!("seq 20 | tee a b > c; {INIT_REPO}; {then}"))
}

/// Shell code that adds a word to one line of a file.
fn edit(file: &str, line: u32, word: &str) -> String {
    format!("sed -i '{line}s/$/ {word}/' {file}")
}

async fn changed(session: &Session) -> Vec<String> {
    let diff = session.call("session_diff", json!({})).await;
    assert!(diff["checkpoint_error"].is_null(), "{diff}");
    each(&diff["files"], "path").into_iter().map(Into::into).collect()
}

/// The lines that the whole diff adds or removes.
async fn changed_lines(session: &Session) -> Vec<String> {
    let patch = session.patch(json!({})).await;
    let is_change = |line: &&str| {
        line.starts_with(['+', '-']) && !line.starts_with("++") && !line.starts_with("--")
    };
    patch.lines().filter(is_change).map(Into::into).collect()
}

#[tokio::test]
async fn twenty_isolated_sessions_edit_one_repo_and_the_best_are_applied() {
    let host = Host::start().await;
    let source =
        host.setup.folder("repo", &format!("seq 100 > code; echo old > gone; {INIT_REPO}"));
    let untouched = (tree(&source), tree(&source.join(".git")));
    let sessions = join_all((0..20).map(async |number| {
        let (session, line) = (host.isolate(&source).await, if number == 1 { 90 } else { 10 });
        session
            .output(&format!(
                "sed -i '{line}s/$/ by {number}/' code; touch new{number}; git commit -qam work"
            ))
            .await;
        session
    }))
    .await;
    assert_eq!(tree(&source), untouched.0);

    shell(&source, "sed -i '50s/$/ by a person/' code");
    sessions[1].output("rm gone; chmod +x code").await;
    let applied = sessions[0].call("session_apply", json!({})).await;
    assert_eq!(each(&applied["files"], "path"), ["code", "new0"]);
    sessions[1].call("session_apply", json!({})).await;
    let merged = "10 by 0\n50 by a person\n90 by 1\ncode*\nnew0\nnew1\n";
    assert_eq!(shell(&source, "grep by code; ls -F"), merged);

    assert_has!(sessions[2].fails("session_apply", json!({}), "edit_conflict").await, ": code.");
    assert_eq!(shell(&source, "grep by code; ls -F"), merged);
    assert_eq!(tree(&source.join(".git")), untouched.1);

    // A second apply brings only what is new.
    shell(&source, "rm new0");
    sessions[0].output("sed -i 's/by 0/by 0 again/' code").await;
    assert_eq!(
        each(&sessions[0].call("session_apply", json!({})).await["files"], "path"),
        ["code"]
    );
}

#[tokio::test]
async fn a_clone_has_its_own_branch_and_the_uncommitted_work_and_no_way_to_the_source() {
    for setup in Setup::for_each_user() {
        let files = "printf 'build\\n*.lock\\n' > .gitignore; echo old | tee edited removed a.lock; git init -q -b main; git add -f a.lock";
        let work = "echo new | tee edited untracked; rm removed; ln -s edited link; mkdir build; touch build/out";
        let source = setup.folder("repo", &format!("{files}; {INIT_REPO}; {work}"));
        let host = setup.start().await;
        let session = host.open(json!({"cwd": source, "isolate": true, "name": "try"})).await;
        let status = session.output("git status --short --branch --ignored").await;
        assert_eq!(status, "## wharf/try\n M edited\n D removed\n?? link\n?? untracked\n");
        assert_eq!(session.call("session_diff", json!({})).await["total_files"], 0);

        let object = "$(find $(cat .git/objects/info/alternates) -type f | head -1)";
        for write in [
            format!("touch {source:?}/x"),
            "git push origin HEAD".into(),
            format!("echo >> {object}"),
            format!("ln {object} mine"),
        ] {
            assert_ne!(session.run(&write).await["exit_code"], 0, "{write}");
        }
        session.write("a.lock", "tracked though ignored\n").await;
        assert_eq!(
            each(&session.call("session_apply", json!({})).await["files"], "path"),
            ["a.lock"]
        );

        std::fs::remove_dir_all(&source).unwrap();
        assert_eq!(
            session.output("git commit -qam work; git fsck; git log --format=%s").await,
            "work\nfirst\n"
        );
        session.fails("session_apply", json!({}), "not_found").await;
    }
}

#[tokio::test]
async fn any_kind_of_folder_can_be_isolated() {
    let host = Host::start().await;
    host.setup.folder("plain", "echo old > file");
    host.setup.folder("unborn", "git init -q; echo old > file");
    let more = "git worktree add -q ../linked; git clone -q --depth 1 file://$PWD ../shallow; git checkout -q --detach";
    host.setup
        .folder("repo", &format!("mkdir part; echo old | tee file part/file; {INIT_REPO}; {more}"));
    for folder in ["plain", "unborn", "linked", "shallow", "repo/part"] {
        let session = host.isolate(&host.setup.path(folder)).await;
        session.output("echo new >> file").await;
        if !["plain", "unborn"].contains(&folder) {
            assert_eq!(
                session.output("git status --short; git log --format=%s").await,
                " M file\nfirst\n",
                "{folder}"
            );
        }
        session.call("session_apply", json!({})).await;
        assert_eq!(shell(&host.setup.path(folder), "cat file"), "old\nnew\n", "{folder}");
    }
    host.fails("session_new", json!({"scratch": true, "isolate": true}), "invalid_argument").await;
}

#[tokio::test]
async fn an_apply_writes_through_no_link_and_over_nothing_of_the_sources() {
    let host = Host::start().await;
    let outside = host.setup.folder("outside", "");
    for (number, meanwhile) in [
        "ln -s ../outside folder",
        "mkdir folder; echo theirs > folder/file",
        "rm edited",
        "printf '\\0b' > binary",
    ]
    .iter()
    .enumerate()
    {
        let source =
            host.setup.folder(&format!("repo{number}"), "echo old > edited; printf '\\0' > binary");
        let session = host.isolate(&source).await;
        session
            .output("mkdir folder; echo ours | tee folder/file edited; printf '\\0a' > binary")
            .await;
        shell(&source, meanwhile);
        let before = tree(&source);
        session.fails("session_apply", json!({}), "edit_conflict").await;
        assert_eq!((tree(&source), tree(&outside)), (before, String::new()), "{meanwhile}");
    }
}

#[tokio::test]
async fn a_fork_has_the_conversation_and_files_of_its_turn_and_outlives_its_parent() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let source = host.setup.folder("repo", &format!("echo old > file; {INIT_REPO}"));
    let parent = host.isolate(&source).await;
    let first = parent.turn_running("echo one > file; touch from-one").await;
    let after_first = tree(&parent.root);
    parent.turn_running("echo two > file; rm from-one; touch from-two").await;
    let (early, late) =
        (parent.fork(first.clone()).await, parent.fork(json!({"name": "late"})).await);
    assert_eq!((tree(&early.root), tree(&late.root)), (after_first, tree(&parent.root)));

    parent.call("session_close", json!({"delete": true})).await;
    assert_eq!(shell(&host.setup.home(), &format!("find . -name '{}*'", parent.id)), "");
    host.crash().await;
    early.prompt("go on").await;
    assert!(
        model.last().body.to_string().contains("from-one")
            && !model.last().body.to_string().contains("from-two")
    );
    assert_eq!(
        late.output("git fsck; git log --format=%s; git branch --show-current").await,
        "first\nwharf/late\n"
    );
    late.call("session_rewind", first).await;
    assert_eq!(tree(&late.root), tree(&source));
    early.call("session_apply", json!({})).await;
    assert_eq!(shell(&source, "cat file; ls"), "one\nfile\nfrom-one\n");
}

#[tokio::test]
async fn a_fork_of_a_session_on_a_folder_applies_to_that_folder() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    for parent in [host.open_on("repo", "").await, host.scratch().await] {
        let first = parent.turn_running("seq 20 > file").await;
        parent.turn_running("sed -i '1s/$/ parent/' file").await;
        parent.call("session_close", json!({})).await;
        let fork = parent.fork(first).await;
        fork.output("sed -i '20s/$/ fork/' file").await;
        assert_eq!(fork.patch(json!({})).await.matches("\n+").count(), 2);
        fork.call("session_apply", json!({})).await;
        assert_eq!(shell(&parent.root, "grep ' ' file"), "1 parent\n20 fork\n");
    }
}

#[tokio::test]
async fn a_clone_that_fails_or_is_cut_short_leaves_nothing() {
    let mut host = Host::start().await;
    let home = host.setup.home();
    let managed = || shell(&home, "find . -name 's_*'");
    let broken = host.setup.folder("broken", &format!("{INIT_REPO}; echo nonsense > .git/HEAD"));
    assert_has!(
        host.fails("session_new", json!({"cwd": broken, "isolate": true}), "invalid_argument")
            .await,
        "cannot clone"
    );
    assert_eq!(managed(), "");

    let large = host.setup.folder("large", "seq 5000 | split -l 1 -a 4 - f");
    let (client, has_begun) =
        (host.client.clone(), || std::fs::read_dir(home.join("workspaces")).unwrap().count() > 0);
    tokio::select! {
        _ = client.call("session_new", json!({"cwd": large, "isolate": true})) => panic!("it was not cut short"),
        () = the_moment("the copy to begin", has_begun) => host.kill().await,
    }
    host.revive().await;
    assert_eq!(managed(), "");
}

#[tokio::test]
async fn an_ignored_file_is_reported_by_apply_and_arrives_once_it_is_not_ignored() {
    let host = Host::start().await;
    let repo = host.setup.folder("repo", &format!("echo lib > .gitignore; {INIT_REPO}"));
    let session = host.isolate(&repo).await;
    session.output("mkdir lib; echo new > lib/a").await;
    assert_eq!(session.call("session_apply", json!({})).await["left_out"], json!(["lib"]));
    session.output(": > .gitignore").await;
    session.call("session_apply", json!({})).await;
    assert_eq!(shell(&repo, "cat lib/a"), "new\n");
}

#[tokio::test]
async fn a_repository_that_borrows_its_objects_is_refused_with_the_fix() {
    let host = Host::start().await;
    host.setup.folder("repo", INIT_REPO);
    let shared = host.setup.folder("shared", "git clone -q --shared ../repo .");
    let refused = host
        .fails("session_new", json!({"cwd": shared, "isolate": true}), "invalid_argument")
        .await;
    assert_has!(refused, "git repack");
}

#[tokio::test]
async fn a_session_with_no_source_has_nothing_to_apply_to() {
    let host = Host::start().await;
    let why = host.scratch().await.fails("session_apply", json!({}), "invalid_argument").await;
    assert_has!(why, "isolate");
}

#[tokio::test]
async fn a_fork_at_a_cancelled_first_turn_has_none_of_the_later_changes() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (session, held) = (host.open_on("repo", "echo old > file").await, model.hold());
    let first = session.begin("think").await;
    model.request(1).await;
    session.call("session_cancel", json!({})).await;
    drop(held);
    session.output("echo new > file; touch later").await;
    let fork = session.fork(json!({"turn_id": first["turn_id"]})).await;
    assert_eq!(fork.output("ls; cat file").await, "file\nold\n");
}
