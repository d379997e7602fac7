//! Replacing text in a file while every other byte stays as it is.

use std::io::BufReader;
use std::ops::Range;
use std::time::Duration;

use encoding_rs::UTF_8;
use memchr::memmem;
use wharfd_protocol::text::clip;
use wharfd_protocol::tools::{EditFile, Edited};

use super::atomic;
use super::encoding::encode;
use super::jail::Jail;
use super::read::{LARGEST_WHOLE_FILE, read_whole, text_encoding};
use crate::error::{Error, ErrorKind, Result};

/// Past this the diff is still right, but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);

pub(crate) fn edit(jail: &Jail, request: EditFile) -> Result<Edited> {
    let path = &request.path;
    if request.old_text.is_empty() {
        return Err(ErrorKind::Invalid.because("old_text is empty. write_file makes a new file."));
    }
    let resolved = jail.resolve(path)?;
    let _lock = atomic::lock(jail, &resolved);
    let file = BufReader::new(jail.open_file(&resolved, path)?);
    let stored = read_whole(file, path, LARGEST_WHOLE_FILE)?;
    let (encoding, bom) = text_encoding(&stored, path)?;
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
    let (after, replacements) = replace(before, &request)?;
    atomic::replace(jail, &resolved, path, &[bom, &encode(&after, encoding)].concat())?;

    let (before, after) = (String::from_utf8_lossy(before), String::from_utf8_lossy(&after));
    let name = resolved.to_string_lossy();
    let diff = similar::TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(&*before, &*after)
        .unified_diff()
        .header(&format!("a/{name}"), &format!("b/{name}"))
        .to_string();
    Ok(Edited { replacements, diff: clip(&diff, jail.result_bytes).into_owned() })
}

fn replace(before: &[u8], request: &EditFile) -> Result<(Vec<u8>, usize)> {
    let EditFile { old_text, new_text, .. } = request;
    // A caller who spells out carriage returns that are really there means line endings literally.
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
        // A second place may overlap the first.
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
        // New lines end as the line that they are put in does.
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

fn ambiguous(text: &[u8], places: &[Range<usize>], request: &EditFile) -> Error {
    let line = |place: &Range<usize>| {
        (memchr::memchr_iter(b'\n', &text[..place.start]).count() + 1).to_string()
    };
    ErrorKind::Conflict.because(format!(
        "old_text occurs {} times in {}, at lines {}{}. Add surrounding text to make it unique, \
         or pass replace_all: true.",
        places.len(),
        request.path,
        places.iter().take(20).map(line).collect::<Vec<_>>().join(", "),
        if places.len() > 20 { ", …" } else { "" },
    ))
}

/// Shows the lines that come nearest, judged by the longest line of `old_text`.
fn absent(text: &[u8], request: &EditFile) -> Error {
    const LINES_COMPARED: usize = 100_000;
    fn start(line: &str) -> &str {
        let line = line.trim();
        &line[..line.floor_char_boundary(200)]
    }
    let text = String::from_utf8_lossy(text);
    let wanted = request.old_text.lines().map(start).enumerate();
    let (lead, anchor) = wanted.max_by_key(|(_, line)| line.len()).unwrap_or_default();
    let scores =
        text.lines().take(LINES_COMPARED).map(|line| strsim::sorensen_dice(start(line), anchor));
    let nearest = scores.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });

    let mut message = format!("old_text is not in {}. ", request.path);
    if request.old_text.contains('\u{fffd}') {
        message.push_str("U+FFFD stands for bytes that are not UTF-8: edit beside them. ");
    }
    match nearest.filter(|(_, score)| *score > 0.0) {
        Some((index, _)) => {
            message.push_str("It must match exactly, spaces included. The nearest lines:");
            let lines = text.lines().enumerate().skip(index.saturating_sub(lead));
            for (index, line) in lines.take(request.old_text.lines().count().min(20)) {
                message.push_str(&format!("\n{}: {}", index + 1, clip(line, 400)));
            }
        }
        None => message.push_str("Nothing there resembles it: read the file again."),
    }
    ErrorKind::Conflict.because(message)
}
