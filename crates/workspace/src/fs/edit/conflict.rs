//! The errors for an `old_text` that occurs several times or not at all. They show where to look.

use std::ops::Range;

use wharfd_protocol::text::clip;
use wharfd_protocol::tools::EditFile;

use crate::error::{Error, ErrorKind};

pub(super) fn ambiguous(text: &[u8], places: &[Range<usize>], request: &EditFile) -> Error {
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

/// Shows the lines around the one that is most similar to the longest line of `old_text`.
pub(super) fn absent(text: &[u8], request: &EditFile) -> Error {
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
