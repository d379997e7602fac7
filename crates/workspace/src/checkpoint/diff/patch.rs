//! Formatting one file's change as a patch that `git apply` accepts.

use std::io::{self, Write as _};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha2::{Digest, Sha256};
use wharfd_protocol::line_diff;

use crate::checkpoint::storage::Kind;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::tree::Entry;

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub is_sha256: bool,
    pub text_only: bool,
    pub names_only: bool,
}

pub(super) fn file_patch(
    objects: &Objects,
    style: Style,
    path: &Path,
    before: Option<Entry>,
    after: Option<Entry>,
) -> io::Result<String> {
    let [a, b] = ["a/", "b/"].map(|prefix| quoted(prefix, path));
    let mut text = format!("diff --git {a} {b}\n");
    match (before, after) {
        (Some(old), Some(new)) if old.is_link() != new.is_link() => {
            return Ok(file_patch(objects, style, path, before, None)?
                + &file_patch(objects, style, path, None, after)?);
        }
        (Some(old), Some(new)) if old.mode != new.mode => {
            text += &format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode)
        }
        (Some(old), None) => text += &format!("deleted file mode {:o}\n", old.mode),
        (None, Some(new)) => text += &format!("new file mode {:o}\n", new.mode),
        _ => {}
    }
    if style.names_only || before.map(|entry| entry.id) == after.map(|entry| entry.id) {
        return Ok(text);
    }
    let content = |side: Option<Entry>| side.map_or(Ok(Vec::new()), |entry| objects.get(entry.id));
    let (old, new) = (content(before)?, content(after)?);
    let texts = as_text(&old).zip(as_text(&new));
    // Git requires full ids in a binary patch.
    let [from, to] = [(before, &old), (after, &new)].map(|(entry, content)| {
        let id = git_id(entry, content, style.is_sha256);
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
            text += &line_diff::with_names(
                &label(before, a),
                &label(after, b),
                line_diff::hunks(old, new),
            );
        }
        None if style.text_only => text += &format!("Binary files {a} and {b} differ\n"),
        None => binary(&new, &mut text)?,
    }
    Ok(text)
}

/// The id that the content would have in the workspace's repository, or zeros for a missing file.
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

/// A result is JSON, so content that is not UTF-8 must be sent as a binary patch.
fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// How many lines the patch for this change adds, and how many it removes. A binary file has no lines.
pub(super) fn count_lines(old: &[u8], new: &[u8]) -> (u64, u64) {
    as_text(old).zip(as_text(new)).map_or((0, 0), |(old, new)| line_diff::count_lines(old, new))
}

/// Appends a binary patch: the whole new content, deflated, in git's base 85.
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

/// The path with its prefix, in quotes and with octal escapes if it has special characters.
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
