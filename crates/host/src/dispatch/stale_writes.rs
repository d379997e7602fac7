//! Keeping the agent from overwriting a change that it has not seen.
//!
//! The outcome of a turn's read or write holds the file's version. The outcome of any other call
//! that can change files holds the new version of each file that the agent had seen as it was when
//! the call began, and that changed during the call. `write_file` is refused if the file differs from
//! the last version in the log. So the rule holds wherever the log goes: restarts, forks and replicas.

use std::sync::Arc;

use wharfd_store::FileVersion;
use wharfd_workspace::{FileVersions, Version, WorkspacePath};

use crate::output::attach_file_versions;
use crate::seen_files::SeenFiles;
use crate::session::Session;
use crate::{Call, Code, Object, Output, Result, Tool};

/// How many of the files that were seen last are looked at around a call. If the agent's command
/// changes an older one, it is asked to read that again before it replaces it.
const MOST_WATCHED: usize = 200;

/// What a call of the agent's does with files.
pub(super) enum FileUse {
    None,
    Read {
        path: WorkspacePath,
        from_start: bool,
        has_limit: bool,
    },
    Replace(WorkspacePath),
    /// It may change any, and perhaps names one.
    Change(Option<WorkspacePath>),
}

impl FileUse {
    pub fn of(tool: &Tool, arguments: &Object) -> Self {
        let path = arguments.get("path").and_then(|it| it.as_str());
        match (tool.name, path.map(|path| WorkspacePath(path.into()))) {
            ("read_file", Some(path)) => Self::Read {
                path,
                from_start: !arguments.contains_key("cursor")
                    && arguments.get("offset").is_none_or(|line| line.as_u64() <= Some(1)),
                has_limit: arguments.contains_key("limit"),
            },
            ("write_file", Some(path)) => Self::Replace(path),
            // This is the rest of the wait for a long command.
            ("terminal_read", _) if arguments.contains_key("wait_for_exit") => Self::Change(None),
            (_, path) if tool.has_effect() => Self::Change(path),
            _ => Self::None,
        }
    }

    /// Runs the call unless it is a stale write, and adds file versions to its result.
    pub async fn guard(
        self,
        call: &Call,
        session: &Arc<Session>,
        run: impl Future<Output = Result<Output>>,
    ) -> Result<Output> {
        let files = Files { call, session };
        let (mut result, seen, partial) = match self {
            Self::None => return run.await,
            Self::Read { path, from_start, has_limit } => {
                // Before the read, so that a change in between counts as unseen.
                let seen = files.versions(vec![path]).await?;
                let result = run.await;
                let is_whole = match &result {
                    Ok(read) => {
                        from_start && !(has_limit && read.structured["next_cursor"].is_string())
                    }
                    Err(error) if matches!(error.code, Code::NotFound | Code::NotText) => true,
                    Err(_) => return result,
                };
                (result, seen, !is_whole)
            }
            Self::Replace(path) => {
                files.require_seen(&path).await?;
                let written = run.await?;
                (Ok(written), files.versions(vec![path]).await.unwrap_or_default(), false)
            }
            Self::Change(named) => {
                let before = files.up_to_date(named).await?;
                let result = run.await;
                (result, files.changed_since(before).await, false)
            }
        };
        let logged = |Version { path, version }| FileVersion { path, version, partial };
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
            "{path} has been {happened} since you last saw it, so nothing was written. Read it again \
             with read_file, from its start and with no limit, and keep that change in what you write."
        )))
    }

    /// The watched files that are as the agent last saw them.
    async fn up_to_date(&self, named: Option<WorkspacePath>) -> Result<Vec<Version>> {
        let seen = self.seen_in_context().await?;
        let watched = seen.latest(MOST_WATCHED).into_iter().map(as_argument);
        let mut now = self.versions(watched.chain(named).collect()).await?;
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
