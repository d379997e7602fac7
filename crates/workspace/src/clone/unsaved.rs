//! Finding commits that would be lost with a clone, and that its diff does not show.

use ignore::WalkBuilder;

use super::history::{in_clone, in_source};
use super::script::Results;
use crate::api::HasUnsavedCommits;
use crate::error::Result;
use crate::git::head;
use crate::process::Programs;
use crate::threads::blocking;

/// Clients poll the status, so each script runs only if there may be something for it to find.
pub(crate) async fn has_unsaved_commits(
    programs: &Programs,
    HasUnsavedCommits { lineage, landings }: HasUnsavedCommits,
) -> Result<bool> {
    let (settings, source) = (programs.settings().clone(), lineage.source.1.clone());
    let latest = landings.first().cloned();
    let (has_other_tips, moved) = blocking(move || {
        // Only the refs that have moved in the clone have a log.
        let logs = settings.top().join(".git/logs/refs");
        let branch = head::of_workspace(&settings).and_then(|head| head.branch);
        let current = logs.join("heads").join(branch.unwrap_or_default());
        let mut entries =
            WalkBuilder::new(logs.join("heads")).standard_filters(false).build().flatten();
        // A clone begins with all of its tags packed.
        let mut tags = settings.top().join(".git/refs/tags").read_dir().into_iter().flatten();
        let has_other_tips = logs.join("stash").exists()
            || tags.next().is_some()
            || entries.any(|it| it.path().is_file() && it.path() != current);
        let tip = |branch: &str| head::resolve(&source, &format!("refs/heads/{branch}"));
        Ok((has_other_tips, latest.filter(|it| tip(&it.branch).as_ref() != Some(&it.commit))))
    })
    .await?;

    let is_found = |results: &Results| Ok(results.text("is-found").is_some());
    if let Some(landing) = moved {
        let script = in_source(&lineage, include_str!("scripts/find-commit.sh"));
        if !script.with("COMMIT", landing.commit).run(programs, &lineage.sandbox, is_found).await? {
            return Ok(true);
        }
    }
    if !has_other_tips {
        return Ok(false);
    }
    let landed = Vec::from_iter(landings.into_iter().map(|it| it.commit)).join(" ");
    let script = in_clone(&lineage, include_str!("scripts/side-commits.sh"));
    script.with("LANDED", landed).run(programs, &lineage.sandbox, is_found).await
}
