//! The workspace files that configure a session, in the encodings and line endings that editors
//! produce.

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
