//! Measures how the cost of a call depends on the size of its repository, the age of its session, and
//! the other sessions of its host.

use std::path::Path;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;

use crate::figures::*;
use crate::repository::*;
use crate::support::*;

const IDLE_SECONDS: u64 = 20;
const CHANGE_ONE: &str = "echo $RANDOM >> d0/e7/f7.rs";

pub async fn of_size() {
    let config = format!("[limits]\nwatch_seconds = {IDLE_SECONDS}");
    let host = Setup::new().config(&config).start().await;
    let repos = [repository(&host, "large", LARGE), repository(&host, "small", SMALL)];
    let small = host.open(json!({"cwd": repos[1]})).await;
    small.output(CHANGE_ONE).await;
    let (at_rest, large) = (host.memory("RssAnon"), host.open(json!({"cwd": repos[0]})).await);
    println!("The first command in 200,000 files: {:.0} ms", time(large.output(CHANGE_ONE)).await);
    let sessions = [large, small];

    let command = |which: usize| sessions[which].output(CHANGE_ONE);
    beside_small_and_git("A command", &repos[0], command).await;

    let terminals =
        join_all(sessions.iter().map(|it| it.terminal("echo ready; cat", "ready"))).await;
    let key = |which: usize| {
        terminals[which].call("terminal_send", json!({"text": "x", "wait_seconds": 0}))
    };
    beside_small_and_git("A key", &repos[0], key).await;

    join_all(sessions.iter().map(|it| it.write("d0/e7/f0.rs", "marker\n"))).await;
    let edit = |which: usize| {
        let edit = json!({"path": "d0/e7/f0.rs", "old_text": "marker", "new_text": "marker, more"});
        sessions[which].call("edit_file", edit)
    };
    beside_small_and_git("An edit", &repos[0], edit).await;
    let (before, edits) = (host.bytes_written(), 200);
    for _ in 0..edits {
        edit(0).await;
    }
    println!(
        "Written for an edit, on average: {} kB",
        (host.bytes_written() - before) / edits / 1000
    );

    let in_use = host.memory("RssAnon");
    tokio::time::sleep(Duration::from_secs(IDLE_SECONDS + 15)).await;
    let idle = host.memory("RssAnon");
    println!("The host: {at_rest} MiB before, {in_use} MiB while watching, {idle} MiB when idle");
    println!("The first command after that: {:.0} ms", time(command(0)).await);
}

/// `work(0)` is in the large repository, and `work(1)` in the small one.
async fn beside_small_and_git<F: Future>(what: &str, large_repo: &Path, work: impl Fn(usize) -> F) {
    let [large, small] = in_turn(41, async |which| time(work(which)).await).await;
    let [git] = in_turn(7, async |_| {
        shell(large_repo, CHANGE_ONE);
        time(async { assert_has!(shell(large_repo, "git status"), "f7.rs") }).await
    })
    .await;
    let what = format!("{what} in 200,000 files, ms");
    report(&what, "in 200", &[large.clone(), small]);
    report(&what, "git status", &[large, git]);
}

/// Each command changes 40 of 5,000 files.
pub async fn of_age() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let mut random = fastrand::Rng::with_seed(2);
    let mut change = || {
        let path =
            |_| format!(" d{}/e{}/f{}.rs", random.u8(..10), random.u8(..50), random.u8(..10));
        format!("echo $RANDOM | tee -a{}", String::from_iter((0..40).map(path)))
    };
    for isolate in [false, true] {
        let mut sessions = Vec::new();
        for effects in [2000, 200] {
            let repo = repository(&host, &format!("{isolate}-{effects}"), (5000, 25));
            let session = host.open(json!({"cwd": repo, "isolate": isolate})).await;
            for _ in 0..effects {
                session.output(&change()).await;
            }
            sessions.push(session);
        }
        let mut times = [(); 3].map(|()| [(); 2].map(|()| Samples::default()));
        for _ in 0..15 {
            for (which, session) in sessions.iter().enumerate() {
                times[0][which].0.push(time(session.output(&change())).await);
                let turn = session.turn_running(&change()).await;
                let diff = async { assert_has!(session.patch(turn.clone()).await, "diff --git") };
                times[1][which].0.push(time(diff).await);
                times[2][which].0.push(time(session.call("session_rewind", turn)).await);
            }
        }
        let place = if isolate { "a clone" } else { "a folder" };
        for (what, times) in ["A command", "A turn's diff", "A rewind"].iter().zip(&times) {
            report(&format!("{what} after 2,000 effects in {place}, ms"), "after 200", times);
        }
    }
}

pub async fn of_other_sessions() {
    let hosts = [Host::start().await, Host::start().await];
    for number in 1..5000 {
        let folder = hosts[0].setup.path(&format!("other-{number}"));
        std::fs::create_dir(&folder).unwrap();
        hosts[0].open(json!({"cwd": folder})).await.call("session_diff", json!({})).await;
    }
    let open = async |host: &Host| host.open(json!({"cwd": repository(host, "repo", SMALL)})).await;
    let sessions = [open(&hosts[0]).await, open(&hosts[1]).await];
    let times = in_turn(301, async |which| time(sessions[which].output(CHANGE_ONE)).await).await;
    report("A command among 5,000 sessions, ms", "alone", &times);
}

/// Runs commands in one session for as long as another session's long call takes.
pub async fn of_other_work() {
    let host = Host::start().await;
    let small = host.open(json!({"cwd": repository(&host, "small", SMALL)})).await;
    let beside = async |what: &str, work: futures::future::LocalBoxFuture<'_, ()>| {
        let mut times = Samples::default();
        let commands = async {
            loop {
                times.0.push(time(small.output(CHANGE_ONE)).await);
            }
        };
        let taken = tokio::select! { taken = time(work) => taken, () = commands => unreachable!() };
        let longest = times.quantile(1.0);
        println!("A command beside {what} of {taken:.0} ms: {times}, at most {longest:.0} ms");
    };
    small.output("true").await;
    beside("a pause", Box::pin(tokio::time::sleep(Duration::from_secs(1)))).await;
    let repo = repository(&host, "medium", MEDIUM);
    let first = async { drop(host.open(json!({"cwd": repo})).await.output("true").await) };
    beside("a first checkpoint", Box::pin(first)).await;
    let clone = host.isolate(&repo).await;
    clone.output("git ls-files 'd?/*' | xargs sed -i 1d").await;
    beside("an apply", Box::pin(clone.call("session_apply", json!({})).map(drop))).await;
}
