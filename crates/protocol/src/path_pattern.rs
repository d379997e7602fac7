//! One item of a `hide` or `include` list.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};

/// A relative path, in whose names `*` stands for any characters.
///
/// It has no `**`, because its matches are looked up for each program, which must not take a walk of the
/// whole workspace.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(into = "String")]
pub struct PathPattern(Vec<String>);

impl PathPattern {
    /// The pattern for each name in the path.
    pub fn parts(&self) -> &[String] {
        &self.0
    }

    /// The same pattern, starting from a folder above the one that it started from.
    pub fn under(&self, folder: &Path) -> Self {
        let names = folder.iter().map(|name| name.to_string_lossy().into_owned());
        Self(names.chain(self.0.clone()).collect())
    }

    /// The same pattern, starting from `folder`. `None` if it matches nothing strictly below that folder.
    pub fn within(&self, folder: &Path) -> Option<Self> {
        let (above, below) = self.0.split_at_checked(folder.iter().count())?;
        (!below.is_empty() && Self(above.into()).covers(folder)).then(|| Self(below.into()))
    }

    /// Whether `path` matches, or is below something that matches.
    pub fn covers(&self, path: &Path) -> bool {
        let mut names = path.iter();
        self.0.iter().all(|part| names.next().is_some_and(|name| Self::matches(part, name)))
    }

    /// Whether a name matches one of the [`Self::parts`].
    pub fn matches(part: &str, name: &OsStr) -> bool {
        let name = name.to_string_lossy();
        let Some((start, rest)) = part.split_once('*') else { return name == part };
        let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
        let between = name.strip_prefix(start).and_then(|it| it.strip_suffix(end));
        let after = |left: Option<_>, piece| Some(str::split_once(left?, piece)?.1);
        middle.split('*').fold(between, after).is_some()
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts = Vec::from_iter(text.split('/').filter(|it| !["", "."].contains(it)));
        let advice = if text.starts_with('/') || text.starts_with("~/") || parts.contains(&"..") {
            "Write a path from the top of the repository, such as \"config/.env\""
        } else if parts.is_empty() || text.contains('\0') {
            "Name a file or a folder"
        } else if parts.contains(&".git") {
            "Git needs its own folder"
        } else if text.contains(['?', '{']) || (text.contains('[') && text.contains('*')) {
            "The only wildcard is *. List each alternative on its own"
        } else if text.starts_with('!') {
            "A pattern cannot be negated"
        } else if text.contains("**") {
            "Name the folder to cover all of it, or write one * for each level, as in \"*/.env\""
        } else {
            return Ok(Self(parts.into_iter().map(String::from).collect()));
        };
        Err(format!("{text:?} cannot be used. {advice}"))
    }
}

impl<'de> Deserialize<'de> for PathPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::from_text::deserialize(deserializer)
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.join("/"))
    }
}

impl From<PathPattern> for String {
    fn from(pattern: PathPattern) -> Self {
        pattern.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_its_matches_and_what_is_below_them() {
        for (pattern, covered, others) in [
            ("./secrets/", "secrets secrets/a/b", "secret secrets2 a/secrets"),
            (".env*", ".env .env.local", "env a/.env"),
            ("*/*.pem", "a/.pem a/b.pem/c", "b.pem a a/b/c.pem a/b.pem2"),
            ("a*b*a", "aba a-b-a abba", "a aa ab"),
            ("[id].key", "[id].key", "i.key"),
        ] {
            let pattern = PathPattern::try_from(pattern.to_owned()).unwrap();
            assert!(covered.split(' ').all(|it| pattern.covers(it.as_ref())), "{pattern}");
            assert!(!others.split(' ').any(|it| pattern.covers(it.as_ref())), "{pattern}");
        }
        for wrong in [
            "",
            ".",
            "/etc/passwd",
            "~/.ssh",
            "a/../../b",
            "**/.env",
            "!a",
            ".git",
            "a?",
            "*.{a,b}",
            "*.[ab]",
        ] {
            assert!(PathPattern::try_from(wrong.to_owned()).is_err(), "{wrong}");
        }
    }
}
