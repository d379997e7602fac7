//! The file tools obey a file's permission bits as a shell does.

use crate::support::*;

#[tokio::test]
async fn a_read_only_file_is_refused_to_an_ordinary_user() {
    let host = Setup::for_each_user().last().unwrap().start().await;
    let session = host.open_on("repo", "echo old > f; chmod 444 f; ln -s f link").await;
    assert_has!(session.run("echo new > f").await["output"], "Permission denied");
    for path in ["f", "link"] {
        for (tool, arguments) in [
            ("edit_file", json!({"path": path, "old_text": "old", "new_text": "new"})),
            ("write_file", json!({"path": path, "content": "new\n"})),
        ] {
            assert_has!(session.fails(tool, arguments, "forbidden").await, "read-only");
        }
    }
    assert_eq!(session.file("f"), "old\n");
    session.output("chmod u+w f").await;
    session.write("f", "new\n").await;
    assert_eq!(session.file("f"), "new\n");
}
