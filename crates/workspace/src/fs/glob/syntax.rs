//! Splits a glob into items, expands its braces, and translates it into `globset`'s syntax.

use globset::GlobBuilder;

use crate::error::{ErrorKind, Result};

/// The most text that expanding a glob's braces may produce.
const MAX_EXPANDED_BYTES: usize = 128 << 10;

pub(super) fn compile(pattern: &str) -> std::result::Result<globset::Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

/// A pattern that matches only `text`.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        escaped.extend("\\*?[]{},".contains(character).then_some('\\'));
        escaped.push(character);
    }
    escaped
}

/// Translates one path component. Wildcards keep their meaning, and brackets match either as a
/// character class or literally.
pub(super) fn translate(part: &str) -> String {
    let (mut pattern, mut rest) = match part.strip_prefix("**") {
        Some(rest) if !rest.is_empty() => ("**/*".to_owned(), rest),
        _ => (String::new(), part),
    };
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            // Include any further closing brackets, for `[[...slug]]` and `[[:digit:]]`.
            '[' => rest
                .find(']')
                .map_or(1, |end| rest.len() - rest[end..].trim_start_matches(']').len()),
            _ => first.len_utf8(),
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        pattern += &match first {
            '[' if compile(piece).is_ok() => format!("{{{piece},{}}}", escape(piece)),
            '*' | '?' => piece.into(),
            '\\' if length > 1 => piece.into(),
            _ => escape(piece),
        };
    }
    pattern
}

/// Splits a glob at the commas that are outside braces and brackets.
pub(super) fn split_items(glob: &str) -> Vec<&str> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    let (mut characters, last_bracket) = (glob.char_indices(), glob.rfind(']'));
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '[' if last_bracket > Some(at) => _ = characters.find(|(_, it)| *it == ']'),
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => {
                items.push(glob[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(if start == 0 { glob } else { glob[start..].trim() });
    items
}

/// Expands braces into their alternatives. Braces with no comma also match literally.
pub(super) fn expand_braces(glob: &str) -> Result<Vec<String>> {
    let mut bytes = 0;
    let mut spend = |more| {
        bytes += more;
        let error =
            || ErrorKind::Invalid.because("glob is too long, or has too many alternatives.");
        (bytes <= MAX_EXPANDED_BYTES).then_some(()).ok_or_else(error)
    };
    spend(glob.len())?;
    let (mut pending, mut expanded) = (vec![glob.to_owned()], Vec::new());
    while let Some(glob) = pending.pop() {
        let Some((open, close)) = innermost_braces(&glob) else {
            expanded.push(glob);
            continue;
        };
        let inner = &glob[open + 1..close];
        let literal = (!inner.contains(',')).then(|| format!("\\{{{inner}\\}}"));
        for choice in inner.split(',').chain(literal.as_deref()) {
            pending.push([&glob[..open], choice, &glob[close + 1..]].concat());
            spend(glob.len())?;
        }
    }
    expanded.sort_unstable();
    expanded.dedup();
    Ok(expanded)
}

/// The positions of the first pair of braces that has no other in it.
fn innermost_braces(glob: &str) -> Option<(usize, usize)> {
    let (mut characters, mut open) = (glob.char_indices(), None);
    while let Some((at, character)) = characters.next() {
        match (character, open) {
            ('\\', _) => _ = characters.next(),
            ('{', _) => open = Some(at),
            ('}', Some(open)) => return Some((open, at)),
            _ => {}
        }
    }
    None
}
