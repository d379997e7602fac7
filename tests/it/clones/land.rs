//! `session_land`.

use super::{edit, repository};
use crate::support::*;

fn hook(name: &str, body: &str) -> String {
    format!("printf '%s\\n' '#!/bin/sh' '{body}' > .git/hooks/{name}; chmod +x .git/hooks/{name}")
}

async fn land(session: &Session) -> Value {
    session.call("session_land", json!({})).await
}

async fn open(host: &Host, source: &std::path::Path) -> Session {
    host.open(json!({"cwd": source, "isolate": true, "name": "s"})).await
}

#[tokio::test]
async fn a_land_makes_and_advances_a_branch_and_touches_nothing_else() {
    for setup in Setup::for_each_user() {
        let source = repository(&setup, &hook("reference-transaction", "touch $PWD/../hook-ran"));
        let host = setup.start().await;
        let session = host
            .open(json!({"cwd": source, "isolate": true, "name": "s", "title": "Fix the cart"}))
            .await;
        session.output("rm .git/hooks/*").await;
        assert_has!(
            session.fails("session_land", json!({}), "invalid_argument").await,
            "nothing to land"
        );
        session
            .output(&format!("{}; git commit -qam 'One' -m 'Why'; touch new", edit("a", 1, "own")))
            .await;
        let others = "find . ../hook-ran -type f 2>/dev/null | grep -v 'objects/\\|heads/wharf/' | sort | xargs md5sum";
        let before = shell(&source, others);
        let landed = land(&session).await;
        let git =
            |arguments: &str| shell(&source, &format!("git -c safe.directory='*' {arguments}"));
        assert_eq!((text(&landed["branch"]), &landed["commits"]), ("wharf/s", &json!(2)));
        assert_eq!(git("rev-parse wharf/s").trim(), landed["commit"]);
        assert_eq!(git("log --format=%B main..wharf/s"), "Fix the cart\n\nOne\n\nWhy\n\n");
        assert_eq!((shell(&source, others), git("fsck --no-dangling")), (before, String::new()));
        assert_eq!(
            (&land(&session).await["commits"], &session.status().await["unsaved"]),
            (&json!(0), &json!(false))
        );

        session.write("b", "more").await;
        let again = json!({"message": "-m 'Two' $(x)", "idempotency_key": "k"});
        let second = session.call("session_land", again.clone()).await;
        session.write("c", "not yet").await;
        assert_eq!(
            (session.call("session_land", again).await, &second["commits"]),
            (second.clone(), &json!(1))
        );
        assert_eq!(git("log -1 --format=%s wharf/s"), "-m 'Two' $(x)\n");
        assert_eq!(session.entries("landed").await.len(), 3);
        assert_eq!(super::changed(&session).await, ["a", "b", "c", "new"]);
    }
}

#[tokio::test]
async fn the_users_uncommitted_work_is_left_out_even_of_commits_that_took_it_in() {
    let host = Host::start().await;
    let source =
        repository(&host.setup, &format!("{}; echo private > notes; rm c", edit("a", 1, "users")));
    let session = open(&host, &source).await;
    let work = format!(
        "git add -A; git commit -qm theirs; {}; git commit -qam own --author 'Bo <bo@b>'; {}",
        edit("a", 20, "own"),
        edit("b", 1, "own")
    );
    session.output(&work).await;
    assert_eq!(land(&session).await["commits"], 2);
    let history = shell(
        &source,
        "git log -p -U0 --format='%an %s' main..wharf/s | grep -v '^\\(diff\\|index\\|@@\\|---\\|+++\\|$\\)'",
    );
    assert_eq!(history, "Test Work of s\n-1\n+1 own\nBo own\n-20\n+20 own\n");
    assert_eq!(session.output("git status -s").await, " M a\n D c\n?? notes\n");

    session.output(&edit("a", 1, "own")).await;
    assert_has!(
        session.fails("session_land", json!({}), "edit_conflict").await,
        "uncommitted work in: a."
    );
    shell(&source, "git commit -qam users");
    session.call("session_sync", json!({})).await;
    session.output("sed -i '/^[<=>]/d; /^1 users$/d' a").await;
    land(&session).await;
    assert_eq!(
        shell(&source, "git merge -q wharf/s; grep ' ' a; git ls-files"),
        "1 users own\n20 own\na\nb\n"
    );
}

#[tokio::test]
async fn a_land_replaces_its_own_commits_but_never_anyone_elses() {
    let host = Host::start().await;
    let source =
        repository(&host.setup, "git worktree add -q ../linked -b busy; git branch group/inner");
    let session = open(&host, &source).await;
    session.write("a", "own\n").await;
    for (branch, code, said) in [
        ("main", "edit_conflict", "checked out"),
        ("refs/heads/busy", "edit_conflict", "checked out"),
        ("group", "edit_conflict", "group/inner"),
        ("a..b", "invalid_argument", "valid name"),
        ("--force", "invalid_argument", "valid name"),
    ] {
        assert_has!(session.fails("session_land", json!({"branch": branch}), code).await, said);
    }
    assert_eq!(session.output("git status -s").await, " M a\n");
    land(&session).await;
    session.output("git commit -q --amend -m better").await;
    land(&session).await;

    let linked = host.setup.path("linked");
    shell(
        &linked,
        "git checkout -q wharf/s; echo review > b; git commit -qam review; git checkout -q busy",
    );
    session.write("c", "own\n").await;
    assert_has!(
        session.fails("session_land", json!({}), "edit_conflict").await,
        "from: \"wharf/s\""
    );
    session.call("session_sync", json!({"from": "wharf/s"})).await;
    land(&session).await;
    assert_eq!(shell(&source, "git log --format=%s main..wharf/s"), "Work of s\nreview\nbetter\n");
    assert_eq!(super::changed(&session).await, ["a", "b", "c"]);
    session.output("git reset -q --hard HEAD~2").await;
    session.fails("session_land", json!({}), "edit_conflict").await;
}

#[tokio::test]
async fn hooks_run_in_the_sandbox_and_one_that_refuses_or_changes_reviewed_files_stops_the_land() {
    let host = Host::start().await;
    let source = repository(&host.setup, "");
    let session = open(&host, &source).await;
    let refusing = hook(
        "pre-commit",
        &format!("touch {}/escaped; echo no tabs please; exit 1", source.display()),
    );
    session.output(&format!("echo own > a; {refusing}")).await;
    assert_has!(session.fails("session_land", json!({}), "edit_conflict").await, "no tabs please");
    assert_eq!(session.output("git status -s").await, " M a\n");

    let revision =
        async || json!({"revision": session.call("session_diff", json!({})).await["revision"]});
    session.output(&hook("pre-commit", "echo formatted >> a; git add a")).await;
    assert_has!(
        session.fails("session_land", revision().await, "edit_conflict").await,
        "a hook changed"
    );
    assert_eq!(
        shell(&source, "git branch --format='%(refname)'; git status -s"),
        "refs/heads/main\n"
    );
    session.call("session_land", revision().await).await;
    assert_eq!(shell(&source, "git show wharf/s:a"), "own\nformatted\n");

    session
        .output("echo x > b; git config user.useConfigOnly true; git config --unset user.email")
        .await;
    assert_has!(session.fails("session_land", json!({}), "invalid_argument").await, "user.email");
}

#[tokio::test]
async fn a_branch_that_moves_during_the_land_is_kept_and_a_crash_loses_nothing() {
    let mut host = Host::start().await;
    let source = repository(&host.setup, "");
    let session = open(&host, &source).await;
    let waiting = hook("pre-commit", "touch .git/waiting; read go < .git/go; rm .git/waiting");
    session.output(&format!("echo one > a; mkfifo .git/go; {waiting}")).await;
    let git = session.root.join(".git");
    let hook_runs = || until("the hook", async || git.join("waiting").exists());
    let move_branch = async {
        hook_runs().await;
        shell(&source, "git branch wharf/s $(git commit-tree -p HEAD -m theirs HEAD^{tree})");
        std::fs::write(git.join("go"), "\n").unwrap();
    };
    let (refusal, ()) =
        tokio::join!(session.fails("session_land", json!({}), "edit_conflict"), move_branch);
    assert_has!(refusal, "was not moved");
    assert_eq!(
        shell(&source, "git log -1 --format=%s wharf/s; git branch -qD wharf/s"),
        "theirs\n"
    );

    session.write("b", "two\n").await;
    tokio::select! {
        _ = land(&session) => panic!("the land did not wait for its hook"),
        () = hook_runs() => host.kill().await,
    }
    host.revive().await;
    session.fails("session_land", json!({}), "session_busy").await;
    std::fs::write(git.join("go"), "\n").unwrap();
    let has_ended = async || list(&session.status().await["terminals"]).is_empty();
    until("the commit", has_ended).await;
    assert_eq!(land(&session).await["commits"], 2);
    assert_eq!(shell(&source, "git show wharf/s:a wharf/s:b"), "one\ntwo\n");
}

#[tokio::test]
async fn a_commit_that_holds_rewound_work_is_pointed_out_unless_the_rewind_was_undone() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = open(&host, &repository(&host.setup, "")).await;
    let good = session.turn_running("echo good > a; git commit -qam good").await;
    let bad = session.turn_running("echo bad > b; git commit -qam 'bad idea'").await;
    assert_has!(land(&session.fork(good).await).await["warnings"], "(bad idea) holds");
    let rewound = session.call("session_rewind", bad.clone()).await;
    session.call("session_rewind", json!({"turn_id": rewound["undo_turn_id"]})).await;
    assert!(session.call("session_land", json!({"branch": "one"})).await["warnings"].is_null());
    session.call("session_rewind", bad).await;
    let warnings = land(&session).await["warnings"].take();
    assert!(
        list(&warnings).len() == 1 && text(&warnings[0]).contains("(bad idea) holds"),
        "{warnings}"
    );
}

#[tokio::test]
async fn a_role_that_denies_apply_or_commands_also_denies_land_sync_and_set_up() {
    let setup = Setup::new();
    let source = repository(&setup, "echo 'setup = \"touch ran\"' > .wharf.toml");
    let host =
        setup.config("[roles.member]\ndeny = ['session_apply', 'run_command']").start().await;
    let ana = host.principal(&["ana", "--root", source.to_str().unwrap()]).await;
    ana.fails("session_new", json!({"scratch": true, "setup": "true"}), "forbidden").await;
    let session = ana.open(json!({"cwd": source, "isolate": true})).await;
    let status = session.status().await;
    assert!(status["setup"].is_null() && status["warnings"].to_string().contains("run_command"));
    for tool in ["session_sync", "session_land"] {
        session.fails(tool, json!({}), "forbidden").await;
    }
}

#[tokio::test]
async fn the_users_draft_stays_out_of_the_history_after_they_have_committed_another_version() {
    let host = Host::start().await;
    let source = repository(&host.setup, &edit("a", 1, "PASSWORD"));
    let session = open(&host, &source).await;
    session.output("echo own > b; git commit -qam own").await;
    shell(&source, "sed -i s/PASSWORD/clean/ a; git commit -qam clean");
    assert_eq!(session.call("session_sync", json!({})).await["conflicts"], json!([]));
    land(&session).await;
    assert!(!shell(&source, "git log -p -m wharf/s").contains("PASSWORD"));
    assert_eq!(shell(&source, "git diff --name-only main wharf/s"), "b\n");
}

#[tokio::test]
async fn a_land_carries_nothing_that_the_diff_does_not_show_and_says_what_it_leaves() {
    let host = Host::start().await;
    let then = "mkdir part; touch part/{own,local}; echo 'setup = \"echo churn > b\"' > .wharf.toml; git add .; git commit -qm part
        git update-index --skip-worktree part/local";
    let source = repository(&host.setup, then);
    let session = open(&host, &source.join("part")).await;
    session.output("echo own | tee own local").await;
    let warnings = land(&session).await["warnings"].take();
    assert_has!(warnings, "left out: b.");
    assert_has!(warnings, "part/local was not landed");
    shell(&source, "echo theirs > a; git commit -qam theirs");
    let undo = session.call("session_sync", json!({})).await["undo_turn_id"].take();
    session.call("session_rewind", json!({"turn_id": undo})).await;
    assert_eq!(session.output("git status -s; git diff --name-only main...").await, "part/own\n");
}

#[tokio::test]
async fn what_others_add_to_a_shared_branch_is_not_the_sessions_work() {
    let host = Host::start().await;
    let source = repository(&host.setup, "git branch feature");
    let session = host.open(json!({"cwd": source, "base": "feature"})).await;
    session.write("a", "own\n").await;
    session.call("session_land", json!({"branch": "feature"})).await;
    shell(&source, "git checkout -q feature; echo theirs > b; git commit -qam theirs");
    session.write("c", "own\n").await;
    session.call("session_sync", json!({})).await;
    assert_eq!(super::changed(&session).await, ["c"]);
}

#[tokio::test]
async fn an_earlier_branch_of_the_same_name_is_pointed_out_and_can_be_taken_in() {
    for from in ["wharf/cart", "origin/wharf/cart"] {
        let host = Host::start().await;
        let earlier = "git switch -qc wharf/cart; echo earlier > b; git commit -qam earlier
            git update-ref refs/remotes/origin/wharf/cart HEAD; git switch -q main";
        let source = repository(&host.setup, earlier);
        let arguments = json!({"cwd": source, "isolate": true, "name": "cart"});
        let opened = host.call("session_new", arguments).await;
        assert_has!(opened["warnings"].to_string(), "a branch wharf/cart already");
        let session = Session::new(&host.client, opened);
        session.output("echo own > a").await;
        session.call("session_sync", json!({"from": from})).await;
        land(&session).await;
        assert_eq!(shell(&source, "git show wharf/cart:a wharf/cart:b"), "own\nearlier\n");
    }
}
