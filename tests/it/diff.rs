use crate::support::*;

fn apply(folder: &std::path::Path, patch: &str) {
    std::fs::write(folder.with_extension("patch"), patch).unwrap();
    shell(
        folder,
        &format!(
            "git apply --allow-empty --whitespace=nowarn {:?}",
            folder.with_extension("patch")
        ),
    );
}

#[tokio::test]
async fn the_pages_of_any_diff_join_into_a_patch_that_git_applies() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().model(&model).config("limits.result_bytes = 1024").start().await;
    for seed in 100..110 {
        let (mut random, start) =
            (fastrand::Rng::with_seed(seed), "mkdir a; seq 99 > a/b; echo one > b");
        let session = host.open_on(&format!("seed{seed}"), start).await;
        let [by_turn, at_once] =
            ["turns", "whole"].map(|name| host.setup.folder(&format!("{name}{seed}"), start));
        for _ in 0..6 {
            let calls: Vec<_> = (0..3).map(|_| random_change(&mut random)).collect();
            let turn = session.prompt(&script(json!([calls]))).await;
            apply(&by_turn, &session.patch(json!({"turn_id": turn["turn_id"]})).await);
            assert_eq!(git_tree(&by_turn), git_tree(&session.root), "seed {seed}");
        }
        apply(&at_once, &session.patch(json!({})).await);
        assert_eq!(git_tree(&at_once), git_tree(&session.root), "seed {seed}");
    }
}

#[tokio::test]
async fn a_diff_names_its_files_can_be_narrowed_and_holds_still_between_pages() {
    let host = Host::start().await;
    let session = host.open_on("repo", "mkdir src; echo old | tee src/kept src/gone").await;
    assert_eq!(session.call("session_diff", json!({})).await["files"], json!([]));
    session.write("src/kept", "new\n").await;
    session.output("rm src/gone; seq 20000 > long").await;

    let narrow = session.call("session_diff", json!({"path": "src"})).await;
    let files = json!([{"path": "src/gone", "status": "deleted"}, {"path": "src/kept", "status": "modified"}]);
    assert_eq!(narrow["files"], files);
    assert_has!(narrow["patch"], "--- a/src/kept\n+++ b/src/kept\n@@ -1 +1 @@\n-old\n+new\n");

    let (whole, first) =
        (session.patch(json!({})).await, session.call("session_diff", json!({})).await);
    session.write("long", "changed since").await;
    assert!(
        text(&first["patch"]).to_owned()
            + &session.patch(json!({"cursor": first["next_cursor"]})).await
            == whole
    );
}
