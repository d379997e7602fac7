use futures::future::join_all;

use crate::support::*;

fn edit(path: &str, old_text: &str, new_text: &str) -> Value {
    json!({"path": path, "old_text": old_text, "new_text": new_text})
}

#[tokio::test]
async fn an_edit_changes_its_text_and_no_other_byte() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let check = async |before: &[u8], old_text, new_text, after: &[u8]| {
        std::fs::write(session.root.join("f"), before).unwrap();
        assert_eq!(
            session.call("edit_file", edit("f", old_text, new_text)).await["replacements"],
            1
        );
        let stored = std::fs::read(session.root.join("f")).unwrap();
        assert_eq!(stored.escape_ascii().to_string(), after.escape_ascii().to_string());
    };
    check(b"a x b", "x", r"$$ $& $1 \1", br"a $$ $& $1 \1 b").await;
    check(b"a\r\nb\r\nc\r\nd\n", "a\nb", "1\n2\n3", b"1\r\n2\r\n3\r\nc\r\nd\n").await;
    check(b"a\r\nb", "b", "1\n2", b"a\r\n1\r\n2").await;
    check(b"\xef\xbb\xbfa\n", "a", "b", b"\xef\xbb\xbfb\n").await;
    check(b"caf\xe9 old\xff", " old", " new", b"caf\xe9 new\xff").await;
    check(b"\xff\xfea\0b\0", "b", "é", b"\xff\xfea\0\xe9\0").await;
}

#[tokio::test]
async fn an_edit_or_a_write_through_a_link_keeps_the_link_and_the_mode() {
    let host = Host::start().await;
    let session =
        host.open_on("repo", "echo old > script; chmod 755 script; ln -s script link").await;
    let edited = session.call("edit_file", edit("link", "old", "new")).await;
    assert_has!(edited["diff"], "-old\n+new\n");
    session.write("link", "newer\n").await;
    assert_eq!(
        shell(&session.root, "stat -c %a script; readlink link; cat script"),
        "755\nscript\nnewer\n"
    );
}

#[tokio::test]
async fn twenty_edits_at_once_are_all_applied() {
    let host = Host::start().await;
    let folder = json!({"cwd": host.setup.folder("repo", "seq -f '<%g>' 20 > f")});
    let sessions = [host.open(folder.clone()).await, host.open(folder).await];
    let edits = (1..=20)
        .map(|n| sessions[n % 2].call("edit_file", edit("f", &format!("<{n}>"), &format!("{n}"))));
    join_all(edits).await;
    assert_eq!(sessions[0].file("f"), shell(&sessions[0].root, "seq 20"));
}

#[tokio::test]
async fn text_that_is_absent_or_repeated_is_a_conflict_that_shows_where() {
    let host = Host::start().await;
    let (session, content) = (host.scratch().await, "x = 1\nlet total = sum(items);\nx = 1\n");
    session.write("f", content).await;
    let absent =
        session.fails("edit_file", edit("f", "let total = sum(item);", ""), "edit_conflict").await;
    assert_has!(absent, "2: let total = sum(items);");
    assert_has!(
        session.fails("edit_file", edit("f", "x = 1", ""), "edit_conflict").await,
        "lines 1, 3"
    );
    assert_eq!(session.file("f"), content);

    let mut all = edit("f", "x = 1", "y");
    all["replace_all"] = true.into();
    assert_eq!(session.call("edit_file", all).await["replacements"], 2);
}

#[tokio::test]
async fn matches_that_overlap_are_a_conflict() {
    let host = Host::start().await;
    let session = host.scratch().await;
    session.write("f", "}\n}\n}\n").await;
    assert_has!(
        session.fails("edit_file", edit("f", "}\n}\n", ""), "edit_conflict").await,
        "lines 1, 2"
    );
}
