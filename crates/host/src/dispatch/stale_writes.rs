//! Keeping the agent from overwriting a change that it has not seen.
//!
//! The outcome of a turn's read or write holds the file's version. `write_file` and `delete_file` are
//! refused if the file differs from the last version in the log. So the rule holds wherever the log
//! goes: restarts, forks and replicas.
//!
//! Nothing shows who changed a file during a call, and a test run is a likely time for the user to
//! save. So a change counts as the agent's own only if the call names the file and is quick.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use wharfd_store::{FileVersion, Page};
use wharfd_workspace::{FileVersions, Version, WorkspacePath};

use crate::output::attach_file_versions;
use crate::seen_files::SeenFiles;
use crate::session::Session;
use crate::{Access, Call, Code, Object, Output, Result, Tool};

/// The longest that a command can take and still be taken for the author of a change.
const QUICK: Duration = Duration::from_secs(2);

/// What a call of the agent's does with files.
pub(super) enum FileUse {
    None,
    Read {
        path: WorkspacePath,
        from_start: bool,
    },
    Replace(WorkspacePath),
    Delete(WorkspacePath),
    /// A file tool that changes this file, or the files in this folder.
    Change(WorkspacePath),
    /// A program or a server, with the words in its arguments.
    Run(HashSet<String>),
}

impl FileUse {
    pub fn of(tool: &Tool, arguments: &Object) -> Self {
        let path = arguments.get("path").or(arguments.get("from")).and_then(Value::as_str);
        match (tool.name, path.map(|path| WorkspacePath(path.into()))) {
            ("read_file", Some(path)) => Self::Read {
                path,
                from_start: !arguments.contains_key("cursor")
                    && arguments.get("offset").is_none_or(|line| line.as_u64() <= Some(1)),
            },
            ("write_file", Some(path)) => Self::Replace(path),
            ("delete_file", Some(path)) => Self::Delete(path),
            (_, Some(path)) if tool.access == Access::Write => Self::Change(path),
            _ if tool.has_effect() => Self::running(arguments),
            _ => Self::None,
        }
    }

    pub fn running(arguments: &Object) -> Self {
        let values = arguments
            .values()
            .flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |all| all));
        let is_gap = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
        let words = values.filter_map(Value::as_str).flat_map(|text| text.split(is_gap));
        Self::Run(words.map(str::to_owned).collect())
    }

    /// Runs the call unless it would lose a change, and adds file versions to its result.
    pub async fn guard(
        self,
        call: &Call,
        session: &Arc<Session>,
        run: impl Future<Output = Result<Output>>,
    ) -> Result<Output> {
        let files = Files { call, session };
        if let Self::Replace(path) | Self::Delete(path) = &self {
            files.require_seen(path).await?;
        }
        let (mut result, seen, page) = match self {
            Self::None => return run.await,
            Self::Read { path, from_start } => {
                // Before the read, so that a change in between counts as unseen.
                let seen = files.versions(vec![path]).await?;
                let result = run.await;
                let page = match &result {
                    Ok(read) => match (from_start, read.structured["next_cursor"].is_string()) {
                        (true, false) => None,
                        (true, true) => Some(Page::First),
                        (false, true) => Some(Page::Middle),
                        (false, false) => Some(Page::Last),
                    },
                    Err(error) if matches!(error.code, Code::NotFound | Code::NotText) => None,
                    Err(_) => return result,
                };
                (result, seen, page)
            }
            Self::Replace(path) => {
                let written = run.await?;
                (Ok(written), files.versions(vec![path]).await.unwrap_or_default(), None)
            }
            Self::Change(path) | Self::Delete(path) => {
                let folder = format!("{}/", path.0.trim_start_matches("./").trim_end_matches('/'));
                let before = files.up_to_date(Some(path), |it| it.starts_with(&folder)).await?;
                let result = run.await;
                (result, files.changed_since(before).await, None)
            }
            Self::Run(words) => {
                let is_named = |path: &str| words.contains(path.rsplit('/').next().unwrap_or(path));
                let mut before = files.up_to_date(None, is_named).await?;
                let began = Instant::now();
                let result = run.await;
                before.retain(|_| began.elapsed() < QUICK);
                (result, files.changed_since(before).await, None)
            }
        };
        let logged = |Version { path, version }| FileVersion { path, version, page };
        attach_file_versions(&mut result, seen.into_iter().map(logged).collect());
        result
    }
}

/// The files of a session, as one call of its agent finds them.
struct Files<'a> {
    call: &'a Call,
    session: &'a Arc<Session>,
}

impl Files<'_> {
    async fn require_seen(&self, path: &WorkspacePath) -> Result<()> {
        let Some(now) = self.versions(vec![path.clone()]).await?.pop() else { return Ok(()) };
        let mut seen = self.seen_in_context().await?;
        // The agent may have read it before its conversation was compacted.
        if now.version.is_some() && seen.version(&now.path).is_none() {
            seen = self.seen_from(1).await?;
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

    /// Of `named` and the files that `is_watched` picks, those that are as the agent last saw them.
    async fn up_to_date(
        &self,
        named: Option<WorkspacePath>,
        is_watched: impl Fn(&str) -> bool,
    ) -> Result<Vec<Version>> {
        let seen = self.seen_in_context().await?;
        let watched = Vec::from_iter(seen.paths().filter(|path| is_watched(path)).map(as_argument));
        let mut now = self.versions(watched.into_iter().chain(named).collect()).await?;
        now.retain(|file| seen.version(&file.path) == Some(&file.version));
        now.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        now.dedup_by(|a, b| a.path == b.path);
        Ok(now)
    }

    /// The call has run by now, so a failure here only means that the agent has to read again.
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

    /// Reads no more of the log than the turn itself does.
    async fn seen_in_context(&self) -> Result<Arc<SeenFiles>> {
        let first = self.session.summary().context.first().map_or(1, |span| *span.start());
        self.seen_from(first).await
    }

    async fn seen_from(&self, first: u64) -> Result<Arc<SeenFiles>> {
        let catch_up = || {
            let mut seen = std::mem::take(&mut *self.session.seen_files.lock());
            self.session
                .read(move |log| Arc::make_mut(&mut seen).catch_up(log, first).map(|()| seen))
        };
        let seen = self.call.outlast_store(self.session, catch_up).await?;
        *self.session.seen_files.lock() = seen.clone();
        Ok(seen)
    }
}

/// With `./`, since a path that starts with `~/` is refused.
fn as_argument(path: &str) -> WorkspacePath {
    WorkspacePath(format!("./{path}"))
}
