//! Which of a clone's changes an apply has yet to make.

use std::io;
use std::path::{Path, PathBuf};

use super::merge::merge;
use crate::api::{Merge, ObjectName, Span};
use crate::checkpoint::diff::compare::{Change, Changes, Ignored, compare};
use crate::checkpoint::disk::read::{OnDisk, read_entry};
use crate::checkpoint::storage::Id;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::tree::{self, Entry, as_in_git, non_folder};
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::jail::Jail;

pub(super) struct Pending {
    /// From the clone as the source has it, to the clone as it is.
    pub span: Span,
    /// The paths that were asked for, if not all.
    only: Option<Vec<PathBuf>>,
    /// Applied earlier, taken back in the source since, and not asked for again.
    pub discarded: Vec<PathBuf>,
}

impl Pending {
    pub fn new(
        clone: &Jail,
        source: &Jail,
        objects: &mut Objects,
        request: &Merge,
    ) -> Result<Self> {
        let only = request
            .only
            .as_ref()
            .map(|paths| paths.iter().map(|it| clone.resolve_selection(it)).collect());
        let only = only.transpose()?;
        let mut pending = Self { span: request.span.clone(), only, discarded: Vec::new() };
        pending.check_paths(clone, objects)?;
        if let Some(earlier) = &request.earlier {
            pending.skip_applied(clone, source, objects, earlier).at("the checkpoints")?;
        }
        Ok(pending)
    }

    pub fn is_wanted(&self, path: &Path) -> bool {
        self.only.as_ref().is_none_or(|only| only.iter().any(|wanted| path.starts_with(wanted)))
    }

    /// Leaves only the wanted paths in `changes`, with the folders above them. Returns where the next
    /// apply is to start, unless all paths are wanted.
    pub fn select(&self, objects: &mut Objects, changes: &mut Changes) -> io::Result<Option<Id>> {
        let Some(only) = &self.only else { return Ok(None) };
        changes.paths.retain(|path, change| {
            let is_above = || only.iter().any(|wanted| wanted.starts_with(path));
            self.is_wanted(path) || (change.after.is_some_and(Entry::is_folder) && is_above())
        });
        changes.skipped.retain(|(path, _)| self.is_wanted(path));
        changes.ignored.retain(|path| self.is_wanted(path));
        let files = changes.paths.iter().map(|(path, change)| (&**path, non_folder(change.after)));
        tree::with_files(objects, Id::parse(&self.span.0)?, &Vec::from_iter(files)).map(Some)
    }

    /// A path that the session has not changed is probably misspelt.
    fn check_paths(&self, clone: &Jail, objects: &Objects) -> Result<()> {
        let Some(only) = &self.only else { return Ok(()) };
        let all = compare(clone, objects, std::slice::from_ref(&self.span), Ignored::WasMissing);
        let Changes { paths, skipped, ignored } = all.at("the checkpoints")?;
        let changed = || paths.keys().chain(skipped.iter().map(|(path, _)| path)).chain(&ignored);
        match only.iter().find(|wanted| !changed().any(|path| path.starts_with(wanted))) {
            None => Ok(()),
            Some(path) => Err(ErrorKind::NotFound.because(format!(
                "Nothing was changed. The session has no change at {path:?}. session_diff lists its changes."
            ))),
        }
    }

    fn skip_applied(
        &mut self,
        clone: &Jail,
        source: &Jail,
        objects: &mut Objects,
        (old_base, applied): &Span,
    ) -> io::Result<()> {
        let base = self.span.0.clone();
        let applied = carry_over(clone, objects, (old_base.clone(), base.clone()), applied)?;
        let mut again = Vec::new();
        let done = compare(clone, objects, &[(base, applied.clone())], Ignored::WasMissing)?.paths;
        for (path, Change { before, after, .. }) in &done {
            let in_source = match read_entry(source, path) {
                OnDisk::Entry(entry, _) => Some(entry),
                _ => None,
            };
            let [before_in_git, after, in_source] = [*before, *after, in_source].map(as_in_git);
            if before_in_git == after || in_source != before_in_git {
                continue;
            }
            match self.only.is_some() && self.is_wanted(path) {
                true => again.push((&**path, non_folder(*before))),
                false => self.discarded.push(path.clone()),
            }
        }
        self.span.0 = match again.is_empty() {
            true => applied,
            false => tree::with_files(objects, Id::parse(&applied)?, &again)?.name(),
        };
        objects.sync()
    }
}

/// `applied` with the changes by which the base has `moved` since. Those are not the session's to apply.
fn carry_over(
    clone: &Jail,
    objects: &mut Objects,
    moved: Span,
    applied: &str,
) -> io::Result<ObjectName> {
    let root = Id::parse(applied)?;
    let Changes { mut paths, skipped, .. } = compare(clone, objects, &[moved], Ignored::WasThere)?;
    paths.extend(skipped);
    let mut files = Vec::new();
    for (path, Change { before, after, .. }) in &paths {
        let (before, after) = (non_folder(*before), non_folder(*after));
        let own = non_folder(tree::look_up(objects, root, path)?);
        let new = match (before, after, own) {
            _ if own == before => after,
            (Some(before), Some(after), Some(own)) if own.is_file() => {
                let bytes = objects.get(own.id)?;
                merge(objects, before, after, own, &bytes)?.or(Some(own))
            }
            _ => own,
        };
        if new != own {
            files.push((&**path, new));
        }
    }
    let tree = if files.is_empty() { root } else { tree::with_files(objects, root, &files)? };
    objects.sync().map(|()| tree.name())
}
