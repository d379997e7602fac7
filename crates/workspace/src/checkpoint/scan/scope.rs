//! Which paths a checkpoint looks at, and which ignored paths it includes.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use wharfd_protocol::WorkspacePath;

use super::failure_times::FailureTimes;
use super::node::Node;
use crate::api::{CatchUp, Checkpoint};
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::plan::{Step, read_plan};
use crate::checkpoint::storage::tree::{Entry, non_folder};
use crate::checkpoint::storage::{Id, Kind};
use crate::fs::jail::Jail;

#[derive(Default)]
pub(super) struct Scope {
    /// The paths to look at, if the others are to be taken as unchanged.
    pub only: Option<Vec<PathBuf>>,
    pub includes_ignored: bool,
    /// Set for the scan that prepares the first checkpoint.
    pub is_provisional: bool,
    /// The paths that Wharf itself writes.
    written: BTreeSet<PathBuf>,
    /// Ignored paths that are left out again, although the last checkpoint included them.
    pub forgotten: BTreeSet<PathBuf>,
    /// What a plan wrote at each file's path. This is recorded instead of what is on disk, because
    /// any difference is someone else's change.
    pub outcomes: HashMap<PathBuf, Option<Entry>>,
    /// Set for a checkpoint that catches up on failed ones.
    pub failure_times: Option<FailureTimes>,
}

impl Scope {
    pub fn of(jail: &Jail, checkpoints: &Path, request: &Checkpoint) -> io::Result<Self> {
        let writing = |paths: Vec<PathBuf>| Self {
            written: paths.iter().cloned().collect(),
            only: Some(paths),
            ..Self::default()
        };
        Ok(match request {
            Checkpoint::Whole => Self::default(),
            Checkpoint::Everything => Self { includes_ignored: true, ..Self::default() },
            Checkpoint::Paths(paths) => {
                writing(paths.iter().flat_map(|path| written_through(jail, path)).collect())
            }
            Checkpoint::Plan(name) => {
                let steps = read_plan(&Objects::open(checkpoints)?, name)?;
                let files = steps.iter().filter(|step| non_folder(step.to.or(step.from)).is_some());
                Self {
                    outcomes: files.map(|step| (step.path().into(), step.to)).collect(),
                    ..writing(steps.iter().map(path_of).collect())
                }
            }
            Checkpoint::OfNeighbour { folder, checkpoints, scope } => {
                let other = jail.elsewhere(folder).map_err(io::Error::other)?;
                let theirs = Self::of(&other, checkpoints, scope)?.only.unwrap_or_default();
                let theirs: Vec<_> = theirs.iter().map(|path| folder.join(path)).collect();
                let inside = theirs.iter().filter_map(|path| path.strip_prefix(jail.root).ok());
                let is_part = !theirs.iter().any(|path| jail.root.starts_with(path));
                Self { only: is_part.then(|| inside.map(Into::into).collect()), ..Self::default() }
            }
        })
    }

    /// `latest` is the root of the latest checkpoint.
    pub fn catching_up(jail: &Jail, latest: &Node, CatchUp(paths): CatchUp) -> Self {
        let (mut failure_times, mut written, mut is_whole) =
            (FailureTimes::default(), BTreeSet::new(), false);
        for (path, time) in paths {
            if path.0 == "." {
                is_whole = true;
                failure_times.add(PathBuf::new(), time);
                continue;
            }
            let mut paths = written_through(jail, &path);
            // A link that has changed is itself the change, and nothing was written through it.
            if let Ok(link) = jail.resolve_entry(&path)
                && is_new_link(jail, latest, &link)
            {
                paths = vec![link];
            }
            for path in paths {
                failure_times.add(path.clone(), time);
                written.insert(path);
            }
        }
        let only = (!is_whole).then(|| written.iter().cloned().collect());
        Self { only, written, failure_times: Some(failure_times), ..Self::default() }
    }

    pub fn provisional(includes_ignored: bool) -> Self {
        Self { is_provisional: true, includes_ignored, ..Self::default() }
    }

    /// Looks at the paths in `only`, and stops including the ignored ones in `forgotten`.
    pub fn forgetting(only: Vec<PathBuf>, forgotten: BTreeSet<PathBuf>) -> Self {
        Self { only: Some(only), forgotten, ..Self::default() }
    }

    /// The names in a folder at or below which Wharf writes.
    pub fn written_in(&self, folder: &Path) -> impl Iterator<Item = Vec<u8>> {
        let after = self.written.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        let below = after.map_while(move |path| path.strip_prefix(folder).ok()?.iter().next());
        below.map(|name| name.as_encoded_bytes().into())
    }

    /// Whether Wharf writes this file, or a file in this folder. A folder that is moved or deleted
    /// as a whole does not count, since it may be `node_modules`.
    pub fn writes(&self, path: &Path, is_folder: bool) -> bool {
        let start = if is_folder { Bound::Excluded(path) } else { Bound::Included(path) };
        let mut from_here = self.written.range::<Path, _>((start, Bound::Unbounded));
        from_here.next().is_some_and(|written| written.starts_with(path))
    }
}

/// What a file tool may write when it names `path`: a symlink's target, and the symlink itself.
fn written_through(jail: &Jail, path: &WorkspacePath) -> Vec<PathBuf> {
    let both = [jail.resolve(path), jail.resolve_entry(path)];
    both.into_iter().flatten().filter(|path| path.file_name().is_some()).collect()
}

fn is_new_link(jail: &Jail, latest: &Node, path: &Path) -> bool {
    rustix::fs::readlinkat(&jail.dir, path, Vec::new()).is_ok_and(|target| {
        latest.find(path).is_none_or(|old| old.entry.id != Id::of(Kind::Blob, target.as_bytes()))
    })
}

/// The path to scan for a step. A folder may contain other people's changes, so the scan must visit
/// the folder but nothing in it. A child named NUL does that, because no real name contains one.
fn path_of(step: &Step) -> PathBuf {
    let is_folder = [step.from, step.to].into_iter().flatten().any(Entry::is_folder);
    if is_folder { step.path().join("\0") } else { step.path().into() }
}
