//! Moving commits between a clone and its source. Each function runs one script, which says what it does.

use std::fs;
use std::path::Path;

use wharfd_protocol::{Base, Head};

use super::objects::{borrow_objects, loan_folder};
use super::script::{Results, Script};
use super::source::{describe, repositories};
use crate::api::{
    CheckApply, Commit, Committed, CountBehind, Fetch, Fetched, FindBase, FindBranch, Lineage,
    ListConflicts, MergeFetched, Merged, Publish, ResetHead,
};
use crate::checkpoint::overlay;
use crate::error::{IoContext, Result};
use crate::fs::jail::{Jail, goes_down};
use crate::git::head;
use crate::process::Programs;
use crate::threads::blocking;

/// This file is in a clone's `.git` from a sync that had conflicts until the next sync, land or rewind.
const CONFLICTS: &str = "wharf/conflicts";

pub(super) fn in_clone<'a>(lineage: &'a Lineage, text: &str) -> Script<'a> {
    Script::in_clone(text)
        .with("START", &lineage.start.commit)
        .with("START_FILES", &lineage.start.files)
        .with("BASE", &lineage.base.commit)
        .with("BASE_FILES", &lineage.base.files)
        .with("SUBFOLDER", &lineage.subfolder)
}

pub(super) fn in_source<'a>(lineage: &'a Lineage, text: &str) -> Script<'a> {
    Script::in_source(text, &lineage.source.0, &lineage.source.1)
}

pub(crate) async fn find_base(
    programs: &Programs,
    FindBase(lineage): FindBase,
) -> Result<Option<Base>> {
    let Lineage { start, base, subfolder, .. } = lineage.clone();
    let read = move |results: &Results| {
        let commit = results.required_id("commit")?;
        if commit == start.commit || commit == base.commit {
            return Ok((commit != start.commit).then_some(base));
        }
        let settings = results.0.settings;
        let changed = results.paths("changed");
        let inside = changed.iter().filter_map(|path| path.strip_prefix(&subfolder).ok());
        let mut paths = Vec::from_iter(inside.filter(|path| goes_down(path)).map(Path::to_owned));
        paths.retain(|path| path.file_name().is_some());
        paths.sort();
        paths.dedup();
        let folder = Path::new("new").join(subfolder);
        results.0.dir.create_dir_all(&folder).at("the base's files")?;
        let folder = results.0.root.join(folder);
        let tree =
            overlay(&Jail::at(settings, &folder)?, &start.tree, &paths).at("the checkpoints")?;
        Ok(Some(Base { tree, commit, files: results.required_id("files")? }))
    };
    let script = in_clone(&lineage, include_str!("scripts/base.sh"));
    script.with("CURRENT", &lineage.base.commit).run(programs, &lineage.sandbox, read).await
}

/// Clients poll the status, so the count is kept until the ref or the clone's `HEAD` moves.
pub(crate) async fn count_behind(programs: &Programs, request: CountBehind) -> Result<u64> {
    let (CountBehind { lineage, from }, settings) = (request, programs.settings().clone());
    let (git, name, base) = (lineage.source.1.clone(), from.clone(), lineage.base.commit.clone());
    let cache = settings.run_folder.join("behind");
    let cached = cache.clone();
    let (heads, key, known) = blocking(move || {
        let Head { commit, merging, .. } = head::of_workspace(&settings).unwrap_or_default();
        let heads = Vec::from_iter([commit, merging, Some(base)].into_iter().flatten()).join(" ");
        let tip = head::resolve(&git, &name);
        let key = tip.as_ref().map(|tip| format!("{tip} {heads}="));
        let from_cache =
            || fs::read_to_string(cached).ok()?.strip_prefix(key.as_ref()?)?.parse().ok();
        let known = tip.filter(|tip| heads.contains(tip)).map(|_| 0).or_else(from_cache);
        Ok((heads, key, known))
    })
    .await?;
    if let Some(count) = known {
        return Ok(count);
    }
    let read = move |results: &Results| {
        let count = results.number("count");
        let _ = key.map(|key| fs::write(cache, format!("{key}{count}")));
        Ok(count)
    };
    let script = in_source(&lineage, include_str!("scripts/behind.sh"));
    script.with("FROM", from).with("HEADS", heads).run(programs, &lineage.sandbox, read).await
}

pub(crate) async fn fetch(
    programs: &Programs,
    Fetch { lineage, revision }: Fetch,
) -> Result<Fetched> {
    let (top, git) = lineage.source.clone();
    let script = describe((&lineage.source.0, &lineage.source.1), &Some(revision.clone()), false);
    let read = move |results: &Results| {
        for repository in repositories(results, &top, &git)? {
            borrow_objects(&results.0.settings.borrowed, &repository, None)
                .at("the source's objects")?;
        }
        let full_name = results.text("ref").filter(|name| name.starts_with("refs/"));
        let short = full_name.as_ref().and_then(|name| name.splitn(3, '/').nth(2));
        let name = short.map_or(revision, String::from);
        Ok(Fetched { name, full_name, commit: results.required_id("commit")? })
    };
    script.run(programs, &lineage.sandbox, read).await
}

pub(crate) async fn merge(programs: &Programs, request: MergeFetched) -> Result<Merged> {
    let MergeFetched { lineage, fetched } = request;
    let script = in_clone(&lineage, include_str!("scripts/sync.sh"))
        .with("TARGET", fetched.commit)
        .with("NAME", fetched.name)
        .with_optional("REF", &fetched.full_name);
    let read = |results: &Results| {
        let (conflicts, warnings) = (results.list("conflicts"), results.list("warnings"));
        Ok(Merged {
            is_changed: results.text("is-changed").is_some(),
            commits: results.number("commits"),
            conflicts,
            warnings,
        })
    };
    script.run(programs, &lineage.sandbox, read).await
}

pub(crate) async fn find_branch(
    programs: &Programs,
    request: FindBranch,
) -> Result<Option<String>> {
    let FindBranch { lineage, branch } = request;
    let script = in_source(&lineage, include_str!("scripts/find-branch.sh")).with("BRANCH", branch);
    script.run(programs, &lineage.sandbox, |results| Ok(results.id("commit"))).await
}

pub(crate) async fn commit(programs: &Programs, request: Commit) -> Result<Committed> {
    let Commit { lineage, branch, previous, required, message, title, rewound } = request;
    let script = in_clone(&lineage, include_str!("scripts/commit.sh"))
        .with("BRANCH", branch)
        .with_optional("PREVIOUS", &previous)
        .with_optional("REQUIRED", &required)
        .with_optional("MESSAGE", &message)
        .with("TITLE", title)
        .with("REWOUND", rewound.join(" "));
    let read = |results: &Results| {
        Ok(Committed {
            commit: results.required_id("commit")?,
            commits: results.number("commits"),
            is_changed_by_hook: results.text("is-changed-by-hook").is_some(),
            left_out: results.text("left-out"),
            warnings: results.list("warnings"),
        })
    };
    script.run(programs, &lineage.sandbox, read).await
}

pub(crate) async fn publish(programs: &Programs, request: Publish) -> Result<()> {
    let Publish { lineage, branch, commit, previous } = request;
    let script = in_source(&lineage, include_str!("scripts/publish.sh"))
        .writing(&lineage.source.1)
        .with("BRANCH", branch)
        .with("COMMIT", commit)
        .with_optional("PREVIOUS", &previous)
        .with("BORROWED", loan_folder(&programs.settings().borrowed, Path::new("")));
    script.run(programs, &lineage.sandbox, |_| Ok(())).await
}

pub(crate) async fn reset_head(
    programs: &Programs,
    ResetHead { lineage, head }: ResetHead,
) -> Result<()> {
    let script = in_clone(&lineage, include_str!("scripts/reset-head.sh"))
        .with_optional("BRANCH", &head.branch)
        .with_optional("COMMIT", &head.commit)
        .with_optional("MERGING", &head.merging);
    script.run(programs, &lineage.sandbox, |_| Ok(())).await
}

/// The script runs only if there is something for it to find.
pub(crate) async fn check_apply(
    programs: &Programs,
    CheckApply(lineage): CheckApply,
) -> Result<()> {
    let git = programs.settings().top().join(".git");
    let may_fail =
        move || Ok(git.join(CONFLICTS).exists() || head::resolve(&git, "refs/stash").is_some());
    if !blocking(may_fail).await? {
        return Ok(());
    }
    in_clone(&lineage, include_str!("scripts/check-apply.sh"))
        .run(programs, &lineage.sandbox, |_| Ok(()))
        .await
}

pub(crate) async fn list_conflicts(
    programs: &Programs,
    ListConflicts(lineage): ListConflicts,
) -> Result<Vec<String>> {
    let file = programs.settings().top().join(".git").join(CONFLICTS);
    if !blocking(move || Ok(file.exists())).await? {
        return Ok(Vec::new());
    }
    let script = in_clone(&lineage, include_str!("scripts/conflicts.sh"));
    script.run(programs, &lineage.sandbox, |results| Ok(results.list("conflicts"))).await
}
