//! `edit_file`: replaces text in a file, and leaves every other byte as it is.

mod conflict;
mod replace;
mod tolerant;

use std::io::BufReader;

use encoding_rs::UTF_8;
use wharfd_protocol::line_diff;
use wharfd_protocol::text::clip;
use wharfd_protocol::tools::{EditFile, Edited};

use self::replace::replace;
use super::atomic;
use super::encoding::{detect_encoding, encode};
use super::jail::Jail;
use super::nearest::Suggest;
use super::read::{LARGEST_WHOLE_FILE, read_whole};
use crate::error::{ErrorKind, Result};

pub(crate) fn edit(jail: &Jail, request: EditFile) -> Result<Edited> {
    let path = &request.path;
    if request.old_text.is_empty() {
        return Err(ErrorKind::Invalid.because("old_text is empty. write_file makes a new file."));
    }
    let resolved = jail.resolve(path)?;
    let _lock = atomic::lock(jail, &resolved);
    let file = BufReader::new(jail.open_file(&resolved, path).or_suggest(jail, path)?);
    let stored = read_whole(file, path, LARGEST_WHOLE_FILE)?;
    let (encoding, bom) = detect_encoding(&stored, path)?;
    let (bom, body) = stored.split_at(bom);

    let decoded;
    let before = if encoding == UTF_8 {
        body
    } else {
        decoded = encoding.decode_without_bom_handling_and_without_replacement(body).ok_or_else(
            || ErrorKind::NotText.because(format!("{path} is not valid {}.", encoding.name())),
        )?;
        decoded.as_bytes()
    };
    let exact = replace(before, &request);
    let was_inexact = exact.is_err();
    let (after, replacements) = exact.or_else(|error| {
        let may_differ = request.is_tolerant && request.replace_all != Some(true);
        let before = str::from_utf8(before).ok().filter(|_| may_differ);
        let after =
            before.and_then(|it| tolerant::replace(it, &request.old_text, &request.new_text));
        after.map(|after| (after.into_bytes(), 1)).ok_or(error)
    })?;
    atomic::replace(jail, &resolved, path, &[bom, &encode(&after, encoding)].concat())?;

    let (before, after) = (String::from_utf8_lossy(before), String::from_utf8_lossy(&after));
    let name = resolved.to_string_lossy();
    let diff = line_diff::with_names(
        &format!("a/{name}"),
        &format!("b/{name}"),
        line_diff::hunks(&before, &after),
    );
    Ok(Edited { replacements, diff: clip(&diff, jail.result_bytes).into_owned(), was_inexact })
}

#[cfg(test)]
mod tests;
