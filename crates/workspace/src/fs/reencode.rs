//! Encodes the new content of a file in the same way as its old content.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use wharfd_protocol::WorkspacePath;

use super::encoding::{BLOCK_BYTES, detect_encoding, encode, name_with_bom};
use super::read::{LARGEST_WHOLE_FILE, read_whole};
use crate::error::{ErrorKind, IoContext, Result};

/// Returns the bytes that must replace `file` for it to read as `text`. They keep the file's
/// encoding, its byte order mark, and the invalid bytes that a read shows as U+FFFD.
pub(crate) fn encode_like(
    mut file: std::fs::File,
    path: &WorkspacePath,
    text: &str,
) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    file.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut head).at(path)?;
    let Ok((encoding, bom)) = detect_encoding(&head, path) else { return Ok(text.into()) };
    let (bom, body) = head.split_at(bom);
    // The caller may include the byte order mark in the text, and it must not be written twice.
    let reads_with_mark = encoding.decode_without_bom_handling(body).0.starts_with('\u{feff}');
    let unmarked = text.strip_prefix('\u{feff}').filter(|_| !bom.is_empty() && !reads_with_mark);
    let text = unmarked.unwrap_or(text);
    if !text.contains(char::REPLACEMENT_CHARACTER) {
        return Ok([bom, &encode(text.as_bytes(), encoding)].concat());
    }

    let stored = read_whole(file, path, LARGEST_WHOLE_FILE)?;
    let body = stored.get(bom.len()..).unwrap_or_default();
    let body = match encoding.decode_without_bom_handling(body) {
        (_, false) => Some(encode(text.as_bytes(), encoding)),
        (shown, true) if shown == text => Some(body.to_vec()),
        (shown, true) if encoding == UTF_8 => {
            let restored = restore_lines(body, text);
            if let (Some(_), Some(line)) = (&restored, new_line_outside_ascii(&shown, text)) {
                return Err(ErrorKind::NotText.because(format!(
                    "{path} has bytes that are not UTF-8, and line {line} of this content would \
                     put UTF-8 beside them, so nothing was written. Keep the changed lines to \
                     ASCII, or replace every U+FFFD with the character it stands for, or first \
                     convert the file to UTF-8 with iconv in run_command."
                )));
            }
            restored
        }
        _ => None,
    };
    body.map(|body| [bom, &body].concat()).ok_or_else(|| {
        ErrorKind::NotText.because(format!(
            "{path} has bytes that are not {}, which read_file shows as U+FFFD. This content would \
             lose them, so nothing was written. Leave those lines as they are, or use edit_file on \
             the text beside those bytes.",
            encoding.name()
        ))
    })
}

/// Names the encoding that [`encode_like`] kept, if that made `bytes` differ from `text`.
pub(crate) fn kept_encoding(bytes: &[u8], text: &str) -> Option<String> {
    (bytes != text.as_bytes()).then(|| match Encoding::for_bom(bytes) {
        Some((encoding, _)) => name_with_bom(encoding),
        None => "not UTF-8".into(),
    })
}

/// The number of the first line of `text` that is neither ASCII nor a line of `before`.
fn new_line_outside_ascii(before: &str, text: &str) -> Option<usize> {
    let known: HashSet<_> = before.lines().filter(|line| !line.is_ascii()).collect();
    text.lines().position(|line| !line.is_ascii() && !known.contains(line)).map(|index| index + 1)
}

/// Replaces each line of `text` that contains U+FFFD with the stored line that reads the same.
/// Returns `None` if there is no such line, or if there are several with different bytes.
fn restore_lines(stored: &[u8], text: &str) -> Option<Vec<u8>> {
    let mut originals = HashMap::new();
    for line in stored.split(|byte| *byte == b'\n') {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let shown = UTF_8.decode_without_bom_handling(line).0;
        if shown.contains(char::REPLACEMENT_CHARACTER) {
            originals.entry(shown).or_insert(Some(line)).take_if(|other| *other != line);
        }
    }
    let mut bytes = Vec::with_capacity(text.len());
    for whole in text.split_inclusive('\n') {
        let line = whole.strip_suffix('\n').unwrap_or(whole);
        let line = line.strip_suffix('\r').unwrap_or(line);
        let is_lossy = line.contains(char::REPLACEMENT_CHARACTER);
        bytes.extend(if is_lossy { (*originals.get(line)?)? } else { line.as_bytes() });
        bytes.extend(&whole.as_bytes()[line.len()..]);
    }
    Some(bytes)
}
