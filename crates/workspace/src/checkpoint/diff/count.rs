//! Counting the files and lines that a session has changed.
//!
//! The latest count is cached with a row for each path, so the next one compares only the lines of the
//! files that have changed again. The cache is not synced. If it is lost, everything is counted anew.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use wharfd_protocol::Changes;

use super::compare::{Change, Ignored, compare};
use super::patch::count_lines;
use crate::api::{Count, Counted};
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::tree::{Entry, as_in_git};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;
use crate::git::head;

const FILE: &str = "count";

type Rows = BTreeMap<Vec<u8>, Row>;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Row {
    /// Before and after.
    sides: [Option<Entry>; 2],
    /// The lines added and removed. `None` for a path that a limit keeps out of the diff.
    lines: Option<(u64, u64)>,
}

pub(crate) fn count(jail: &Jail, request: Count) -> Result<Option<Counted>> {
    update(jail, request).at("the checkpoints")
}

/// The paths of the latest count in a session's checkpoints, sorted.
pub fn counted_paths(checkpoints: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(read(checkpoints).keys().map(|it| OsStr::from_bytes(it).into()));
    paths.sort();
    paths
}

fn update(jail: &Jail, Count { spans, after }: Count) -> io::Result<Option<Counted>> {
    let objects = Objects::open(&jail.settings.checkpoints)?;
    let cached = read(&objects.folder);
    let mut rows = match after {
        Some(after) if after != digest(&cached)? => return Ok(None),
        Some(_) => cached.clone(),
        None => Rows::new(),
    };
    let changes = compare(jail, &objects, &spans, Ignored::WasThere)?;
    for (path, Change { before, after, .. }) in changes.paths.into_iter().chain(changes.skipped) {
        let path = path.into_os_string().into_encoded_bytes();
        let as_shown =
            |side: Option<Entry>| side.filter(|it| it.is_placeholder()).or(as_in_git(side));
        let sides =
            [rows.remove(&path).map_or(as_shown(before), |row| row.sides[0]), as_shown(after)];
        if sides[0] != sides[1] {
            let known = cached.get(&path).filter(|row| row.sides == sides).copied();
            rows.insert(path, known.map_or_else(|| row(&objects, sides), Ok)?);
        }
    }

    // The cache is only replaced whole, so that a status never reads half of it.
    let (file, new) = (objects.folder.join(FILE), objects.folder.join("tmp_count"));
    let bytes = postcard::to_allocvec(&rows).map_err(io::Error::other)?;
    let _ = fs::write(&new, bytes).and_then(|()| fs::rename(new, file));
    let mut changes = Changes::default();
    for (added, removed) in rows.values().filter_map(|row| row.lines) {
        changes.files += 1;
        (changes.added, changes.removed) = (changes.added + added, changes.removed + removed);
    }
    Ok(Some(Counted { changes, digest: digest(&rows)?, head: head::of_workspace(jail.settings) }))
}

fn row(objects: &Objects, sides: [Option<Entry>; 2]) -> io::Result<Row> {
    if sides.into_iter().flatten().any(Entry::is_placeholder) {
        return Ok(Row { sides, lines: None });
    }
    let [old, new] = sides.map(|side| side.map_or(Ok(Vec::new()), |entry| objects.get(entry.id)));
    Ok(Row { sides, lines: Some(count_lines(&old?, &new?)) })
}

fn read(checkpoints: &Path) -> Rows {
    postcard::from_bytes(&fs::read(checkpoints.join(FILE)).unwrap_or_default()).unwrap_or_default()
}

fn digest(rows: &Rows) -> io::Result<String> {
    let bytes = postcard::to_allocvec(rows).map_err(io::Error::other)?;
    Ok(if rows.is_empty() { String::new() } else { hex::encode(&Sha1::digest(bytes)[..12]) })
}
