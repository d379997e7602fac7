//! A call costs what it changed, and what a watcher cannot see is still never lost.

use crate::support::*;

/// 2,000 files in 40 folders.
const FILES: &str = "for d in $(seq 40); do mkdir d$d; (cd d$d; seq $d 5049 | split -n r/50); done";

/// The number of folders that the host watches.
fn watches(host: &Host) -> usize {
    let count =
        format!("cat /proc/{}/fdinfo/* 2>/dev/null | grep -c '^inotify' || true", host.pid());
    shell(&host.setup.home(), &count).trim().parse().unwrap()
}

#[tokio::test]
async fn an_edit_reads_and_writes_little_however_many_files_there_are() {
    let host = Host::start().await;
    let session = host.open_on("repo", FILES).await;
    session.output("sed -i 1d d*/*").await;
    // Files that have only just changed are read once more.
    until("the files to settle", async || {
        let before = host.bytes_read();
        session.call("session_diff", json!({"path": "d1/xaa"})).await;
        session.write("d1/xaa", "new").await;
        let between = host.bytes_read();
        session.output("true").await;
        host.bytes_read() - between < 100_000 && before < between
    })
    .await;
    let sizes = || shell(&host.setup.home(), "cat checkpoints/*/{cache-2,count} | wc -c");
    let whole: u64 = sizes().trim().parse().unwrap();
    let mut written = Vec::new();
    for round in 0..5 {
        let before = host.bytes_written();
        session.write("d7/xab", &format!("round {round}")).await;
        written.push(host.bytes_written() - before);
    }
    written.sort();
    assert!(written[2] < whole / 10, "{written:?} of {whole}");
}

#[tokio::test]
async fn folders_are_watched_from_the_opening_until_the_session_is_closed_or_idle() {
    for (config, closes) in [("", true), ("limits.watch_seconds = 2", false)] {
        let host = Setup::new().config(config).start().await;
        let session = host.open_on("repo", FILES).await;
        until("the first checkpoint", async || watches(&host) == 41).await;
        assert!(session.entries("checkpoint").await.is_empty());
        shell(&session.root, "echo theirs > d1/xaa");
        session.write("d2/xaa", "ours").await;
        if closes {
            session.call("session_close", json!({})).await;
        }
        until("the watches to go", async || watches(&host) == 0).await;
        session.output("echo ours > d3/xaa").await;
        let diff = session.call("session_diff", json!({})).await;
        assert_eq!(each(&diff["files"], "path"), ["d2/xaa", "d3/xaa"]);
    }
}

#[tokio::test]
async fn an_apply_a_land_and_a_rewind_see_a_write_that_no_watcher_reports() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let source = host.setup.folder("repo", &format!("echo old > file; {INIT_REPO}"));
    let session = host.isolate(&source).await;
    let turn = session.turn_running("echo turn > file").await;
    let outside = host.setup.path("outside");
    let write_unseen = async |text: &str| {
        // The file is not read again once its times can be trusted.
        shell(&session.root, "sleep 0.05");
        session.output("true").await;
        shell(
            &session.root,
            &format!("ln file {outside:?}; echo {text} > {outside:?}; rm {outside:?}"),
        );
    };
    write_unseen("landed").await;
    let landed = session.call("session_land", json!({})).await;
    assert_eq!(shell(&source, &format!("git show {}:file", text(&landed["branch"]))), "landed\n");
    write_unseen("applied").await;
    session.call("session_apply", json!({})).await;
    assert_eq!(shell(&source, "cat file"), "applied\n");
    write_unseen("kept").await;
    session.fails("session_rewind", turn, "edit_conflict").await;
    assert_eq!(session.file("file"), "kept\n");
}

#[tokio::test]
async fn a_call_that_waits_for_a_first_checkpoint_says_so_and_delays_no_other_session() {
    let host = Host::start().await;
    let (other, folder) = (host.scratch().await, host.setup.folder("repo", "touch file"));
    // A first checkpoint waits while another one on the same folder fills their pool.
    let first = host.open(json!({"cwd": folder})).await;
    first.output("true").await;
    let pool = std::fs::read_dir(host.setup.home().join("pools")).unwrap().next().unwrap();
    let pool = std::fs::File::open(pool.unwrap().path()).unwrap();
    pool.lock().unwrap();

    let session = host.open(json!({"cwd": folder})).await;
    let arguments = json!({"session_id": session.id, "command": "true"});
    let call =
        json!({"name": "run_command", "arguments": arguments, "_meta": {"progressToken": 1}});
    let mut messages = host.client.stream("tools/call", call).await;
    let mut next =
        async || soon("a message", futures::StreamExt::next(&mut messages)).await.unwrap();
    assert_has!(next().await["params"]["message"], "first checkpoint");
    assert_eq!(other.output("echo free").await, "free\n");
    pool.unlock().unwrap();
    while next().await.get("result").is_none() {}
}

#[tokio::test]
async fn sessions_on_one_source_store_its_files_once_and_outlive_each_other() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let files = format!("head -c 3000000 /dev/urandom | split -b 30000; {INIT_REPO}");
    let source = host.setup.folder("repo", &files);
    let home = host.setup.home();
    let stored = || -> u64 {
        shell(&home, "du -sbc checkpoints pools | tail -1 | cut -f 1").trim().parse().unwrap()
    };
    let mut sessions = futures::future::join_all((0..4).map(|_| host.isolate(&source))).await;
    sessions.push(host.open(json!({"cwd": source})).await);
    let turn = sessions[4].turn_running("rm xa*").await;
    assert!((3_000_000..4_000_000).contains(&stored()), "{}", stored());

    for session in &sessions[..4] {
        session.call("session_close", json!({"delete": true})).await;
    }
    host.crash().await;
    sessions[4].call("session_rewind", turn).await;
    assert_eq!(shell(&source, "git status -s"), "");
    shell(&home.join("checkpoints").join(&sessions[4].id), "git fsck --no-dangling");
    sessions[4].call("session_close", json!({"delete": true})).await;
    assert_eq!(shell(&home, "find checkpoints pools -mindepth 1"), "");
}
