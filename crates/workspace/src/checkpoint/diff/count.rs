//! Counting the files and lines that a session has changed.
//!
//! The latest count is kept in memory and in a journal, with a row for each path. So the next one looks
//! only at the paths that have changed again. If it is lost, everything is counted anew.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use wharfd_protocol::Changes;

use super::compare::{Change, Ignored, compare_marked};
use super::patch::count_lines;
use crate::api::{Count, Counted, Span};
use crate::checkpoint::idle_cache::IdleCache;
use crate::checkpoint::marks::Marks;
use crate::checkpoint::storage::Id;
use crate::checkpoint::storage::journal::Journal;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::tree::{self, Entry, as_in_git};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;
use crate::git::head;
use crate::threads;

const FILE: &str = "count";
const BYTES_PER_ROW: usize = 200;
/// How many files a thread compares at a time.
const BATCH: usize = 64;

static TALLIES: LazyLock<IdleCache<Tally>> = LazyLock::new(|| IdleCache::new(128 << 20));

/// A path's bytes, and its new row or `None` if it has none any more.
type Updates = Vec<(Vec<u8>, Option<Row>)>;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Row {
    /// Before and after.
    sides: [Option<Entry>; 2],
    /// The lines added and removed. `None` for a path that a limit keeps out of the diff.
    lines: Option<(u64, u64)>,
}

#[derive(Default)]
struct Tally {
    rows: BTreeMap<Vec<u8>, Row>,
    totals: Changes,
    /// The sum of the rows' hashes.
    digest: u128,
    /// Set if the rows are those of this one span.
    span: Option<Span>,
    journal: Journal,
}

pub(crate) fn count(jail: &Jail, request: Count) -> Result<Option<Counted>> {
    let repository = &jail.settings.checkpoints;
    let mut tally = TALLIES.take(repository).unwrap_or_default().refreshed(repository);
    let is_valid = request.after.as_ref().is_none_or(|after| *after == tally.digest());
    if is_valid {
        tally.update(jail, request).at("the checkpoints")?;
    }
    let (changes, digest, bytes) = (tally.totals, tally.digest(), tally.rows.len() * BYTES_PER_ROW);
    TALLIES.put(repository, tally, bytes, jail.settings.limits.watch_seconds);
    Ok(is_valid.then(|| Counted { changes, digest, head: head::of_workspace(jail.settings) }))
}

/// The paths of the latest count in a session's checkpoints, sorted.
pub fn counted_paths(checkpoints: &Path) -> Vec<PathBuf> {
    let rows = Tally::default().refreshed(checkpoints).rows;
    let mut paths = Vec::from_iter(rows.keys().map(|it| OsStr::from_bytes(it).into()));
    paths.sort();
    paths
}

impl Tally {
    /// Takes in what other processes have written.
    fn refreshed(mut self, repository: &Path) -> Self {
        let file = repository.join(FILE);
        let mut records: Option<Vec<Updates>> = self.journal.read_new(&file);
        if records.is_none() {
            let (journal, rows): (_, Vec<_>) = Journal::open(&file).unwrap_or_default();
            self = Self { journal, ..Self::default() };
            rows.into_iter().for_each(|(path, row)| self.set(path, Some(row)));
            records = self.journal.read_new(&file);
        }
        records.into_iter().flatten().flatten().for_each(|(path, row)| self.set(path, row));
        self
    }

    fn set(&mut self, path: Vec<u8>, new: Option<Row>) {
        let hash = |row: &Row| {
            let bytes = postcard::to_allocvec(&(&path, row.sides)).unwrap_or_default();
            Sha1::digest(bytes).iter().fold(0, |hash: u128, byte| hash << 8 | u128::from(*byte))
        };
        let Changes { files, added, removed } = &mut self.totals;
        if let Some(old) = self.rows.remove(&path) {
            self.digest = self.digest.wrapping_sub(hash(&old));
            if let Some(lines) = old.lines {
                (*files, *added, *removed) = (*files - 1, *added - lines.0, *removed - lines.1);
            }
        }
        if let Some(new) = new {
            self.digest = self.digest.wrapping_add(hash(&new));
            if let Some(lines) = new.lines {
                (*files, *added, *removed) = (*files + 1, *added + lines.0, *removed + lines.1);
            }
            self.rows.insert(path, new);
        }
        self.span = None;
    }

    fn digest(&self) -> String {
        if self.rows.is_empty() {
            String::new()
        } else {
            hex::encode(&self.digest.to_be_bytes()[4..])
        }
    }

    fn update(&mut self, jail: &Jail, Count { spans, after }: Count) -> io::Result<()> {
        let objects = Objects::open(&jail.settings.checkpoints)?;
        let span = spans.first().filter(|_| spans.len() == 1 && after.is_none()).cloned();
        // The rows at and below these paths are worked out anew.
        let outdated = match (&self.span, &span) {
            _ if after.is_some() => Vec::new(),
            (Some((base, old)), Some((start, new))) if base == start => {
                changed_paths(&objects, Path::new(""), [Id::parse(old)?, Id::parse(new)?])?
            }
            _ => vec![PathBuf::new()],
        };
        let mut sides = BTreeMap::from_iter(
            outdated
                .iter()
                .flat_map(|path| self.paths_from(path))
                .map(|it| (it.clone(), [None; 2])),
        );
        let marks = if after.is_some() { Marks::All } else { Marks::from_iter(&outdated) };
        let changes = compare_marked(jail, &objects, &spans, Ignored::WasThere, &marks)?;
        for (path, Change { before, after: now, .. }) in
            changes.paths.into_iter().chain(changes.skipped)
        {
            let path = path.into_os_string().into_encoded_bytes();
            let as_shown =
                |side: Option<Entry>| side.filter(|it| it.is_placeholder()).or(as_in_git(side));
            let earlier = self.rows.get(&path).filter(|_| after.is_some());
            sides.insert(
                path,
                [earlier.map_or(as_shown(before), |row| row.sides[0]), as_shown(now)],
            );
        }

        sides.retain(|path, new| match self.rows.get(path) {
            Some(row) => row.sides != *new,
            None => new[0] != new[1],
        });
        let updates = threads::map_batches(&Vec::from_iter(sides), BATCH, |batch| {
            let update = |(path, sides): &(Vec<u8>, _)| Ok((path.clone(), row(&objects, *sides)?));
            batch.iter().map(update).collect::<io::Result<_>>()
        })?;
        updates.iter().cloned().for_each(|(path, row)| self.set(path, row));
        self.span = span;
        // On a full disk the count is still right.
        let record = Some(&updates).filter(|it| !it.is_empty());
        let _ = self.journal.write(&objects.folder.join(FILE), record, &self.rows);
        Ok(())
    }

    /// The paths of the rows at and below a path.
    fn paths_from(&self, path: &Path) -> impl Iterator<Item = &Vec<u8>> {
        let own = self.rows.get_key_value(path.as_os_str().as_bytes());
        let folder = path.join("").into_os_string().into_encoded_bytes();
        let below =
            self.rows.range(folder.clone()..).take_while(move |(it, _)| it.starts_with(&folder));
        own.into_iter().chain(below).map(|(path, _)| path)
    }
}

/// The paths at which two trees differ, without those below them. A folder in both is not one of them.
fn changed_paths(objects: &Objects, folder: &Path, trees: [Id; 2]) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for (name, sides) in tree::differences(objects, trees.map(Some))?.entries {
        let path = folder.join(OsStr::from_bytes(&name));
        match sides {
            [Some(old), Some(new)] if old.is_folder() && new.is_folder() => {
                paths.extend(changed_paths(objects, &path, [old.id, new.id])?);
            }
            _ => paths.push(path),
        }
    }
    Ok(paths)
}

fn row(objects: &Objects, sides: [Option<Entry>; 2]) -> io::Result<Option<Row>> {
    if sides[0] == sides[1] {
        return Ok(None);
    }
    if sides.into_iter().flatten().any(Entry::is_placeholder) {
        return Ok(Some(Row { sides, lines: None }));
    }
    let [old, new] = sides.map(|side| side.map_or(Ok(Vec::new()), |entry| objects.get(entry.id)));
    Ok(Some(Row { sides, lines: Some(count_lines(&old?, &new?)) }))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::checkpoint::testing::{change_randomly, take};
    use crate::fixture::Fixture;

    #[test]
    fn a_count_that_builds_on_the_last_one_equals_one_from_nothing() {
        for seed in 0..30 {
            let (mut fixture, mut rng) = (Fixture::new(), Rng::with_seed(seed));
            fixture.settings.limits.checkpoint_file_bytes = 500;
            change_randomly(&mut rng, &fixture.settings.root, 10);
            let (jail, base) = (fixture.jail(), take(&fixture));
            for _ in 0..8 {
                change_randomly(&mut rng, jail.root, 3);
                fixture.write(".gitignore", rng.choice(["", "", "a.txt", "/a"]).unwrap());
                let request = || Count { spans: vec![(base.clone(), take(&fixture))], after: None };
                let counted = count(&jail, request()).unwrap().unwrap();
                let stored = Tally::default().refreshed(&jail.settings.checkpoints);
                let mut fresh = Tally::default();
                let kept = std::fs::read(jail.settings.checkpoints.join(FILE)).unwrap();
                fresh.update(&jail, request()).unwrap();
                std::fs::write(jail.settings.checkpoints.join(FILE), kept).unwrap();
                assert!(stored.rows == fresh.rows, "seed {seed}");
                assert_eq!((counted.changes, counted.digest), (fresh.totals, fresh.digest()));
            }
        }
    }
}
