//! Serves requests on this machine's files and processes. A host uses it for a local workspace, and
//! a worker uses it inside a pod.

mod volume_lock;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::api::{Diff, DiffPage, Reply, Request, Start, Stream};
use crate::checkpoint;
use crate::error::Result;
use crate::fs::jail::Jail;
use crate::fs::{edit, files, list, mirror, read, search};
use crate::os::linux;
use crate::process::Programs;
use crate::settings::Settings;
use crate::threads::blocking;

/// It holds nothing open, so an idle one costs only these fields.
pub(crate) struct Local {
    settings: Arc<Settings>,
    programs: Programs,
    /// Whether its file system never waits for a server. The first file operation finds out.
    is_local: OnceLock<bool>,
    /// Where other processes serve it too, the folder that each locks while it makes a change.
    lock_folder: Option<PathBuf>,
}

impl Local {
    pub fn new(settings: Settings, lock_folder: Option<PathBuf>) -> Arc<Self> {
        let settings = Arc::new(settings);
        let programs = Programs::new(settings.clone());
        Arc::new(Self { settings, programs, is_local: OnceLock::new(), lock_folder })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub async fn connect(&self, start: Start) -> Result<Stream> {
        self.programs.connect(start).await
    }

    pub fn serve_at_once(&self, request: &Request) -> Option<Result<Reply>> {
        let Request::ReadFile(read) = request else { return None };
        self.is_local.get().filter(|is_local| **is_local)?;
        Some(read::read_cached(&self.settings, read)?.map(Reply::ReadFile))
    }

    pub async fn serve(
        self: &Arc<Self>,
        request: Request,
        interrupt: &CancellationToken,
    ) -> Result<Reply> {
        Ok(match request {
            Request::ReadFile(read) => Reply::ReadFile(self.jailed(read, read::read).await?),
            Request::WriteFile(write) => Reply::WriteFile(self.alone(write, files::write).await?),
            Request::EditFile(edit) => Reply::EditFile(self.alone(edit, edit::edit).await?),
            Request::ListFiles(list) => Reply::ListFiles(self.jailed(list, list::list).await?),
            Request::SearchFiles(search) => {
                Reply::SearchFiles(self.jailed(search, search::search).await?)
            }
            Request::MoveFile(paths) => Reply::MoveFile(self.alone(paths, files::rename).await?),
            Request::DeleteFile(path) => Reply::DeleteFile(self.alone(path, files::delete).await?),
            Request::Mirror(piece) => Reply::Mirror(self.jailed(piece, mirror::write).await?),
            Request::Start(start) => Reply::Start(self.programs.start(start, interrupt).await?),
            Request::ReadTerminal(look) => {
                Reply::ReadTerminal(self.programs.look(look, interrupt).await?)
            }
            Request::ListTerminals(_) => Reply::ListTerminals(self.programs.list().await?),
            Request::Checkpoint(scope) => {
                Reply::Checkpoint(self.alone(scope, checkpoint::checkpoint).await?)
            }
            Request::Diff(Diff { catch_up: Some(request), .. }) => {
                let caught_up = self.alone(request, checkpoint::catch_up).await?;
                Reply::Diff(DiffPage { caught_up, ..Default::default() })
            }
            Request::Diff(Diff { forget_ignored: Some(request), .. }) => {
                let forgotten = self.alone(request, checkpoint::forget_ignored).await?;
                Reply::Diff(DiffPage { forgotten, ..Default::default() })
            }
            Request::Diff(diff) => Reply::Diff(self.jailed(diff, checkpoint::diff).await?),
            Request::MakePlan(plan) => Reply::MakePlan(self.jailed(plan, checkpoint::plan).await?),
            Request::Restore(plan) => {
                let local = self.clone();
                let restored = self.jailed(plan, move |jail, plan| {
                    let _lock = volume_lock::take_for_restore(jail, local.lock_folder.as_deref())?;
                    checkpoint::restore(jail, plan)
                });
                Reply::Restore(restored.await?)
            }
            Request::CloneFrom(source) => {
                Reply::CloneFrom(checkpoint::clone(&self.programs, source).await?)
            }
            Request::ShareCheckpoints(from) => {
                Reply::ShareCheckpoints(self.jailed(from, checkpoint::share_checkpoints).await?)
            }
            Request::End(end) => Reply::End(self.programs.end(end).await?),
        })
    }

    /// Runs a blocking file operation on a thread of its own, inside the jail.
    async fn jailed<I: Send + 'static, O: Send + 'static>(
        self: &Arc<Self>,
        input: I,
        operation: impl FnOnce(&Jail, I) -> Result<O> + Send + 'static,
    ) -> Result<O> {
        let (local, abandoned) = (self.clone(), CancellationToken::new());
        let _abandon = abandoned.clone().drop_guard();
        blocking(move || {
            let jail = Jail { abandoned, ..Jail::open(&local.settings)? };
            local.is_local.get_or_init(|| linux::is_local(&jail.dir));
            operation(&jail, input)
        })
        .await
    }

    /// Like `jailed`, for a change that another process's must not overlap. The thread holds the
    /// lock, since it goes on when its caller has gone.
    async fn alone<I: Send + 'static, O: Send + 'static>(
        self: &Arc<Self>,
        input: I,
        operation: fn(&Jail, I) -> Result<O>,
    ) -> Result<O> {
        let local = self.clone();
        self.jailed(input, move |jail, input| {
            let _lock = volume_lock::take(jail, local.lock_folder.as_deref())?;
            operation(jail, input)
        })
        .await
    }
}
