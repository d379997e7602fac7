use std::path::PathBuf;

use super::clones::{run_in, shop};
use crate::support::*;

/// Gives the repository `shop` an origin, and returns that.
fn add_origin(host: &Host) -> PathBuf {
    let origin = host.setup.folder("origin", "git init -q --bare -b main");
    shell(&host.setup.path("shop"), "git remote add origin ../origin; git push -q origin main");
    origin
}

/// Runs `wharf land try` with these arguments. Its `PATH` has only git and what is in the folder `bin`.
async fn land(host: &Host, arguments: &[&str], gh_token: &str) -> (i32, String, String) {
    let bin = host.setup.folder("bin", "ln -sf $(type -P git touch echo) .");
    let mut command = host.setup.command(&[&["land", "try"], arguments].concat());
    let output = command.env("PATH", bin).env("GH_TOKEN", gh_token).output().await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

#[tokio::test]
async fn land_makes_a_branch_and_pushes_it_where_git_would() {
    let (host, repo) = shop().await;
    run_in(&host, "try", "echo two > a").await;
    let (code, _, error) = land(&host, &["--push"], "").await;
    assert_eq!((code, &*shell(&repo, "git branch")), (2, "* main\n"));
    assert_has!(error, "no remote");
    assert_eq!(land(&host, &["--revision", "stale"], "").await.0, 5);
    let said = land(&host, &["--branch", "search", "-m", "Say two"], "").await.1;
    assert_has!(said, "Landed 1 commit on search");

    add_origin(&host);
    let fork = host.setup.folder("fork", "git init -q --bare");
    shell(&repo, "git remote add fork ../fork; git config remote.pushDefault fork");
    let (_, said, notes) = land(&host, &["--branch", "search", "--push", "--json"], "").await;
    assert_eq!(said.parse::<Value>().unwrap()["pushed_to"], "fork", "{notes}");
    assert_eq!(shell(&fork, "git log -1 --format=%s search"), "Say two\n");
    assert_eq!(shell(&repo, "git rev-parse --abbrev-ref search@{upstream}"), "fork/search\n");
}

#[tokio::test]
async fn a_push_replaces_the_sessions_own_commits_and_nobody_elses() {
    let (host, repo) = shop().await;
    let origin = add_origin(&host);
    run_in(&host, "try", "echo two > a").await;
    assert_eq!(land(&host, &["--push"], "").await.0, 0);
    for message in ["Unpushed", "Reworded"] {
        run_in(&host, "try", &format!("git commit -q --amend -m {message}")).await;
        assert_eq!(land(&host, &[], "").await.0, 0);
    }
    let (code, _, notes) = land(&host, &["--push"], "").await;
    assert_eq!(code, 0, "{notes}");
    assert_eq!(shell(&origin, "git log --format=%s wharf/try"), "Reworded\nfirst\n");

    let review = "git clone -q ../origin . -b wharf/try; \
        git -c user.name=Ann -c user.email=a@example.com commit -q --allow-empty -m Review; git push -q";
    host.setup.folder("colleague", review);
    run_in(&host, "try", "git commit -q --amend -m Again").await;
    for before in ["true", "git fetch -q"] {
        shell(&repo, before);
        let (code, said, error) = land(&host, &["--push", "--json"], "").await;
        assert_eq!((code, &said.parse::<Value>().unwrap()["branch"]), (1, &json!("wharf/try")));
        assert_has!(error, "was landed, but not pushed");
        assert_eq!(shell(&origin, "git log -1 --format=%s wharf/try"), "Review\n");
    }
    host.setup.stdout(&["sync", "try", "--from", "origin/wharf/try"]).await;
    let (code, _, notes) = land(&host, &["--push"], "").await;
    assert_eq!(code, 0, "{notes}");
    assert_has!(shell(&origin, "git log --format=%s wharf/try"), "Review\n");
}

#[tokio::test]
async fn a_pull_request_is_opened_once() {
    let (host, repo) = shop().await;
    add_origin(&host);
    run_in(&host, "try", "echo two > a").await;
    let (code, _, error) = land(&host, &["--pr"], "token").await;
    assert_eq!((code, &*shell(&repo, "git branch")), (2, "* main\n"));
    assert_has!(error, "`gh`");

    std::fs::write(host.setup.path("gh.sh"), include_str!("gh.sh")).unwrap();
    host.setup.folder("bin", "install ../gh.sh gh");
    let (code, _, error) = land(&host, &["--pr"], "").await;
    assert!(code == 1 && error.contains("gh auth login"), "{error}");
    assert_has!(error, "was landed and pushed, but no pull request");
    let url = "https://github.example/shop/pull/1";
    let said = land(&host, &["--pr", "--json"], "token").await.1;
    assert_eq!(said.parse::<Value>().unwrap()["pull_request"], url);
    let (code, said, _) = land(&host, &["--pr"], "token").await;
    assert!(code == 0 && said.contains(&format!("already open: {url}")), "{said}");
}

#[tokio::test]
async fn a_source_that_is_not_on_this_machine_is_not_pushed_from() {
    let (host, repo) = shop().await;
    std::fs::rename(repo, host.setup.path("elsewhere")).unwrap();
    let laptop =
        Setup::new().env("WHARF_URL", &host.client.url()).env("WHARF_TOKEN", &host.setup.token());
    let (code, _, error) = laptop.cli(&["land", "try", "--push"], b"").await;
    assert!(code == 2 && error.contains("another machine"), "{error}");
}
