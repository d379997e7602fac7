//! `wharf prune` frees what the user picks, and nothing else.

use crate::support::*;

/// Opens a clone for each name, and returns their source.
async fn clones(host: &Host, names: &[&str]) -> (std::path::PathBuf, Vec<Session>) {
    let source = host.setup.folder("repo", &format!("echo one > file; {INIT_REPO}"));
    let mut sessions = Vec::new();
    for name in names {
        sessions.push(host.open(json!({"cwd": source, "isolate": true, "name": name})).await);
    }
    (source, sessions)
}

async fn left(host: &Host) -> String {
    let listed = host.call("session_list", json!({"include_closed": true})).await;
    let mut names = each(&listed["sessions"], "name");
    names.sort();
    names.join(" ")
}

#[tokio::test]
async fn nothing_goes_unasked_and_no_work_that_is_nowhere_else_goes_unforced() {
    let host = Host::start().await;
    let (source, sessions) =
        clones(&host, &["landed", "working", "by-hand", "busy", "empty"]).await;
    sessions[0].output("head -c 2000000 /dev/urandom > large").await;
    sessions[0].call("session_land", json!({})).await;
    sessions[1].write("file", "work").await;
    shell(&sessions[2].root, "echo work > file");
    sessions[3].output("setsid sleep 100 &>/dev/null &").await;
    shell(&host.open(json!({"scratch": true, "name": "notes"})).await.root, "echo idea > note");
    let (all, cli) = (left(&host).await, async |line: &str| {
        host.setup.cli(&Vec::from_iter(line.split(' ')), b"").await
    });

    let shown = host.setup.stdout(&["prune"]).await;
    let lines = Vec::from_iter(shown.lines());
    assert!(lines[1].starts_with("landed") && lines[1].contains(" MB "), "{shown}");
    assert_eq!(shown.matches("nowhere else").count(), 2, "{shown}");
    for (line, code, said) in [
        ("prune --landed --dry-run", 0, "Would delete 1 session"),
        ("prune --landed", 2, "pass --yes"),
        ("prune --older-than 1d --yes", 0, "Deleted nothing"),
        ("prune --older-than soon", 2, "such as 90m"),
        ("prune empty misspelt --yes", 4, "misspelt"),
        ("prune working --yes", 5, "pass --force"),
        ("prune by-hand --force --dry-run", 0, "nowhere else"),
        ("prune by-hand --yes", 5, "nowhere else"),
        ("prune busy --yes --force", 5, "in use"),
    ] {
        let (found, out, error) = cli(line).await;
        assert_eq!((found, left(&host).await), (code, all.clone()), "{line}: {out}{error}");
        assert_has!(out + &error, said);
    }

    for (line, expected) in [
        ("prune --landed --yes", "busy by-hand empty notes working"),
        ("prune --older-than 0s --yes", "busy by-hand notes working"),
        ("prune --older-than 0s --yes --force", "busy"),
    ] {
        assert_eq!((cli(line).await.0, &*left(&host).await), (0, expected), "{line}");
    }
    assert_eq!(shell(&source, "git show wharf/landed:large | wc -c"), "2000000\n");
    assert_eq!(shell(&host.setup.home(), "ls workspaces"), format!("{}\n", sessions[3].id));
}

#[tokio::test]
async fn work_whose_other_copy_has_gone_is_kept() {
    let host = Host::start().await;
    let (source, sessions) = clones(&host, &["applied", "unchanged"]).await;
    sessions[0].write("new", "work").await;
    sessions[0].call("session_apply", json!({})).await;
    for (name, loss) in [("applied", "git clean -qf"), ("unchanged", "mv ../repo ../elsewhere")] {
        assert_has!(
            host.setup.stdout(&["prune", name, "--dry-run"]).await,
            "Would delete 1 session"
        );
        shell(&source, loss);
        assert_eq!(host.setup.cli(&["prune", name, "--yes"], b"").await.0, 5, "{name}");
    }
    sessions[0].fails("session_prune", json!({}), "edit_conflict").await;
    assert_eq!(left(&host).await, "applied unchanged");
}

#[tokio::test]
async fn a_person_picks_from_the_table_and_is_asked() {
    let host = Host::start().await;
    clones(&host, &["one", "two"]).await;
    for (answer, expected) in [("n", "one two"), ("y", "two")] {
        let (_outer, terminal) = person(&host, "prune").await;
        terminal.shows("What should go").await;
        terminal.send("one\n", r"Delete 1 session .*\[y/N\]").await;
        terminal
            .call("terminal_send", json!({"text": format!("{answer}\n"), "wait_seconds": 0}))
            .await;
        terminal.ended().await;
        assert_eq!(left(&host).await, expected);
    }
}

#[tokio::test]
async fn package_caches_are_cleared_only_for_their_principal_and_never_under_a_program() {
    let host = Host::start().await;
    let fill = "head -c 1000000 /dev/urandom > $XDG_CACHE_HOME/package";
    let (own, other) =
        (host.scratch().await, host.principal(&["ana"]).await.open(json!({"scratch": true})).await);
    own.output(fill).await;
    other.output(fill).await;
    assert!(host.setup.json(&["prune"]).await["cache_bytes"].as_u64() > Some(1_000_000));

    let terminal = own.terminal("echo ready; cat", "ready").await;
    assert_eq!(host.setup.cli(&["prune", "--caches", "--yes"], b"").await.0, 5);
    terminal.call("terminal_close", json!({})).await;
    assert_has!(
        host.setup.stdout(&["prune", "--caches", "--yes"]).await,
        "the package caches (1 MB)"
    );
    assert_eq!(own.output(&format!("ls $XDG_CACHE_HOME; {fill}")).await, "");
    assert_eq!(other.output("ls $XDG_CACHE_HOME").await, "package\n");
}

#[tokio::test]
async fn a_prune_that_is_killed_leaves_each_session_whole_or_gone() {
    let mut host = Host::start().await;
    let (source, sessions) = clones(&host, &["doomed", "kept"]).await;
    sessions[0]
        .output("echo bulk > .git/info/exclude; mkdir bulk; cd bulk; seq 30000 | xargs mkdir")
        .await;
    sessions[1].write("file", "work\n").await;
    let links = || {
        std::os::unix::fs::MetadataExt::nlink(&sessions[0].root.join("bulk").metadata().unwrap())
    };
    let (before, has_log) = (links(), || host.log_path(&sessions[0]).exists());
    tokio::select! {
        _ = sessions[0].result("session_prune", json!({})) => panic!("it was not cut short"),
        () = the_moment("the deletion to begin", || !has_log() || links() != before) => {}
    }
    host.crash().await;
    assert_eq!(left(&host).await, "kept");
    let home = host.setup.home();
    until("the rest to go", async || !shell(&home, "ls *").contains(&sessions[0].id)).await;
    sessions[1].call("session_apply", json!({})).await;
    assert_eq!(shell(&source, "cat file"), "work\n");
}
