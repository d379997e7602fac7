//! A clone behaves as a `git worktree` of its source would. `tests/real` has git-crypt and LFS.

use super::{changed, edit, repository};
use crate::support::*;

const SUBMODULE: &str = "git init -q -b main ../lib; (cd ../lib; echo one > file; git add .; git -c user.name=a -c user.email=a@b commit -qm one)
    git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib";

#[tokio::test]
async fn a_clone_has_the_sources_refs_remotes_identity_and_hooks() {
    for setup in Setup::for_each_user() {
        let identities = format!(
            r#"printf '[user]\nname = Ada\nemail = home@example.com\n[includeIf "gitdir:{}/"]\npath = ~/.work\n' > .gitconfig
            printf '[user]\nemail = work@example.com\n' > .work"#,
            setup.path("repo").display()
        );
        setup.folder("user", &identities);
        let then = r"git config --remove-section user; git tag v1; git checkout -qb feature
            git remote add origin git@example.test:shop; git update-ref refs/remotes/origin/main main
            git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main; git branch -qu origin/main main
            printf '#!/bin/sh\necho hooked >> $1\n' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg";
        let source = repository(&setup, then);
        let host = setup.start().await;
        let opened = host
            .call("session_new", json!({"cwd": source, "isolate": true, "name": "try it"}))
            .await;
        assert_eq!((text(&opened["branch"]), &opened["warnings"]), ("wharf/try-it", &Value::Null));
        let session = Session::new(&host.client, opened);
        let work = "echo x >> a; git commit -qam work; git log -1 --format='%ae %B'; git diff --name-only main
            git remote get-url origin; git describe --tags --abbrev=0; git rev-parse --abbrev-ref main@{u} origin/HEAD; git fsck --no-dangling";
        let expected = "work@example.com work\nhooked\n\na\ngit@example.test:shop\nv1\norigin/main\norigin/main\n";
        assert_eq!(session.output(work).await, expected);
    }
}

#[tokio::test]
async fn hooks_run_from_an_ignored_folder_a_link_and_the_users_own_folder() {
    let hook = r"printf '#!/bin/sh\necho ran $0\n' | install -D /dev/stdin";
    for (then, ran) in [
        (
            "HOOK .husky/_/pre-commit; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_",
            ".husky/_/",
        ),
        ("HOOK own/pre-commit; git config core.hooksPath $PWD/own", "/workspaces/"),
        ("HOOK script; ln -s $PWD/script .git/hooks/pre-commit", ".git/hooks/"),
        (
            "HOOK ../user/hooks/pre-commit; git config -f ../user/.gitconfig core.hooksPath '~/hooks'",
            "/user/hooks/",
        ),
        ("HOOK tracked/pre-commit; rm -rf .git/hooks; ln -s ../tracked .git/hooks", ".git/hooks/"),
    ] {
        let host = Host::start().await;
        let session = host.isolate(&repository(&host.setup, &then.replace("HOOK", hook))).await;
        assert_has!(session.output("git commit --allow-empty -m work").await, ran);
    }
}

#[tokio::test]
async fn what_cannot_come_along_is_said_and_credentials_need_a_grant() {
    let setup = Setup::new();
    let then = "git remote add origin https://ada:s3cret@example.test/shop; git config http.extraHeader 'X: s3cret'
        mkdir ../hooks; git config core.hooksPath $PWD/../hooks; git remote add near ../near; echo new >> a";
    let source =
        repository(&setup, &then.replace("$PWD/../hooks", setup.path("hooks").to_str().unwrap()));
    let mut host = setup.start().await;
    let opened = host.call("session_new", json!({"cwd": source, "isolate": true})).await;
    for said in [
        "http.extraheader, remote.origin.url",
        "The hooks in",
        "near is a folder",
        "came along: a.",
    ] {
        assert_has!(opened["warnings"], said);
    }
    let session = Session::new(&host.client, opened);
    assert_eq!(shell(&host.setup.home(), "grep -rl s3cret . || true"), "");
    assert_eq!(session.output("git remote get-url origin").await, "https://example.test/shop\n");

    let grant = format!("grants.read = [{:?}]", source.join(".git/config"));
    std::fs::write(host.setup.home().join("config.toml"), grant).unwrap();
    host.crash().await;
    assert_has!(host.isolate(&source).await.output("git remote get-url origin").await, "s3cret");
}

#[tokio::test]
async fn a_filter_applies_in_the_clone_and_one_that_cannot_run_is_refused() {
    let host = Host::start().await;
    let then = "echo 'secret filter=rot' > .gitattributes; echo plain > secret
        for side in clean smudge; do git config filter.rot.$side 'tr a-z n-za-m'; done; git add .; git commit -qm secret";
    let source = repository(&host.setup, then);
    let session = host.isolate(&source).await;
    let work = "git status -s; echo more >> secret; git commit -qam work; git show HEAD:secret";
    assert_eq!(session.output(work).await, "cynva\nzber\n");
    shell(&source, "git config filter.rot.clean no-such-program");
    let refusal =
        host.fails("session_new", json!({"cwd": source, "isolate": true}), "invalid_argument");
    assert_has!(refusal.await, "filter \"rot\" does not work");
}

#[tokio::test]
async fn a_sparse_or_partial_checkout_stays_so_and_nothing_counts_as_deleted() {
    let host = Host::start().await;
    let fill = "mkdir in out; echo 1 | tee in/file > out/file; git add .; git commit -qm folders; git config uploadpack.allowFilter true";
    let origin = repository(&host.setup, fill);
    for (name, options) in [("sparse", ""), ("partial", "--filter=blob:none")] {
        let clone = format!(
            "git clone -q --sparse {options} file://{} .; git sparse-checkout set in; git config user.name a; git config user.email a@b",
            origin.display()
        );
        let source = host.setup.folder(name, &clone);
        for base in [Value::Null, json!("main")] {
            let session = host.open(json!({"cwd": source, "isolate": true, "base": base})).await;
            let work =
                "echo 2 >> in/file; git commit -qam work; git diff --name-only main; ls -d */";
            assert_eq!(session.output(work).await, "in/file\nin/\n");
            shell(
                &source,
                "git sparse-checkout add out; echo 3 >> out/file; git commit -qam more; git sparse-checkout set in",
            );
            session.call("session_sync", json!({})).await;
            assert_eq!(changed(&session).await, ["in/file"]);
            session.output("echo 4 >> a; test ! -e out").await;
            let branch = session.call("session_land", json!({})).await["branch"].take();
            assert_eq!(
                shell(&source, &format!("git diff --name-only main {branch}")),
                "a\nin/file\n"
            );
        }
    }
}

#[tokio::test]
async fn a_submodule_is_a_repository_that_follows_a_sync_and_whose_new_work_is_refused() {
    let host = Host::start().await;
    let source = repository(&host.setup, SUBMODULE);
    let commit = "git -c user.name=a -c user.email=a@b commit -qam";
    for base in [Value::Null, json!("main")] {
        let session = host.open(json!({"cwd": source, "isolate": true, "base": base})).await;
        assert_eq!(
            session.output("git status -s; git -C lib log --reverse --format=%s | head -1").await,
            "one\n"
        );
        shell(&source, &format!("(cd lib; echo two >> file; {commit} two); git commit -qam bump"));
        session.output(&edit("a", 1, "own")).await;
        session.call("session_sync", json!({})).await;
        assert_eq!(session.file("lib/file"), shell(&source, "cat lib/file"));
        assert_eq!(changed(&session).await, ["a"]);
        session.call("session_land", json!({})).await;

        session.output("echo own >> lib/file").await;
        assert_has!(
            session.fails("session_land", json!({}), "invalid_argument").await,
            "lib/ has uncommitted"
        );
        session.output(&format!("cd lib; {commit} own")).await;
        assert_has!(
            session.fails("session_land", json!({}), "invalid_argument").await,
            "only in the session"
        );
    }
}

#[tokio::test]
async fn base_starts_clean_from_any_ref() {
    let host = Host::start().await;
    let source = repository(
        &host.setup,
        "git tag v1; echo new > d; git add d; git commit -qm d; echo dirty | tee a untracked",
    );
    for (base, files) in [("main", "a\nb\nc\nd\n"), ("v1", "a\nb\nc\n"), ("HEAD~", "a\nb\nc\n")] {
        let session = host.open(json!({"cwd": source, "base": base})).await;
        assert_eq!(session.output("git status -s; ls").await, files);
        assert!(changed(&session).await.is_empty());
        if base == "v1" {
            assert_has!(
                session.fails("session_sync", json!({}), "invalid_argument").await,
                "Pass from"
            );
        }
    }
    let plain = host.setup.folder("plain", "");
    for (request, code, said) in [
        (json!({"cwd": source, "base": "mian"}), "not_found", "\"mian\""),
        (json!({"cwd": source, "base": "--all"}), "not_found", "\"--all\""),
        (json!({"cwd": source, "base": "main", "isolate": false}), "invalid_argument", "isolate"),
        (json!({"cwd": plain, "base": "main"}), "invalid_argument", "git repository"),
    ] {
        assert_has!(host.fails("session_new", request, code).await, said);
    }
    assert_eq!(host.setup.home().join("workspaces").read_dir().unwrap().count(), 3);
}
