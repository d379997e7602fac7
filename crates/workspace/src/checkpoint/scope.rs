//! Which paths a checkpoint looks at, and which it holds although they are ignored.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::compare::leaf;
use super::cutoffs::Cutoffs;
use super::objects::Objects;
use super::plan::{Step, steps};
use super::tree::Entry;
use crate::api::{CatchUp, Checkpoint};
use crate::fs::jail::Jail;

#[derive(Default)]
pub(super) struct Scope {
    /// The paths to look at, or `None` for all. The rest is taken to be as it was.
    pub only: Option<Vec<PathBuf>>,
    pub holds_ignored: bool,
    /// The paths that Wharf itself writes.
    written: BTreeSet<PathBuf>,
    /// Paths that are not held merely because the last checkpoint held them.
    pub released: BTreeSet<PathBuf>,
    /// What a plan has left at its files' paths. It is recorded in place of what is there, because
    /// any difference is someone else's change.
    pub outcomes: HashMap<PathBuf, Option<Entry>>,
    /// Set for a checkpoint that makes up for failed ones.
    pub cutoffs: Option<Cutoffs>,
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
            Checkpoint::Everything => Self { holds_ignored: true, ..Self::default() },
            Checkpoint::Paths(paths) => {
                let both = paths.iter().flat_map(|it| [jail.resolve(it), jail.resolve_entry(it)]);
                writing(both.flatten().filter(|path| path.file_name().is_some()).collect())
            }
            Checkpoint::Plan(name) => {
                let steps = steps(&Objects::open(checkpoints)?, name)?;
                let files = steps.iter().filter(|step| leaf(step.to.or(step.from)).is_some());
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

    pub fn making_up(jail: &Jail, CatchUp(paths): CatchUp) -> Self {
        let (mut cutoffs, mut written, mut is_whole) = (Cutoffs::default(), BTreeSet::new(), false);
        for (path, time) in paths {
            if path.0 == "." {
                is_whole = true;
                cutoffs.add(PathBuf::new(), time);
                continue;
            }
            let both = [jail.resolve(&path), jail.resolve_entry(&path)];
            for path in both.into_iter().flatten().filter(|path| path.file_name().is_some()) {
                cutoffs.add(path.clone(), time);
                written.insert(path);
            }
        }
        let only = (!is_whole).then(|| written.iter().cloned().collect());
        Self { only, written, cutoffs: Some(cutoffs), ..Self::default() }
    }

    /// Lets go of these paths, and looks at no others.
    pub fn releasing(only: Vec<PathBuf>, released: BTreeSet<PathBuf>) -> Self {
        Self { only: Some(only), released, ..Self::default() }
    }

    /// The names in a folder at or below which Wharf writes.
    pub fn written_in(&self, folder: &Path) -> impl Iterator<Item = Vec<u8>> {
        let after = self.written.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        let below = after.map_while(move |path| path.strip_prefix(folder).ok()?.iter().next());
        below.map(|name| name.as_encoded_bytes().into())
    }

    /// Whether Wharf writes this file, or a file in this folder. A folder that is moved or deleted as
    /// a whole does not count, since it may be `node_modules`.
    pub fn writes(&self, path: &Path, is_folder: bool) -> bool {
        let start = if is_folder { Bound::Excluded(path) } else { Bound::Included(path) };
        let mut from_here = self.written.range::<Path, _>((start, Bound::Unbounded));
        from_here.next().is_some_and(|written| written.starts_with(path))
    }
}

/// A folder may hold what others have changed. No name has a NUL, so a path that ends in one makes
/// the scan visit the folder and nothing in it.
fn path_of(step: &Step) -> PathBuf {
    let is_folder = [step.from, step.to].into_iter().flatten().any(Entry::is_folder);
    if is_folder { step.path().join("\0") } else { step.path().into() }
}
