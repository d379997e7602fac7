//! Tells text from binary data, and detects and writes the encodings that the file tools support.

use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use wharfd_protocol::WorkspacePath;

use crate::error::{ErrorKind, Result};

/// The size of the blocks that are classified as text or binary.
pub(crate) const BLOCK_BYTES: usize = 8192;

/// The name that results give to the encoding of a file with a byte order mark.
pub(crate) fn name_with_bom(encoding: &'static Encoding) -> String {
    format!("{} with a byte order mark", encoding.name())
}

/// Returns the encoding of a file that starts with `head`, and the length of its byte order mark.
pub(crate) fn detect_encoding(
    head: &[u8],
    path: &WorkspacePath,
) -> Result<(&'static Encoding, usize)> {
    let block = &head[..head.len().min(BLOCK_BYTES)];
    match Encoding::for_bom(head) {
        _ if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") => {
            Err(ErrorKind::NotText.because(format!("{path} is UTF-32. Use run_command on it.")))
        }
        Some(marked) => Ok(marked),
        None if is_binary(block, block.len()) => Err(ErrorKind::NotText.because(format!(
            "{path} is binary, or UTF-16 with no byte order mark. Use run_command on it."
        ))),
        None => Ok((UTF_8, 0)),
    }
}

/// Source code can contain a stray NUL. So a block with a NUL is binary only if it is not UTF-8, or
/// if it has more control bytes than a quarter of `out_of`.
pub(crate) fn is_binary(block: &[u8], out_of: usize) -> bool {
    let controls = block.iter().filter(|it| it.is_ascii_control() && !it.is_ascii_whitespace());
    memchr::memchr(0, block).is_some()
        && (first_invalid_utf_8(block).is_some() || controls.count() * 4 > out_of)
}

/// The position of the first invalid byte. A block may start and end in the middle of a character.
pub(crate) fn first_invalid_utf_8(block: &[u8]) -> Option<usize> {
    let start = block.iter().take(3).take_while(|byte| matches!(byte, 0x80..=0xbf)).count();
    let error = str::from_utf8(&block[start..]).err()?;
    error.error_len().map(|_| start + error.valid_up_to())
}

/// Encodes `text`. It is valid UTF-8, except for invalid bytes from a UTF-8 file, which are kept.
pub(crate) fn encode(text: &[u8], encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_8 {
        return text.to_vec();
    }
    let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
    String::from_utf8_lossy(text).encode_utf16().flat_map(bytes).collect()
}

#[cfg(test)]
mod tests;
