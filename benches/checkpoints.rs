//! Measures diffs, applies, clones and search, each beside git or ripgrep.

use std::path::Path;

use crate::figures::*;
use crate::repository::*;
use crate::support::*;

const EDIT_ALL: &str = "git ls-files 'd*' | xargs sed -i '0~10s/let/var/'";

pub async fn diffs() {
    let host = Host::start().await;
    let many = |files| repository(&host, &format!("{files}-files"), (files, 90));
    all_pages(&host, "5,000 files", [many(5000), many(500)].each_ref().map(|it| &**it)).await;
    let one = |lines| repository(&host, &format!("{lines}-lines"), (1, lines));
    all_pages(&host, "one 9 MB file", [one(200_000), one(20_000)].each_ref().map(|it| &**it)).await;
}

/// The first repository is ten times as large as the second.
async fn all_pages(host: &Host, what: &str, repos: [&Path; 2]) {
    let mut sessions = Vec::new();
    for repo in repos {
        sessions.push(host.open(json!({"cwd": repo})).await);
    }
    let mut round = 0..;
    let [large, small, git] = in_turn(7, async |which| {
        let Some(session) = sessions.get(which) else {
            return time(async { assert!(shell(repos[0], "git diff").len() > 1_000_000) }).await;
        };
        // Each round has a new diff, so that nothing of the last one can be reused.
        let edit = EDIT_ALL.replace("s/let/var/", &format!("s/^/{}/", round.next().unwrap()));
        session.output(&edit).await;
        time(async { assert!(session.patch(json!({})).await.len() > 100_000) }).await
    })
    .await;
    let what = format!("All pages of a diff of {what}, ms");
    report(&what, "a tenth of that", &[large.clone(), small]);
    report(&what, "git diff", &[large, git]);
}

pub async fn apply() {
    let host = Host::start().await;
    let repo = repository(&host, "repo", (5000, 90));
    shell(&repo, &format!("{EDIT_ALL}; git diff > ../patch"));
    let reset = || shell(&repo, "git checkout -q .; sync -f .");
    let wharf = async || {
        reset();
        let session = host.isolate(&repo).await;
        session.output(EDIT_ALL).await;
        let apply = session.call("session_apply", json!({}));
        time(async { assert_eq!(apply.await["total_files"], 5000) }).await
    };
    let git = async || {
        reset();
        time(async { shell(&repo, "git apply ../patch; sync -f .") }).await
    };
    report("An apply of 5,000 files, ms", "git apply and a sync", &compare(5, wharf, git).await);
}

pub async fn isolate() {
    let host = Host::start().await;
    let repo = repository(&host, "repo", MEDIUM);
    isolate_beside_worktree(&host, &repo, 5).await;

    let used = async |more: usize| {
        for _ in 0..more {
            host.isolate(&repo).await.output("date +%N >> d7/e7/f7.rs").await;
        }
        let total = shell(&host.setup.home(), "du -sck checkpoints pools 2>/dev/null | tail -1");
        total.split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    };
    let (one, ten) = (used(1).await, used(9).await);
    println!("Checkpoints of ten sessions: {ten:.1} MB; of one {one:.1}; ratio {:.3}", ten / one);
}

pub async fn isolate_large() {
    let host = Host::start().await;
    isolate_beside_worktree(&host, &repository(&host, "repo", LARGE), 3).await;
}

/// Each round opens the only session on the source, then a second one, and then deletes both.
async fn isolate_beside_worktree(host: &Host, repo: &Path, rounds: usize) {
    let mut sessions = Vec::<Session>::new();
    let [first, second, git] = in_turn(rounds, async |which| {
        // Otherwise each would be charged for syncing what the last one left unwritten.
        shell(repo, "sync -f .");
        if which < 2 {
            return time(async { sessions.push(host.isolate(repo).await) }).await;
        }
        let add = format!("git worktree add -q ../w{}", fastrand::u32(..));
        let taken = time(async { shell(repo, &add) }).await;
        for session in sessions.drain(..) {
            session.call("session_close", json!({"delete": true})).await;
        }
        taken
    })
    .await;
    report("The first isolated session, ms", "git worktree add", &[first, git.clone()]);
    report("A second one, ms", "git worktree add", &[second, git]);
}

pub async fn search() {
    let host = Host::start().await;
    let repo = repository(&host, "repo", MEDIUM);
    shell(&repo, "echo 'fn needle_7() {}' | tee -a d0/e0/f0.rs d20/e25/f5.rs d39/e49/f9.rs");
    let (session, pattern) = (host.open(json!({"cwd": repo})).await, r"fn needle_\d+");
    let wharf = async || {
        assert_eq!(
            list(&session.call("search_files", json!({"pattern": pattern})).await["matches"]).len(),
            3
        )
    };
    let ripgrep = async || {
        let found = std::process::Command::new("rg")
            .args(["-n", pattern, "."])
            .current_dir(&repo)
            .output()
            .unwrap();
        assert_eq!(String::from_utf8(found.stdout).unwrap().lines().count(), 3);
    };
    report(
        "search_files, ms",
        "ripgrep",
        &compare(21, async || time(wharf()).await, async || time(ripgrep()).await).await,
    );
}
