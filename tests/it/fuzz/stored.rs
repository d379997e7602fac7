//! Fuzzes what Wharf reads back from disk: logs, exports, the index and checkpoints.

use std::fs;

use super::*;

const LOG: &str = include_str!("../../fixtures/log-1.jsonl");

/// The fixture log with another id and name, truncated at a random point and with a few lines
/// corrupted.
fn spoilt_log(random: &mut Rng, id: &str) -> Vec<u8> {
    let log = LOG.replace("s_00000000000000f1", id).replace("\"fixture\"", &format!("\"of {id}\""));
    let mut lines: Vec<Vec<u8>> = log.split_inclusive('\n').map(Vec::from).collect();
    lines.truncate(random.usize(2..lines.len() * 2));
    for _ in 0..random.u32(1..5) {
        let (at, other) = (random.usize(..lines.len()), random.usize(1..lines.len()));
        match (random.u32(..8), serde_json::from_slice(&lines[at])) {
            (0, _) => lines.insert(other, lines[at].clone()),
            (2.., Ok(mut entry)) => {
                spoil(random, &mut entry);
                lines[at] = format!("{entry}\n").into();
            }
            _ => spoil_bytes(random, &mut lines[at]),
        }
    }
    lines.concat()
}

#[tokio::test]
async fn any_log_is_opened_or_named_as_unreadable() {
    let model = Model::start(Wire::Anthropic).await;
    let setup = Setup::new().config(&(model.table("default") + "retries = 0"));
    let mut ids = Vec::new();
    fs::create_dir(setup.home().join("sessions")).unwrap();
    for mut random in rounds(80) {
        let id = format!("s_{:016x}", random.u64(..));
        fs::create_dir_all(setup.home().join("workspaces").join(&id)).unwrap();
        fs::write(setup.home().join(format!("sessions/{id}.jsonl")), spoilt_log(&mut random, &id))
            .unwrap();
        ids.push(id);
    }
    let (host, mut answered) = (setup.start().await, 0);
    for id in &ids {
        for (tool, mut arguments) in [
            ("session_status", json!({})),
            ("session_history", json!({"after": 9})),
            ("session_wait", json!({"turn_id": "turn_1", "wait_seconds": 0})),
            ("session_diff", json!({})),
            ("session_cancel", json!({})),
            ("session_prompt", json!({"text": "go on", "wait_seconds": 5})),
            ("session_fork", json!({"turn_id": "turn_1"})),
            ("session_rewind", json!({"turn_id": "turn_1"})),
        ] {
            arguments["session_id"] = json!(id);
            let result = attempt(&host.client, tool, arguments).await.unwrap_or_default();
            answered += usize::from(result["final_text"] == "echo: go on");
        }
        model.forget();
    }
    model.pardon();
    assert!(answered > ids.len() / 2, "only {answered} went on");
}

#[tokio::test]
async fn any_import_is_taken_or_refused_and_the_store_can_be_exported() {
    let setup = Setup::new();
    for mut random in rounds(30) {
        let mut input = b"{\"wharf_secrets\":{\"env\":[\"A=b\"]}}\n".to_vec();
        if random.u32(..4) == 0 {
            spoil_bytes(&mut random, &mut input);
        }
        for id in [random.u64(..), random.u64(..)] {
            input.extend(spoilt_log(&mut random, &format!("s_{id:016x}")));
        }
        let (code, _, said) = setup.cli(&["import"], &input).await;
        assert!(code == 0 || code == 1, "{said}");
    }
    assert!(setup.command(&["export"]).output().await.unwrap().status.success());
}

#[tokio::test]
async fn whichever_page_of_the_index_is_lost_a_key_is_remembered() {
    let mut host = Host::start().await;
    let session = host.open(json!({"scratch": true, "name": "kept"})).await;
    let once = json!({"command": "echo >> runs", "idempotency_key": "k"});
    session.call("run_command", once.clone()).await;
    host.terminate().await;
    let path = host.setup.home().join("index.db");
    let sound = fs::read(&path).unwrap();
    for start in (0..sound.len()).step_by(4096) {
        let mut index = sound.clone();
        index[start..start + 4096].fill(0x55);
        fs::write(&path, index).unwrap();
        host.revive().await;
        session.call("run_command", once.clone()).await;
        assert_eq!(each(&host.call("session_list", json!({})).await["sessions"], "name"), ["kept"]);
        host.terminate().await;
    }
    assert_eq!(session.file("runs"), "\n");
}

#[tokio::test]
async fn a_damaged_checkpoint_is_refused_and_never_gives_other_content() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    // The first turn writes enough files to make a pack. The second turn's few objects are stored
    // loose.
    session.turn_running("for n in $(seq 34); do echo $n > $n; done").await;
    let turn = session.turn_running("mkdir in; echo new > in/1").await;
    let (files, patch) = (tree(&session.root), session.patch(json!({})).await);
    let store = host.setup.home().join("checkpoints").join(&session.id);
    let paths = shell(&store, "find . -type f ! -name HEAD");
    let index = paths.lines().find(|path| path.ends_with(".idx")).unwrap();
    let mut arguments = turn;
    arguments["session_id"] = session.id.clone().into();
    for mut random in rounds(40) {
        let name = if random.bool() {
            index
        } else {
            random.choice(Vec::from_iter(paths.lines())).unwrap()
        };
        let sound = fs::read(store.join(name)).unwrap();
        let mut spoilt = sound.clone();
        if name == index && random.bool() {
            // Swap the offsets of two objects. In a pack index, the offsets come just before the
            // two final checksums.
            let end = sound.len() - 40 - 4 * random.usize(..30);
            spoilt[end - 8..end].rotate_left(4);
        } else {
            spoil_bytes(&mut random, &mut spoilt);
        }
        fs::write(store.join(name), spoilt).unwrap();
        if let Some(diff) =
            attempt(&host.client, "session_diff", json!({"session_id": session.id})).await
        {
            assert_eq!(diff["patch"], patch, "{name}");
        }
        if let Some(fork) = attempt(&host.client, "session_fork", arguments.clone()).await {
            assert_eq!(tree(text(&fork["workspace"]).as_ref()), files, "{name}");
        }
        fs::write(store.join(name), sound).unwrap();
    }
}
