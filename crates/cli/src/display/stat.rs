//! Prints how many lines a patch adds to and removes from each file.

use std::io;

use wharfd_protocol::Changes;

use super::state::changes_text;
use crate::console::print::{self, DIM, GREEN, RED, paint, sanitize};

#[derive(Debug, Default, PartialEq)]
struct FileStat {
    path: String,
    added: u64,
    removed: u64,
    is_binary: bool,
}

pub fn print(patch: &str) -> io::Result<()> {
    lines(patch).iter().try_for_each(|line| print::out(line))
}

pub fn lines(patch: &str) -> Vec<String> {
    let files = parse(patch);
    let mut lines = print::table_lines(files.iter().map(|file| {
        let [added, removed] = [format!("+{}", file.added), format!("-{}", file.removed)];
        let lines = format!("{} {}", paint(GREEN, &added), paint(RED, &removed));
        [sanitize(&file.path), if file.is_binary { paint(DIM, "binary") } else { lines }]
    }));
    let total = Changes {
        files: files.len() as u64,
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
    };
    lines.extend((!files.is_empty()).then(|| changes_text(&total)));
    lines
}

fn parse(patch: &str) -> Vec<FileStat> {
    let (mut files, mut is_in_hunk) = (Vec::<FileStat>::new(), false);
    for line in patch.lines() {
        if let Some(path) = line.strip_prefix("diff --git ").map(path_in_header) {
            is_in_hunk = false;
            // A file that becomes a link is deleted by one part of the patch, and added by the next.
            if files.last().is_none_or(|last| last.path != path) {
                files.push(FileStat { path, ..FileStat::default() });
            }
        } else if let Some(file) = files.last_mut() {
            match line.bytes().next() {
                Some(b'@') => is_in_hunk = true,
                Some(b'+') if is_in_hunk => file.added += 1,
                Some(b'-') if is_in_hunk => file.removed += 1,
                _ => {
                    file.is_binary |= line == "GIT binary patch" || line.starts_with("Binary files")
                }
            }
        }
    }
    files
}

/// A session's diff has no renames, so the two halves of `a/PATH b/PATH` have the same length. A path
/// that git has quoted stays quoted.
fn path_in_header(paths: &str) -> String {
    paths.get(paths.len() / 2 + 1..).unwrap_or(paths).replacen("b/", "", 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lines_of_hunks_are_counted() {
        let patch = "diff --git a/a b/c b/a b/c\n--- a/a b/c\n+++ b/a b/c\n@@ -1 +1,2 @@\n--- x\n+++ y\n+z\n\
            diff --git a/logo b/logo\nGIT binary patch\nliteral 1\n";
        let text = FileStat { path: "a b/c".into(), added: 2, removed: 1, is_binary: false };
        let binary = FileStat { path: "logo".into(), is_binary: true, ..FileStat::default() };
        assert_eq!(parse(patch), [text, binary]);
    }
}
