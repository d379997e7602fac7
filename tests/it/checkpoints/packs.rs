//! The upkeep of a session's repository of checkpoints.

use crate::support::*;

#[tokio::test]
async fn packs_are_merged_and_every_turn_can_still_be_forked_and_rewound() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    let repository = host.setup.home().join("checkpoints").join(&session.id);
    let write = |round| format!("for it in $(seq 40); do echo {round} $it > $it; done");
    session.output(&write(0)).await;
    let (before, turn) = (tree(&session.root), session.turn_running(&write(1)).await);
    shell(&repository, "touch objects/pack/tmp_unfinished");
    for round in 2..30 {
        session.output(&write(round)).await;
    }
    let packs = shell(&repository, "git fsck --no-dangling; ls objects/pack");
    assert!(packs.matches(".pack").count() <= 12 && !packs.contains("tmp_"), "{packs}");

    host.crash().await;
    assert_eq!(session.fork(turn.clone()).await.file("40"), "1 40\n");
    session.call("session_rewind", turn).await;
    assert_eq!(tree(&session.root), before);
}
