//! Text files in the encodings and line endings that editors, especially on Windows, produce.

use crate::support::*;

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

#[tokio::test]
async fn a_file_is_read_searched_and_edited_however_it_was_saved() {
    let host = Host::start().await;
    let session = host.scratch().await;
    for (before, after) in savings("first\ncafé 🦀\nlast\n").zip(savings("1\n2\n3 🦀\nlast\n"))
    {
        std::fs::write(session.root.join("f"), &before).unwrap();
        let mut page = json!({});
        for line in ["first", "café 🦀", "last"] {
            let next = json!({"path": "f", "limit": 1, "cursor": page["next_cursor"]});
            page = session.call("read_file", next).await;
            assert_eq!(text(&page["content"]).trim_end(), line, "{before:?}");
        }
        assert_eq!(page.get("next_cursor"), None);
        let last = session.call("read_file", json!({"path": "f", "offset": 3})).await;
        assert_eq!(last["content"], page["content"]);
        let found = session.call("search_files", json!({"pattern": "^(first|café .|last)$"})).await;
        assert_eq!(each(&found["matches"], "text"), ["first", "café 🦀", "last"], "{before:?}");
        let edit = json!({"path": "f", "old_text": "first\ncafé", "new_text": "1\n2\n3"});
        session.call("edit_file", edit).await;
        assert_eq!(std::fs::read(session.root.join("f")).unwrap(), after);
    }
}

#[tokio::test]
async fn gitignore_and_agents_md_are_read_however_they_were_saved() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "touch a café").await;
    for saved in savings("a\ncafé\n") {
        for name in [".gitignore", "AGENTS.md"] {
            std::fs::write(session.root.join(name), &saved).unwrap();
        }
        let listed = session.call("list_files", json!({})).await;
        assert_eq!(listed["files"], json!([".gitignore", "AGENTS.md"]));
        session.prompt("go").await;
        assert_has!(model.last().body["messages"][0], "café");
    }
}

#[tokio::test]
async fn an_encoding_that_the_file_tools_lack_is_named() {
    let host = Host::start().await;
    let session =
        host.open_on("repo", r"printf 'a\0b\0' > bare; printf '\xff\xfe\0\0a\0\0\0' > wider").await;
    for (path, cause) in [("bare", "UTF-16 with no byte order mark"), ("wider", "UTF-32")] {
        assert_has!(session.fails("read_file", json!({"path": path}), "not_text").await, cause);
    }
}

#[tokio::test]
async fn writing_back_what_was_read_keeps_how_the_file_was_saved() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let latin = |first: &str| [first.as_bytes(), b"\r\ncaf\xe9\r\nth\xe8"].concat();
    let cases = savings("first\ncafé 🦀\n").zip(savings("1\ncafé 🦀\n"));
    for (before, after) in cases.chain([(latin("first"), latin("1"))]) {
        std::fs::write(session.root.join("f"), &before).unwrap();
        let read = session.call("read_file", json!({"path": "f"})).await;
        let content = text(&read["content"]);
        for (content, expected) in
            [(content.into(), before), (content.replace("first", "1"), after)]
        {
            let written =
                session.call("write_file", json!({"path": "f", "content": content})).await;
            assert_eq!(std::fs::read(session.root.join("f")).unwrap(), expected);
            assert_eq!(written["bytes"], expected.len());
            assert_eq!(written["encoding"], read["encoding"]);
        }
    }
}

#[tokio::test]
async fn a_write_neither_doubles_a_mark_nor_loses_bytes_that_were_not_shown() {
    let host = Host::start().await;
    let files = r"printf '\xef\xbb\xbfa' > marked; printf 'caf\xe9\n' > latin";
    let session = host.open_on("repo", files).await;
    session.write("marked", "\u{feff}b").await;
    assert_eq!(session.file("marked"), "\u{feff}b");
    let lossy = json!({"path": "latin", "content": "un caf\u{fffd}\n"});
    assert_has!(session.fails("write_file", lossy, "not_text").await, "edit_file");
    assert_eq!(std::fs::read(session.root.join("latin")).unwrap(), b"caf\xe9\n");
    session.write("latin", "café\n").await;
    assert_eq!(session.file("latin"), "café\n");
}

#[tokio::test]
async fn a_write_does_not_mix_encodings() {
    let host = Host::start().await;
    let files = r"printf 'caf\xe9\nx\n' > latin; printf '\xff\né\nx\n' > mixed";
    let session = host.open_on("repo", files).await;
    let mixing = json!({"path": "latin", "content": "caf\u{fffd}\nnaïve\n"});
    let refusal = session.fails("write_file", mixing, "not_text").await;
    assert_has!(refusal, "line 2");
    assert_has!(refusal, "iconv");
    assert_eq!(std::fs::read(session.root.join("latin")).unwrap(), b"caf\xe9\nx\n");
    // Non-ASCII UTF-8 text is allowed if the file already had it.
    session.write("mixed", "\u{fffd}\né\ny\n").await;
    assert_eq!(std::fs::read(session.root.join("mixed")).unwrap(), b"\xff\n\xc3\xa9\ny\n");
}
