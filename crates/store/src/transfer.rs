//! Moving sessions between stores, as JSON lines: each log as it is stored, one after the other.
//!
//! The hashes of tokens come first. Each log is preceded by a line with its secrets, if those are
//! exported, and a line with the size of its entries, which lets an import detect a truncated file.

use std::io::{self, BufRead, BufWriter, Read, Seek, Write};

use serde::{Deserialize, Serialize};
use wharfd_protocol::SessionId;

use crate::credentials::Credential;
use crate::error::{Error, Result};
use crate::header::Header;
use crate::reader::{LONGEST_LINE, Reader};
use crate::secrets::Secrets;
use crate::store::Store;

const HEADER: &[u8] = b"{\"wharf_log\":";
/// The prefix of a header and of a `Metadata` line. No entry starts with it.
const MARK: &[u8] = b"{\"wharf_";

#[derive(Serialize, Deserialize)]
enum Metadata {
    #[serde(rename = "wharf_bytes")]
    Bytes(u64),
    #[serde(rename = "wharf_secrets")]
    Secrets(Secrets),
    #[serde(rename = "wharf_token")]
    Token(Credential),
}

pub enum Imported {
    Session(Box<Header>, Result<()>),
    /// The store already has this session, which is left unchanged.
    Present,
    /// A token, which the caller decides whether to add.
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
    tokens.iter().try_for_each(|token| {
        writeln!(out, "{}", serde_json::json!(Metadata::Token(token.clone())))
    })?;
    for id in ids {
        let (log, secrets) = (store.log(id)?, store.secrets(id)?);
        match secrets == Secrets::default() {
            false if with_secrets => {
                writeln!(out, "{}", serde_json::json!(Metadata::Secrets(secrets)))?
            }
            is_empty => left_out += usize::from(!is_empty),
        }
        writeln!(
            out,
            "{}\n{}",
            serde_json::json!(Metadata::Bytes(log.entry_bytes())),
            serde_json::json!(log.header())
        )?;
        log.reader()?.copy_to(out)?;
    }
    out.flush()?;
    Ok(left_out)
}

/// Adds each session completely or not at all, and calls `report` for each session and token.
pub fn import(
    store: &dyn Store,
    mut input: impl BufRead,
    mut report: impl FnMut(Imported) -> Result<()>,
) -> Result<()> {
    let (mut secrets, mut bytes, mut line) = (Secrets::default(), None, next_line(&mut input)?);
    while !line.is_empty() {
        if !line.starts_with(HEADER) {
            match serde_json::from_slice(&line) {
                Ok(Metadata::Secrets(next)) => secrets = next,
                Ok(Metadata::Bytes(next)) => bytes = Some(next),
                Ok(Metadata::Token(token)) => report(Imported::Token(token))?,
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
                let made =
                    store.create(&header, &secrets, Some(&mut Reader::of_file(file, 0, end)?));
                Imported::Session(header, made)
            }
            Err(error) => return Err(error),
        };
        report(imported)?;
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
