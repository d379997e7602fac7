//! What checkpoints include, and whom they attribute changes to, under difficult conditions.

mod edited_meanwhile;
mod full_disk;
mod ignored;
mod limits;
mod neighbours;
mod packs;
mod watching;

use crate::support::*;

/// Returns the paths in a diff, and the paths in its `left_out`.
async fn diff_of(session: &Session, arguments: Value) -> (Value, Value) {
    let diff = session.call("session_diff", arguments).await;
    (json!(each(&diff["files"], "path")), diff.get("left_out").cloned().unwrap_or(json!([])))
}

#[tokio::test]
async fn a_write_that_a_crash_cut_short_is_removed_and_one_under_way_is_not_recorded() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let [abandoned, under_way] =
        [0, 1].map(|number| session.root.join(format!(".wharf-unfinished-write-{number}")));
    session.output("touch ours").await;
    let writer = std::fs::File::create(host.setup.home().join("staged")).unwrap();
    writer.lock().unwrap();
    std::fs::rename(host.setup.home().join("staged"), &under_way).unwrap();
    std::fs::write(&abandoned, "half").unwrap();
    session.output("true").await;
    assert_eq!(diff_of(&session, json!({})).await, (json!(["ours"]), json!([])));
    assert_eq!((abandoned.exists(), under_way.exists()), (false, true));
    for (tool, arguments) in [
        ("write_file", json!({"path": abandoned, "content": "mine"})),
        ("write_file", json!({"path": abandoned.join("inside"), "content": "mine"})),
        ("move_file", json!({"from": "ours", "to": abandoned})),
    ] {
        assert_has!(session.fails(tool, arguments, "invalid_argument").await, "temporary files");
    }
}
