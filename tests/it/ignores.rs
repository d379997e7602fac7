//! Files that git ignores by rules other than a `.gitignore`.

use std::path::Path;

use crate::support::*;

const FILES: &str = "echo needle > .envrc; echo needle > kept";

/// Asserts that `.envrc` is not listed, searched, diffed or cloned, and that `kept` is.
async fn assert_ignored(host: &Host, folder: &Path, case: &str) {
    let session = host.open(json!({"cwd": folder})).await;
    assert_eq!(session.call("list_files", json!({})).await["files"], json!(["kept"]), "{case}");
    let found = session.call("search_files", json!({"pattern": "needle"})).await;
    assert_eq!(each(&found["matches"], "path"), ["kept"], "{case}");

    let clone = host.isolate(folder).await;
    assert!(clone.root.join("kept").exists() && !clone.root.join(".envrc").exists(), "{case}");
    for session in [session, clone] {
        session.output("echo more | tee -a .envrc kept").await;
        let diff = session.call("session_diff", json!({})).await;
        assert_eq!(each(&diff["files"], "path"), ["kept"], "{case}");
    }
}

#[tokio::test]
async fn the_global_ignore_file_holds_wherever_git_finds_it() {
    let host = Host::start().await;
    let rules = "echo .envrc > 'my rules'";
    let included = format!(r#"{rules}; printf '[core]\nexcludesFile = ~/my rules\n' > more"#);
    for (number, case) in [
        "mkdir -p .config/git; echo .envrc > .config/git/ignore".into(),
        format!("{rules}; git config -f .gitconfig core.excludesFile '~/my rules'"),
        format!(r#"{rules}; echo '[Core] EXCLUDESFILE = "~/my rules" ; why' > .gitconfig"#),
        format!("{included}; mkdir -p .config/git; mv more .config/git/config"),
        format!("{included}; git config -f .gitconfig include.path more"),
        format!("{included}; git config -f .gitconfig includeIf.gitdir:work/.path '~/more'"),
        format!("{included}; git config -f .gitconfig includeIf.onbranch:main.path more"),
        // The last value wins, and an include whose condition is false has no effect.
        format!(
            "{included}; git config -f other core.excludesFile /dev/null; cat other more > .gitconfig
             git config -f .gitconfig includeIf.gitdir:/elsewhere/.path other"
        ),
    ]
    .iter()
    .enumerate()
    {
        host.setup.folder("user", &format!("rm -rf .config .gitconfig; {case}"));
        let repo = host.setup.folder(&format!("work/{number}"), &format!("{INIT_REPO}; {FILES}"));
        assert_ignored(&host, &repo, case).await;
    }
}

#[tokio::test]
async fn info_exclude_holds_in_every_kind_of_work_tree() {
    let host = Host::start().await;
    let script = format!(
        "{INIT_REPO}; echo .envrc >> .git/info/exclude
         git worktree add -q ../linked; git worktree add -q ../second; mkdir sub ../second/sub
         for folder in sub ../linked ../second/sub; do (cd $folder; {FILES}); done"
    );
    host.setup.folder("repo", &script);
    for folder in ["linked", "repo/sub", "second/sub"] {
        assert_ignored(&host, &host.setup.path(folder), folder).await;
    }
}

#[tokio::test]
async fn rules_rank_and_end_at_a_nested_repository_as_in_git() {
    let host = Host::start().await;
    host.setup.folder("user", r"mkdir -p .config/git; printf '*.a\n' > .config/git/ignore");
    let script = format!(
        r"{INIT_REPO}; printf '!1.a\n*.b\n' > .git/info/exclude; printf '!1.b\n*.c\n' > .gitignore
        git init -q inner; echo '/*.d' > inner/.git/info/exclude
        touch {{1,2}}.{{a,b,c,d}} inner/1.{{a,b,c,d}}"
    );
    let session = host.open_on("repo", &script).await;
    let gits = shell(
        &session.root,
        "export XDG_CONFIG_HOME=$PWD/../user/.config
         git ls-files -o --exclude-standard | grep -v /
         git -C inner ls-files -o --exclude-standard | sed 's,^,inner/,'",
    );
    assert_eq!(gits, ".gitignore\n1.a\n1.b\n1.d\n2.d\ninner/1.b\ninner/1.c\n");
    let listed = session.call("list_files", json!({})).await;
    assert_eq!(listed["files"], json!(gits.lines().collect::<Vec<_>>()));
}

#[tokio::test]
async fn a_repository_may_name_an_ignore_file_but_no_other_file_outside_it() {
    let host = Host::start().await;
    host.setup.folder("user", "echo .envrc | tee work.gitignore > password; mkfifo fifo");
    let name = |file| format!("git config core.excludesFile '~/{file}'");
    let script = format!("{INIT_REPO}; {FILES}; {}", name("work.gitignore"));
    let repo = host.setup.folder("repo", &script);
    assert_ignored(&host, &repo, "the repository's own setting").await;

    shell(&repo, &format!("{}; git config include.path '~/fifo'", name("password")));
    let listed = host.open(json!({"cwd": repo})).await.call("list_files", json!({})).await;
    assert_eq!(listed["files"], json!([".envrc", "kept"]));
}

#[tokio::test]
async fn what_git_tracks_is_listed_searched_and_cloned_whatever_ignores_it() {
    let host = Setup::for_each_user().last().unwrap().start().await;
    host.setup
        .folder("user", r"mkdir -p .config/git; printf '.vscode\n*.log\n' > .config/git/ignore");
    let script = format!(
        "mkdir .vscode; echo needle | tee .vscode/shared > old.log; chmod 444 old.log; {INIT_REPO}
         echo needle | tee .vscode/mine > new.log"
    );
    let session = host.open_on("repo", &script).await;
    let tracked = [".vscode/shared", "old.log"];
    for session in [host.isolate(&session.root).await, session] {
        assert_eq!(session.call("list_files", json!({})).await["files"], json!(tracked));
        let found = session.call("search_files", json!({"pattern": "needle"})).await;
        assert_eq!(each(&found["matches"], "path"), tracked);
    }
}

#[tokio::test]
async fn braces_in_an_ignore_file_are_ordinary_characters() {
    let host = Host::start().await;
    let script = format!(
        r"{INIT_REPO}; printf '%s\n' '{{a,b}}.txt' '\{{c\}}' 'd{{' >> .git/info/exclude
          touch a.txt c '{{a,b}}.txt' '{{c}}' 'd{{'"
    );
    let session = host.open_on("repo", &script).await;
    assert_eq!(session.output("git ls-files --others --exclude-standard").await.trim(), "a.txt\nc");
    for session in [host.isolate(&session.root).await, session] {
        assert_eq!(session.call("list_files", json!({})).await["files"], json!(["a.txt", "c"]));
    }
}
