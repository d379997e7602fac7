//! The tools behind `wharf prune`: what takes space in the home, and freeing it without losing work.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use wharfd_protocol::tools::{
    CachesCleared, HostClearCaches, HostDiskUse, HostOnDisk, SessionClosed, SessionDiskUse,
    SessionOnDisk, SessionPrune,
};
use wharfd_protocol::{Code, Error, Result, SessionId};
use wharfd_store::Place;
use wharfd_workspace::{End, HasProcesses, ListTerminals, has_holder, remove_tree};

use super::apply::plan;
use super::fleet::is_unsaved;
use crate::call::Call;
use crate::session::{Chain, Session};
use crate::tasks::blocking;

pub(super) async fn session_disk_use(
    call: Call,
    session: Arc<Session>,
    request: SessionDiskUse,
) -> Result<SessionOnDisk> {
    let in_use = is_in_use(&call, &session).await?;
    let unsaved = if request.verify == Some(true) && !in_use {
        // Use a task, so that a caller who leaves does not interrupt the checkpoint.
        let (checker, session) = (call.detached(), session.clone());
        let check = async move {
            session.checkpoints().abandon_first();
            Result::Ok(
                has_unsaved_work(&checker, &session, &*session.checkpoints().lock().await?).await,
            )
        };
        call.services.tasks.spawn(check).await.map_err(Error::bug)??
    } else {
        is_unsaved(&call, &session).await
    };
    let folders = call.sessions().locations.home().folders_of(session.id());
    let bytes = match session.location.is_on_this_machine() {
        true => Some(blocking(move || Ok(freed_by_removing(folders.into()))).await?),
        false => None,
    };
    Ok(SessionOnDisk { bytes, in_use, unsaved })
}

pub(super) async fn prune(
    call: Call,
    session: Arc<Session>,
    request: SessionPrune,
) -> Result<SessionClosed> {
    session.location.require_reachable()?;
    session.checkpoints().abandon_first();
    // With the lock, no call can change a file between the checks and the deletion.
    let chain = session.checkpoints().lock().await?;
    let name = &session.header.name;
    if is_in_use(&call, &session).await? {
        return Err(Code::SessionBusy.because(format!(
            "{name} was kept, because a turn or a program is running in it. End that \
             with session_close."
        )));
    }
    if request.force != Some(true) && has_unsaved_work(&call, &session, &chain).await {
        return Err(Code::EditConflict.because(format!(
            "{name} was kept, because it has work that is nowhere else. Land or apply the work, or \
             pass force."
        )));
    }
    session.peers.stop();
    call.operate(&session, End::All).await?;
    call.sessions().delete(&session).await?;
    Ok(SessionClosed { session_id: session.id().clone(), closed: true, deleted: true })
}

/// Like `is_unsaved`, but it also finds edits since the latest checkpoint, and applied changes that the
/// source has lost. What cannot be checked counts as unsaved.
async fn has_unsaved_work(call: &Call, session: &Arc<Session>, chain: &Chain) -> bool {
    let check = async {
        if matches!(session.header.workspace, Place::Folder { .. } | Place::Scratch) {
            return Ok(false);
        }
        let tree = session.checkpoints().take_verified(chain).await?;
        let summary = session.summary();
        let is_only_applied = summary.applied.is_some() && summary.work.landed_branch().is_none();
        Result::Ok(is_only_applied && !plan(call, session, tree, None).await?.discarded.is_empty())
    };
    check.await.unwrap_or(true) || is_unsaved(call, session).await
}

async fn is_in_use(call: &Call, session: &Session) -> Result<bool> {
    let summary = session.summary();
    let is_restoring = summary.restoring.is_some();
    if summary.open_turn().is_some()
        || is_restoring
        || !session.state.now().running_calls.is_empty()
    {
        return Ok(true);
    }
    if session.location.is_on_this_machine() {
        return call.operate(session, HasProcesses).await;
    }
    // Asking a pod would start it.
    let may_have_programs = summary.has_terminals || !summary.open_calls.is_empty();
    Ok(may_have_programs
        && session.location.require_reachable().is_ok()
        && call.operate(session, ListTerminals).await?.iter().any(|it| it.ending.is_none()))
}

pub(super) async fn host_disk_use(call: Call, _: HostDiskUse) -> Result<HostOnDisk> {
    let home = call.sessions().locations.home();
    let (caches, pools) = (home.caches(call.principal.name()), home.pools());
    let pools = call.principal.is_admin().then_some(pools);
    blocking(move || {
        let size = |pools| files_below(vec![pools]).map(|file| file.blocks() * 512).sum();
        Ok(HostOnDisk {
            cache_bytes: freed_by_removing(vec![caches]),
            shared_bytes: pools.map(size),
        })
    })
    .await
}

pub(super) async fn clear_caches(call: Call, _: HostClearCaches) -> Result<CachesCleared> {
    let (home, owner) = (call.sessions().locations.home().clone(), call.principal.name());
    let run_folders = fs::read_dir(home.run_folders()).into_iter().flatten().flatten();
    let with_holder = run_folders.filter(|folder| has_holder(&folder.path()));
    for id in with_holder.filter_map(|folder| SessionId::parse(folder.file_name().to_str()?)) {
        if let Ok(session) = call.sessions().load(id).await
            && session.header.owner == owner
            && is_in_use(&call, &session).await?
        {
            return Err(Code::SessionBusy.because(format!(
                "The package caches were kept, because something is running in {} and may be using them.",
                session.header.name
            )));
        }
    }
    // The move comes first, because a crash must not leave a package with only some of its files.
    let (caches, moved) = (home.caches(owner), home.trash().join(fastrand::u64(..).to_string()));
    let clear = move || match fs::rename(caches, &moved) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        Err(error) => Err(error),
        Ok(()) => {
            let bytes = freed_by_removing(vec![moved.clone()]);
            remove_tree(&moved).map(|()| bytes)
        }
    };
    let bytes = blocking(move || Ok(clear().map_err(wharfd_store::Error::from)?)).await?;
    Ok(CachesCleared { bytes })
}

/// A file that also has a name elsewhere frees nothing.
fn freed_by_removing(folders: Vec<PathBuf>) -> u64 {
    let mut names = HashMap::new();
    let is_last_name = |file: &fs::Metadata| {
        file.is_dir() || file.nlink() == 1 || {
            *names.entry(file.ino()).and_modify(|seen| *seen += 1).or_insert(1) == file.nlink()
        }
    };
    files_below(folders).filter(is_last_name).map(|file| file.blocks() * 512).sum()
}

/// It follows no symlink, and leaves out what it cannot read.
fn files_below(mut paths: Vec<PathBuf>) -> impl Iterator<Item = fs::Metadata> {
    let next = move || {
        let path = paths.pop()?;
        let metadata = path.symlink_metadata().ok();
        if metadata.as_ref().is_some_and(fs::Metadata::is_dir) {
            paths.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path()));
        }
        Some(metadata)
    };
    std::iter::from_fn(next).flatten()
}
