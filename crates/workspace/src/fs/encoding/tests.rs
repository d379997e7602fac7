//! The file tools on text in the encodings and line endings that editors produce.

use wharfd_protocol::tools::{EditFile, ReadFile, SearchFiles, WriteFile, Written};

use super::*;
use crate::fixture::Fixture;
use crate::fs::edit::edit;
use crate::fs::files;
use crate::fs::read::read;
use crate::fs::search::search;

/// Every way to save the text: with each byte order mark or none, with each kind of line ending,
/// and with or without a final one.
fn savings(text: &str) -> impl Iterator<Item = Vec<u8>> {
    let endings = [text.to_owned(), text.replace('\n', "\r\n")];
    let texts = endings.into_iter().flat_map(|text| [text.trim_end().to_owned(), text]);
    texts.flat_map(|text| {
        let marked = format!("\u{feff}{text}");
        let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        [text.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes), marked.into()]
    })
}

fn path() -> WorkspacePath {
    WorkspacePath("f".into())
}

fn whole_file() -> ReadFile {
    ReadFile { path: path(), ..ReadFile::default() }
}

fn write(fixture: &Fixture, content: &str) -> Result<Written> {
    files::write(&fixture.jail(), WriteFile { path: path(), content: content.into() })
}

#[test]
fn a_file_is_read_searched_and_edited_however_it_was_saved() {
    let fixture = Fixture::new();
    let (jail, lines) = (fixture.jail(), ["first", "café 🦀", "last"]);
    for (before, after) in savings("first\ncafé 🦀\nlast\n").zip(savings("1\n2\n3 🦀\nlast\n"))
    {
        fixture.write("f", &before);
        let (mut cursor, mut content) = (None, String::new());
        for line in lines {
            let page = read(&jail, ReadFile { limit: Some(1), cursor, ..whole_file() }).unwrap();
            (cursor, content) = (page.next_cursor, page.content);
            assert_eq!(content.trim_end(), line, "{before:?}");
        }
        assert_eq!(cursor, None);
        let last = read(&jail, ReadFile { offset: Some(3), ..whole_file() }).unwrap();
        assert_eq!(last.content, content);

        let pattern = "^(first|café .|last)$".into();
        let found = search(&jail, SearchFiles { pattern, ..SearchFiles::default() }).unwrap();
        assert_eq!(Vec::from_iter(found.matches.iter().map(|it| &it.text)), lines, "{before:?}");

        let (old_text, new_text) = ("first\ncafé".into(), "1\n2\n3".into());
        edit(&jail, EditFile { path: path(), old_text, new_text, ..EditFile::default() }).unwrap();
        assert_eq!(fixture.read("f"), after);
    }
}

#[test]
fn a_stray_nul_is_text_and_an_unsupported_encoding_is_named() {
    for text in [&b""[..], b"caf\xe9", b"split('\0')", b"a \0 in a cut character: \xe6\xbc"] {
        assert_eq!(detect_encoding(text, &path()).unwrap(), (UTF_8, 0));
    }
    for (head, cause) in [
        (&b"a\0b\0"[..], "UTF-16 with no byte order mark"),
        (b"a NUL \0 and an invalid byte \xff", "binary"),
        (b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
        (b"\0\0\xfe\xff\0\0\0a", "UTF-32"),
    ] {
        let error = detect_encoding(head, &path()).unwrap_err();
        assert!(error.kind == ErrorKind::NotText && error.message.contains(cause), "{error}");
    }
}

#[test]
fn writing_back_what_was_read_keeps_how_the_file_was_saved() {
    let fixture = Fixture::new();
    let latin = |first: &str| [first.as_bytes(), b"\r\ncaf\xe9\r\nth\xe8"].concat();
    let cases = savings("first\ncafé 🦀\n").zip(savings("1\ncafé 🦀\n"));
    for (before, after) in cases.chain([(latin("first"), latin("1"))]) {
        fixture.write("f", &before);
        let read = read(&fixture.jail(), whole_file()).unwrap();
        for (content, expected) in
            [(&read.content, before), (&read.content.replace("first", "1"), after)]
        {
            let written = write(&fixture, content).unwrap();
            assert_eq!(fixture.read("f"), expected);
            assert_eq!((written.bytes, &written.encoding), (expected.len(), &read.encoding));
        }
    }
}

#[test]
fn a_write_doubles_no_mark_and_may_convert_a_file_or_keep_it_mixed() {
    let fixture = Fixture::new();
    for (before, content, after) in [
        (&b"\xef\xbb\xbfa"[..], "\u{feff}b", "\u{feff}b".as_bytes()),
        (b"caf\xe9\n", "café\n", "café\n".as_bytes()),
        (b"\xff\n\xc3\xa9\nx\n", "\u{fffd}\né\ny\n", b"\xff\n\xc3\xa9\ny\n"),
    ] {
        fixture.write("f", before);
        write(&fixture, content).unwrap();
        assert_eq!(fixture.read("f"), after);
    }
}

#[test]
fn a_write_neither_loses_invalid_bytes_nor_mixes_encodings() {
    let fixture = Fixture::new();
    for (before, content, advice) in [
        (&b"caf\xe9\n"[..], "un caf\u{fffd}\n", &["edit_file"][..]),
        (b"\xe9\n\xe8\n", "\u{fffd}\n", &["edit_file"]),
        (b"caf\xe9\nx\n", "caf\u{fffd}\nnaïve\n", &["line 2", "iconv"]),
    ] {
        fixture.write("f", before);
        let error = write(&fixture, content).unwrap_err();
        assert_eq!((error.kind, &fixture.read("f")[..]), (ErrorKind::NotText, before));
        assert!(advice.iter().all(|part| error.message.contains(part)), "{error}");
    }
}
