//! An LFS file has its content in the clone's files, and a pointer in every commit. These sources have no
//! remote, so each object can come only from the source or the clone.

use super::*;

pub const USE_LFS: &str =
    "git lfs install --local; git lfs track '*.bin'; echo 'logo one' > logo.bin";

/// Asserts that the source stores this blob as a pointer, and returns the content that it points to.
async fn content(host: &Host, blob: &str) -> String {
    let stored = in_source(&host.setup, &format!("git cat-file blob {blob}")).await;
    assert_has!(stored, "oid sha256:");
    in_source(&host.setup, &format!("git cat-file --filters {blob}")).await
}

#[tokio::test]
async fn a_checkout_restores_the_file_and_apply_deletes_nothing() {
    let host = host_with_source(&[USE_LFS]).await;
    let session = isolate(&host, "art").await;
    let restore = "echo spoilt > logo.bin; git checkout -q -- logo.bin; git status --short";
    assert_eq!(in_clone(&session, restore).await, "");
    assert_eq!(session.file("logo.bin"), "logo one\n");
    session.write("new.bin", "new\n").await;
    let applied = session.call("session_apply", json!({})).await;
    assert_eq!(applied["files"], json!([{"path": "new.bin", "status": "added"}]));
    assert_eq!(in_source(&host.setup, "cat logo.bin new.bin").await, "logo one\nnew\n");
}

#[tokio::test]
async fn a_land_carries_the_objects_of_all_its_commits() {
    let host = host_with_source(&[USE_LFS]).await;
    let session = isolate(&host, "art").await;
    in_clone(&session, "echo draft > new.bin; git add -A; git commit -qm draft").await;
    session.write("new.bin", "final\n").await;
    session.call("session_land", json!({})).await;
    session.call("session_close", json!({"delete": true})).await;
    assert_eq!(content(&host, "wharf/art~:new.bin").await, "draft\n");
    assert_eq!(content(&host, "wharf/art:new.bin").await, "final\n");
}

#[tokio::test]
async fn a_sync_brings_the_content_of_new_and_changed_files() {
    let host = host_with_source(&[USE_LFS]).await;
    let session = isolate(&host, "art").await;
    in_clone(&session, "echo own > own.bin; git add -A; git commit -qm own").await;
    let more = "echo 'logo two' > logo.bin; echo new > new.bin; git add -A; git commit -qm more";
    in_source(&host.setup, more).await;
    assert_eq!(session.call("session_sync", json!({})).await["conflicts"], json!([]));
    assert_eq!(in_clone(&session, "git status --short; cat *.bin").await, "logo two\nnew\nown\n");
    assert_eq!(changed_paths(&session).await, ["own.bin"]);
}

#[tokio::test]
async fn base_checks_out_the_content_of_that_commit() {
    let host = host_with_source(&[USE_LFS]).await;
    in_source(&host.setup, "git tag v1; echo 'logo two' > logo.bin; git commit -qam two").await;
    let cwd = host.setup.path("project");
    let session = host.open(json!({"cwd": cwd, "isolate": true, "base": "v1"})).await;
    assert_eq!(in_clone(&session, "git status --short; cat logo.bin").await, "logo one\n");
}

#[tokio::test]
async fn a_fork_checks_out_and_lands_the_objects_of_its_parent() {
    let host = host_with_source(&[USE_LFS]).await;
    let parent = isolate(&host, "parent").await;
    in_clone(&parent, "echo new > new.bin; git add -A; git commit -qm new").await;
    let fork = parent.fork(json!({"name": "fork"})).await;
    parent.call("session_close", json!({"delete": true})).await;
    let restore = "rm *.bin; git checkout -q -- .; cat *.bin";
    assert_eq!(in_clone(&fork, restore).await, "logo one\nnew\n");
    fork.call("session_land", json!({})).await;
    assert_eq!(content(&host, "wharf/fork:new.bin").await, "new\n");
}

#[tokio::test]
async fn a_conflict_does_not_land_as_a_pointer_with_markers() {
    let host = host_with_source(&[USE_LFS]).await;
    let session = isolate(&host, "art").await;
    in_clone(&session, "echo ours > logo.bin; git commit -qam ours").await;
    in_source(&host.setup, "echo theirs > logo.bin; git commit -qam theirs").await;
    assert_eq!(session.call("session_sync", json!({})).await["conflicts"], json!(["logo.bin"]));
    assert_has!(session.file("logo.bin"), "<<<<<<<");
    assert_has!(session.fails("session_land", json!({}), "edit_conflict").await, "logo.bin");
    in_clone(&session, "git checkout -q --theirs logo.bin").await;
    session.call("session_land", json!({})).await;
    assert_eq!(content(&host, "wharf/art:logo.bin").await, "theirs\n");
}

#[tokio::test]
async fn a_rewind_of_a_sync_puts_the_content_back() {
    let host = host_with_source(&[USE_LFS]).await;
    let session = isolate(&host, "art").await;
    in_source(&host.setup, "echo 'logo two' > logo.bin; git commit -qam two").await;
    let synced = session.call("session_sync", json!({})).await;
    session.call("session_rewind", json!({"turn_id": synced["undo_turn_id"]})).await;
    assert_eq!(in_clone(&session, "git status --short; cat logo.bin").await, "logo one\n");
}

#[tokio::test]
async fn a_source_that_skips_downloads_is_cloned_and_synced_with_its_pointers() {
    let host = host_with_source(&[USE_LFS]).await;
    let skip =
        "git lfs install --local --skip-smudge; rm -r .git/lfs/objects/* *.bin; git checkout -q .";
    in_source(&host.setup, skip).await;
    let session = isolate(&host, "art").await;
    in_source(&host.setup, &format!("echo new > new.bin; git add -A; git commit -qm new; {skip}"))
        .await;
    session.call("session_sync", json!({})).await;
    assert_has!(session.file("new.bin"), "oid sha256:");
    session.write("a.txt", "text\n").await;
    session.call("session_land", json!({})).await;
    assert_eq!(in_source(&host.setup, "git diff --name-only main wharf/art").await, "a.txt\n");
}

#[tokio::test]
async fn a_sync_that_lacks_an_object_changes_nothing() {
    let host = host_with_source(&[USE_LFS, "echo old > a.txt"]).await;
    let session = isolate(&host, "art").await;
    let commit =
        "echo new > a.txt; echo 'logo two' > logo.bin; git commit -qam two; mv .git/lfs ..";
    in_source(&host.setup, commit).await;
    assert_has!(session.fails("session_sync", json!({}), "invalid_argument").await, "logo.bin");
    let state = "git status --short; cat a.txt logo.bin";
    assert_eq!(in_clone(&session, state).await, "old\nlogo one\n");

    in_source(&host.setup, "rm -rf .git/lfs; mv ../lfs .git").await;
    session.call("session_sync", json!({})).await;
    assert_eq!(in_clone(&session, state).await, "new\nlogo two\n");
}

#[tokio::test]
async fn a_push_from_the_session_uploads_its_own_objects_and_the_borrowed_ones() {
    let setup = ordinary_user(HOSTS);
    let origin = setup.path("origin.git");
    let remote = format!("git init -q --bare {origin:?}; git remote add origin file://{origin:?}");
    create_source(&setup, &[USE_LFS, &remote]).await;
    let host = setup.config(&format!("grants.write = [{origin:?}]")).start().await;
    let push = "echo new > new.bin; git add -A; git commit -qm new; git push -q origin HEAD";
    in_clone(&isolate(&host, "art").await, push).await;
    let uploaded = in_source(&host.setup, "sort ../origin.git/lfs/objects/*/*/*").await;
    assert_eq!(uploaded, "logo one\nnew\n");
}
