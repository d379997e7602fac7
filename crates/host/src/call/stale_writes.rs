//! Keeping the agent from overwriting a change that it has not seen.
//!
//! The outcome of a turn's read or write records the file's version. A call that replaces or deletes the
//! file is refused if the file differs from the last version in the log. Because the rule uses only the
//! log, it holds across restarts, forks and replicas.
//!
//! Nothing shows who changed a file during a command, and the user may well save during a test run. So
//! such a change counts as seen only if the command names the file and is quick.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryFutureExt;
use serde_json::Value;
use wharfd_protocol::tools::Version;
use wharfd_protocol::{Code, FileVersion, Object, Page, Result, Unfinished, WorkspacePath};
use wharfd_workspace::FileVersions;

use super::footprint::Footprint;
use super::{Call, FileRead, FileWrite, Returned};
use crate::session::Session;

/// The longest that a command can take and still count as the author of a change.
const QUICK: Duration = Duration::from_secs(2);

/// What one of the agent's calls does with files, as far as this rule is concerned.
pub(super) enum FileUse {
    None,
    Read {
        path: WorkspacePath,
        from_start: bool,
    },
    Replace(WorkspacePath),
    Delete(WorkspacePath),
    /// Changes or moves this file, or the files in this folder, and loses nothing in them.
    Change(WorkspacePath),
    /// Runs a program, whose arguments have these words.
    Run(HashSet<String>),
}

impl FileUse {
    pub fn of(footprint: &Footprint, arguments: Option<&Object>) -> Self {
        match footprint {
            Footprint::Nothing => Self::None,
            Footprint::Read(FileRead { path, from_start }) => {
                Self::Read { path: path.clone(), from_start: *from_start }
            }
            Footprint::Write(FileWrite::Replace(path)) => Self::Replace(path.clone()),
            Footprint::Write(FileWrite::Delete(path)) => Self::Delete(path.clone()),
            Footprint::Write(FileWrite::Edit(path) | FileWrite::Move { from: path, .. }) => {
                Self::Change(path.clone())
            }
            Footprint::Program(_) => Self::Run(arguments.map(words_in).unwrap_or_default()),
        }
    }

    /// Runs the call unless it would lose a change, and adds the versions of its files to the result.
    pub async fn track(
        self,
        call: &Call,
        session: &Arc<Session>,
        run: impl Future<Output = Returned>,
    ) -> Returned {
        let tracked = self.try_track(Files { call, session }, run);
        Returned::catching_panics(tracked.unwrap_or_else(Returned::from)).await
    }

    async fn try_track(
        self,
        files: Files<'_>,
        run: impl Future<Output = Returned>,
    ) -> Result<Returned> {
        if let Self::Replace(path) | Self::Delete(path) = &self {
            files.require_seen(path).await?;
        }
        let (returned, seen, page) = match self {
            Self::None => return Ok(run.await),
            Self::Read { path, from_start } => {
                // Ask before the read, so that a change in between counts as unseen.
                let seen = files.versions(vec![path]).await?;
                let returned = run.await;
                let page = match &returned.result {
                    Ok(_) => page(from_start, returned.unfinished == Some(Unfinished::Pages)),
                    Err(error) if matches!(error.code, Code::NotFound | Code::NotText) => None,
                    Err(_) => return Ok(returned),
                };
                (returned, seen, page)
            }
            Self::Replace(path) => match run.await {
                failed @ Returned { result: Err(_), .. } => return Ok(failed),
                written => (written, files.versions(vec![path]).await.unwrap_or_default(), None),
            },
            Self::Change(path) | Self::Delete(path) => {
                let folder = format!("{}/", path.0.trim_start_matches("./").trim_end_matches('/'));
                let before = files.up_to_date(Some(path), |it| it.starts_with(&folder)).await?;
                (run.await, files.changed_since(before).await, None)
            }
            Self::Run(words) => {
                let is_named = |path: &str| words.contains(path.rsplit('/').next().unwrap_or(path));
                let mut before = files.up_to_date(None, is_named).await?;
                let began = Instant::now();
                let returned = run.await;
                before.retain(|_| began.elapsed() < QUICK);
                (returned, files.changed_since(before).await, None)
            }
        };
        let for_log = |Version { path, version }| FileVersion { path, version, page };
        Ok(Returned { file_versions: seen.into_iter().map(for_log).collect(), ..returned })
    }
}

/// Which part of a file a read has shown. `None` means all of it.
fn page(from_start: bool, has_more: bool) -> Option<Page> {
    match (from_start, has_more) {
        (true, false) => None,
        (true, true) => Some(Page::First),
        (false, true) => Some(Page::Middle),
        (false, false) => Some(Page::Last),
    }
}

/// The words in the arguments that could be the names of files.
fn words_in(arguments: &Object) -> HashSet<String> {
    let values =
        arguments.values().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |all| all));
    let is_separator = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
    let words = values.filter_map(Value::as_str).flat_map(|text| text.split(is_separator));
    words.map(str::to_owned).collect()
}

/// Compares a session's files with what its agent has seen.
struct Files<'a> {
    call: &'a Call,
    session: &'a Arc<Session>,
}

impl Files<'_> {
    async fn require_seen(&self, path: &WorkspacePath) -> Result<()> {
        let Some(now) = self.versions(vec![path.clone()]).await?.pop() else { return Ok(()) };
        let mut seen = self.session.seen_in_context().await?;
        // The agent may have read the file before its conversation was compacted.
        if now.version.is_some() && seen.version(&now.path).is_none() {
            seen = self.session.seen_from(1).await?;
        }
        let happened = match (seen.version(&now.path), &now.version) {
            (Some(Some(_)), None) => "deleted",
            (Some(None), Some(_)) => "created",
            (Some(then), now) if then != now => "changed",
            _ => return Ok(()),
        };
        Err(Code::EditConflict.because(format!(
            "{path} has been {happened} since you last saw it, so nothing was changed. Read it again \
             with read_file, from its start to its end, and keep that change in what you then write."
        )))
    }

    /// Among `named` and the files that `is_watched` picks, those that are as the agent last saw them.
    async fn up_to_date(
        &self,
        named: Option<WorkspacePath>,
        is_watched: impl Fn(&str) -> bool,
    ) -> Result<Vec<Version>> {
        let seen = self.session.seen_in_context().await?;
        let watched = Vec::from_iter(seen.paths().filter(|path| is_watched(path)).map(as_argument));
        let mut now = self.versions(watched.into_iter().chain(named).collect()).await?;
        now.retain(|file| seen.version(&file.path) == Some(&file.version));
        now.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        now.dedup_by(|a, b| a.path == b.path);
        Ok(now)
    }

    /// The call has run by now, so a failure here only means that the agent has to read the files again.
    async fn changed_since(&self, before: Vec<Version>) -> Vec<Version> {
        let paths = before.iter().map(|file| as_argument(&file.path)).collect();
        let mut now = self.versions(paths).await.unwrap_or_default();
        now.retain(|now| before.iter().any(|it| it.path == now.path && it.version != now.version));
        now
    }

    async fn versions(&self, paths: Vec<WorkspacePath>) -> Result<Vec<Version>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        match self.call.operate(self.session, FileVersions(paths)).await {
            // The pod's image is too old to give versions.
            Err(error) if error.code == Code::InvalidArgument => Ok(Vec::new()),
            versions => versions,
        }
    }
}

/// Adds `./`, because a path that starts with `~/` is refused.
fn as_argument(path: &str) -> WorkspacePath {
    WorkspacePath(format!("./{path}"))
}
