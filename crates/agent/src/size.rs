//! Estimating the size of text in tokens, and cutting text to size.

/// On the low side for code and prose, so that estimates err towards compacting early.
const BYTES_PER_TOKEN: u64 = 3;

pub(crate) fn tokens(bytes: usize) -> u64 {
    bytes as u64 / BYTES_PER_TOKEN
}

pub(crate) fn bytes(tokens: u64) -> usize {
    tokens.saturating_mul(BYTES_PER_TOKEN).min(1 << 30) as usize
}

/// `text`, or about `most` bytes of its head and tail.
pub(crate) fn shorten(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(most / 2);
    let tail = text.ceil_char_boundary(text.len() - most / 2);
    format!("{}\n[…]\n{}", &text[..head], &text[tail..])
}
