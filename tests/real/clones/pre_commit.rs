//! The source's pre-commit hooks judge the session's commits and the land's.

use super::*;

/// One hook refuses a word. The other strips trailing spaces, and so fails when it changes a file.
pub const USE_PRE_COMMIT: &str = r#"echo 'repos:
- repo: local
  hooks:
  - {id: unfinished, name: No unfinished work, language: pygrep, entry: FIXME, files: txt$}
  - {id: trim, name: Trim lines, language: system, entry: sh trim.sh, files: txt$}' > .pre-commit-config.yaml
    echo 'sed -i "s/ *$//" "$@"' > trim.sh
    pre-commit install"#;

/// Returns the arguments of a land that insists on the files as they are now.
async fn review(session: &Session) -> Value {
    let diff = session.call("session_diff", json!({"pending": true})).await;
    json!({"revision": diff["revision"]})
}

async fn branches(host: &Host) -> String {
    in_source(&host.setup, "git branch --format='%(refname:short)'").await
}

#[tokio::test]
async fn a_hook_that_refuses_stops_a_commit_and_is_the_error_of_a_land() {
    let host = host_with_source(&[USE_PRE_COMMIT]).await;
    let session = isolate(&host, "notes").await;
    session.write("a.txt", "FIXME\n").await;
    let refusal = session.fails("session_land", json!({}), "edit_conflict").await;
    assert_has!(refusal, "No unfinished work");
    assert_has!(refusal, "a.txt:1:FIXME");
    assert_eq!(branches(&host).await, "main\n");
    assert_eq!(in_clone(&session, "git status --short").await, "?? a.txt\n");

    let committed = run(&session, "git add -A; git commit -m unfinished").await;
    assert_eq!(committed["exit_code"], 1, "{committed}");
    assert_has!(committed["output"], "a.txt:1:FIXME");
    session.write("a.txt", "done\n").await;
    session.call("session_land", json!({})).await;
    assert_eq!(in_source(&host.setup, "git show wharf/notes:a.txt").await, "done\n");
}

#[tokio::test]
async fn what_a_hook_reformats_lands_only_after_another_review() {
    // Pre-commit lets the commit go on if the hook stages its own changes.
    let staging = format!("{USE_PRE_COMMIT}\necho 'git add \"$@\"' >> trim.sh");
    for hooks in [USE_PRE_COMMIT, &staging] {
        let host = host_with_source(&[hooks]).await;
        let session = isolate(&host, "notes").await;
        session.write("a.txt", "untidy  \n").await;
        let reviewed = review(&session).await;
        assert_has!(session.fails("session_land", reviewed.clone(), "edit_conflict").await, "hook");
        assert_has!(session.fails("session_land", reviewed, "edit_conflict").await, "revision");
        assert_eq!(branches(&host).await, "main\n");

        assert_has!(session.patch(json!({})).await, "+untidy\n");
        session.call("session_land", review(&session).await).await;
        assert_eq!(in_source(&host.setup, "git show wharf/notes:a.txt").await, "untidy\n");
    }
}

/// Pre-commit puts unstaged changes aside while its hooks run, and the user's work is such a change.
#[tokio::test]
async fn the_users_uncommitted_work_is_neither_judged_nor_landed_nor_lost() {
    let host = host_with_source(&[USE_PRE_COMMIT, "echo old > mine.txt"]).await;
    in_source(&host.setup, "echo FIXME > mine.txt").await;
    let session = isolate(&host, "notes").await;
    session.write("a.txt", "done\n").await;
    session.call("session_land", review(&session).await).await;
    assert_eq!(in_source(&host.setup, "git diff --name-only main wharf/notes").await, "a.txt\n");
    assert_eq!(session.file("mine.txt"), "FIXME\n");
}

/// Husky keeps its hooks in such a folder.
#[tokio::test]
async fn hooks_in_an_ignored_folder_run_too() {
    let ignored =
        "mv .git/hooks .hooks; echo '*' > .hooks/.gitignore; git config core.hooksPath .hooks";
    let host = host_with_source(&[USE_PRE_COMMIT, ignored]).await;
    let session = isolate(&host, "notes").await;
    session.write("a.txt", "FIXME\n").await;
    assert_has!(session.fails("session_land", json!({}), "edit_conflict").await, "a.txt:1:FIXME");
}
