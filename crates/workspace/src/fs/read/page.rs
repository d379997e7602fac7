//! Cuts a text file into pages, at line ends where possible and otherwise between characters.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use wharfd_protocol::text::character_start;
use wharfd_protocol::tools::{FileContent, ReadFile};

use crate::error::{ErrorKind, IoContext, Result};

/// Returns one page of at most `budget` bytes. A cursor is the position in the file at which the
/// next page starts.
pub(super) fn page(
    mut text: impl BufRead + Seek,
    encoding: &'static Encoding,
    bom_bytes: u64,
    request: &ReadFile,
    budget: usize,
) -> Result<FileContent> {
    let path = &request.path;
    let mut start = bom_bytes;
    if let Some(cursor) = &request.cursor {
        start = cursor.strip_prefix("b").and_then(|at| at.parse().ok()).ok_or_else(|| {
            ErrorKind::Invalid
                .because("cursor is not a next_cursor of read_file. Use offset for a line.")
        })?;
        text.seek(SeekFrom::Start(start)).at(path)?;
    } else {
        text.consume(bom_bytes as usize);
        for line in 1..request.offset.unwrap_or(1) {
            let skipped = skip_line(&mut text, encoding).at(path)?;
            if text.fill_buf().at(path)?.is_empty() {
                let lines = line - u64::from(skipped == 0);
                let message = format!("offset is past the end: {path} has {lines} lines.");
                return Err(ErrorKind::Invalid.because(message));
            }
            start += skipped as u64;
        }
    }

    let mut bytes = Vec::with_capacity(8192);
    // Read enough to exceed the budget after conversion to UTF-8, even if a surrogate pair is cut.
    let max_bytes = if encoding == UTF_8 { budget + 1 } else { 2 * budget + 4 };
    text.take(max_bytes as u64).read_to_end(&mut bytes).at(path)?;
    if encoding != UTF_8 {
        bytes = encoding.decode_without_bom_handling(&bytes).0.into_owned().into();
    }
    let last_line = request.limit.map(|limit| limit.saturating_sub(1) as usize);
    let end = match last_line.and_then(|line| memchr::memchr_iter(b'\n', &bytes).nth(line)) {
        Some(newline) if newline < budget => newline + 1,
        _ if bytes.len() <= budget => bytes.len(),
        _ => memchr::memrchr(b'\n', &bytes[..budget])
            .map_or_else(|| character_start(&bytes, budget), |newline| newline + 1),
    };
    let (content, is_malformed) = UTF_8.decode_without_bom_handling(&bytes[..end]);
    let stored = if encoding == UTF_8 { end } else { 2 * content.encode_utf16().count() };
    Ok(FileContent {
        content: content.into_owned(),
        encoding: is_malformed.then(|| "not UTF-8".into()),
        next_cursor: (end < bytes.len()).then(|| format!("b{}", start + stored as u64)),
        ..FileContent::default()
    })
}

/// Returns the length of the skipped line in bytes.
fn skip_line(text: &mut impl BufRead, encoding: &'static Encoding) -> io::Result<usize> {
    if encoding == UTF_8 {
        return text.skip_until(b'\n');
    }
    let newline = if encoding == UTF_16LE { *b"\n\0" } else { *b"\0\n" };
    let (mut unit, mut skipped) = ([0; 2], 0);
    while unit != newline {
        match text.read_exact(&mut unit) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            read => read?,
        }
        skipped += 2;
    }
    Ok(skipped)
}
