//! The `glob` argument of listing and searching, read the ways that a model may have meant it.
//!
//! A glob is turned into several patterns, and a file matches if any of them does. An item that
//! starts with `!` takes files away from what the others match, or from all files if there are no
//! others.
//!
//! | Written | Also means |
//! |---|---|
//! | No slash, or only one at the end | That name in any folder |
//! | A slash | A path from the workspace, from the folder being walked, or an absolute one |
//! | A last part without `*` or `?` | Everything in a folder of that name |
//! | `[id]`, `{id}` | Those very characters, as in the file names of web frameworks |
//! | `a,b` | The items `a` and `b`, each read by itself |
//! | `**.rs` | `**/*.rs` |

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use wharfd_protocol::WorkspacePath;

use super::jail::Jail;
use crate::error::{Error, ErrorKind, Result};

/// The most text that expanding a glob's braces may produce.
const MOST_EXPANDED: usize = 128 << 10;

pub(crate) struct Glob {
    /// `None` if every item is negated.
    included: Option<GlobSet>,
    excluded: GlobSet,
    /// The paths that it spells out before any wildcard.
    named: Vec<PathBuf>,
    /// Set if it is no valid glob, and so can only be meant literally.
    pub syntax_error: Option<Error>,
}

impl Glob {
    /// `start` is the folder being walked.
    pub fn new(jail: &Jail, start: &Path, text: &str) -> Result<Self> {
        let invalid = |error: globset::Error| ErrorKind::Invalid.because(format!("glob: {error}"));
        let (mut included, mut excluded) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        let (mut includes, mut excludes, mut named) = (false, false, Vec::new());
        // The whole text may be a name with a comma. It comes first, so its limit bounds the rest.
        let mut items = [vec![text], split_items(text)].concat();
        items.dedup();
        for item in items {
            let in_any_folder = !item.trim_end_matches('/').contains('/');
            let alternatives = expand_braces(item)?;
            includes |= alternatives.iter().any(|it| !it.is_empty() && !it.starts_with('!'));
            let alternatives = alternatives.iter().map(|it| (it.as_str(), translate as Syntax));
            for (alternative, syntax) in alternatives.chain([(item, escape as Syntax)]) {
                let negated = alternative.strip_prefix('!');
                let glob = negated.unwrap_or(alternative);
                let reading = Reading::new(jail, start, glob, syntax, in_any_folder);
                let patterns = if negated.is_some() {
                    excludes = true;
                    &mut excluded
                } else {
                    named.extend(reading.named);
                    &mut included
                };
                for pattern in reading.patterns.iter().filter_map(|it| compile(it).ok()) {
                    patterns.add(pattern);
                }
            }
        }
        Ok(Self {
            included: (includes || !excludes).then_some(included.build().map_err(invalid)?),
            excluded: excluded.build().map_err(invalid)?,
            named,
            syntax_error: compile(text).err().map(invalid),
        })
    }

    /// `file` is relative to the workspace.
    pub fn admits(&self, file: &Path) -> bool {
        self.included.as_ref().is_none_or(|it| it.is_match(file)) && !self.excluded.is_match(file)
    }

    /// Whether it asks for `path`, or for something in it, by name.
    pub fn names(&self, path: &Path) -> bool {
        self.named.iter().any(|named| named.starts_with(path))
    }
}

/// Turns one part of a path into the syntax of `globset`.
type Syntax = fn(&str) -> String;

/// What one alternative of a glob stands for.
#[derive(Default)]
struct Reading {
    patterns: Vec<String>,
    named: Vec<PathBuf>,
}

impl Reading {
    fn new(jail: &Jail, start: &Path, glob: &str, syntax: Syntax, in_any_folder: bool) -> Self {
        let mut reading = Self::default();
        if glob.is_empty() {
            return reading;
        }
        // The workspace's own path may have any character in it.
        let inside = Path::new(glob).strip_prefix(jail.root).ok().and_then(Path::to_str);
        let parts = inside.unwrap_or(glob).split('/').filter(|part| !matches!(*part, "" | "."));
        let parts: Vec<_> = parts.collect();
        let is_folder = glob.ends_with('/') || parts.last().is_none_or(|last| *last == "..");
        let is_plain = |part: &&&str| !part.contains(['*', '?', '[', '\\']);
        let plain = parts.iter().take_while(is_plain).count();
        // The folders at the start are resolved as any path is. A link at the end is itself meant.
        let (folders, rest) =
            parts.split_at(if is_folder { plain } else { plain.min(parts.len() - 1) });
        let folders = folders.join("/");

        let mut places = vec![PathBuf::from(&folders)];
        if inside.is_none() {
            places.push(start.join(&folders));
            places.extend(glob.starts_with('/').then(|| Path::new("/").join(&folders)));
        }
        let mut prefixes = Vec::new();
        for place in places {
            let place = WorkspacePath(Path::new(".").join(place).to_string_lossy().into_owned());
            let Ok(place) = jail.resolve(&place) else { continue };
            prefixes.push(escape(&place.to_string_lossy()));
            let spelt = rest.iter().take_while(|part| !part.contains(['*', '?']));
            reading.named.push(place.join(PathBuf::from_iter(spelt)));
        }
        if in_any_folder && !parts.is_empty() {
            prefixes.push(format!("**/{}", escape(&folders)).trim_end_matches('/').into());
        }

        let rest_pattern: Vec<_> = rest.iter().map(|part| syntax(part)).collect();
        let may_be_folder = is_folder || !rest.last().is_some_and(|it| it.contains(['*', '?']));
        for prefix in prefixes {
            let parts = [&prefix].into_iter().chain(&rest_pattern).filter(|it| !it.is_empty());
            let path = parts.map(String::as_str).collect::<Vec<_>>().join("/");
            if may_be_folder {
                reading.patterns.push(format!("{path}/**").trim_start_matches('/').into());
            }
            if !is_folder {
                reading.patterns.push(path);
            }
        }
        reading
    }
}

fn compile(pattern: &str) -> std::result::Result<globset::Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

/// A pattern that matches only `text`.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        escaped.extend("\\*?[]{},".contains(character).then_some('\\'));
        escaped.push(character);
    }
    escaped
}

/// Wildcards keep their meaning. Brackets match either as a class or as themselves.
fn translate(part: &str) -> String {
    let (mut pattern, mut rest) = match part.strip_prefix("**") {
        Some(rest) if !rest.is_empty() => ("**/*".to_owned(), rest),
        _ => (String::new(), part),
    };
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            // With the brackets that follow, for `[[...slug]]` and `[[:digit:]]`.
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
fn split_items(glob: &str) -> Vec<&str> {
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

/// The alternatives that braces stand for. Braces with no comma also stand for themselves.
fn expand_braces(glob: &str) -> Result<Vec<String>> {
    let mut bytes = 0;
    let mut spend = |more| {
        bytes += more;
        let error =
            || ErrorKind::Invalid.because("glob is too long, or has too many alternatives.");
        (bytes <= MOST_EXPANDED).then_some(()).ok_or_else(error)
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
