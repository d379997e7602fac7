//! Turning text back into the bytes of the file that it was read from.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use wharfd_protocol::WorkspacePath;

use super::read::{BLOCK_BYTES, LARGEST_WHOLE_FILE, marked_name, read_whole, text_encoding};
use crate::error::{ErrorKind, IoContext, Result};

/// `text` is UTF-8, apart from bytes that a UTF-8 file had before.
pub(crate) fn encode(text: &[u8], encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_8 {
        return text.to_vec();
    }
    let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
    String::from_utf8_lossy(text).encode_utf16().flat_map(bytes).collect()
}

/// The bytes that replace `file` so that it reads as `text`. This undoes what reading does: the
/// encoding and the byte order mark are the file's, and so are the bytes that showed as U+FFFD.
pub(crate) fn encode_like(
    mut file: std::fs::File,
    path: &WorkspacePath,
    text: &str,
) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    file.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut head).at(path)?;
    let Ok((encoding, bom)) = text_encoding(&head, path) else { return Ok(text.into()) };
    let (bom, body) = head.split_at(bom);
    // A caller may send the mark along, which must not double it.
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
        Some((encoding, _)) => marked_name(encoding),
        None => "not UTF-8".into(),
    })
}

/// The number of the first line of `text` that is neither ASCII nor a line of `before`.
fn new_line_outside_ascii(before: &str, text: &str) -> Option<usize> {
    let known: HashSet<_> = before.lines().filter(|line| !line.is_ascii()).collect();
    text.lines().position(|line| !line.is_ascii() && !known.contains(line)).map(|index| index + 1)
}

/// Gives each line of `text` that has U+FFFD the bytes of the stored line that reads the same.
/// `None` if there is no such line, or several that differ.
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
