//! Pushes a landed branch with the user's own git.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use wharfd_protocol::tools::Landed;

use crate::git;

/// Why nothing can be pushed from this repository. If it is no repository, the host says so.
pub fn obstacle(source: &Path) -> Option<String> {
    let has_none = git::query(source, &["remote"])?.is_empty();
    let advice = "Add one with `git remote add`, or land without --push and --pr";
    has_none.then(|| format!("{} has no remote to push to. {advice}", source.display()))
}

/// The remote that `git push` would choose for the branch.
pub fn remote(Landed { source, branch, commit, .. }: &Landed) -> Result<String> {
    let tip = git::query(source, &["rev-parse", "--verify", &format!("refs/heads/{branch}")]);
    ensure!(
        tip.as_ref() == Some(commit),
        "git does not find it at {commit:.10} in {}. If the host is on another machine, push from there",
        source.display()
    );
    let keys = [
        format!("branch.{branch}.pushRemote"),
        "remote.pushDefault".into(),
        format!("branch.{branch}.remote"),
    ];
    let configured = keys.iter().filter_map(|key| git::query(source, &["config", "--get", key]));
    choose(configured, &git::query(source, &["remote"]).unwrap_or_default()).context(
        "there are several remotes, and none is origin. Choose one with `git config \
         remote.pushDefault NAME`, and land again",
    )
}

fn choose(mut configured: impl Iterator<Item = String>, remotes: &str) -> Option<String> {
    // A branch that tracks a local branch has "." for its remote.
    configured.find(|remote| remote != ".").or_else(|| match Vec::from_iter(remotes.lines())[..] {
        [only] => Some(only.into()),
        ref several => several.contains(&"origin").then(|| "origin".into()),
    })
}

/// The commit that the remote's branch was last seen at, if the landed branch does not contain it.
pub fn commit_to_replace(landed: &Landed, remote: &str) -> Option<String> {
    let Landed { source, branch, commit, .. } = landed;
    let tracking = format!("refs/remotes/{remote}/{branch}");
    let seen = git::query(source, &["rev-parse", "--verify", &tracking])?;
    git::query(source, &["merge-base", "--is-ancestor", &seen, commit]).is_none().then_some(seen)
}

/// With a `lease`, replaces the remote's branch only if it is still at that commit.
pub fn push(
    Landed { source, branch, .. }: &Landed,
    remote: &str,
    lease: Option<&str>,
) -> Result<()> {
    let name = format!("refs/heads/{branch}");
    let mut push = git::command(source);
    push.args(["push", "--set-upstream"]);
    push.args(lease.map(|commit| format!("--force-with-lease={name}:{commit}")));
    // Git and its hooks write to stdout, which must have only this command's result.
    push.args(["--", remote, &format!("{name}:{name}")]).stdout(io::stderr());
    ensure!(
        push.status().context("cannot run git")?.success(),
        "`git push` to {remote} failed. Mend what it reports, and land again. If others have pushed \
         to the branch, first run `git fetch`, and `wharf sync` with --from {remote}/{branch}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remote_is_the_configured_one_or_origin_or_the_only_one() {
        for (configured, remotes, expected) in [
            (&["fork", "up"][..], "origin\nfork\nup", Some("fork")),
            (&["."], "fork\norigin", Some("origin")),
            (&[], "fork", Some("fork")),
            (&[], "fork\nup", None),
        ] {
            let configured = configured.iter().map(|name| name.to_string());
            assert_eq!(choose(configured, remotes).as_deref(), expected, "{remotes:?}");
        }
    }
}
