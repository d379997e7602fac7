//! The `glob` argument of listing and searching. It accepts every form that a model is likely to
//! write.
//!
//! A glob becomes several patterns, and a file matches if any of them does. An item that starts
//! with `!` excludes files from what the other items match, or from all files if there are no
//! others.
//!
//! | Written | Also means |
//! |---|---|
//! | No slash, or only one at the end | That name in any folder |
//! | A slash | A path from the workspace, from the folder being walked, or an absolute one |
//! | A last part without `*` or `?` | Everything in a folder of that name |
//! | `[id]`, `{id}` | Those characters literally, as in the file names of web frameworks |
//! | `a,b` | The items `a` and `b`, each read by itself |
//! | `**.rs` | `**/*.rs` |

mod syntax;

use std::path::{Path, PathBuf};

use globset::{GlobSet, GlobSetBuilder};
use wharfd_protocol::WorkspacePath;

use self::syntax::{compile, escape, expand_braces, split_items, translate};
use super::jail::Jail;
use crate::error::{Error, ErrorKind, Result};

pub(crate) struct Glob {
    /// `None` if every item is negated.
    included: Option<GlobSet>,
    excluded: GlobSet,
    /// The literal paths that come before its wildcards. The walk enters them even if they are
    /// ignored.
    named: Vec<PathBuf>,
    /// Set if the text is not a valid glob, and so can only match literally.
    pub syntax_error: Option<Error>,
}

impl Glob {
    /// `start` is the folder being walked.
    pub fn new(jail: &Jail, start: &Path, text: &str) -> Result<Self> {
        let invalid = |error: globset::Error| ErrorKind::Invalid.because(format!("glob: {error}"));
        let (mut included, mut excluded) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        let (mut includes, mut excludes, mut named) = (false, false, Vec::new());
        // The whole text may be a file name with a comma, so it is an item too. It comes first, so
        // that its size limit also bounds the other items.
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
                let parsed = Alternative::new(jail, start, glob, syntax, in_any_folder);
                let patterns = if negated.is_some() {
                    excludes = true;
                    &mut excluded
                } else {
                    named.extend(parsed.named);
                    &mut included
                };
                for pattern in parsed.patterns.iter().filter_map(|it| compile(it).ok()) {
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
    pub fn matches(&self, file: &Path) -> bool {
        self.included.as_ref().is_none_or(|it| it.is_match(file)) && !self.excluded.is_match(file)
    }

    /// Whether the glob names `path`, or something inside it, without a wildcard.
    pub fn names(&self, path: &Path) -> bool {
        self.named.iter().any(|named| named.starts_with(path))
    }
}

/// Turns one part of a path into the syntax of `globset`.
type Syntax = fn(&str) -> String;

/// The patterns and the literal paths for one alternative of a glob.
#[derive(Default)]
struct Alternative {
    patterns: Vec<String>,
    named: Vec<PathBuf>,
}

impl Alternative {
    fn new(jail: &Jail, start: &Path, glob: &str, syntax: Syntax, in_any_folder: bool) -> Self {
        let mut parsed = Self::default();
        if glob.is_empty() {
            return parsed;
        }
        // Strip the workspace's path first, because it may contain glob characters.
        let inside = Path::new(glob).strip_prefix(jail.root).ok().and_then(Path::to_str);
        let parts = inside.unwrap_or(glob).split('/').filter(|part| !matches!(*part, "" | "."));
        let parts: Vec<_> = parts.collect();
        let is_folder = glob.ends_with('/') || parts.last().is_none_or(|last| *last == "..");
        let is_plain = |part: &&&str| !part.contains(['*', '?', '[', '\\']);
        let plain = parts.iter().take_while(is_plain).count();
        // The leading folders are resolved like any path. A symlink in the last component is not
        // followed.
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
            parsed.named.push(place.join(PathBuf::from_iter(spelt)));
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
                parsed.patterns.push(format!("{path}/**").trim_start_matches('/').into());
            }
            if !is_folder {
                parsed.patterns.push(path);
            }
        }
        parsed
    }
}

#[cfg(test)]
mod tests;
