//! What changed between checkpoints.
//!
//! `compare` finds the changed paths, and `patch` formats one file's change for `git apply`. This
//! file splits the whole patch into pages, and `count` adds up its lines.

pub(super) mod compare;
pub(super) mod count;
mod patch;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use self::compare::{Changes, Ignored, compare, describe};
use self::patch::file_patch;
use super::idle_cache::IdleCache;
use super::storage::objects::Objects;
use super::storage::plan::read_plan;
use super::storage::tree::{Entry, as_in_git};
use crate::api::{Diff, DiffPage, ObjectName, Span};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;
use crate::git::config::GitFolders;

/// How long a reader may take between two pages before the listing is made again.
const KEPT_SECONDS: u32 = 60;
/// About what a file or a span takes in a listing.
const BYTES_PER_ITEM: usize = 150;

static LISTINGS: LazyLock<IdleCache<Listing>> = LazyLock::new(|| IdleCache::new(128 << 20));

/// One page of the patch. A file's part is split only if it does not fit on a page by itself.
pub(super) fn page(jail: &Jail, request: &Diff) -> Result<DiffPage> {
    let under = request.path.as_ref().map(|path| jail.resolve_selection(path));
    page_under(jail, &under.transpose()?.unwrap_or_default(), request).at("the checkpoints")
}

/// What the pages of one diff share. It is kept while pages are left, so that together they cost no more
/// than the whole patch.
struct Listing {
    /// The request's spans, plan and path.
    subject: (Vec<Span>, Option<ObjectName>, PathBuf),
    /// Each path with its entries before and after.
    files: Vec<(PathBuf, Option<Entry>, Option<Entry>)>,
    left_out: Vec<String>,
    style: patch::Style,
    /// The number and the patch of the file with which the next page starts.
    next: Option<(usize, String)>,
}

impl Listing {
    fn new(jail: &Jail, objects: &Objects, under: &Path, request: &Diff) -> io::Result<Self> {
        let changes = match &request.plan {
            Some(plan) => Changes::of_plan(read_plan(objects, plan)?),
            None => compare(jail, objects, &request.spans, Ignored::WasThere)?,
        };
        let left_out = changes.left_out(under);
        let files = changes.paths.into_iter();
        let files = files.map(|(path, it)| (path, as_in_git(it.before), as_in_git(it.after)));
        Ok(Self {
            subject: (request.spans.clone(), request.plan.clone(), under.into()),
            files: files.filter(|(path, old, new)| old != new && path.starts_with(under)).collect(),
            left_out,
            style: patch::Style {
                is_sha256: GitFolders::of(jail.tree).is_some_and(|git| git.uses_sha256()),
                text_only: request.text_only,
                names_only: request.names_only,
            },
            next: None,
        })
    }
}

fn page_under(jail: &Jail, under: &Path, request: &Diff) -> io::Result<DiffPage> {
    let objects = Objects::open(&jail.settings.checkpoints)?;
    let continues = |Listing { subject: (spans, plan, path), style, .. }: &Listing| {
        request.position != (0, 0)
            && (style.text_only, style.names_only) == (request.text_only, request.names_only)
            && (spans, plan, &**path) == (&request.spans, &request.plan, under)
    };
    let kept = LISTINGS.take(&objects.folder).filter(continues);
    let mut listing = kept.map_or_else(|| Listing::new(jail, &objects, under, request), Ok)?;

    let (total_files, left_out) = (listing.files.len(), listing.left_out.clone());
    let mut page = DiffPage { total_files, left_out, ..DiffPage::default() };
    let (first, mut offset) = request.position;
    for (number, (path, before, after)) in listing.files.iter().enumerate().skip(first) {
        let text = match listing.next.take() {
            Some((next, text)) if next == number => text,
            _ => file_patch(&objects, listing.style, path, *before, *after)?,
        };
        let (rest, room) =
            (text.get(offset..).unwrap_or_default(), jail.result_bytes - page.patch.len());
        let shown = match rest.len() > room {
            false => rest.len(),
            true if !page.patch.is_empty() => 0,
            true => {
                let max = rest.floor_char_boundary(room);
                rest[..max].rfind('\n').map_or(max, |newline| newline + 1)
            }
        };
        page.files.extend(describe(path, *before, *after).filter(|_| offset == 0 && shown > 0));
        page.patch += &rest[..shown];
        if shown < rest.len() {
            (page.next, listing.next) = (Some((number, offset + shown)), Some((number, text)));
            break;
        }
        offset = 0;
    }
    if let Some((_, text)) = &listing.next {
        let bytes = text.len() + (total_files + request.spans.len()) * BYTES_PER_ITEM;
        LISTINGS.put(&objects.folder, listing, bytes, KEPT_SECONDS);
    }
    Ok(page)
}

#[cfg(test)]
mod tests;
