//! Turning text back into the bytes of the file that it was read from.

use std::collections::HashMap;
use std::io::Read;

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use crate::error::IoContext;
use crate::read::{LARGEST_WHOLE_FILE, read_whole, text_encoding};
use crate::{ErrorKind, Result, WorkspacePath};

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
    file.by_ref().take(8192).read_to_end(&mut head).at(path)?;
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
        _ if encoding == UTF_8 => restore_lines(body, text),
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
