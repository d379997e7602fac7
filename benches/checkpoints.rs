//! Checkpoints and clones, on a repository of 20,000 files.

use std::path::PathBuf;

use crate::support::*;
use crate::{compare, time};

pub async fn run() {
    let host = Host::start().await;
    let repo = repository(&host);
    let session = host.open(json!({"cwd": repo})).await;
    println!(
        "The first checkpoint: {:.0} ms",
        time(session.call("session_diff", json!({}))).await.as_secs_f64() * 1e3
    );

    let change =
        || std::fs::write(repo.join("d7/e7/f7.rs"), fastrand::u64(..).to_string()).unwrap();
    // With no changes of the session's own, a diff is a checkpoint and no more.
    let checkpoint = async || {
        change();
        time(session.call("session_diff", json!({}))).await
    };
    let status = async || {
        change();
        time(async { std::process::Command::new("git").arg("status").current_dir(&repo).output() })
            .await
    };
    let [checkpoint, status] = compare(21, checkpoint, status).await;
    report("A checkpoint with one changed file", checkpoint, "git status", status);

    // What one leaves unwritten would be synced in the other's time.
    let isolate = async || {
        shell(&repo, "sync -f .");
        time(host.isolate(&repo)).await
    };
    let worktree = async || {
        shell(&repo, "sync -f .");
        time(async { shell(&repo, &format!("git worktree add -q ../w{}", fastrand::u32(..))) })
            .await
    };
    let [isolate, worktree] = compare(5, isolate, worktree).await;
    report("An isolated session", isolate, "git worktree add", worktree);
}

fn report(what: &str, seconds: f64, peer: &str, peer_seconds: f64) {
    println!(
        "{what}: {:.0} ms, {peer} {:.0} ms, {:.2} times",
        seconds * 1e3,
        peer_seconds * 1e3,
        seconds / peer_seconds
    );
}

/// 2,000 folders of ten files, each about 4 kB of text that compresses as code does.
fn repository(host: &Host) -> PathBuf {
    let (repo, mut random) =
        (host.setup.folder("repo", "echo target > .gitignore"), fastrand::Rng::with_seed(1));
    for number in 0..20_000 {
        let folder = repo.join(format!("d{}/e{}", number / 500, number / 10 % 50));
        let line = |_| {
            format!(
                "    let value_{} = compute(item_{}, {});\n",
                random.u8(..),
                random.u8(..),
                random.u16(..)
            )
        };
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(
            folder.join(format!("f{}.rs", number % 10)),
            (0..90).map(line).collect::<String>(),
        )
        .unwrap();
    }
    shell(
        &repo,
        &format!(
            "export GIT_CONFIG_PARAMETERS=\"'gc.auto=0'\"; {INIT_REPO}; git repack -adq --window=0; git status -s"
        ),
    );
    repo
}
