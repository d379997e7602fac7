//! The unlisted tools with which the dashboard looks at sessions. None of them changes anything.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use wharfd_protocol::text::clip_strings;
use wharfd_protocol::tools::{
    Counts, FileContent, FileList, Group, HostOverview, Outline, Overview, SessionBrowse,
    SessionOutline, SessionPeek,
};
use wharfd_protocol::{Event, Result};
use wharfd_store::{Filter, Having};
use wharfd_workspace::Operation;

use super::overview::row;
use crate::call::Call;
use crate::session::Session;

const MAX_RECENT: usize = 1000;
/// How many sessions that need approval, and how many with a turn, are listed however old they are.
const MAX_ACTIVE: usize = 200;
/// How many more repositories are named, of those that have no listed session.
const MAX_UNLISTED_GROUPS: usize = 30;
const MAX_OUTLINE_ENTRIES: usize = 2000;
const OUTLINE_TEXT_BYTES: usize = 300;

pub(super) async fn overview(call: Call, request: HostOverview) -> Result<Overview> {
    let list_version = &call.sessions().list_version;
    if let Some(known) = request.after {
        call.wait_for(None, list_version.changed_from(known)).await;
    }
    let version = list_version.get();
    let recent = Filter {
        include_closed: request.include_closed == Some(true),
        search: request.search,
        ..Filter::new(
            call.principal.visible_sessions(),
            request.limit.unwrap_or(50).min(MAX_RECENT),
        )
    };
    let read = call.sessions().storage.run(move |store| {
        let having = |it| Filter { having: Some(it), limit: MAX_ACTIVE, ..recent.clone() };
        let lists = [&having(Having::Approval), &having(Having::OpenTurn), &recent]
            .map(|it| store.list(it));
        Ok((lists.into_iter().collect::<wharfd_store::Result<Vec<_>>>()?, store.count(&recent)?))
    });
    let (lists, counted) = read.await?;

    // The source of a scratch session's fork is a folder that Wharf has made.
    let home = call.sessions().locations.home().path();
    let key = |repository: &Path| match repository.starts_with(home) {
        true => PathBuf::new(),
        false => repository.to_owned(),
    };
    let (mut counts, mut by_repository) = (Counts::default(), HashMap::<_, Counts>::new());
    for (repository, counted) in counted {
        counts += counted;
        *by_repository.entry(key(&repository)).or_default() += counted;
    }
    let (mut groups, mut seen) = (Vec::<Group>::new(), HashSet::new());
    for listed in lists.into_iter().flatten().filter(|it| seen.insert(it.id.clone())) {
        let repository = key(listed.place.repository());
        let row = row(&call, listed).await;
        match groups.iter_mut().find(|group| group.repository == repository) {
            Some(group) => group.sessions.push(row),
            None => {
                let counts = by_repository.remove(&repository).unwrap_or_default();
                groups.push(Group { repository, counts, sessions: vec![row] });
            }
        }
    }
    let mut rest = Vec::from_iter(by_repository);
    rest.sort_by(|(a, of_a), (b, of_b)| (of_b.total, a).cmp(&(of_a.total, b)));
    let rest = rest.into_iter().take(MAX_UNLISTED_GROUPS);
    groups.extend(rest.map(|(repository, counts)| Group {
        repository,
        counts,
        sessions: Vec::new(),
    }));
    Ok(Overview { version, groups, counts })
}

pub(super) async fn outline(_: Call, session: Arc<Session>, _: SessionOutline) -> Result<Outline> {
    let read = session.read(|log| {
        let mut entries = VecDeque::new();
        for entry in log.entries() {
            let mut entry = entry?;
            match &mut entry.event {
                Event::TurnStarted { images, .. } => images.clear(),
                Event::TurnEnded { .. }
                | Event::RestoreStarted(_)
                | Event::RestoreFinished { .. }
                | Event::SyncStarted { .. } => {}
                _ => continue,
            }
            let mut entry = json!(entry);
            clip_strings(&mut entry, OUTLINE_TEXT_BYTES);
            if let Value::Object(entry) = entry {
                entries.push_back(entry);
            }
            entries.drain(..entries.len().saturating_sub(MAX_OUTLINE_ENTRIES));
        }
        Ok(entries)
    });
    Ok(Outline { entries: read.await?.into(), inherited: session.summary().inherited })
}

pub(super) async fn browse(
    call: Call,
    session: Arc<Session>,
    it: SessionBrowse,
) -> Result<FileList> {
    look(&call, &session, it.request).await
}

pub(super) async fn peek(
    call: Call,
    session: Arc<Session>,
    it: SessionPeek,
) -> Result<FileContent> {
    look(&call, &session, it.request).await
}

/// This makes the checks that a workspace tool gets from the path of every call.
async fn look<O: Operation>(call: &Call, session: &Session, request: O) -> Result<O::Output> {
    session.location.require_reachable()?;
    call.policy().check_roots(&call.principal, session)?;
    call.operate(session, request).await
}
