use fastrand::Rng;

use super::*;
use crate::fixture::Fixture;

fn request(path: &str) -> ReadFile {
    ReadFile { path: WorkspacePath(path.into()), ..ReadFile::default() }
}

#[test]
fn the_pages_join_to_the_file_in_every_encoding() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let pieces = ["a", "bcd", "é", "漢", "🦀", "\u{a0a}", "\n", "\r\n"];
        let text: String = (0..rng.usize(..60)).map(|_| rng.choice(pieces).unwrap()).collect();
        let (budget, limit) = (rng.usize(4..40), rng.bool().then(|| rng.u64(1..4)));
        let skipped = rng.usize(..text.lines().count().max(1));
        let expected: String = text.split_inclusive('\n').skip(skipped).collect();

        let marked = format!("\u{feff}{text}");
        let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        let files: [Vec<u8>; 4] =
            [text.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes), marked.into()];
        for file in files {
            let mut next = ReadFile { offset: Some(skipped as u64 + 1), limit, ..request("f") };
            let mut joined = String::new();
            loop {
                let page = content(Cursor::new(&file), &next, budget).unwrap();
                assert!(page.content.len() <= budget);
                assert!(page.content.lines().count() as u64 <= limit.unwrap_or(u64::MAX));
                joined += &page.content;
                assert!(expected.starts_with(&joined), "{file:?} in pages of {budget}");
                let Some(cursor) = page.next_cursor else { break };
                assert!(!page.content.is_empty());
                next.cursor = Some(cursor);
            }
            assert_eq!(joined, expected);
        }
    }
}

#[test]
fn a_page_ends_at_a_line_end_if_it_has_one() {
    for (file, expected) in [("ab\ncd\nef", "ab\n"), ("abcdefg\n", "abcde"), ("ab\ncd", "ab\ncd")] {
        assert_eq!(content(Cursor::new(file), &request("f"), 5).unwrap().content, expected);
    }
}

#[test]
fn a_bad_offset_or_cursor_is_refused() {
    for (file, offset, cursor, why) in [
        ("a\nb\n", Some(3), None, "has 2 lines"),
        ("a\nb", Some(9), None, "has 2 lines"),
        ("", Some(2), None, "has 0 lines"),
        ("a", None, Some("12"), "Use offset"),
    ] {
        let request = ReadFile { offset, cursor: cursor.map(Into::into), ..request("f") };
        let error = content(Cursor::new(file), &request, 100).unwrap_err();
        assert!(error.kind == ErrorKind::Invalid && error.message.contains(why), "{error}");
    }
}

#[test]
fn an_image_is_recognised_by_its_content_and_returned_whole() {
    for (file, expected) in [
        (&b"\x89PNG\r\n"[..], Some("image/png")),
        (b"\xff\xd8\xff\xe0", Some("image/jpeg")),
        (b"GIF89a", Some("image/gif")),
        (b"RIFF....WEBP", Some("image/webp")),
        (b"RIFF....WAVE", None),
    ] {
        let read = content(Cursor::new(file), &request("f"), 4).unwrap();
        assert_eq!(read.mime_type.as_deref(), expected);
        assert_eq!(read.base64, expected.map(|_| BASE64_STANDARD.encode(file)));
    }
}

#[test]
fn the_cached_read_leaves_symlinks_and_outside_paths_to_the_jail() {
    let fixture = Fixture::new();
    fixture.shell("echo secret > ../out; ln -s ../out link; ln -s .. up; mkfifo fifo");
    for path in
        ["../out", fixture.path("../out").to_str().unwrap(), "link", "up/out", "fifo", "~/f", ""]
    {
        assert!(read_cached(&fixture.settings, &request(path)).is_none(), "{path}");
    }
}
