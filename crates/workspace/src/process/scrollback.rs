//! Storing a program's output on disk, and reading it back in pages.
//!
//! Output is *pending* while the program can still change it: that is the screen of a terminal, and
//! the last line of a command. After that it is *finished*, and is appended to the scrollback.
//!
//! The scrollback is a series of files, each named after the position of its first byte. Only the
//! first file and the latest few are kept, so any amount of output keeps its start and its end.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use wharfd_protocol::text::character_start;

use crate::api::Page;
use crate::error::{ErrorKind, Result};

const MAX_FILES: usize = 4;

pub(super) struct ScrollbackWriter {
    folder: PathBuf,
    file_bytes: u64,
    /// The position at which each kept file starts.
    starts: VecDeque<u64>,
    file: Option<File>,
    /// The number of bytes pushed so far, including those that are no longer kept.
    pub len: u64,
}

impl ScrollbackWriter {
    pub fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self {
            folder,
            file_bytes: max_bytes / MAX_FILES as u64,
            starts: VecDeque::new(),
            file: None,
            len: 0,
        }
    }

    /// Appends `bytes`. A failed write must not stop the program, so it only leaves a gap, which
    /// [`page`] reports.
    pub fn push(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        if self.file.is_none()
            || self.starts.back().is_some_and(|start| self.len - start >= self.file_bytes)
        {
            if self.starts.len() == MAX_FILES
                && let Some(old) = self.starts.remove(1)
            {
                let _ = fs::remove_file(path(&self.folder, old));
            }
            self.starts.push_back(self.len);
            self.file = File::create(path(&self.folder, self.len)).ok();
        }
        self.file.take_if(|file| file.write_all(bytes).is_err());
        self.len += bytes.len() as u64;
    }
}

fn path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start}.out"))
}

/// The position after the last byte on disk.
pub(super) fn stored_len(folder: &Path) -> u64 {
    stored_ranges(folder).last().map_or(0, |file| file.end)
}

/// The range of positions in each file, in order.
fn stored_ranges(folder: &Path) -> Vec<std::ops::Range<u64>> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let start: u64 = entry.file_name().to_str()?.strip_suffix(".out")?.parse().ok()?;
        Some(start..start + entry.metadata().ok()?.len())
    });
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|file| file.start);
    files
}

pub(super) fn parse_cursor(cursor: &str) -> Result<u64> {
    let position = if cursor == "start" {
        Some(0)
    } else {
        cursor.strip_prefix('b').and_then(|at| at.parse().ok())
    };
    position.ok_or_else(|| {
        ErrorKind::Invalid.because("cursor must be \"start\" or a next_cursor from terminal_read.")
    })
}

/// The page that starts at `position`, with about `budget` bytes at most. The whole output is the
/// first `len` bytes of the scrollback, followed by `pending`.
pub(super) fn page(
    folder: &Path,
    mut position: u64,
    len: u64,
    pending: &str,
    budget: usize,
) -> Page {
    let mut output = String::new();
    if position < len {
        let file =
            stored_ranges(folder).into_iter().find(|file| file.end > position).unwrap_or(len..len);
        if file.start > position {
            output =
                format!("\n[… {} bytes are no longer kept …]\n", file.start.min(len) - position);
            position = file.start.min(len);
        }
        let mut bytes = vec![0; (file.end.min(len) - position).min(budget as u64 + 1) as usize];
        let read = File::open(path(folder, file.start)).and_then(|opened| {
            opened.read_exact_at(&mut bytes, position.saturating_sub(file.start))
        });
        if bytes.len() > budget {
            let line_end = memchr::memrchr(b'\n', &bytes[..budget]).map(|newline| newline + 1);
            bytes.truncate(line_end.unwrap_or_else(|| character_start(&bytes, budget)));
        }
        // If the holder has just removed the file, the next page reports the gap.
        if read.is_ok() {
            output += &String::from_utf8_lossy(&bytes);
            position += bytes.len() as u64;
        }
    }
    let is_last = position >= len && (output.is_empty() || output.len() + pending.len() <= budget);
    if is_last {
        output += pending;
    }
    Page { output, next_cursor: (!is_last).then(|| format!("b{position}")) }
}

/// The end of a command's output, which is shown in place of the screen that it does not have.
pub(super) fn last_lines(text: &str) -> &str {
    const LINES: usize = 60;
    const BYTES: usize = 6000;
    let text = text.trim_end();
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(BYTES))..];
    text.rmatch_indices('\n').nth(LINES - 1).map_or(text, |(newline, _)| &text[newline + 1..])
}

#[cfg(test)]
mod tests;
