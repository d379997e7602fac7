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

#[tokio::test]
async fn a_host_that_is_killed_while_it_merges_packs_loses_nothing() {
    let model = Model::start(Wire::Chat).await;
    let (setup, disk) = Disk::under(Setup::new().model(&model));
    let mut host = setup.start().await;
    let session = host.open_on("repo", "echo first > file").await;
    let turn = session.turn_running("echo turn > file").await;
    let packs = host.setup.home().join("checkpoints").join(&session.id).join("objects/pack");
    let count = |part: &str| {
        let names = std::fs::read_dir(&packs).unwrap().flatten().map(|it| it.file_name());
        names.filter(|name| name.to_str().unwrap().contains(part)).count()
    };
    // A merge begins with the thirteenth pack. These are its steps.
    let steps: [&dyn Fn() -> bool; 3] =
        [&|| count(".idx") == 13 && count("tmp_") > 0, &|| count(".pack") == 14, &|| {
            count(".idx") < 12
        }];
    let mut versions = (0..).map(|number| json!({"path": "file", "content": number.to_string()}));
    for has_reached in steps {
        while count(".idx") != 12 {
            session.call("write_file", versions.next().unwrap()).await;
        }
        disk.begin(Disk::SLOW);
        tokio::select! {
            _ = session.result("write_file", versions.next().unwrap()) => {}
            () = the_moment("a step of the merge", has_reached) => host.kill().await,
        }
        disk.mend();
        host.crash().await;
        let fork = session.fork(turn.clone()).await;
        assert_eq!(fork.file("file"), "turn\n");
        assert_has!(session.patch(turn.clone()).await, "-first\n+turn");
        assert_eq!((count("tmp_"), count(".pack")), (0, count(".idx")));
        shell(&packs.join("../.."), "git fsck --no-dangling");
    }
}
