//! A terminal's output on disk: files named for the position of their first byte. The first and
//! the latest few are kept, so the start and the end of any amount can be paged.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::output::character_start;
use crate::api::Page;
use crate::error::{ErrorKind, Result};

const FILES: usize = 4;

pub(crate) struct Spool {
    folder: PathBuf,
    file_bytes: u64,
    /// Where each file starts.
    starts: VecDeque<u64>,
    file: Option<File>,
    pub len: u64,
}

impl Spool {
    pub fn new(folder: PathBuf, most_bytes: u64) -> Self {
        Self {
            folder,
            file_bytes: most_bytes / FILES as u64,
            starts: VecDeque::new(),
            file: None,
            len: 0,
        }
    }

    /// A failed write leaves a gap, which readers are told of. It never holds up the program.
    pub fn push(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        if self.file.is_none()
            || self.starts.back().is_some_and(|start| self.len - start >= self.file_bytes)
        {
            if self.starts.len() == FILES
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

/// The stretches of output that are on disk, in order.
pub(crate) fn kept(folder: &Path) -> Vec<std::ops::Range<u64>> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let start: u64 = entry.file_name().to_str()?.strip_suffix(".out")?.parse().ok()?;
        Some(start..start + entry.metadata().ok()?.len())
    });
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|file| file.start);
    files
}

pub(crate) fn parse_cursor(cursor: &str) -> Result<u64> {
    let position = if cursor == "start" {
        Some(0)
    } else {
        cursor.strip_prefix('b').and_then(|at| at.parse().ok())
    };
    position.ok_or_else(|| {
        ErrorKind::Invalid.because("cursor is \"start\" or a next_cursor of terminal_read.")
    })
}

/// The page at `position` of the first `len` bytes, which `rest` follows.
pub(crate) fn page(folder: &Path, mut position: u64, len: u64, rest: &str, budget: usize) -> Page {
    let mut output = String::new();
    if position < len {
        let file = kept(folder).into_iter().find(|file| file.end > position).unwrap_or(len..len);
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
        // If the file went just now, the next page reports the gap.
        if read.is_ok() {
            output += &String::from_utf8_lossy(&bytes);
            position += bytes.len() as u64;
        }
    }
    let is_last = position >= len && (output.is_empty() || output.len() + rest.len() <= budget);
    if is_last {
        output += rest;
    }
    Page { output, next_cursor: (!is_last).then(|| format!("b{position}")) }
}
