//! What a status says about a session among others: how far it is behind its source, whether its work is
//! anywhere else, and which other sessions have changed the same paths.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use wharfd_protocol::Result;
use wharfd_protocol::tools::Overlap;
use wharfd_store::{Filter, Listed, Place, Whose};
use wharfd_workspace::{CountBehind, HasUnsavedCommits, counted_paths};

use crate::call::Call;
use crate::session::Session;
use crate::tasks::blocking;

/// How many of the most recently active sessions on a source are compared.
const MAX_COMPARED: usize = 100;
const MAX_NAMED_PATHS: usize = 20;

/// The source's branch that a clone came from.
pub(super) fn own_upstream(session: &Session) -> Option<String> {
    session.header.workspace.start()?.from.clone()
}

/// How many commits the source's ref `from` has that the clone lacks. `None` if there is no ref to follow.
pub(super) async fn count_behind(
    call: &Call,
    session: &Session,
    from: Option<String>,
) -> Result<Option<u64>> {
    let Some(from) = from else { return Ok(None) };
    session.location.require_reachable()?;
    let Some(lineage) = session.lineage().await? else { return Ok(None) };
    call.operate(session, CountBehind { lineage, from }).await.map(Some)
}

/// Whether deleting the session would lose work. If that cannot be found out, it may.
pub(super) async fn is_unsaved(call: &Call, session: &Session) -> bool {
    let work = &session.summary().work;
    match &session.header.workspace {
        Place::Folder { .. } => return false,
        // Files that were put there by hand are not among the session's changes.
        Place::Scratch if session.location.is_on_this_machine() => {
            return match std::fs::read_dir(&session.workspace.settings().root) {
                Ok(entries) => entries.flatten().any(|it| it.file_name() != ".wharf"),
                Err(error) => error.kind() != std::io::ErrorKind::NotFound,
            };
        }
        Place::Clone { source, .. } if !source.exists() => return true,
        _ => {}
    }
    let digest = work.standing.as_ref().map(|it| &it.digest).filter(|it| !it.is_empty());
    if work.is_uncounted || (digest.is_some() && digest != work.saved.as_ref()) {
        return true;
    }
    let has_commits = async {
        let Some(lineage) = session.lineage().await? else { return Ok(false) };
        session.location.require_reachable()?;
        // With an empty diff, the source has taken in what was landed.
        let landings = digest.map(|_| work.landings.clone()).unwrap_or_default();
        call.operate(session, HasUnsavedCommits { lineage, landings }).await
    };
    has_commits.await.unwrap_or(true)
}

/// A session that works in the source itself counts too.
pub(super) async fn overlaps(call: &Call, session: &Session) -> Result<Vec<Overlap>> {
    let has_changes =
        session.summary().work.standing.as_ref().is_some_and(|it| it.changes.files > 0);
    let Some(folder) = folder_of(&session.header.workspace).filter(|_| has_changes) else {
        return Ok(Vec::new());
    };
    // Other sessions may be on other subfolders of the same repository.
    let top = session.header.workspace.source_top().unwrap_or(session.workspace.settings().top());
    let filter = Filter {
        search: Some(top.to_string_lossy().into_owned()),
        ..Filter::new(Whose::OwnedBy(call.principal.name().into()), MAX_COMPARED)
    };
    let others = call.sessions().storage.run(move |store| store.list(&filter)).await?;
    let (home, id, folder) =
        (call.sessions().locations.home().clone(), session.id().clone(), folder.to_owned());
    blocking(move || {
        let own: HashSet<_> =
            counted_paths(&home.checkpoints(&id)).into_iter().map(|it| folder.join(it)).collect();
        let overlap = |other: Listed| {
            let theirs = folder_of(&other.place).filter(|_| other.id != id)?;
            let changed =
                counted_paths(&home.checkpoints(&other.id)).into_iter().map(|it| theirs.join(it));
            let shown =
                |path: PathBuf| Some(path.strip_prefix(&folder).ok()?.display().to_string());
            let paths = Vec::from_iter(
                changed.filter(|it| own.contains(it)).filter_map(shown).take(MAX_NAMED_PATHS),
            );
            (!paths.is_empty()).then_some(Overlap { name: other.name, paths })
        };
        Ok(others.into_iter().filter_map(overlap).collect())
    })
    .await
}

/// The folder in which a session's changes are, or will be after an apply.
fn folder_of(place: &Place) -> Option<&Path> {
    if let Place::Folder { path } = place { Some(path) } else { place.source() }
}
