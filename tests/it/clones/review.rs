//! What was reviewed is what arrives: the pending diff, revisions, and applying some paths.

use super::{edit, repository};
use crate::support::*;

#[tokio::test]
async fn the_pending_diff_is_what_an_apply_then_does() {
    let host = Setup::new().config("limits.result_bytes = 1024").start().await;
    let source = repository(&host.setup, "");
    let session = host.isolate(&source).await;
    session.output(&edit("a", 1, "applied")).await;
    session.call("session_apply", json!({})).await;
    session.output(&format!("{}; rm c; mkdir d; seq 900 > d/long", edit("b", 1, "own"))).await;
    shell(&source, &edit("b", 4, "theirs"));
    let patch = session.patch(json!({"pending": true})).await;
    assert!(!patch.contains("applied") && patch.contains(" 4 theirs"), "{patch}");
    std::fs::write(host.setup.path("patch"), patch).unwrap();
    let patched = host.setup.folder("patched", "cp -a ../repo/. .; git apply ../patch");
    session.call("session_apply", json!({})).await;
    assert_eq!(git_tree(&patched), git_tree(&source));
    assert_eq!(session.patch(json!({"pending": true})).await, "");
    host.scratch().await.fails("session_diff", json!({"pending": true}), "invalid_argument").await;
}

#[tokio::test]
async fn a_revision_is_refused_once_the_files_or_head_have_changed_but_not_for_ignored_files() {
    let host = Host::start().await;
    let source = repository(&host.setup, "echo '*.log' > .git/info/exclude");
    let session = host.isolate(&source).await;
    let revision = async || json!({"revision": session.call("session_diff", json!({"pending": true})).await["revision"]});
    session.write("a", "own").await;
    for change in ["rm b", "git -c user.name=a -c user.email=a@b commit -qam unseen"] {
        let reviewed = revision().await;
        shell(&session.root, change);
        for tool in ["session_apply", "session_land"] {
            assert_has!(
                session.fails(tool, reviewed.clone(), "edit_conflict").await,
                "session_diff"
            );
        }
    }
    assert_eq!(shell(&source, "git status -s; git branch"), "* main\n");
    let reviewed = revision().await;
    session.output("date > test.log").await;
    session.call("session_apply", reviewed.clone()).await;
    session.call("session_land", reviewed).await;
}

#[tokio::test]
async fn some_paths_can_be_applied_and_a_discarded_change_applied_again() {
    let host = Host::start().await;
    let source = repository(&host.setup, "");
    let session = host.isolate(&source).await;
    let apply = async |paths: Value| session.call("session_apply", json!({"paths": paths})).await;
    assert_has!(apply(Value::Null).await["hint"], "no changes of its own");
    session.output("echo own | tee a b; rm c; mkdir -p d/e; touch d/e/f d/g").await;
    assert_has!(
        session.fails("session_apply", json!({"paths": ["a", "typo"]}), "not_found").await,
        "typo"
    );
    assert_eq!(
        each(&apply(json!(["./a", "d/e/", "c"])).await["files"], "path"),
        ["a", "c", "d/e/f"]
    );
    assert_eq!(session.status().await["unsaved"], true);
    assert_eq!(each(&apply(Value::Null).await["files"], "path"), ["b", "d/g"]);
    assert_has!(apply(Value::Null).await["hint"], "applied earlier");

    shell(&source, "git checkout -q a c");
    let again = apply(Value::Null).await;
    assert_eq!(again["total_files"], 0);
    assert_has!(again["hint"], "undone in the source: a, c.");
    assert_eq!(each(&apply(json!(["."])).await["files"], "path"), ["a", "c"]);
    assert_eq!(git_tree(&source), git_tree(&session.root));
}
