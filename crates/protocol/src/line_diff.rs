//! Comparing two texts line by line, in the unified format.

use std::fmt::Write as _;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

const CONTEXT: u32 = 3;
/// How many of the common lines at each end are compared. A hunk may slide into them, and needs its context.
const MARGIN_LINES: usize = 100;

/// This is git's algorithm. It bounds its time by heuristics and not by a clock, so every page of a patch
/// gets the same result.
fn compare(input: &InternedInput<&str>) -> Diff {
    Diff::compute(Algorithm::Myers, input)
}

/// How many lines the change adds, and how many it removes.
pub fn count_lines(old: &str, new: &str) -> (u64, u64) {
    let diff = compare(&InternedInput::new(old, new));
    (diff.count_additions().into(), diff.count_removals().into())
}

/// The hunks of a unified diff between two whole files. It is empty if they are the same.
pub fn hunks(old: &str, new: &str) -> String {
    write_hunks(old, new, "\n\\ No newline at end of file\n")
}

/// Like `hunks`, for texts that may end in the middle of a file's line.
pub fn hunks_of_excerpts(old: &str, new: &str) -> String {
    write_hunks(old, new, "\n")
}

/// Puts the two files' names before the hunks, unless there are none.
pub fn with_names(old: &str, new: &str, hunks: String) -> String {
    if hunks.is_empty() { hunks } else { format!("--- {old}\n+++ {new}\n{hunks}") }
}

/// `ending` follows a line that has no line break.
fn write_hunks(old: &str, new: &str, ending: &str) -> String {
    let (mut text, (skipped, old, new)) = (String::new(), without_common_ends(old, new));
    let input = InternedInput::new(old, new);
    let mut diff = compare(&input);
    diff.postprocess_lines(&input);
    let show = |text: &mut String, sign: char, lines: Range<u32>| {
        let side = if sign == '+' { &input.after } else { &input.before };
        for line in
            side[lines.start as usize..lines.end as usize].iter().map(|it| input.interner[*it])
        {
            text.push(sign);
            *text += line;
            if !line.ends_with('\n') {
                *text += ending;
            }
        }
    };
    let changes = Vec::from_iter(diff.hunks());
    for group in changes.chunk_by(|one, next| next.before.start - one.before.end <= 2 * CONTEXT) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let above = first.before.start.min(CONTEXT);
        let below = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let old = first.before.start - above..last.before.end + below;
        let new = first.after.start - above..last.after.end + below;
        let _ = writeln!(text, "@@ -{} +{} @@", position(&old, skipped), position(&new, skipped));
        let mut shown = old.start;
        for change in group {
            show(&mut text, ' ', shown..change.before.start);
            show(&mut text, '-', change.before.clone());
            show(&mut text, '+', change.after.clone());
            shown = change.before.end;
        }
        show(&mut text, ' ', shown..old.end);
    }
    text
}

/// Cuts whole lines off both ends of both texts, so that a small change in a large file is cheap. Also returns how
/// many it has cut off the start.
fn without_common_ends<'a>(old: &'a str, new: &'a str) -> (u32, &'a str, &'a str) {
    const BLOCK: usize = 4096;
    let same = |(one, other): (&[u8], &[u8])| (one == other).then_some(one.len());
    let head = old.as_bytes().chunks(BLOCK).zip(new.as_bytes().chunks(BLOCK)).map_while(same).sum();
    let [old_rest, new_rest] = [old, new].map(|text| text.as_bytes()[head..].rchunks(BLOCK));
    let tail: usize = old_rest.zip(new_rest).map_while(same).sum();

    let (head, tail) =
        (&old[..old.floor_char_boundary(head)], &old[old.ceil_char_boundary(old.len() - tail)..]);
    let start = head.rmatch_indices('\n').nth(MARGIN_LINES).map_or(0, |(at, _)| at + 1);
    let cut = tail.match_indices('\n').nth(MARGIN_LINES).map_or(0, |(at, _)| tail.len() - at - 1);
    let skipped = old[..start].matches('\n').count() as u32;
    (skipped, &old[start..old.len() - cut], &new[start..new.len() - cut])
}

/// A range of lines as a hunk's header has it. An empty one is named by the line before it.
fn position(lines: &Range<u32>, skipped: u32) -> String {
    let lines = lines.start + skipped..lines.end + skipped;
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_in_a_long_text_has_its_line_numbers_and_its_context() {
        let old = String::from_iter((1..=9000).map(|number| format!("é{number}\n")));
        let new = old.replace("é5000\n", "");
        let expected =
            "@@ -4997,7 +4997,6 @@\n é4997\n é4998\n é4999\n-é5000\n é5001\n é5002\n é5003\n";
        assert_eq!(hunks(&old, &new), expected);
        assert!(without_common_ends(&old, &new).1.len() < old.len() / 4);
    }

    #[test]
    fn only_a_whole_file_is_said_to_lack_its_last_line_break() {
        assert_eq!(hunks("a\n", "b"), "@@ -1 +1 @@\n-a\n+b\n\\ No newline at end of file\n");
        assert_eq!(hunks_of_excerpts("", "b"), "@@ -0,0 +1 @@\n+b\n");
        assert_eq!(with_names("a", "b", hunks("same", "same")), "");
    }
}
