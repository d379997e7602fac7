//! The commands that open, show, sync and apply a clone.

use std::path::PathBuf;

use crate::support::*;

/// A host with the session `try`, on a clone of the repository `shop`.
pub async fn shop() -> (Host, PathBuf) {
    let host = Host::start().await;
    let repo = host.setup.folder("shop", &format!("echo one > a; {INIT_REPO}"));
    host.setup.stdout(&["new", "shop", "--isolate", "-n", "try", "--title", "Add search"]).await;
    (host, repo)
}

pub async fn run_in(host: &Host, session: &str, script: &str) -> String {
    host.setup.stdout(&["exec", session, "--", "bash", "-ec", script]).await
}

#[tokio::test]
async fn new_and_fork_print_only_the_name_and_note_the_branch_and_the_setup() {
    let (host, repo) = shop().await;
    shell(&repo, "git tag old; echo two > a; git commit -qam second");
    let setup = "until [ -e go ]; do sleep 0.05; done; exit 3";
    let new = ["new", "shop", "-n", "old", "--base", "old", "--setup", setup];
    let (code, name, notes) = host.setup.cli(&new, b"").await;
    assert_eq!((code, &*name), (0, "old\n"), "{notes}");
    assert_has!(notes, "on branch wharf/old");
    assert_has!(notes, "Set-up: running. To watch it: wharf attach old term_");
    assert_has!(host.setup.stdout(&["ls"]).await, "setting up");

    let folder = host.setup.stdout(&["path", "old"]).await;
    assert_eq!(shell(folder.trim().as_ref(), "cat a; touch go"), "one\n");
    run_in(&host, "old", "true").await;
    assert_has!(host.setup.stdout(&["ls"]).await, "set-up failed");
    assert_has!(host.setup.stdout(&["status", "old"]).await, "failed with exit code 3");

    let (_, name, notes) = host.setup.cli(&["fork", "try", "-n", "twin"], b"").await;
    assert_eq!(name, "twin\n");
    assert_has!(notes, "on branch wharf/twin");
}

#[tokio::test]
async fn ls_and_status_show_the_work_and_what_it_may_collide_with() {
    let (host, repo) = shop().await;
    host.setup.stdout(&["new", "shop", "--isolate", "-n", "rival"]).await;
    run_in(&host, "rival", "echo rival > a").await;
    run_in(&host, "try", "seq 3 > a").await;
    shell(&repo, "git commit -q --allow-empty -m second");
    let squeezed = |text: String| Vec::from_iter(text.split_whitespace()).join(" ");
    assert_has!(
        squeezed(host.setup.stdout(&["ls"]).await),
        "try shop Add search idle 1 file +3 -1"
    );
    let status = squeezed(host.setup.stdout(&["status", "try"]).await);
    for row in ["Title Add search", "Branch wharf/try", "Behind 1 commit.", "Overlaps rival a"] {
        assert_has!(status, row);
    }
}

#[tokio::test]
async fn what_was_reviewed_is_applied_path_by_path() {
    let host = Setup::new().config("limits.result_bytes = 1024").start().await;
    let (setup, repo) = (&host.setup, host.setup.folder("shop", INIT_REPO));
    setup.stdout(&["new", "shop", "--isolate", "-n", "try"]).await;
    run_in(&host, "try", "seq 900 > a; echo b > b").await;
    let review = async || {
        let (_, stat, notes) = setup.cli(&["diff", "try", "--stat", "--pending"], b"").await;
        (stat, notes.trim().strip_prefix("Revision: ").unwrap().to_owned())
    };
    let (stat, revision) = review().await;
    assert_eq!(stat, "a   +900 -0\nb   +1 -0\n2 files +901 -0\n");
    setup.stdout(&["apply", "try", "a", "--revision", &revision]).await;
    assert_eq!(shell(&repo, "ls"), "a\n");

    let (stat, revision) = review().await;
    assert_eq!(stat, "b   +1 -0\n1 file +1 -0\n");
    run_in(&host, "try", "echo unseen > b").await;
    assert_eq!(setup.cli(&["apply", "try", "--revision", &revision], b"").await.0, 5);
    setup.stdout(&["apply", "try"]).await;
    assert_has!(setup.cli(&["apply", "try"], b"").await.2, "applied earlier");
}

#[tokio::test]
async fn sync_lists_conflicts_exits_with_5_and_says_how_to_undo_it() {
    let (host, repo) = shop().await;
    let setup = &host.setup;
    assert_has!(setup.stdout(&["sync", "try"]).await, "Already up to date");
    shell(
        &repo,
        "git checkout -qb side; touch b; git add b; git commit -qm b; git checkout -q main",
    );
    assert_has!(setup.stdout(&["sync", "try", "--from", "side"]).await, "Took in 1 commit from");

    run_in(&host, "try", "echo mine > a").await;
    shell(&repo, "echo theirs > a; git commit -qam theirs");
    let (code, said, notes) = setup.cli(&["sync", "try"], b"").await;
    assert_eq!(code, 5, "{said}{notes}");
    assert_has!(said, "conflict  a\n");
    let undo = notes.split_once("To undo the sync: wharf ").unwrap().1;
    setup.stdout(&Vec::from_iter(undo.split_whitespace())).await;
    assert_eq!(run_in(&host, "try", "cat a").await, "mine\n");
    let (code, said, _) = setup.cli(&["sync", "try", "--json"], b"").await;
    assert_eq!((code, &said.parse::<Value>().unwrap()["conflicts"]), (5, &json!(["a"])));
}
