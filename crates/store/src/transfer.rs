//! Moving sessions between stores, as JSON lines: each log as it is stored, one after the other.
//!
//! Before a log come lines with its secrets and the size of its entries. Tokens' hashes come first.

use std::io::{self, BufRead, BufWriter, Read, Seek, Write};

use serde::{Deserialize, Serialize};

use crate::reader::LONGEST_LINE;
use crate::{Credential, Error, Header, Reader, Result, Secrets, SessionId, Store};

const HEADER: &[u8] = b"{\"wharf_log\":";
/// How a header and a line of `Note` start, and no entry does.
const MARK: &[u8] = b"{\"wharf_";

#[derive(Serialize, Deserialize)]
enum Note {
    #[serde(rename = "wharf_bytes")]
    Bytes(u64),
    #[serde(rename = "wharf_secrets")]
    Secrets(Secrets),
    #[serde(rename = "wharf_token")]
    Token(Credential),
}

pub enum Imported {
    Session(Box<Header>, Result<()>),
    /// The store has a session of this id, which is left as it is.
    Present,
    /// For the caller to add.
    Token(Credential),
}

/// Writes these sessions and tokens. Returns how many sessions have secrets that were left out.
pub fn export(
    store: &dyn Store,
    ids: &[SessionId],
    tokens: &[Credential],
    with_secrets: bool,
    out: &mut impl Write,
) -> Result<usize> {
    let mut left_out = 0;
    tokens
        .iter()
        .try_for_each(|token| writeln!(out, "{}", serde_json::json!(Note::Token(token.clone()))))?;
    for id in ids {
        let (log, secrets) = (store.log(id)?, store.secrets(id)?);
        match secrets == Secrets::default() {
            false if with_secrets => {
                writeln!(out, "{}", serde_json::json!(Note::Secrets(secrets)))?
            }
            is_empty => left_out += usize::from(!is_empty),
        }
        writeln!(
            out,
            "{}\n{}",
            serde_json::json!(Note::Bytes(log.entry_bytes())),
            serde_json::json!(log.header())
        )?;
        log.reader()?.copy_to(out)?;
    }
    out.flush()?;
    Ok(left_out)
}

/// Adds each session whole or not at all, and tells of each.
pub fn import(
    store: &dyn Store,
    mut input: impl BufRead,
    mut tell: impl FnMut(Imported) -> Result<()>,
) -> Result<()> {
    let (mut secrets, mut bytes, mut line) = (Secrets::default(), None, next_line(&mut input)?);
    while !line.is_empty() {
        if !line.starts_with(HEADER) {
            match serde_json::from_slice(&line) {
                Ok(Note::Secrets(next)) => secrets = next,
                Ok(Note::Bytes(next)) => bytes = Some(next),
                Ok(Note::Token(token)) => tell(Imported::Token(token))?,
                Err(_) => {
                    return Err(Error::Unreadable("it is not what wharf export writes".into()));
                }
            }
            line = next_line(&mut input)?;
            continue;
        }
        let (header, secrets) = (Box::new(Header::parse(&line)?), std::mem::take(&mut secrets));
        let mut entries = BufWriter::new(tempfile::tempfile()?);
        loop {
            line = next_line(&mut input)?;
            if line.is_empty() || line.starts_with(MARK) {
                break;
            }
            entries.write_all(&line)?;
        }
        let mut file = entries.into_inner().map_err(io::IntoInnerError::into_error)?;
        let end = file.stream_position()?;
        if bytes.take().is_some_and(|bytes| end < bytes) {
            return Err(Error::Unreadable(format!(
                "it ends in the middle of {}",
                header.session_id
            )));
        }
        let imported = match store.log(&header.session_id) {
            Ok(stored) if stored.entry_bytes() >= end => Imported::Present,
            Ok(_) => Imported::Session(
                header,
                Err(Error::Unreadable("the store has an older copy of it".into())),
            ),
            Err(Error::Gone) => {
                let made = store.create(
                    &header,
                    &secrets,
                    Some(&mut Reader::new(Box::new(file), 0, end)?),
                );
                Imported::Session(header, made)
            }
            Err(error) => return Err(error),
        };
        tell(imported)?;
    }
    Ok(())
}

fn next_line(input: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    if input.take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64 == LONGEST_LINE {
        return Err(Error::Unreadable("it has a line longer than any that Wharf writes".into()));
    }
    if line.last().is_some_and(|last| *last != b'\n') {
        serde_json::from_slice::<serde::de::IgnoredAny>(&line)
            .map_err(|_| Error::Unreadable("it ends in the middle of a line".into()))?;
        line.push(b'\n');
    }
    Ok(line)
}
