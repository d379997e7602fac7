//! Reading a log from any entry on, using no more memory than its longest line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use wharfd_protocol::Entry;

/// Longer than any line that Wharf writes, so a run of garbage cannot fill the memory.
pub(crate) const LONGEST_LINE: u64 = 512 << 20;
/// No log reaches this entry number, so a higher one is damage. It also keeps numbering from overflowing.
const MAX_SEQ: u64 = 1 << 53;
/// Within this many bytes, a linear scan is faster than another step of binary search.
const LINEAR_SCAN_BYTES: u64 = 4096;

#[derive(Debug)]
pub enum Line {
    Entry(Box<Entry>),
    Damaged { bytes: u64 },
}

/// A log's bytes, header included. Only `SeekFrom::Start` has to work.
pub(crate) trait Source: Read + Seek + Send + Sync {
    /// Another source of the same bytes, with a position of its own.
    fn duplicate(&self) -> io::Result<Box<dyn Source>>;

    /// The end of the last line numbered below `seq`, if the source can look that up without a search.
    fn end_before(&self, _seq: u64) -> io::Result<Option<u64>> {
        Ok(None)
    }
}

/// Reads a file at an offset of its own. Duplicated descriptors share the kernel's offset, so two
/// readers that used it would disturb each other.
pub(crate) struct FileSource {
    file: File,
    position: u64,
}

impl FileSource {
    pub fn new(file: File) -> Self {
        Self { file, position: 0 }
    }
}

impl Read for FileSource {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for FileSource {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(position) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        self.position = position;
        Ok(position)
    }
}

impl Source for FileSource {
    fn duplicate(&self) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(Self::new(self.file.try_clone()?)))
    }
}

impl Line {
    pub(crate) fn parse(line: &[u8], bytes: u64) -> Self {
        let entry = serde_json::from_slice::<Box<Entry>>(line).ok();
        entry.filter(|entry| entry.seq <= MAX_SEQ).map_or(Self::Damaged { bytes }, Self::Entry)
    }
}

/// The lines between two byte positions. Entries appended after the reader was made are not seen.
pub struct Reader {
    file: BufReader<Box<dyn Source>>,
    first: u64,
    position: u64,
    end: u64,
}

impl Reader {
    pub(crate) fn new(file: Box<dyn Source>, first: u64, end: u64) -> io::Result<Self> {
        let mut reader = Self { file: BufReader::new(file), first, position: first, end };
        reader.go_to(first)?;
        Ok(reader)
    }

    pub(crate) fn of_file(file: File, first: u64, end: u64) -> io::Result<Self> {
        Self::new(Box::new(FileSource::new(file)), first, end)
    }

    /// Moves to just after the last valid entry numbered below `seq`, by binary search.
    pub fn seek(&mut self, seq: u64) -> io::Result<()> {
        if let Some(position) = self.file.get_ref().end_before(seq)? {
            return self.go_to(position.clamp(self.first, self.end));
        }
        let (mut low, mut high) = (self.first, self.end);
        while high.saturating_sub(low) > LINEAR_SCAN_BYTES {
            let middle = low.midpoint(high);
            self.go_to(middle)?;
            self.skip_line()?;
            match self.next_number(high)? {
                Some(found) if found < seq => low = self.position,
                _ => high = middle,
            }
        }
        self.go_to(low)?;
        while self.next_number(self.end)?.is_some_and(|found| found < seq) {
            low = self.position;
        }
        self.go_to(low)
    }

    /// The valid entries from here on.
    pub fn entries(&mut self) -> impl Iterator<Item = io::Result<Entry>> {
        self.filter_map(|line| match line {
            Ok(Line::Entry(entry)) => Some(Ok(*entry)),
            Ok(Line::Damaged { .. }) => None,
            Err(error) => Some(Err(error)),
        })
    }

    /// The entry numbered `seq`, unless it is damaged.
    pub fn entry(&mut self, seq: u64) -> io::Result<Option<Entry>> {
        self.seek(seq)?;
        Ok(self.entries().next().transpose()?.filter(|entry| entry.seq == seq))
    }

    /// Up to `most` stored bytes, starting at `position`. Position 0 is the start of the header.
    pub fn bytes_from(&mut self, position: u64, most: u64) -> io::Result<Vec<u8>> {
        self.go_to(position)?;
        let mut bytes = Vec::new();
        self.file
            .by_ref()
            .take(most.min(self.end.saturating_sub(position)))
            .read_to_end(&mut bytes)?;
        self.position += bytes.len() as u64;
        Ok(bytes)
    }

    /// A reader of the same log that ends with the entry numbered `last`.
    pub fn through(&mut self, last: u64) -> io::Result<Self> {
        self.seek(last.saturating_add(1))?;
        Self::new(self.file.get_ref().duplicate()?, self.first, self.position)
    }

    /// Copies all entries as they are stored, damaged lines included.
    pub(crate) fn copy_to(&mut self, target: &mut impl Write) -> io::Result<()> {
        io::copy(&mut self.stored()?, target).map(drop)
    }

    /// The bytes of all entries as they are stored. The reader is left at the end.
    pub(crate) fn stored(&mut self) -> io::Result<impl BufRead> {
        self.go_to(self.first)?;
        self.position = self.end;
        Ok(self.file.by_ref().take(self.end - self.first))
    }

    fn go_to(&mut self, position: u64) -> io::Result<()> {
        self.position = self.file.seek(SeekFrom::Start(position))?;
        Ok(())
    }

    fn skip_line(&mut self) -> io::Result<()> {
        match self.file.skip_until(b'\n')? {
            // The file is shorter than it was when this reader was made.
            0 => self.position = self.end,
            skipped => self.position += skipped as u64,
        }
        Ok(())
    }

    /// Moves past the next line that starts before `limit` and has an entry number, and returns that number.
    fn next_number(&mut self, limit: u64) -> io::Result<Option<u64>> {
        let mut start = Vec::new();
        while self.position < limit {
            start.clear();
            self.position += self.file.by_ref().take(32).read_until(b'\n', &mut start)? as u64;
            if start.last() != Some(&b'\n') {
                self.skip_line()?;
            }
            if let Some(seq) = leading_number(&start) {
                return Ok(Some(seq));
            }
        }
        Ok(None)
    }

    fn read_line(&mut self) -> io::Result<Line> {
        let (start, mut line) = (self.position, Vec::new());
        let most = LONGEST_LINE.min(self.end - start);
        self.position += self.file.by_ref().take(most).read_until(b'\n', &mut line)? as u64;
        if line.last() != Some(&b'\n') && self.position < self.end {
            self.skip_line()?;
        }
        Ok(Line::parse(&line, self.position - start))
    }
}

impl Iterator for Reader {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.position < self.end).then(|| self.read_line())
    }
}

fn leading_number(line: &[u8]) -> Option<u64> {
    let rest = line.strip_prefix(b"{\"seq\":")?;
    str::from_utf8(&rest[..memchr::memchr(b',', rest)?]).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests;
