//! What changed between checkpoints.
//!
//! `compare` finds the changed paths, and `patch` formats one file's change for `git apply`. This
//! file splits the whole patch into pages, and `count` adds up its lines.

pub(super) mod compare;
pub(super) mod count;
mod patch;

use std::io;
use std::path::Path;

use self::compare::{Changes, Ignored, compare, describe};
use self::patch::file_patch;
use super::storage::objects::Objects;
use super::storage::plan::read_plan;
use super::storage::tree::as_in_git;
use crate::api::{Diff, DiffPage};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;
use crate::git::config::GitFolders;

/// One page of the patch. A file's part is split only if it does not fit on a page by itself.
pub(super) fn page(jail: &Jail, request: &Diff) -> Result<DiffPage> {
    let under =
        request.path.as_ref().map(|path| jail.resolve_entry(path).or_else(|_| jail.resolve(path)));
    page_under(jail, &under.transpose()?.unwrap_or_default(), request).at("the checkpoints")
}

fn page_under(jail: &Jail, under: &Path, request: &Diff) -> io::Result<DiffPage> {
    let objects = Objects::open(&jail.settings.checkpoints)?;
    let changes = match &request.plan {
        Some(plan) => Changes::of_plan(read_plan(&objects, plan)?),
        None => compare(jail, &objects, &request.spans, Ignored::WasThere)?,
    };
    let is_sha256 = GitFolders::of(jail.tree).is_some_and(|git| git.uses_sha256());
    let files = changes
        .paths
        .iter()
        .map(|(path, change)| (path, as_in_git(change.before), as_in_git(change.after)));
    let files: Vec<_> =
        files.filter(|(path, before, after)| before != after && path.starts_with(under)).collect();

    let (total_files, left_out) = (files.len(), changes.left_out(under));
    let mut page = DiffPage { total_files, left_out, ..DiffPage::default() };
    let (first, mut offset) = request.position;
    for (number, (path, before, after)) in files.into_iter().enumerate().skip(first) {
        let text = file_patch(&objects, is_sha256, path, before, after)?;
        let rest = text.get(offset..).unwrap_or_default();
        let room = jail.result_bytes - page.patch.len();
        if rest.len() > room && !page.patch.is_empty() {
            page.next = Some((number, 0));
            break;
        }
        page.files.extend(describe(path, before, after).filter(|_| offset == 0));
        if rest.len() > room {
            let max = rest.floor_char_boundary(room);
            page.patch += &rest[..rest[..max].rfind('\n').map_or(max, |newline| newline + 1)];
            page.next = Some((number, offset + page.patch.len()));
            break;
        }
        page.patch += rest;
        offset = 0;
    }
    Ok(page)
}

#[cfg(test)]
mod tests;
