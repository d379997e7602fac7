//! `wharf prune`: shows what takes space, and deletes what the user picks.
//!
//! The table of all sessions goes by their latest checkpoints. The host looks at a session's files when it
//! is picked, and again as it deletes it.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use wharfd_client::{Client, RemoteHost, parse_result};
use wharfd_protocol::tools::{
    HostClearCaches, HostDiskUse, HostOnDisk, SessionDiskUse, SessionList, SessionOnDisk,
    SessionPrune, SessionRow,
};
use wharfd_protocol::{Code, Error};

use super::args::PruneArgs;
use super::pages;
use crate::console::print::sanitize;
use crate::console::{input, print};
use crate::display::listing::{age, label};
use crate::display::state::{State, count};
use crate::exit::{Exit, tools_as_commands};

/// What a person types to pick the caches. No session can have this name.
const CACHES: &str = "--caches";

#[derive(Serialize)]
struct Item {
    #[serde(flatten)]
    row: SessionRow,
    #[serde(flatten)]
    disk: SessionOnDisk,
    deleted: bool,
    /// Why a picked session is not deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    kept: Option<String>,
}

pub async fn prune(host: &RemoteHost, mut args: PruneArgs, json: bool) -> Result<Exit> {
    let everything = SessionList { include_closed: Some(true), ..SessionList::default() };
    let rows = parse_result::<SessionList>(&pages::sessions(host, everything).await?)?.sessions;
    let shared = host.call(HostDiskUse {}).await?;
    if args.sessions.is_empty() && args.older_than.is_none() && !args.landed && !args.caches {
        let items = measure(host, rows.iter().filter(|row| row.own), false).await;
        if json {
            return report(&items, &shared, false).map(|()| Exit::Done);
        }
        show(&items, Some(&shared))?;
        if args.dry_run || !input::can_ask() {
            print::hint(
                "To free space, name sessions, or pass --older-than, --landed or --caches.",
            );
            return Ok(Exit::Done);
        }
        let answer = input::ask(&format!("What should go? Type names, {CACHES}, or nothing:"))?;
        args.sessions =
            answer.split([' ', ',']).filter(|it| !it.is_empty()).map(Into::into).collect();
        args.caches = args.sessions.extract_if(.., |it| it == CACHES).count() > 0;
        if args.sessions.is_empty() && !args.caches {
            return Ok(Exit::Done);
        }
    }

    let mut items = measure(host, picked(&rows, &args)?.into_iter(), true).await;
    for Item { disk, kept, .. } in &mut items {
        let unsaved = (disk.unsaved && !args.force).then_some("it has work that is nowhere else");
        *kept = kept.take().or(disk.in_use.then_some("it is in use").or(unsaved).map(Into::into));
    }
    let doomed = Vec::from_iter(items.iter().filter(|item| item.kept.is_none()));
    let has_nothing = doomed.is_empty() && !args.caches;
    let what = describe(&doomed, args.caches.then_some(shared.cache_bytes));
    if !json {
        show(&items, Some(&shared).filter(|_| args.caches))?;
    }
    if !(args.dry_run || args.yes || has_nothing) {
        if !input::can_ask() {
            let message =
                format!("Nothing was deleted. To delete {what} without a question, pass --yes.");
            return Err(Code::InvalidArgument.because(message).into());
        }
        if !input::confirm(&format!("Delete {what} for good?"))? {
            return Ok(Exit::Cancelled);
        }
    }

    let (cleared, errors) =
        if args.dry_run { (None, Vec::new()) } else { delete(host, &mut items, &args).await };
    if json {
        report(&items, &shared, cleared.is_some())?;
    } else {
        errors.iter().for_each(|error| print::note(&sanitize(&tools_as_commands(&error.message))));
        print::out(&match args.dry_run {
            true => format!("Would delete {what}."),
            false => format!(
                "Deleted {}.",
                describe(&Vec::from_iter(items.iter().filter(|it| it.deleted)), cleared)
            ),
        })?;
        if items.iter().any(|it| it.disk.unsaved && !it.disk.in_use && !args.force) {
            print::hint("To delete work that is nowhere else, pass --force.");
        }
    }
    // A filter picks whatever is safe to delete, but a session that was named is expected to go.
    let has_kept_named = !args.sessions.is_empty() && items.iter().any(|item| item.kept.is_some());
    let otherwise = if has_kept_named { Exit::Conflict } else { Exit::Done };
    Ok(errors.first().map_or(otherwise, |error| Exit::for_error(error.code)))
}

fn picked<'a>(rows: &'a [SessionRow], args: &PruneArgs) -> Result<Vec<&'a SessionRow>, Error> {
    let is_named =
        |row: &SessionRow, name: &String| *name == label(row) || name == row.session_id.as_str();
    if let Some(name) =
        args.sessions.iter().find(|name| !rows.iter().any(|row| is_named(row, name)))
    {
        let message = format!("Nothing was deleted. There is no session {name:?}.");
        return Err(Code::SessionNotFound.because(message));
    }
    let now = Timestamp::now();
    let matches = |row: &SessionRow| {
        let unchanged_for = now.duration_since(row.updated_at.parse().unwrap_or(now));
        (args.landed || args.older_than.is_some())
            && (row.landed.is_some() || !args.landed)
            && args.older_than.is_none_or(|least| unchanged_for >= least)
    };
    let is_picked = |row: &&SessionRow| {
        (row.own && matches(row)) || args.sessions.iter().any(|it| is_named(row, it))
    };
    Ok(rows.iter().filter(is_picked).collect())
}

/// The largest come first.
async fn measure(
    host: &RemoteHost,
    rows: impl Iterator<Item = &SessionRow>,
    verify: bool,
) -> Vec<Item> {
    let mut items = Vec::new();
    for row in rows {
        let request = SessionDiskUse { verify: Some(verify) };
        let (disk, kept) = match host.call_in(row.session_id.as_str(), request).await {
            Ok(disk) => (disk, None),
            Err(error) if error.code == Code::SessionNotFound => continue,
            Err(error) => {
                (SessionOnDisk::default(), Some(format!("it cannot be checked. {}", error.message)))
            }
        };
        items.push(Item { row: row.clone(), disk, deleted: false, kept });
    }
    items.sort_by_key(|item| std::cmp::Reverse(item.disk.bytes));
    items
}

/// Goes on after a failure. Returns the size of the caches if they were cleared, and the errors.
async fn delete(
    host: &RemoteHost,
    items: &mut [Item],
    args: &PruneArgs,
) -> (Option<u64>, Vec<Error>) {
    let (mut errors, mut cleared) = (Vec::new(), None);
    for item in items.iter_mut().filter(|item| item.kept.is_none()) {
        match host
            .call_in(item.row.session_id.as_str(), SessionPrune { force: Some(args.force) })
            .await
        {
            Ok(_) => item.deleted = true,
            Err(error) => {
                item.kept = Some(error.message.clone());
                errors.push(error);
            }
        }
    }
    if args.caches {
        let done = host.call(HostClearCaches {}).await;
        cleared = done.map(|it| it.bytes).map_err(|error| errors.push(error)).ok();
    }
    (cleared, errors)
}

fn report(sessions: &[Item], shared: &HostOnDisk, caches_cleared: bool) -> Result<()> {
    let HostOnDisk { cache_bytes, shared_bytes } = shared;
    Ok(print::json(&json!({
        "sessions": sessions,
        "cache_bytes": cache_bytes,
        "shared_bytes": shared_bytes,
        "caches_cleared": caches_cleared,
    }))?)
}

fn show(items: &[Item], shared: Option<&HostOnDisk>) -> Result<()> {
    let row = |Item { row, disk, kept, .. }: &Item| {
        let note = match kept {
            Some(why) => sanitize(&format!("stays, because {why}")),
            None if disk.in_use => "in use".into(),
            None if disk.unsaved => "has work that is nowhere else".into(),
            None => String::new(),
        };
        let age = age(row.updated_at.parse().unwrap_or_default(), Timestamp::now());
        [
            sanitize(&label(row)),
            disk.bytes.map_or("?".into(), size),
            age,
            State::of_row(row).painted(),
            note,
        ]
    };
    if !items.is_empty() {
        print::titled_table(["NAME", "SIZE", "AGE", "STATE", "NOTE"], items.iter().map(row))?;
    }
    if let Some(HostOnDisk { cache_bytes, shared_bytes }) = shared {
        print::out(&format!("Package caches: {}", size(*cache_bytes)))?;
        if let Some(bytes) = shared_bytes.filter(|bytes| *bytes > 0 && !items.is_empty()) {
            print::out(&format!(
                "Shared checkpoints: {}, which go with the last session that uses them",
                size(bytes)
            ))?;
        }
    }
    Ok(())
}

fn describe(sessions: &[&Item], caches: Option<u64>) -> String {
    let bytes = sessions.iter().filter_map(|it| it.disk.bytes).chain(caches).sum();
    let sessions = (!sessions.is_empty()).then(|| count(sessions.len() as u64, "session"));
    let parts =
        Vec::from_iter(sessions.into_iter().chain(caches.map(|_| "the package caches".into())));
    if parts.is_empty() {
        "nothing".into()
    } else {
        format!("{} ({})", parts.join(" and "), size(bytes))
    }
}

fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes @ 999.5e6.. => format!("{:.1} GB", bytes / 1e9),
        bytes @ 999.5e3.. => format!("{:.0} MB", bytes / 1e6),
        bytes => format!("{:.0} kB", bytes / 1e3),
    }
}
