//! Finds and replaces text in memory, and keeps the file's line endings.

use std::ops::Range;

use memchr::memmem;
use wharfd_protocol::tools::EditFile;

use super::conflict::{absent, ambiguous};
use crate::error::{ErrorKind, Result};
use crate::fs::read::LARGEST_WHOLE_FILE;

/// Returns the new content and the number of replacements.
pub(super) fn replace(before: &[u8], request: &EditFile) -> Result<(Vec<u8>, usize)> {
    let EditFile { old_text, new_text, .. } = request;
    // If `old_text` has carriage returns and matches exactly, line endings are taken literally.
    let literal = old_text.contains('\r') && memmem::find(before, old_text.as_bytes()).is_some();
    let find = |from: usize| -> Vec<Range<usize>> {
        let places = if literal {
            let starts = memmem::find_iter(&before[from..], old_text.as_bytes());
            starts.map(|start| start..start + old_text.len()).collect()
        } else {
            find_with_any_line_ending(&before[from..], &old_text.replace("\r\n", "\n"))
        };
        places.into_iter().map(|place| from + place.start..from + place.end).collect()
    };
    let mut places = find(0);
    if let ([only], None | Some(false)) = (&places[..], request.replace_all) {
        // The search skips a match that overlaps the first, but that also makes the edit ambiguous.
        let end = only.end;
        places.extend(find(only.start + 1).into_iter().filter(|place| place.end > end));
    }
    match places.len() {
        0 => return Err(absent(before, request)),
        2.. if request.replace_all != Some(true) => {
            return Err(ambiguous(before, &places, request));
        }
        _ => {}
    }

    let with_crlf = new_text.replace("\r\n", "\n").replace('\n', "\r\n");
    let last_newline = memchr::memrchr(b'\n', before);
    let mut newline = None;
    let (mut after, mut copied) = (Vec::with_capacity(before.len()), 0);
    for place in &places {
        // Inserted lines get the line ending of the line that they are inserted in.
        if newline.is_none_or(|at| at < place.start) {
            newline = last_newline.map(|last| {
                let rest = before.get(place.start..last).unwrap_or_default();
                memchr::memchr(b'\n', rest).map_or(last, |at| place.start + at)
            });
        }
        let crlf = !literal && newline.is_some_and(|at| before[..at].ends_with(b"\r"));
        after.extend(&before[copied..place.start]);
        after.extend(if crlf { with_crlf.as_bytes() } else { new_text.as_bytes() });
        copied = place.end;
        if after.len() as u64 > 2 * LARGEST_WHOLE_FILE {
            return Err(ErrorKind::TooLarge.because("The edit would make the file too large."));
        }
    }
    after.extend(&before[copied..]);
    Ok((after, places.len()))
}

/// The places where `needle` occurs, with each of its line feeds matching LF or CRLF.
fn find_with_any_line_ending(text: &[u8], needle: &str) -> Vec<Range<usize>> {
    let (mut plain, mut removed, mut copied) = (Vec::with_capacity(text.len()), Vec::new(), 0);
    for carriage_return in memmem::find_iter(text, b"\r\n") {
        plain.extend(&text[copied..carriage_return]);
        removed.push(plain.len());
        copied = carriage_return + 1;
    }
    plain.extend(&text[copied..]);
    let original = |at: usize| at + removed.partition_point(|removed| *removed < at);
    memmem::find_iter(&plain, needle.as_bytes())
        .map(|start| original(start)..original(start + needle.len()))
        .collect()
}
