//! A reader that gives the search a file's content for as long as it is text.

use std::fs::File;
use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;

use cap_std::fs::OpenOptions;
use encoding_rs::UTF_8;
use wharfd_protocol::WorkspacePath;

use crate::error::ErrorKind;
use crate::fs::encoding::{BLOCK_BYTES, detect_encoding, first_invalid_utf_8, is_binary};
use crate::fs::jail::Jail;

/// How much is read at a time after the first block.
const READ_BYTES: usize = 8 * BLOCK_BYTES;

/// Reading fails where binary data starts, so that the line that runs into that data is not
/// searched. It ends early if the caller has abandoned the search.
pub(super) struct Text<'a> {
    jail: &'a Jail<'a>,
    file: File,
    /// Bytes that have been classified as text, and not yet read.
    checked: Cursor<Vec<u8>>,
    /// Whether `checked` began as the whole file.
    is_whole: bool,
    /// UTF-16 is full of NULs, so it is not checked for them.
    is_utf_16: bool,
    /// Whether binary data follows `checked`.
    pub turns_binary: bool,
}

impl<'a> Text<'a> {
    /// The error says in a few words why the file cannot be searched.
    pub fn open(jail: &'a Jail, path: &Path) -> Result<Self, &'static str> {
        let (file, len) =
            jail.open_with(path, "", OpenOptions::new().read(true)).map_err(|error| match error
                .kind
            {
                _ if jail.dir.symlink_metadata(path).is_ok_and(|it| it.is_symlink()) => {
                    "a link, not followed"
                }
                ErrorKind::Forbidden | ErrorKind::Storage => "unreadable",
                _ => "not a regular file",
            })?;
        // A short file takes one read, with no second one to find its end. A virtual file may have no length.
        let is_whole = (1..=BLOCK_BYTES as u64).contains(&len);
        let wanted = if is_whole { len as usize } else { BLOCK_BYTES };
        let mut head = Vec::with_capacity(wanted);
        (&file).take(wanted as u64).read_to_end(&mut head).map_err(|_| "unreadable")?;
        let (encoding, _) =
            detect_encoding(&head, &WorkspacePath::default()).map_err(|_| "binary")?;
        let (checked, is_utf_16) = (Cursor::new(head), encoding != UTF_8);
        Ok(Self { jail, file, checked, is_whole, is_utf_16, turns_binary: false })
    }

    /// The content of a file that is no longer than one block.
    pub fn whole(&self) -> Option<&[u8]> {
        self.is_whole.then_some(self.checked.get_ref())
    }

    fn refill(&mut self) -> io::Result<()> {
        self.checked.set_position(0);
        let bytes = self.checked.get_mut();
        bytes.clear();
        (&self.file).take(READ_BYTES as u64).read_to_end(bytes)?;
        if let Some(at) = binary_start(bytes).filter(|_| !self.is_utf_16) {
            bytes.truncate(at);
            self.turns_binary = true;
        }
        Ok(())
    }
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.jail.abandoned.is_cancelled() {
            return Ok(0);
        }
        if self.checked.fill_buf()?.is_empty() && !self.turns_binary {
            self.refill()?;
        }
        match self.checked.read(buffer)? {
            0 if self.turns_binary => Err(io::ErrorKind::InvalidData.into()),
            read => Ok(read),
        }
    }
}

/// The position of the first NUL or invalid byte in the first block that is binary.
fn binary_start(bytes: &[u8]) -> Option<usize> {
    // A file's short last block counts as a whole one, or a single NUL would make it binary.
    let mut blocks = bytes.chunks(BLOCK_BYTES).enumerate();
    let (number, block) = blocks.find(|(_, block)| is_binary(block, BLOCK_BYTES))?;
    let first = memchr::memchr(0, block).into_iter().chain(first_invalid_utf_8(block)).min()?;
    Some(number * BLOCK_BYTES + first)
}
