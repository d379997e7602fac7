//! Checks the syncs themselves, because `kill -9` keeps the page cache and so cannot reveal a
//! missing sync.

use std::io::Write;
use std::path::Path;

use crate::support::*;

fn assert_synced(disk: &Disk, folder: &Path, after: &str) {
    for path in shell(folder, "find \"$PWD\" ! -empty").lines() {
        assert!(disk.is_synced(path.as_ref()), "the reply to {after} came before a sync of {path}");
    }
}

#[tokio::test]
async fn each_reply_follows_the_sync_of_all_that_its_call_wrote() {
    let model = Model::start(Wire::Chat).await;
    let (setup, disk) = Disk::under(Setup::new().model(&model));
    let host = setup.start().await;
    disk.begin(Disk::SLOW);
    let logs = host.setup.home().join("sessions");
    let session = host.open(json!({"scratch": true, "env": ["A=b"], "approval": "ask"})).await;
    assert_synced(&disk, &logs, "session_new");
    assert!(disk.is_synced(session.root.parent().unwrap()));

    let check = async |tool: &str, arguments| {
        let result = session.call(tool, arguments).await;
        [&logs, &session.root].iter().for_each(|folder| assert_synced(&disk, folder, tool));
        result
    };
    check("write_file", json!({"path": "new/folders/a", "content": "one"})).await;
    check("edit_file", json!({"path": "new/folders/a", "old_text": "one", "new_text": "two"}))
        .await;
    check("move_file", json!({"from": "new/folders/a", "to": "other/folders/a"})).await;
    check("run_command", json!({"command": "true"})).await;
    let write = writing(&["other/b"]);
    let turn = check("session_prompt", json!({"text": write, "wait_seconds": 100})).await;
    let approval_id = &turn["approval"]["approval_id"];
    check("session_approve", json!({"approval_id": approval_id, "allow": true})).await;
    check("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    check("session_prompt", json!({"text": write, "wait_seconds": 100})).await;
    check("session_steer", json!({"text": "mind"})).await;
    check("session_cancel", json!({})).await;
    check("session_share", json!({"with": "*", "access": "read"})).await;
    let fork = check("session_fork", json!({})).await;
    host.call("session_close", json!({"session_id": fork["session_id"], "delete": true})).await;
    assert_synced(&disk, &logs, "a delete");
    check("delete_file", json!({"path": "other/folders", "recursive": true})).await;
    check("session_close", json!({})).await;
}

#[tokio::test]
async fn a_clone_and_a_fork_are_synced_before_the_reply() {
    let (setup, disk) = Disk::under(Setup::new());
    let host = setup.start().await;
    // Test both sizes, because a few files are synced one by one, and many are synced all at once.
    for count in [2, 200] {
        let files =
            format!("mkdir in; seq {count} | split -l 1 - in/f; ln -s in link; {INIT_REPO}");
        let clone = host.isolate(&host.setup.folder(&format!("repo{count}"), &files)).await;
        let check = |session: &Session, tool| {
            let folder = |name: &str| host.setup.home().join(name);
            for name in ["workspaces", "borrowed"] {
                assert!(disk.is_synced(&folder(name)), "{name} after {tool}");
                assert_synced(&disk, &folder(name).join(&session.id), tool);
            }
            assert_synced(&disk, &folder("checkpoints").join(&session.id).join("objects"), tool);
        };
        check(&clone, "session_new");
        clone.output("echo new > in/faa; git commit -qam more").await;
        check(&clone.fork(json!({})).await, "session_fork");
    }
}

#[tokio::test]
async fn what_a_command_writes_in_a_clone_is_synced_before_the_reply() {
    let (setup, disk) = Disk::under(Setup::new());
    let host = setup.start().await;
    let clone = host.isolate(&host.setup.folder("plain", "echo old > file")).await;
    for count in [2, 200] {
        let split = format!("mkdir -p in/{count}; seq {count} | split -l 1 - in/{count}/f");
        clone.output(&format!("rm file; echo {count} > file; {split}")).await;
        assert_synced(&disk, &clone.root, "run_command");
    }
}

#[tokio::test]
async fn an_entry_that_a_killed_host_had_not_synced_is_synced_before_it_is_shown() {
    let (setup, disk) = Disk::under(Setup::new());
    let mut host = setup.start().await;
    let session = host.scratch().await;
    host.kill().await;
    let mut log = std::fs::OpenOptions::new().append(true).open(host.log_path(&session)).unwrap();
    writeln!(log, r#"{{"seq":1,"at":"2026-01-01T00:00:00Z","type":"closed"}}"#).unwrap();
    // The folder must be synced too, in case a log had been given its name just before the crash.
    shell(&host.setup.home(), "touch sessions");
    host.revive().await;
    assert_eq!(session.status().await["closed"], true);
    assert_synced(&disk, &host.setup.home().join("sessions"), "session_status");
}

#[tokio::test]
async fn a_call_whose_sync_fails_is_not_acknowledged_and_leaves_no_entry() {
    let (setup, disk) = Disk::under(Setup::new());
    let mut host = setup.start().await;
    let session = host.scratch().await;
    disk.begin(Disk::FAILING);
    let mut acknowledged = Vec::new();
    for name in (0..40).map(|number| format!("guest{number}")) {
        let share = json!({"session_id": session.id, "with": name, "access": "read"});
        match host.client.rest("POST /api/tools/session_share", share).await {
            (200, _) => acknowledged.push(name),
            (_, failure) => assert_eq!(failure["error"]["code"], "storage_failed", "{failure}"),
        }
    }
    disk.mend();
    host.crash().await;
    assert!((1..40).contains(&acknowledged.len()));
    assert_eq!(each(&session.history().await, "with"), acknowledged);
}
