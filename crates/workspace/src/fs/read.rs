//! Reading a page of a text file, or a whole image.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use rustix::io::Errno;
use wharfd_protocol::WorkspacePath;
use wharfd_protocol::text::character_start;
use wharfd_protocol::tools::{FileContent, ReadFile};

use super::jail::{Jail, plainly_inside};
use super::versions::versions;
use crate::error::{ErrorKind, IoContext, Result};
use crate::os::linux::{open_without_waiting, read_without_waiting};
use crate::settings::Settings;

/// Providers take images of up to 5 MB in base64.
const LARGEST_IMAGE: u64 = 3_750_000;
/// Reading more would hold up the other calls on the same thread.
const LARGEST_INLINE: usize = 64 << 10;
/// How many bytes are judged at a time to be text or binary.
pub(crate) const BLOCK_BYTES: usize = 8192;
/// A file to edit is held in memory whole.
pub(crate) const LARGEST_WHOLE_FILE: u64 = 64 << 20;

pub(crate) fn read(jail: &Jail, request: ReadFile) -> Result<FileContent> {
    if let Some(paths) = &request.versions_of {
        return Ok(FileContent { versions: versions(jail, paths), ..FileContent::default() });
    }
    let file = jail.open_file(&jail.resolve(&request.path)?, &request.path)?;
    content(BufReader::new(file), &request, jail.result_bytes)
}

/// Reads a small file that the kernel has in memory, which takes less time than passing the work to
/// another thread. `None` for any other file, and for any path that the jail would have to resolve.
pub(crate) fn read_cached(settings: &Settings, request: &ReadFile) -> Option<Result<FileContent>> {
    let budget = settings.limits.result_bytes;
    let path = plainly_inside(&settings.root, &request.path)?;
    match open_without_waiting(&settings.root, path) {
        Ok(file) => {
            let bytes = read_without_waiting(file, budget.min(LARGEST_INLINE))?;
            Some(content(Cursor::new(bytes), request, budget))
        }
        Err(Errno::NOENT) => Some(Err(io::Error::from(Errno::NOENT)).at(&request.path)),
        Err(_) => None,
    }
}

fn content(
    mut file: impl BufRead + Seek,
    request: &ReadFile,
    budget: usize,
) -> Result<FileContent> {
    let path = &request.path;
    let head = file.fill_buf().at(path)?;
    if let Some(mime_type) = image_type(head) {
        let bytes = read_whole(file, path, LARGEST_IMAGE)?;
        return Ok(FileContent {
            content: format!("[{mime_type}, {} bytes]", bytes.len()),
            mime_type: Some(mime_type.into()),
            base64: Some(BASE64_STANDARD.encode(bytes)),
            ..FileContent::default()
        });
    }
    let (encoding, bom) = text_encoding(head, path)?;
    let mut content = page(file, encoding, bom as u64, request, budget)?;
    if bom > 0 {
        content.encoding = Some(marked_name(encoding));
    }
    Ok(content)
}

/// What a result calls the encoding of a file that has a byte order mark.
pub(crate) fn marked_name(encoding: &'static Encoding) -> String {
    format!("{} with a byte order mark", encoding.name())
}

/// The encoding of a file that starts with `head`, and the length of its byte order mark.
pub(crate) fn text_encoding(
    head: &[u8],
    path: &WorkspacePath,
) -> Result<(&'static Encoding, usize)> {
    let block = &head[..head.len().min(BLOCK_BYTES)];
    match Encoding::for_bom(head) {
        _ if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") => {
            Err(ErrorKind::NotText.because(format!("{path} is UTF-32. Use run_command on it.")))
        }
        Some(marked) => Ok(marked),
        None if is_binary(block, block.len()) => Err(ErrorKind::NotText.because(format!(
            "{path} is binary, or UTF-16 with no byte order mark. Use run_command on it."
        ))),
        None => Ok((UTF_8, 0)),
    }
}

/// Source code can hold a stray NUL. So a block with a NUL is binary only if it is not UTF-8, or
/// if its control bytes come to more than a quarter of `out_of`.
pub(crate) fn is_binary(block: &[u8], out_of: usize) -> bool {
    let controls = block.iter().filter(|it| it.is_ascii_control() && !it.is_ascii_whitespace());
    block.contains(&0) && (first_not_utf_8(block).is_some() || controls.count() * 4 > out_of)
}

/// The position of the first invalid byte. A block may start and end in the middle of a character.
pub(crate) fn first_not_utf_8(block: &[u8]) -> Option<usize> {
    let start = block.iter().take(3).take_while(|byte| matches!(byte, 0x80..=0xbf)).count();
    let error = str::from_utf8(&block[start..]).err()?;
    error.error_len().map(|_| start + error.valid_up_to())
}

pub(crate) fn read_whole(
    mut file: impl Read + Seek,
    path: &WorkspacePath,
    most: u64,
) -> Result<Vec<u8>> {
    let size = file.seek(SeekFrom::End(0)).at(path)?;
    if size > most {
        return Err(ErrorKind::TooLarge.because(format!(
            "{path} has {size} bytes, and the limit for this is {most}. Use run_command on it."
        )));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).at(path)?;
    Ok(bytes)
}

fn image_type(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// A cursor is the byte position at which the next page starts.
fn page(
    mut text: impl BufRead + Seek,
    encoding: &'static Encoding,
    first: u64,
    request: &ReadFile,
    budget: usize,
) -> Result<FileContent> {
    let path = &request.path;
    let mut start = first;
    if let Some(cursor) = &request.cursor {
        start = cursor.strip_prefix("b").and_then(|at| at.parse().ok()).ok_or_else(|| {
            ErrorKind::Invalid
                .because("cursor is not a next_cursor of read_file. Use offset for a line.")
        })?;
        text.seek(SeekFrom::Start(start)).at(path)?;
    } else {
        text.consume(first as usize);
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
    // Enough to pass the budget once it is UTF-8, also if a pair of surrogates is cut.
    let most = if encoding == UTF_8 { budget + 1 } else { 2 * budget + 4 };
    text.take(most as u64).read_to_end(&mut bytes).at(path)?;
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

/// Returns how many bytes the line has.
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
