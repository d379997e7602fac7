//! Making a clone: describing the source, building the repositories, and filling in the files.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::copy_files;
use super::repository::Builder;
use super::script::{Results, Script};
use super::source::{describe, repositories};
use crate::api::{CloneFrom, Cloned, RecordStart, Sandbox};
use crate::checkpoint::prepare_clone;
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::fs::jail::Jail;
use crate::fs::walk::Walk;
use crate::git::head;
use crate::process::Programs;
use crate::settings::Settings;
use crate::threads::blocking;

/// How many of the user's uncommitted paths a warning names.
const MAX_NAMED: usize = 5;

pub(crate) async fn create(programs: &Programs, request: CloneFrom) -> Result<Cloned> {
    // A fork of a clone copies its parent's folder, which is neither its own nor its source.
    let mut settings = Settings::clone(programs.settings());
    settings.hidden.tops.push(request.tree.clone());
    let Some(git) = request.git.clone() else {
        if request.base.is_some() {
            let message =
                format!("base needs a git repository, and {} is in none.", request.tree.display());
            return Err(ErrorKind::Invalid.because(message));
        }
        return blocking(move || {
            copy_work_tree(&settings, &request.tree).map(|()| Cloned::default())
        })
        .await;
    };

    let (tree, sandbox) = (request.tree.clone(), request.sandbox.clone());
    let (is_clean, is_fork_of_clone) = (request.base.is_some(), request.borrowed.is_some());
    let script = describe((&tree, &git), &request.base, true).reading(request.borrowed.clone());
    let cannot_clone = |error: Error| match error.message.strip_prefix("Git failed: ") {
        Some(why) => error.kind.because(format!("git cannot clone {}: {why}", tree.display())),
        None => error,
    };
    // Git's steps use one core, so other work runs beside them. `join!` waits for both, even if one fails.
    let (copied_settings, from) = (settings.clone(), tree.clone());
    let copy =
        blocking(move || if is_clean { Ok(()) } else { copy_work_tree(&copied_settings, &from) });
    let build = script.run(programs, &sandbox, move |results| build(&settings, &request, results));
    let (built, copied) = tokio::join!(build, copy);
    let (mut cloned, submodules) = built.map_err(cannot_clone)?;
    copied?;

    let prepare = || {
        let settings = programs.settings().clone();
        blocking(move || {
            fs::create_dir_all(&settings.root).at("the new workspace")?;
            // A fork's content is shared with it later.
            if is_fork_of_clone { Ok(()) } else { prepare_clone(&Jail::open(&settings)?) }
        })
    };
    if is_fork_of_clone {
        return prepare().await.map(|()| cloned);
    }
    let start = start(programs, &sandbox, is_clean, &submodules);
    let (started, prepared) = match is_clean {
        true => (start.await, prepare().await),
        false => tokio::join!(start, prepare()),
    };
    let started = started.map_err(cannot_clone)?;
    cloned.files = started.files;
    cloned.warnings.extend(started.warnings);
    prepared.map(|()| cloned)
}

pub(crate) async fn record_start(
    programs: &Programs,
    RecordStart(sandbox): RecordStart,
) -> Result<Cloned> {
    start(programs, &sandbox, false, &[]).await
}

/// Also returns the paths of the source's own submodules.
fn build(
    settings: &Settings,
    request: &CloneFrom,
    described: &Results,
) -> Result<(Cloned, Vec<PathBuf>)> {
    let git = request.git.as_deref().unwrap_or(&request.tree);
    let repositories = repositories(described, &request.tree, git)?;
    let is_branch =
        |name: &String| ["refs/heads/", "refs/remotes/"].iter().any(|it| name.starts_with(it));
    let mut cloned = Cloned {
        from: described.text("ref").filter(is_branch),
        commit: described.id("commit"),
        files: None,
        warnings: described.list("warnings"),
    };
    let branch = &request.branch;
    if head::resolve(git, &format!("refs/heads/{branch}"))
        .is_some_and(|it| Some(it) != cloned.commit)
    {
        cloned.warnings.push(format!(
            "The source has a branch {branch} already. To go on with it, sync from it. Otherwise, land on another branch."
        ));
    }
    let builder = Builder { settings, request, described };
    for (number, repository) in repositories.iter().enumerate() {
        let head = if number == 0 { &cloned.commit } else { &repository.head };
        cloned.warnings.extend(builder.build(number, repository, head.as_deref())?);
    }
    let paths = Vec::from_iter(repositories.into_iter().skip(1).map(|it| it.path));
    let is_outermost =
        |path: &&PathBuf| paths.iter().filter(|it| path.starts_with(it)).count() == 1;
    Ok((cloned, paths.iter().filter(is_outermost).cloned().collect()))
}

/// Copies what git does not ignore.
fn copy_work_tree(settings: &Settings, tree: &Path) -> Result<()> {
    let source = Jail::at(settings, tree)?;
    copy_files(&source, Walk::new(&source, None, None, None)?, settings.top())
}

async fn start(
    programs: &Programs,
    sandbox: &Option<Sandbox>,
    is_clean: bool,
    submodules: &[PathBuf],
) -> Result<Cloned> {
    let submodules = Vec::from_iter(submodules.iter().map(|path| path.to_string_lossy()));
    let script = Script::in_clone(include_str!("scripts/start.sh"))
        .with("IS_CLEAN", if is_clean { "1" } else { "" })
        .with("SUBMODULES", submodules.join("\n"));
    let read = |results: &Results| {
        let (mut warnings, uncommitted) = (results.list("warnings"), results.list("uncommitted"));
        if !uncommitted.is_empty() {
            let more = if uncommitted.len() > MAX_NAMED { " and more" } else { "" };
            warnings.push(format!(
                "The source's uncommitted work came along: {}{more}. Diff, apply and land leave it \
                 out, even if the session commits it, but a push from the session does not. To start \
                 without it, pass base.",
                uncommitted[..uncommitted.len().min(MAX_NAMED)].join(", ")
            ));
        }
        Ok(Cloned { files: results.id("files"), warnings, ..Cloned::default() })
    };
    script.run(programs, sandbox, read).await
}
