//! Measures search, checkpoints and clones in a repository of 20,000 files.

use std::path::PathBuf;

use crate::figures::*;
use crate::support::*;

pub async fn run() {
    let host = Host::start().await;
    let repo = repository(&host);
    let session = host.open(json!({"cwd": repo})).await;
    println!("The first checkpoint: {:.0} ms", time(session.call("session_diff", json!({}))).await);

    let change =
        || std::fs::write(repo.join("d7/e7/f7.rs"), fastrand::u64(..).to_string()).unwrap();
    // The session has changed nothing itself, so its diff costs only a checkpoint.
    let checkpoint = async || {
        change();
        time(session.call("session_diff", json!({}))).await
    };
    let status = async || {
        change();
        time(async {
            let status =
                std::process::Command::new("git").arg("status").current_dir(&repo).output();
            assert_has!(String::from_utf8(status.unwrap().stdout).unwrap(), "f7.rs");
        })
        .await
    };
    report(
        "A checkpoint with one changed file, ms",
        "git status",
        &compare(21, checkpoint, status).await,
    );

    // Sync first. Otherwise each would be charged for syncing what the other left unwritten.
    let isolate = async || {
        shell(&repo, "sync -f .");
        time(host.isolate(&repo)).await
    };
    let worktree = async || {
        shell(&repo, "sync -f .");
        time(async { shell(&repo, &format!("git worktree add -q ../w{}", fastrand::u32(..))) })
            .await
    };
    report("An isolated session, ms", "git worktree add", &compare(5, isolate, worktree).await);
}

pub async fn search() {
    let host = Host::start().await;
    let repo = repository(&host);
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

/// Makes a repository of 2,000 folders with ten files each. A file has about 4 kB of text that
/// compresses like source code.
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
