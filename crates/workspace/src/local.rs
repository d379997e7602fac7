//! Serves requests on this machine's files and processes. A host uses it for a local workspace, and
//! a worker uses it inside a pod.

mod temporary;
mod volume_lock;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use self::temporary::TemporaryFolder;
use self::volume_lock::VolumeLock;
use crate::api::{Diff, DiffPage, End, Reply, Request};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;
use crate::fs::{edit, files, list, mirror, read, search};
use crate::git::head;
use crate::os::linux;
use crate::process::Programs;
use crate::settings::Settings;
use crate::threads::blocking;
use crate::{checkpoint, clone};

/// A workspace on this machine. It keeps no file open, so an idle one costs only these fields.
pub(crate) struct Local {
    settings: Arc<Settings>,
    programs: Programs,
    /// False for a file system that may wait for a server, such as NFS. The first file operation
    /// sets it.
    has_local_file_system: OnceLock<bool>,
    /// Set only in a pod.
    volume_lock: Option<VolumeLock>,
}

impl Local {
    /// `lock_folder` is the folder to lock during changes, if other processes serve the same files.
    pub fn new(settings: Settings, lock_folder: Option<PathBuf>) -> Arc<Self> {
        let volume_lock =
            lock_folder.map(|folder| VolumeLock::new(folder, settings.limits.lock_seconds));
        let settings = Arc::new(settings);
        let programs = Programs::new(settings.clone());
        Arc::new(Self { settings, programs, has_local_file_system: OnceLock::new(), volume_lock })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn programs(&self) -> &Programs {
        &self.programs
    }

    /// Serves a read of a small cached file on the calling thread. Returns `None` for any other
    /// request, which must go to `serve`.
    pub fn serve_from_memory(&self, request: &Request) -> Option<Result<Reply>> {
        let Request::ReadFile(read) = request else { return None };
        self.has_local_file_system.get().filter(|is_local| **is_local)?;
        Some(read::read_cached(&self.settings, read)?.map(Reply::ReadFile))
    }

    /// The future is boxed here, or every caller's would be as large, and its crate would compile it again.
    pub fn serve<'a>(
        self: &'a Arc<Self>,
        request: Request,
        interrupt: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(self.serve_in_its_folder(request, interrupt))
    }

    async fn serve_in_its_folder(
        self: &Arc<Self>,
        mut request: Request,
        interrupt: &CancellationToken,
    ) -> Result<Reply> {
        let Some(temporary) = TemporaryFolder::take_from(&mut request, &self.settings) else {
            return self.dispatch(request, interrupt).await;
        };
        let root = temporary.real.clone();
        let settings =
            Settings { root: root.clone(), repository: None, ..Settings::clone(&self.settings) };
        blocking(move || std::fs::create_dir_all(&root).at("the temporary folder")).await?;
        let mut reply = Box::pin(Self::new(settings, None).dispatch(request, interrupt)).await?;
        temporary.restore_paths(&mut reply);
        Ok(reply)
    }

    async fn dispatch(
        self: &Arc<Self>,
        request: Request,
        interrupt: &CancellationToken,
    ) -> Result<Reply> {
        let programs = &self.programs;
        Ok(match request {
            Request::ReadFile(read) => Reply::ReadFile(self.jailed(read, read::read).await?),
            Request::WriteFile(write) => Reply::WriteFile(self.locked(write, files::write).await?),
            Request::EditFile(edit) => Reply::EditFile(self.locked(edit, edit::edit).await?),
            Request::ListFiles(list) => Reply::ListFiles(self.jailed(list, list::list).await?),
            Request::SearchFiles(search) => {
                Reply::SearchFiles(self.jailed(search, search::search).await?)
            }
            Request::MoveFile(paths) => Reply::MoveFile(self.locked(paths, files::rename).await?),
            Request::DeleteFile(path) => Reply::DeleteFile(self.locked(path, files::delete).await?),
            Request::Mirror(piece) => Reply::Mirror(self.jailed(piece, mirror::write).await?),
            Request::Start(start) => Reply::Start(self.programs.start(start, interrupt).await?),
            Request::ReadTerminal(read) => {
                Reply::ReadTerminal(self.programs.read_terminal(read, interrupt).await?)
            }
            Request::ListTerminals(_) => Reply::ListTerminals(self.programs.list().await?),
            Request::Survey(_) => Reply::Survey(self.programs.survey().await?),
            Request::HasProcesses(_) => Reply::HasProcesses(programs.has_processes().await?),
            Request::Checkpoint(scope) => {
                Reply::Checkpoint(self.locked(scope, checkpoint::checkpoint).await?)
            }
            Request::Diff(Diff { prepare: true, .. }) => {
                self.jailed_until(interrupt.child_token(), (), checkpoint::prepare).await?;
                Reply::Diff(DiffPage::default())
            }
            Request::Diff(Diff { catch_up: Some(request), .. }) => {
                let caught_up = self.locked(request, checkpoint::catch_up).await?;
                Reply::Diff(DiffPage { caught_up, ..Default::default() })
            }
            Request::Diff(Diff { forget_ignored: Some(request), .. }) => {
                let forgotten = self.locked(request, checkpoint::forget_ignored).await?;
                Reply::Diff(DiffPage { forgotten, ..Default::default() })
            }
            Request::Diff(Diff { count: Some(request), .. }) => {
                let counted = self.jailed(request, checkpoint::count).await?;
                Reply::Diff(DiffPage { counted, ..Default::default() })
            }
            Request::Diff(diff) => Reply::Diff(self.jailed(diff, checkpoint::diff).await?),
            Request::MakePlan(plan) => Reply::MakePlan(self.jailed(plan, checkpoint::plan).await?),
            Request::Restore(plan) => {
                let local = self.clone();
                let restored = self.jailed(plan, move |jail, plan| {
                    let _lock = local
                        .volume_lock
                        .as_ref()
                        .map(|lock| lock.take_for_restore(&jail.abandoned))
                        .transpose()?;
                    checkpoint::restore(jail, plan)
                });
                Reply::Restore(restored.await?)
            }
            Request::CloneFrom(it) => Reply::CloneFrom(clone::create(programs, it).await?),
            Request::RecordStart(it) => {
                Reply::RecordStart(clone::record_start(programs, it).await?)
            }
            Request::CopyIncluded(it) => {
                Reply::CopyIncluded(self.jailed(it, clone::copy_included).await?)
            }
            Request::ReadHead(_) => {
                let settings = self.settings.clone();
                Reply::ReadHead(blocking(move || Ok(head::of_workspace(&settings))).await?)
            }
            Request::FindBase(it) => Reply::FindBase(clone::find_base(programs, it).await?),
            Request::CountBehind(it) => {
                Reply::CountBehind(clone::count_behind(programs, it).await?)
            }
            Request::Fetch(it) => Reply::Fetch(clone::fetch(programs, it).await?),
            Request::MergeFetched(it) => Reply::MergeFetched(clone::merge(programs, it).await?),
            Request::FindBranch(it) => Reply::FindBranch(clone::find_branch(programs, it).await?),
            Request::Commit(it) => Reply::Commit(clone::commit(programs, it).await?),
            Request::Publish(it) => Reply::Publish(clone::publish(programs, it).await?),
            Request::ListConflicts(it) => {
                Reply::ListConflicts(clone::list_conflicts(programs, it).await?)
            }
            Request::HasUnsavedCommits(it) => {
                Reply::HasUnsavedCommits(clone::has_unsaved_commits(programs, it).await?)
            }
            Request::CheckApply(it) => Reply::CheckApply(clone::check_apply(programs, it).await?),
            Request::ResetHead(it) => Reply::ResetHead(clone::reset_head(programs, it).await?),
            Request::ShareCheckpoints(from) => {
                Reply::ShareCheckpoints(self.jailed(from, checkpoint::share).await?)
            }
            Request::CopyAgentHome(it) => {
                Reply::CopyAgentHome(self.jailed(it, clone::copy_agent_home).await?)
            }
            Request::End(end) => {
                if matches!(end, End::All) {
                    let settings = self.settings.clone();
                    tokio::task::spawn_blocking(move || checkpoint::release(&settings));
                }
                Reply::End(self.programs.end(end).await?)
            }
        })
    }

    /// Runs a blocking file operation on a thread of its own, inside the jail.
    async fn jailed<I: Send + 'static, O: Send + 'static>(
        self: &Arc<Self>,
        input: I,
        operation: impl FnOnce(&Jail, I) -> Result<O> + Send + 'static,
    ) -> Result<O> {
        self.jailed_until(CancellationToken::new(), input, operation).await
    }

    /// The operation may stop early once `abandoned` is cancelled, which dropping the future does too.
    async fn jailed_until<I: Send + 'static, O: Send + 'static>(
        self: &Arc<Self>,
        abandoned: CancellationToken,
        input: I,
        operation: impl FnOnce(&Jail, I) -> Result<O> + Send + 'static,
    ) -> Result<O> {
        let (local, _abandon) = (self.clone(), abandoned.clone().drop_guard());
        blocking(move || {
            let jail = Jail { abandoned, ..Jail::open(&local.settings)? };
            local.has_local_file_system.get_or_init(|| linux::is_local(&jail.dir));
            operation(&jail, input)
        })
        .await
    }

    /// Like `jailed`, but under the volume lock, for a change that must not overlap another
    /// worker's. The thread takes the lock itself, because it keeps running if the caller's future
    /// is dropped.
    async fn locked<I: Send + 'static, O: Send + 'static>(
        self: &Arc<Self>,
        input: I,
        operation: fn(&Jail, I) -> Result<O>,
    ) -> Result<O> {
        let local = self.clone();
        self.jailed(input, move |jail, input| {
            let _lock =
                local.volume_lock.as_ref().map(|lock| lock.take(&jail.abandoned)).transpose()?;
            operation(jail, input)
        })
        .await
    }
}
