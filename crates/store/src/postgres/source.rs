//! Reading a log's rows as if they were one file.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use wharfd_protocol::SessionId;

use super::database::Database;
use crate::error::Error;
use crate::reader::Source;

/// Roughly how many bytes one statement fetches.
const FETCH_BYTES: i64 = 256 << 10;

pub(super) struct RowSource {
    database: Arc<Database>,
    id: SessionId,
    position: u64,
    /// The bytes that were fetched last, and where they start.
    piece: (u64, Vec<u8>),
}

impl RowSource {
    pub fn new(database: &Arc<Database>, id: &SessionId) -> Self {
        Self { database: database.clone(), id: id.clone(), position: 0, piece: (0, Vec::new()) }
    }

    /// The fetched bytes from the current position on.
    fn fetched(&self) -> &[u8] {
        let offset = self.position.checked_sub(self.piece.0);
        offset.and_then(|offset| self.piece.1.get(offset as usize..)).unwrap_or_default()
    }
}

impl Read for RowSource {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.fetched().is_empty() {
            let sql = "SELECT start, line FROM lines WHERE session = $1 AND start < $2::bigint + $3
                AND start >= (SELECT max(start) FROM lines WHERE session = $1 AND start <= $2) ORDER BY start";
            let rows = self
                .database
                .rows(sql, &[&self.id.as_str(), &(self.position as i64), &FETCH_BYTES])
                .map_err(io::Error::other)?;
            let start = rows.first().ok_or(io::Error::other(Error::Gone))?.get::<_, i64>(0);
            self.piece = (
                start as u64,
                Vec::from_iter(rows.iter().map(|row| row.get::<_, &[u8]>(1))).concat(),
            );
        }
        let count = self.fetched().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for RowSource {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(position) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        self.position = position;
        Ok(position)
    }
}

impl Source for RowSource {
    fn duplicate(&self) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(Self::new(&self.database, &self.id)))
    }

    fn end_before(&self, seq: u64) -> io::Result<Option<u64>> {
        let sql = "SELECT start + length(line) FROM lines WHERE session = $1 AND seq < $2
            ORDER BY seq DESC, start DESC LIMIT 1";
        let rows =
            self.database.rows(sql, &[&self.id.as_str(), &i64::try_from(seq).unwrap_or(i64::MAX)]);
        Ok(Some(
            rows.map_err(io::Error::other)?.first().map_or(0, |row| row.get::<_, i64>(0) as u64),
        ))
    }
}
