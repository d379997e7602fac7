//! `wharf export` and `wharf import`.

use crate::support::*;

#[tokio::test]
async fn sessions_move_to_another_home_whole_and_secrets_only_when_asked() {
    let mut host = Host::start().await;
    let folder = host.setup.folder("repo", "");
    let session = host.open(json!({"cwd": folder, "name": "api", "env": ["KEY=hunter2"]})).await;
    session.write("a", "text").await;
    host.scratch().await.call("session_close", json!({})).await;
    let history = session.history().await;
    assert_has!(host.setup.run(&["export"]).await.1, "wharf stop");
    host.terminate().await;

    let (_, plain, warning) = host.setup.cli(&["export", "api"], b"").await;
    assert_eq!(plain.split_once('\n').unwrap().1, host.log(&session));
    assert_has!(warning, "--secrets");
    let (other, all) = (Setup::new(), host.setup.stdout(&["export", "--secrets"]).await);
    let (code, _, error) = other.cli(&["import"], &all.as_bytes()[..all.len() - 9]).await;
    assert!(code == 1 && error.contains("middle of a line"), "{error}");
    let whole_lines = all.trim_end().rsplit_once('\n').unwrap().0;
    assert_has!(
        other.cli(&["import"], whole_lines.as_bytes()).await.2,
        format!("middle of {}", session.id)
    );
    assert_has!(other.cli(&["import"], all.as_bytes()).await.1, "imported: 1. Already there: 1.");
    assert_has!(other.cli(&["import"], b"hello\n").await.2, "not what wharf export writes");

    let other = other.start().await;
    assert_eq!(session.by(&other.client).history().await, history);
    assert_eq!(session.by(&other.client).output("echo $KEY").await, "hunter2\n");
    assert_eq!(
        list(&other.call("session_list", json!({"include_closed": true})).await["sessions"]).len(),
        2
    );
}
