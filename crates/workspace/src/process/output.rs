//! Keeping the head and tail of text that is too long to return.

pub(crate) use wharfd_protocol::text::{HeadAndTail, character_start};

/// What stands for the screen of a program that has none.
pub(crate) fn last_lines(text: &str) -> &str {
    const LINES: usize = 60;
    const BYTES: usize = 6000;
    let text = text.trim_end();
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(BYTES))..];
    text.rmatch_indices('\n').nth(LINES - 1).map_or(text, |(newline, _)| &text[newline + 1..])
}
