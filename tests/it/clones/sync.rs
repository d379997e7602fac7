//! `session_sync`, and what diff, apply and rewind do once a clone has taken in others' commits.

use super::{changed, changed_lines, edit, repository};
use crate::support::*;

fn commit(file: &str, line: u32, word: &str) -> String {
    format!("{}; git commit -qam {word}", edit(file, line, word))
}

async fn sync(session: &Session) -> Value {
    session.call("session_sync", json!({})).await
}

#[tokio::test]
async fn a_sync_keeps_committed_staged_and_unstaged_work_and_the_diff_shows_only_that() {
    for setup in Setup::for_each_user() {
        let source = repository(&setup, "");
        let host = setup.start().await;
        let session = host.isolate(&source).await;
        let work = [
            commit("a", 1, "committed"),
            edit("b", 1, "unstaged"),
            "touch new staged; git add staged".into(),
        ];
        session.output(&work.join("; ")).await;
        let own = changed_lines(&session).await;
        let moved = format!(
            "{}; git rm -q c; mkdir d; touch d/e; git add d; {}",
            commit("a", 20, "one"),
            commit("b", 20, "two")
        );
        host.setup.folder("repo", &format!("export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0='*'; {moved}"));
        assert_eq!(session.status().await["behind"], 2);

        let synced = sync(&session).await;
        assert_eq!(
            [&synced["commits"], &synced["conflicts"], &synced["from"]],
            [&json!(2), &json!([]), &json!("main")]
        );
        let after = session
            .output("git status -s; grep -h ' ' a b; ls; git merge-base --is-ancestor main HEAD")
            .await;
        assert_eq!(
            after,
            " M b\nA  staged\n?? new\n1 committed\n20 one\n1 unstaged\n20 two\na\nb\nd\nnew\nstaged\n"
        );
        assert_eq!((changed(&session).await.len(), changed_lines(&session).await), (4, own));
        assert_eq!(
            (&session.status().await["behind"], &sync(&session).await["commits"]),
            (&json!(0), &json!(0))
        );
    }
}

#[tokio::test]
async fn conflicts_are_listed_and_told_to_the_agent_and_mending_the_files_is_enough() {
    for is_committed in [false, true] {
        let (host, model) = Host::with_model(Wire::Chat).await;
        let source = repository(&host.setup, "");
        let session = host.isolate(&source).await;
        session
            .output(&if is_committed { commit("a", 5, "own") } else { edit("a", 5, "own") })
            .await;
        shell(&source, &format!("{}; {}", commit("a", 5, "theirs"), commit("b", 1, "other")));
        assert_eq!(sync(&session).await["conflicts"], json!(["a"]));
        assert_has!(session.file("a"), "5 own\n=======\n5 theirs\n>>>>>>> ");
        assert_has!(session.fails("session_land", json!({}), "edit_conflict").await, "markers: a.");
        session.prompt("Go on.").await;
        assert_has!(model.last().body, "with conflicts in: a.");

        session.output("sed -i '/^[<=>]/d; /own/d; s/theirs/both/' a").await;
        assert_eq!(changed_lines(&session).await, ["-5 theirs", "+5 both"]);
        shell(&source, &commit("c", 1, "later"));
        assert_eq!(sync(&session).await["conflicts"], json!([]));
        let branch = session.call("session_land", json!({})).await["branch"].take();
        let merged = shell(&source, &format!("git merge -q --ff-only {branch}; grep -h ' ' a b c"));
        assert_eq!(merged, "5 both\n1 other\n1 later\n");
    }
}

#[tokio::test]
async fn after_a_rebase_or_merge_by_hand_an_apply_does_not_bring_back_what_the_source_reverted() {
    for by_hand in ["git rebase -q origin/main", "git merge -q --no-edit origin/main"] {
        let setup = Setup::new();
        let source = repository(
            &setup,
            "git init -q --bare ../origin; git remote add origin ../origin; git push -q origin main",
        );
        let grant = format!("grants.write = [{:?}]", setup.path("origin"));
        let host = setup.config(&grant).start().await;
        let session = host.isolate(&source).await;
        // The session's own work stays its own when it comes back from a remote.
        session
            .output(&format!(
                "{}; git push -q origin HEAD:review; git fetch -q",
                commit("a", 1, "own")
            ))
            .await;
        shell(
            &source,
            &format!(
                "{}; {}; git push -q origin main",
                edit("b", 1, "theirs"),
                commit("a", 20, "theirs")
            ),
        );
        session.output(&format!("git fetch -q; {by_hand}")).await;
        assert_eq!(changed_lines(&session).await, ["-1", "+1 own"]);

        session.output("git reset -q --hard ORIG_HEAD").await;
        assert_eq!(changed_lines(&session).await, ["-1", "+1 own"]);
        session.output(by_hand).await;
        shell(&source, "git revert --no-edit HEAD");
        session.call("session_apply", json!({})).await;
        assert_eq!(shell(&source, "grep ' ' a b"), "a:1 own\n");
    }
}

#[tokio::test]
async fn an_apply_after_a_sync_brings_only_what_is_new_since_the_last() {
    let host = Host::start().await;
    let source = repository(&host.setup, "");
    let session = host.isolate(&source).await;
    session.output(&edit("a", 1, "first")).await;
    session.call("session_apply", json!({})).await;
    shell(
        &source,
        &format!(
            "git stash -q; {}; {}; git stash pop -q",
            edit("b", 1, "theirs"),
            commit("a", 20, "theirs")
        ),
    );
    sync(&session).await;
    shell(&source, "sed -i 's/ theirs//' a b");
    session.output(&edit("a", 10, "second")).await;
    assert_eq!(each(&session.call("session_apply", json!({})).await["files"], "path"), ["a"]);
    assert_eq!(shell(&source, "grep ' ' a b"), "a:1 first\na:10 second\n");
}

#[tokio::test]
async fn the_users_uncommitted_work_does_not_conflict_with_their_later_commit_of_it() {
    let host = Host::start().await;
    let source = repository(
        &host.setup,
        &format!("{}; {}; echo draft > new", edit("a", 5, "draft"), edit("c", 1, "kept")),
    );
    let session = host.isolate(&source).await;
    session.output(&edit("a", 20, "own")).await;
    shell(&source, "sed -i s/draft/final/ a new; git add a new; git commit -qm final");
    assert_eq!(sync(&session).await["conflicts"], json!([]));
    assert_eq!(session.output("grep -h '[a-z]' a c new").await, "5 final\n20 own\n1 kept\nfinal\n");
    assert_eq!(changed_lines(&session).await, ["-20", "+20 own"]);
}

#[tokio::test]
async fn a_rewind_to_or_past_a_sync_puts_back_head_and_the_base_and_so_does_a_fork() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let source =
        repository(&host.setup, "mkdir part; seq 20 > part/a; git add .; git commit -qm part");
    let session = host.isolate(&source.join("part")).await;
    let state = async |session: &Session| {
        (
            session.output("git rev-parse HEAD; git status -s .; cat a").await,
            changed_lines(session).await,
        )
    };
    let first = state(&session).await;
    let turn = session.turn_running(&commit("a", 1, "own")).await;
    let before = state(&session).await;
    shell(&source, &commit("part/a", 20, "theirs"));
    let undo = json!({"turn_id": sync(&session).await["undo_turn_id"]});
    let after = state(&session).await;
    assert!(after.0 != before.0 && after.1 == before.1);
    assert_eq!(state(&session.fork(turn.clone()).await).await, before);
    assert_eq!(state(&session.fork(json!({})).await).await, after);

    host.crash().await;
    let redo = json!({"turn_id": session.call("session_rewind", undo).await["undo_turn_id"]});
    assert_eq!(state(&session).await, before);
    assert_eq!(session.status().await["behind"], 1);
    session.call("session_rewind", redo).await;
    assert_eq!(state(&session).await, after);
    session.call("session_rewind", turn).await;
    assert_eq!(state(&session).await, first);
}

#[tokio::test]
async fn a_sync_that_cannot_be_done_says_why_and_changes_nothing() {
    let host = Host::start().await;
    let source =
        repository(&host.setup, "git branch alone $(git commit-tree -m alone HEAD^{tree})");
    let session = host.isolate(&source).await;
    session
        .output(&format!(
            "{}; git config user.useConfigOnly true; git config --unset user.email",
            commit("a", 1, "own")
        ))
        .await;
    shell(&source, &commit("b", 1, "theirs"));
    let state = "git rev-parse HEAD; git status -s; cat a b";
    let before = session.output(state).await;
    for (from, code, said) in [
        ("mian", "not_found", "\"mian\""),
        ("alone", "invalid_argument", "no history in common"),
        ("main", "invalid_argument", "user.email"),
    ] {
        assert_has!(session.fails("session_sync", json!({"from": from}), code).await, said);
    }
    std::fs::remove_dir_all(&source).unwrap();
    for tool in ["session_sync", "session_land"] {
        assert_has!(session.fails(tool, json!({}), "not_found").await, "moved or removed");
        let plain = host.isolate(&host.setup.folder("plain", "")).await;
        assert_has!(plain.fails(tool, json!({}), "invalid_argument").await, "session_apply");
        assert_has!(
            host.scratch().await.fails(tool, json!({}), "invalid_argument").await,
            "isolate"
        );
    }
    assert_eq!(session.output(state).await, before);
    assert!(session.status().await["behind"].is_null());
}

#[tokio::test]
async fn an_unresolved_conflict_stops_apply_land_and_the_next_sync_even_without_markers() {
    let host = Host::start().await;
    let source = repository(&host.setup, r"printf '\0' > image; git add .; git commit -qm image");
    let session = host.isolate(&source).await;
    session.output(&format!(r"printf '\0own' > image; {}", edit("a", 1, "own"))).await;
    shell(&source, &format!(r"printf '\0theirs' > image; {}", commit("a", 1, "theirs")));
    assert_eq!(sync(&session).await["conflicts"], json!(["a", "image"]));
    assert_eq!(session.status().await["conflicts"], json!(["a", "image"]));
    for (mend, left) in [("true", "a"), ("git checkout -q a", "image")] {
        session.output(mend).await;
        for tool in ["session_apply", "session_land", "session_sync"] {
            assert_has!(session.fails(tool, json!({}), "edit_conflict").await, format!(": {left}"));
        }
    }
    let row = async || host.call("session_list", json!({})).await["sessions"][0].take();
    assert_eq!(row().await["conflicts"], json!(["image"]));
    session.output("git add image").await;
    assert!(row().await["conflicts"].is_null());
    session.call("session_land", json!({"branch": "done"})).await;
    assert_eq!([&row().await["landed"], &session.status().await["landed"]], ["done"; 2]);
    session.output("touch more").await;
    assert!(row().await["landed"].is_null());
}

#[tokio::test]
async fn the_merge_that_resolves_conflicts_hides_no_other_work() {
    for syncs_again in [false, true] {
        let host = Host::start().await;
        let source = repository(&host.setup, &edit("c", 1, "user"));
        let session = host.isolate(&source).await;
        let work = [commit("a", 5, "own"), edit("a", 20, "uncommitted"), "echo one > new".into()];
        session.output(&work.join("; ")).await;
        shell(&source, &format!("{}; git commit -qm theirs a", edit("a", 5, "theirs")));
        assert_eq!(sync(&session).await["conflicts"], json!(["a"]));
        session.output("sed -i '/^[<=>]/d; /own/d; s/theirs/both/' a; echo two >> new").await;
        if syncs_again {
            shell(&source, "git commit -q --allow-empty -m later");
            sync(&session).await;
        }
        session.call("session_land", json!({"branch": "done", "message": "The rest"})).await;
        let last = "git log -1 --format=%s --numstat done";
        assert_eq!(shell(&source, last), "The rest\n\n1\t1\ta\n2\t0\tnew\n");
        assert_eq!(shell(&source, "git grep -h ' ' done^ -- a c"), "5 both\n");
    }
}

#[tokio::test]
async fn what_the_source_has_dropped_from_its_history_does_not_come_back() {
    for rewrite in ["git rm -q secret; git commit -q --amend -m clean", "git reset -q --hard HEAD~"]
    {
        let host = Host::start().await;
        let source = repository(&host.setup, "touch secret other; git add .; git commit -qm oops");
        let session = host.isolate(&source).await;
        session.output(&format!("{}; {}", commit("a", 1, "own"), edit("b", 1, "own"))).await;
        shell(&source, rewrite);
        assert_has!(sync(&session).await["warnings"], "rewritten");
        assert_eq!(changed(&session).await, ["a", "b"]);
        let branch = session.call("session_land", json!({})).await["branch"].take();
        let history = shell(&source, &format!("git log --format=%s --name-only {branch}"));
        assert!(history.contains("own") && !history.contains("secret"), "{history}");
    }
}

#[tokio::test]
async fn a_rebase_onto_an_older_commit_moves_the_base_and_an_amend_does_not() {
    let host = Host::start().await;
    let source =
        repository(&host.setup, "git branch release; touch newer; git add .; git commit -qm newer");
    for by_hand in
        ["git commit -qam own; git rebase -q --onto release main", "git commit -qa --amend -m own"]
    {
        let session = host.isolate(&source).await;
        session.output(&format!("{}; {by_hand}", edit("a", 1, "own"))).await;
        assert_eq!(changed(&session).await, ["a"], "{by_hand}");
    }
}

#[tokio::test]
async fn a_sync_spares_an_ignored_file_and_an_apply_the_users_stashed_work() {
    let host = Host::start().await;
    let source = repository(&host.setup, "echo .env > .git/info/exclude; echo private > notes");
    let session = host.isolate(&source).await;
    session.output("echo own > .env; git stash -qu; echo own > b").await;
    shell(&source, "echo theirs > .env; git add -f .env; git commit -qm env");
    assert_has!(session.fails("session_sync", json!({}), "edit_conflict").await, "adds .env");
    assert_has!(
        session.fails("session_apply", json!({}), "edit_conflict").await,
        "work in: notes."
    );
    session.output("git stash apply -q").await;
    assert_eq!(each(&session.call("session_apply", json!({})).await["files"], "path"), ["b"]);
    assert_eq!(session.file(".env"), "own\n");
}
