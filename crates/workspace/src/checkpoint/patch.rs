//! Changes as a patch that `git apply` takes, a page at a time.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha2::{Digest, Sha256};
use similar::{Algorithm, ChangeTag};

use super::compare::{Ignored, compare, describe, leaf};
use super::objects::{Kind, Objects};
use super::scan;
use super::tree::Entry;
use crate::api::{Diff, DiffPage};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;
use crate::git::config::GitFolders;

const CONTEXT: usize = 3;
/// With more lines on both sides than this between their common ends, a file is shown as
/// rewritten. A time limit would make the pages of one patch disagree.
const MOST_COMPARED: usize = 20_000;

pub(crate) fn diff(jail: &Jail, request: Diff) -> Result<DiffPage> {
    if request.unrecorded {
        let unrecorded = scan::unrecorded(jail).at("the checkpoints")?;
        return Ok(DiffPage { unrecorded, ..DiffPage::default() });
    }
    let under =
        request.path.as_ref().map(|path| jail.resolve_entry(path).or_else(|_| jail.resolve(path)));
    page(jail, &under.transpose()?.unwrap_or_default(), &request).at("the checkpoints")
}

fn page(jail: &Jail, under: &Path, request: &Diff) -> io::Result<DiffPage> {
    let objects = Objects::open(&jail.settings.checkpoints)?;
    let changes = compare(jail, &objects, &request.spans, Ignored::WasThere)?;
    let is_sha256 = GitFolders::of(jail.tree).is_some_and(|git| git.uses_sha256());
    let in_git =
        |entry: Option<Entry>| leaf(entry).map(|entry| Entry { mode: entry.git_mode(), ..entry });
    let files = changes
        .paths
        .iter()
        .map(|(path, change)| (path, in_git(change.before), in_git(change.after)));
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
            let most = rest.floor_char_boundary(room);
            page.patch += &rest[..rest[..most].rfind('\n').map_or(most, |newline| newline + 1)];
            page.next = Some((number, offset + page.patch.len()));
            break;
        }
        page.patch += rest;
        offset = 0;
    }
    Ok(page)
}

fn file_patch(
    objects: &Objects,
    is_sha256: bool,
    path: &Path,
    before: Option<Entry>,
    after: Option<Entry>,
) -> io::Result<String> {
    let [a, b] = ["a/", "b/"].map(|prefix| quoted(prefix, path));
    let mut text = format!("diff --git {a} {b}\n");
    match (before, after) {
        (Some(old), Some(new)) if old.is_link() != new.is_link() => {
            return Ok(file_patch(objects, is_sha256, path, before, None)?
                + &file_patch(objects, is_sha256, path, None, after)?);
        }
        (Some(old), Some(new)) if old.mode != new.mode => {
            text += &format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode)
        }
        (Some(old), None) => text += &format!("deleted file mode {:o}\n", old.mode),
        (None, Some(new)) => text += &format!("new file mode {:o}\n", new.mode),
        _ => {}
    }
    if before.map(|entry| entry.id) == after.map(|entry| entry.id) {
        return Ok(text);
    }
    let content = |side: Option<Entry>| side.map_or(Ok(Vec::new()), |entry| objects.get(entry.id));
    let (old, new) = (content(before)?, content(after)?);
    let texts = as_text(&old).zip(as_text(&new));
    // Git wants a binary file's ids in full.
    let [from, to] = [(before, &old), (after, &new)].map(|(entry, content)| {
        let id = git_id(entry, content, is_sha256);
        if texts.is_some() { id[..7].to_owned() } else { id }
    });
    let same_mode = before.zip(after).filter(|(old, new)| old.mode == new.mode);
    text += &format!(
        "index {from}..{to}{}\n",
        same_mode.map_or(String::new(), |(it, _)| format!(" {:o}", it.mode))
    );
    match texts {
        Some(("", "")) => {}
        Some((old, new)) => {
            let tab = if a.contains(' ') { "\t" } else { "" };
            let label = |side: Option<Entry>, name| {
                side.map_or("/dev/null".into(), |_| format!("{name}{tab}"))
            };
            text += &format!("--- {}\n+++ {}\n", label(before, a), label(after, b));
            hunks(old, new, &mut text);
        }
        None => binary(&new, &mut text)?,
    }
    Ok(text)
}

/// A content's id in the workspace's repository, or zeros for a file that is not there.
fn git_id(entry: Option<Entry>, content: &[u8], is_sha256: bool) -> String {
    match (entry, is_sha256) {
        (None, false) => "0".repeat(40),
        (None, true) => "0".repeat(64),
        (Some(entry), false) => entry.id.name(),
        (Some(_), true) => {
            let header = Kind::Blob.header(content.len());
            hex::encode(Sha256::new().chain_update(header).chain_update(content).finalize())
        }
    }
}

/// A result is JSON, so what is not UTF-8 can only travel as binary.
fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

fn hunks(old: &str, new: &str, text: &mut String) {
    let [old, new] = [old, new].map(|side| side.split_inclusive('\n').collect::<Vec<_>>());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail =
        old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let operations = if old.len().min(new.len()) - head - tail > MOST_COMPARED
        && differs_throughout(&old, &new)
    {
        vec![similar::DiffOp::Replace {
            old_index: 0,
            old_len: old.len(),
            new_index: 0,
            new_len: new.len(),
        }]
    } else {
        similar::capture_diff_slices(Algorithm::Myers, &old, &new)
    };
    for group in similar::group_diff_ops(operations, CONTEXT) {
        let _ = writeln!(text, "{}", similar::udiff::UnifiedHunkHeader::new(&group));
        for change in group.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            text.push(match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            });
            *text += change.value();
            if !change.value().ends_with('\n') {
                *text += "\n\\ No newline at end of file\n";
            }
        }
    }
}

/// Whether so few neighbouring lines are still neighbours that the shortest diff is slow to find.
fn differs_throughout(old: &[&str], new: &[&str]) -> bool {
    let pairs: std::collections::HashSet<_> = old.windows(2).collect();
    new.windows(2).filter(|pair| !pairs.contains(pair)).count() > MOST_COMPARED / 4
}

/// The whole new content, deflated, in git's base 85.
fn binary(content: &[u8], text: &mut String) -> io::Result<()> {
    const DIGITS: &[u8] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(content)?;
    *text += &format!("GIT binary patch\nliteral {}\n", content.len());
    for line in deflated.finish()?.chunks(52) {
        text.push(DIGITS[9 + line.len()].into());
        for group in line.chunks(4) {
            let number =
                (0..4).fold(0, |number, at| number << 8 | u32::from(*group.get(at).unwrap_or(&0)));
            text.extend(
                (0..5)
                    .rev()
                    .map(|place| char::from(DIGITS[(number / 85u32.pow(place) % 85) as usize])),
            );
        }
        text.push('\n');
    }
    text.push('\n');
    Ok(())
}

fn quoted(prefix: &str, path: &Path) -> String {
    let is_plain = |c: char| !c.is_control() && c != '"' && c != '\\';
    if let Some(plain) = path.to_str().filter(|text| text.chars().all(is_plain)) {
        return format!("{prefix}{plain}");
    }
    let escaped = path.as_os_str().as_bytes().iter().map(|byte| match char::from(*byte) {
        plain if plain.is_ascii() && is_plain(plain) => plain.to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{prefix}{}\"", escaped.collect::<String>())
}
