//! A secret is plain text in the clone's files, and ciphertext in every commit.

use super::*;

pub const USE_GIT_CRYPT: &str = "git-crypt init 2>&1
    echo '*.secret filter=git-crypt diff=git-crypt' >> .gitattributes
    echo 'password one' > db.secret";

/// Asserts that the source stores this blob encrypted, and returns its plain text.
async fn decrypted(host: &Host, blob: &str) -> String {
    let stored = in_source(&host.setup, &format!("git cat-file blob {blob}")).await;
    assert!(stored.starts_with("\0GITCRYPT\0") && !stored.contains("password"), "{stored:?}");
    in_source(&host.setup, &format!("git cat-file --filters {blob}")).await
}

#[tokio::test]
async fn the_sessions_commit_and_the_lands_commit_both_store_ciphertext() {
    let host = host_with_source(&[USE_GIT_CRYPT]).await;
    let session = isolate(&host, "keys").await;
    assert_eq!(in_clone(&session, "git status --short; cat db.secret").await, "password one\n");
    in_clone(&session, "echo 'password two' > db.secret; git commit -qam rotate").await;
    session.write("api.secret", "password three\n").await;
    assert_has!(session.patch(json!({})).await, "-password one\n+password two\n");

    assert_eq!(session.call("session_land", json!({})).await["commits"], 2);
    assert_eq!(decrypted(&host, "wharf/keys~:db.secret").await, "password two\n");
    assert_eq!(decrypted(&host, "wharf/keys:api.secret").await, "password three\n");
    let objects = in_source(&host.setup, "git cat-file --batch-all-objects --batch").await;
    assert!(!objects.contains("password"), "{objects}");
}

#[tokio::test]
async fn base_and_sync_decrypt_the_files_that_they_check_out() {
    let host = host_with_source(&[USE_GIT_CRYPT]).await;
    in_source(&host.setup, "echo 'password two' > db.secret; git commit -qam rotate").await;
    let cwd = host.setup.path("project");
    let session = host.open(json!({"cwd": cwd, "isolate": true, "base": "main~"})).await;
    assert_eq!(session.file("db.secret"), "password one\n");
    session.call("session_sync", json!({"from": "main"})).await;
    assert_eq!(in_clone(&session, "git status --short; cat db.secret").await, "password two\n");
    assert_eq!(session.patch(json!({})).await, "");
}

#[tokio::test]
async fn a_conflict_in_a_secret_is_listed_and_its_mend_lands_encrypted() {
    let host = host_with_source(&[USE_GIT_CRYPT]).await;
    let session = isolate(&host, "keys").await;
    in_clone(&session, "echo 'password ours' > db.secret; git commit -qam ours").await;
    in_source(&host.setup, "echo 'password theirs' > db.secret; git commit -qam theirs").await;
    assert_eq!(session.call("session_sync", json!({})).await["conflicts"], json!(["db.secret"]));
    assert_has!(session.file("db.secret"), "password ours");
    session.write("db.secret", "password both\n").await;
    session.call("session_land", json!({})).await;
    assert_eq!(decrypted(&host, "wharf/keys:db.secret").await, "password both\n");
}

#[tokio::test]
async fn a_linked_work_tree_is_cloned_with_its_key() {
    let host = host_with_source(&[USE_GIT_CRYPT]).await;
    let add = "git worktree add -q --no-checkout ../linked
        cp -r .git/git-crypt .git/worktrees/linked; git -C ../linked reset -q --hard";
    in_source(&host.setup, add).await;
    let session = host.isolate(&host.setup.path("linked")).await;
    session.write("db.secret", "password two\n").await;
    session.call("session_land", json!({"branch": "keys"})).await;
    assert_eq!(decrypted(&host, "keys:db.secret").await, "password two\n");
}

#[tokio::test]
async fn without_git_crypt_on_the_path_the_clone_is_refused() {
    let setup = ordinary_user(HOSTS);
    create_source(&setup, &[USE_GIT_CRYPT]).await;
    let programs = setup.folder("programs", "ln -s /usr/bin/* .; rm git-crypt");
    let host = setup.env("PATH", programs.to_str().unwrap()).start().await;
    let arguments = json!({"cwd": host.setup.path("project"), "isolate": true});
    let refusal = host.fails("session_new", arguments, "invalid_argument").await;
    for part in ["git-crypt", "db.secret", "PATH"] {
        assert_has!(refusal, part);
    }
    let listed = host.call("session_list", json!({"include_closed": true})).await;
    assert_eq!(listed["sessions"], json!([]));
}

/// The clone has neither the filter nor the key, so it would commit the secret in plain text.
#[tokio::test]
async fn a_sync_is_refused_if_main_has_begun_to_encrypt_since_the_clone_was_made() {
    let host = host_with_source(&["echo text > file"]).await;
    let session = isolate(&host, "keys").await;
    in_source(&host.setup, &format!("{USE_GIT_CRYPT}; git add -A; git commit -qm encrypt")).await;
    assert_has!(session.fails("session_sync", json!({}), "invalid_argument").await, "git-crypt");
    assert_eq!(in_clone(&session, "git status --short; ls").await, "file\n");
}

#[tokio::test]
async fn a_locked_source_stays_locked_in_the_clone() {
    let host = host_with_source(&[USE_GIT_CRYPT]).await;
    in_source(&host.setup, "git-crypt lock").await;
    let session = isolate(&host, "keys").await;
    session.write("a.txt", "text\n").await;
    session.call("session_land", json!({})).await;
    assert_eq!(in_source(&host.setup, "git diff --name-only main wharf/keys").await, "a.txt\n");
}
