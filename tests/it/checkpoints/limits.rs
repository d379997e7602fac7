//! Workspaces and changes that are beyond the limits on checkpoints.

use super::diff_of;
use crate::support::*;

const PACKAGES: &str = "for n in a b c d; do mkdir -p node_modules/$n/lib; (cd node_modules/$n/lib; touch $(seq 20)); done";

async fn host_with(limit: &str) -> (Host, Model) {
    let model = Model::start(Wire::Chat).await;
    (Setup::new().model(&model).config(&format!("limits.{limit}")).start().await, model)
}

async fn restore_default_limits(host: &mut Host) {
    std::fs::write(host.setup.home().join("config.toml"), "").unwrap();
    host.crash().await;
}

#[tokio::test]
async fn tracked_files_and_new_ones_beside_them_come_before_a_crowd_of_others() {
    let (host, _model) = host_with("checkpoint_files = 30").await;
    let script = format!("mkdir -p src/deep; echo old > src/deep/app.js; {INIT_REPO}; {PACKAGES}");
    let source = host.setup.folder("repo", &script);
    let change = "echo new | tee src/deep/app.js src/deep/added.js aaa";
    let held = json!(["aaa", "src/deep/added.js", "src/deep/app.js"]);

    let session = host.open(json!({"cwd": source})).await;
    let turn = session.turn_running(&format!("{change}; echo new > node_modules/d/lib/1")).await;
    assert_eq!(diff_of(&session, json!({})).await, (held.clone(), json!(["node_modules/d"])));
    session.call("session_rewind", turn).await;
    assert_eq!(session.file("src/deep/app.js"), "old\n");

    let clone = host.isolate(&source).await;
    clone.output(change).await;
    assert_eq!(diff_of(&clone, json!({})).await, (held, json!([])));
    // The fork's copies of files that checkpoints leave out must not count as changes that it made.
    clone.fork(json!({})).await.call("session_apply", json!({})).await;
    assert_eq!(shell(&source, "cat src/deep/*"), "new\nnew\n");
}

#[tokio::test]
async fn a_change_deep_in_a_folder_past_the_limit_is_named_and_stops_an_apply() {
    let (host, _model) = host_with("checkpoint_files = 30").await;
    let script = format!("mkdir -p src/deep; echo old | tee first src/deep/app.js; {PACKAGES}");
    let source = host.setup.folder("plain", &script);
    let (session, before) = (host.isolate(&source).await, tree(&source));
    session.output("echo new | tee first src/deep/app.js").await;
    assert_eq!(diff_of(&session, json!({})).await, (json!(["first"]), json!(["src"])));
    assert_has!(session.fails("session_apply", json!({}), "too_large").await, "limit: src.");
    assert_eq!(tree(&source), before);

    shell(&source, "echo new > src/deep/app.js");
    session.call("session_apply", json!({})).await;
    assert_eq!(tree(&source), tree(&session.root));
}

#[tokio::test]
async fn one_growing_file_leaves_room_for_the_rest_and_is_applied_once_the_limit_is_raised() {
    let (mut host, _model) = host_with("checkpoint_bytes = 1000000").await;
    let source = host.setup.folder("repo", "head -c 50000 /dev/urandom | tee data > other");
    let (session, before) = (host.isolate(&source).await, tree(&source));
    for _ in 0..25 {
        session.output("echo more >> data").await;
    }
    session.output("echo edit >> other").await;
    assert_eq!(diff_of(&session, json!({})).await, (json!(["other"]), json!(["data"])));
    let why = session.fails("session_apply", json!({}), "too_large").await;
    assert_has!(why, "limit: data.");
    assert_has!(why, "checkpoint_bytes");
    assert_eq!(tree(&source), before);

    restore_default_limits(&mut host).await;
    session.call("session_apply", json!({})).await;
    assert_eq!(tree(&source), tree(&session.root));
}

#[tokio::test]
async fn raising_a_limit_brings_what_was_left_out_into_the_diff_and_the_rewind_of_its_turn() {
    for limit in ["checkpoint_bytes = 1500", "checkpoint_file_bytes = 1000", "checkpoint_files = 1"]
    {
        let (mut host, _model) = host_with(limit).await;
        let session = host.open_on("repo", "echo old > a").await;
        let before = tree(&session.root);
        let turn = session.turn_running("seq 1000 > a; mkdir b; seq 2000 > b/c").await;
        assert_ne!(diff_of(&session, turn.clone()).await.1, json!([]), "{limit}");
        restore_default_limits(&mut host).await;
        assert_eq!(
            diff_of(&session, turn.clone()).await,
            (json!(["a", "b/c"]), json!([])),
            "{limit}"
        );
        session.call("session_rewind", turn).await;
        assert_eq!(tree(&session.root), before, "{limit}");
    }
}

#[tokio::test]
async fn a_file_that_was_too_large_from_the_start_is_applied_unless_the_source_changed_it_too() {
    let (mut host, _model) = host_with("checkpoint_file_bytes = 1000").await;
    let source = host.setup.folder("repo", "seq 1000 | tee ours both");
    let session = host.isolate(&source).await;
    session.output("echo agent | tee -a ours both").await;
    shell(&source, "echo person >> both");
    assert_has!(session.fails("session_apply", json!({}), "too_large").await, "limit: both, ours.");

    restore_default_limits(&mut host).await;
    assert_has!(session.fails("session_apply", json!({}), "too_large").await, "limit: both.");
    shell(&source, &format!("cp {:?} .", session.root.join("both")));
    session.call("session_apply", json!({})).await;
    assert_eq!(tree(&source), tree(&session.root));
}

#[tokio::test]
async fn a_large_file_whose_content_the_session_left_alone_does_not_stop_an_apply() {
    let (host, _model) = host_with("checkpoint_file_bytes = 1000").await;
    let source = host.setup.folder("repo", &format!("seq 1000 > large; {INIT_REPO}"));
    let session = host.isolate(&source).await;
    session.output("echo new > app.js").await;
    shell(&source, "echo person >> large");
    session.fork(json!({})).await.call("session_apply", json!({})).await;
    assert_eq!(shell(&source, "cat app.js; tail -1 large"), "new\nperson\n");
    for _ in 0..2 {
        session.output("touch large").await;
        session.call("session_apply", json!({})).await;
    }
    session.output("sed -i 1s/1/2/ large").await;
    assert_has!(session.fails("session_apply", json!({}), "too_large").await, "1 path that");
}

#[tokio::test]
async fn an_apply_does_not_delete_another_file_that_has_taken_a_large_ones_place() {
    let (host, _model) = host_with("checkpoint_file_bytes = 1000").await;
    let files = "mkdir data other; seq 1000 > data/model; echo precious > other/model";
    let source = host.setup.folder("repo", files);
    let session = host.isolate(&source).await;
    session.output("rm data/model").await;
    shell(&source, "rm -r data; mv other data");
    assert_has!(session.fails("session_apply", json!({}), "too_large").await, "limit: data/model.");
    assert_eq!(shell(&source, "cat data/model"), "precious\n");
}
