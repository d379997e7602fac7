use fastrand::Rng;
use wharfd_protocol::WorkspacePath;

use super::*;
use crate::fixture::Fixture;

fn request(old_text: &str, new_text: &str) -> EditFile {
    let (old_text, new_text) = (old_text.into(), new_text.into());
    EditFile { path: WorkspacePath("f".into()), old_text, new_text, ..EditFile::default() }
}

/// Returns the result, and the file's content afterwards.
fn edit_file(before: &[u8], request: EditFile) -> (Result<Edited>, Vec<u8>) {
    let fixture = Fixture::new();
    fixture.write("f", before);
    (edit(&fixture.jail(), request), fixture.read("f"))
}

#[test]
fn inserted_lines_get_the_line_ending_of_their_place() {
    for (before, old_text, new_text, after) in [
        ("a", "a", "1\n2", "1\n2"),
        ("a\r\nb\r\n", "a\nb", "1\n2\n3", "1\r\n2\r\n3\r\n"),
        ("a\nb\r\n", "a", "1\n2", "1\n2\nb\r\n"),
        ("a\nb\r\n", "b", "1\n2", "a\n1\r\n2\r\n"),
        ("a\r\nb", "b", "1\n2", "a\r\n1\r\n2"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\r\n", "a", "1\r\n2", "1\r\n2\r\n"),
        ("a\nb\n", "a\r\nb", "1", "1\n"),
        // A caller who spells out the file's carriage returns can remove them.
        ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
    ] {
        let (edited, count) = replace(before.as_bytes(), &request(old_text, new_text)).unwrap();
        assert_eq!((str::from_utf8(&edited).unwrap(), count), (after, 1), "{before:?}");
    }
}

#[test]
fn replacing_all_agrees_with_str_replace_under_either_line_ending() {
    let mut rng = Rng::with_seed(1);
    let mut text = |lengths| -> String {
        (0..rng.usize(lengths)).map(|_| rng.choice(['a', 'é', '\n']).unwrap()).collect()
    };
    for _ in 0..2000 {
        let (before, old_text, new_text) = (text(0..20) + "\n", text(1..4), text(0..4));
        let request = EditFile { replace_all: Some(true), ..request(&old_text, &new_text) };
        for ending in ["\n", "\r\n"] {
            let count = before.matches(&old_text).count();
            let after = before.replace(&old_text, &new_text).replace('\n', ending).into_bytes();
            let edited = replace(before.replace('\n', ending).as_bytes(), &request).ok();
            assert_eq!(edited, (count > 0).then_some((after, count)), "{before:?} {request:?}");
        }
    }
}

#[test]
fn a_refused_edit_says_why_and_changes_nothing() {
    use ErrorKind::{Conflict, Invalid, NotText};
    for (before, old_text, kind, why) in [
        (&b"a"[..], "", Invalid, "write_file"),
        (b"x\ny\nx\n", "x", Conflict, "occurs 2 times in \"f\", at lines 1, 3."),
        (b"aaa", "aa", Conflict, "occurs 2 times"),
        (&b"x\n".repeat(21), "x", Conflict, "19, 20, …"),
        (b"one\n\tlonger line\n", "one\n  longer line", Conflict, "\n1: one\n2: \tlonger line"),
        (b"one\n", "xyz", Conflict, "read the file again"),
        (b"caf\xe9", "caf\u{fffd}", Conflict, "edit beside them"),
        (b"\xff\xfea\0\0\xd8", "a", NotText, "not valid UTF-16LE"),
    ] {
        let (result, after) = edit_file(before, request(old_text, "new"));
        let error = result.unwrap_err();
        assert_eq!((error.kind, &after[..]), (kind, before));
        assert!(error.message.contains(why), "{error}");
    }
}

#[test]
fn the_result_has_a_unified_diff() {
    let (edited, _) = edit_file(b"a\nb\n", request("b", "c"));
    assert_eq!(edited.unwrap().diff, "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
}
