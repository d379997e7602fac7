use super::*;
use crate::checkpoint::storage::Id;
use crate::fixture::Fixture;

const PLAIN: u32 = 0o100_644;
const EXECUTABLE: u32 = 0o100_755;
const PRIVATE: u32 = 0o100_600;
const LINK: u32 = 0o120_000;

/// Merges the base, ours and theirs, in that order.
fn merged(sides: [(u32, &str); 3]) -> Option<(u32, Id)> {
    let fixture = Fixture::new();
    let mut objects = Objects::open(&fixture.settings.checkpoints).unwrap();
    let [base, ours, theirs] =
        sides.map(|(mode, text)| Entry::new(mode, objects.put(Kind::Blob, text.into()).unwrap()));
    objects.sync().unwrap();
    let entry = merge(&mut objects, base, ours, theirs, sides[2].1.as_bytes()).unwrap()?;
    Some((entry.mode, entry.id))
}

#[test]
fn changes_to_different_lines_are_combined() {
    for (texts, expected) in [
        (["a\n", "ours\n", "a\n"], Some("ours\n")),
        (["a\n", "a\n", "theirs\n"], Some("theirs\n")),
        (["a\n", "same\n", "same\n"], Some("same\n")),
        (["a\n", "ours\n", "theirs\n"], None),
        (["a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n"], Some("A\nb\nC\n")),
        (["a\r\nb\r\nc", "A\r\nb\r\nc", "a\r\nb\r\nC"], Some("A\r\nb\r\nC")),
        (["a\nb\nc\n", "b\nc\n", "a\nb\nc\nd\n"], Some("b\nc\nd\n")),
        (["a\nb\n", "A\nb\n", "a\nB\n"], None),
        (["\0a", "\0ours", "\0a"], Some("\0ours")),
        (["\0a\nb\nc\n", "\0A\nb\nc\n", "\0a\nb\nC\n"], None),
    ] {
        let expected = expected.map(|text| (PLAIN, Id::of(Kind::Blob, text.as_bytes())));
        assert_eq!(merged(texts.map(|text| (PLAIN, text))), expected, "{texts:?}");
    }
}

#[test]
fn modes_merge_apart_from_content_and_only_files_merge() {
    for (modes @ [base, ours, theirs], expected) in [
        ([PLAIN, EXECUTABLE, PLAIN], Some(EXECUTABLE)),
        ([PLAIN, PLAIN, PRIVATE], Some(PRIVATE)),
        ([PLAIN, EXECUTABLE, EXECUTABLE], Some(EXECUTABLE)),
        ([PLAIN, EXECUTABLE, PRIVATE], None),
        ([PLAIN, PLAIN, LINK], None),
        ([LINK, LINK, LINK], None),
    ] {
        let expected = expected.map(|mode| (mode, Id::of(Kind::Blob, b"new")));
        assert_eq!(merged([(base, "old"), (ours, "new"), (theirs, "old")]), expected, "{modes:?}");
    }
}
