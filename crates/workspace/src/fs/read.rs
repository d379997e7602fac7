//! `read_file`: returns a page of a text file, or a whole image.

mod page;

use std::io::{BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use base64::prelude::{BASE64_STANDARD, Engine};
use wharfd_protocol::tools::{FileContent, ReadFile};
use wharfd_protocol::{Image, WorkspacePath};

use self::page::page;
use super::encoding::{detect_encoding, name_with_bom};
use super::guidance::guidance;
use super::jail::{Jail, simple_relative_path};
use super::nearest::Suggest;
use super::versions::versions;
use crate::error::{ErrorKind, IoContext, Result};
use crate::os::linux::{open_without_waiting, read_without_waiting};
use crate::settings::Settings;

/// A cached read runs on an async worker thread, where a larger one would delay other calls.
const LARGEST_CACHED_READ: usize = 64 << 10;
/// The limit for operations that load a whole file into memory, such as an edit.
pub(crate) const LARGEST_WHOLE_FILE: u64 = 64 << 20;

pub(crate) fn read(jail: &Jail, request: ReadFile) -> Result<FileContent> {
    if let Some(paths) = &request.versions_of {
        return Ok(FileContent { versions: versions(jail, paths), ..FileContent::default() });
    }
    if let Some(folders) = &request.guidance_for {
        return Ok(FileContent {
            guidance: Some(guidance(jail, folders)),
            ..FileContent::default()
        });
    }
    let file = jail.open_file(&jail.resolve(&request.path)?, &request.path);
    content(BufReader::new(file.or_suggest(jail, &request.path)?), &request, jail.result_bytes)
}

/// Reads a small file from the page cache, which is faster than passing the work to another thread.
/// Returns `None` for any other file, and for any path that the jail would have to resolve.
pub(crate) fn read_cached(settings: &Settings, request: &ReadFile) -> Option<Result<FileContent>> {
    let budget = settings.limits.result_bytes;
    let path = simple_relative_path(&settings.root, &request.path)
        .filter(|_| request.guidance_for.is_none())?;
    if !settings.hidden.is_empty() && settings.hidden.covers(&settings.root.join(path)) {
        return None;
    }
    let file = open_without_waiting(&settings.root, path).ok()?;
    let bytes = read_without_waiting(file, budget.min(LARGEST_CACHED_READ))?;
    Some(content(Cursor::new(bytes), request, budget))
}

fn content(
    mut file: impl BufRead + Seek,
    request: &ReadFile,
    budget: usize,
) -> Result<FileContent> {
    let path = &request.path;
    let head = file.fill_buf().at(path)?;
    if let Some(mime_type) = Image::mime_type_of(head) {
        let bytes = read_whole(file, path, Image::MAX_BYTES)?;
        return Ok(FileContent {
            content: format!("[{mime_type}, {} bytes]", bytes.len()),
            mime_type: Some(mime_type.into()),
            base64: Some(BASE64_STANDARD.encode(bytes)),
            ..FileContent::default()
        });
    }
    let (encoding, bom) = detect_encoding(head, path)?;
    let mut content = page(file, encoding, bom as u64, request, budget)?;
    if bom > 0 {
        content.encoding = Some(name_with_bom(encoding));
    }
    Ok(content)
}

pub(crate) fn read_whole(
    mut file: impl Read + Seek,
    path: &WorkspacePath,
    max_bytes: u64,
) -> Result<Vec<u8>> {
    let size = file.seek(SeekFrom::End(0)).at(path)?;
    if size > max_bytes {
        return Err(ErrorKind::TooLarge.because(format!(
            "{path} has {size} bytes, and the limit for this is {max_bytes}. Use run_command on it."
        )));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).at(path)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests;
