//! Fuzzes input from callers and programs: arguments, ids, cursors, keys, paths and output.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::*;

#[tokio::test]
async fn any_arguments_ids_cursors_and_keys_get_an_answer() {
    let model = Model::start(Wire::Chat).await;
    let setup =
        Setup::new().model(&model).config("limits.result_bytes = 1024\nlimits.wait_seconds = 1");
    let host = setup.start().await;
    let (session, _other) = (host.scratch().await, host.scratch().await);
    let files = r"seq -f 'é %g' 900 > a; touch b c; printf '\xff\xfea\0\n\0b\0' > wide";
    let turn = session.begin(&running(files)).await;
    until("the turn", async || session.status().await["busy"] == false).await;
    let command = "seq -f 'é %g' 900; stty raw -echo; echo ready; cat >/dev/null";
    let terminal = session.call("terminal_open", json!({"command": command})).await;
    let (turn, terminal) = (&turn["turn_id"], &terminal["terminal_id"]);
    let ready = json!({"terminal_id": terminal, "wait_for": "ready"});
    until("the terminal", async || {
        session.call("terminal_read", ready.clone()).await["matched"] == true
    })
    .await;

    let mut calls = json!([
        ["read_file", {"path": "a", "offset": 2, "limit": 3}],
        ["read_file", {"path": "wide", "offset": 1, "limit": 1}],
        ["list_files", {"path": ".", "glob": "{a,b,c}*", "limit": 1}],
        ["search_files", {"pattern": "é [0-9]+", "context": 1, "limit": 2, "ignore_case": true}],
        ["write_file", {"path": "new/1", "content": "one\r\ntwo"}],
        ["edit_file", {"path": "new/1", "old_text": "o", "new_text": "o", "replace_all": true}],
        ["session_diff", {"turn_id": turn, "path": "a"}],
        ["session_history", {"after": 1, "limit": 2}],
        ["session_follow", {"cursor": "1.2.3", "wait_seconds": 0}],
        ["session_disk_use", {}],
        ["session_wait", {"turn_id": turn, "wait_seconds": 0}],
        ["session_cancel", {"turn_id": turn}],
        ["session_fork", {"turn_id": turn, "name": "fork"}],
        ["session_fork", {"seq": 3, "name": "earlier"}],
        ["session_approve", {"approval_id": "approval_1", "allow": false}],
        ["session_share", {"with": "ana", "access": "read"}],
        ["terminal_read", {"terminal_id": terminal, "cursor": "start", "rows": 24, "cols": 80}],
        ["terminal_send", {"terminal_id": terminal, "keys": ["C-M-a", "F12", "S-Up"], "wait_seconds": 0}],
        ["session_list", {"limit": 1, "search": "-", "include_closed": true}],
        ["session_wait_any", {"session_ids": [session.id], "wait_seconds": 0}],
    ]);
    let mut sound = Vec::new();
    for call in calls.as_array_mut().unwrap() {
        let (tool, mut arguments) = (text(&call[0]).to_owned(), call[1].take());
        if !["session_list", "session_wait_any"].contains(&&*tool) {
            arguments["session_id"] = session.id.clone().into();
        }
        let result = attempt(&host.client, &tool, arguments.clone()).await;
        assert!(result.is_some() || tool == "session_approve", "{tool} {arguments}");
        sound.push((tool.clone(), arguments.clone()));
        if let Some(cursor) = result.unwrap_or_default().get("next_cursor") {
            arguments["cursor"] = cursor.clone();
            sound.push((tool, arguments));
        }
    }
    for mut random in rounds(1500) {
        let (tool, mut arguments) = random.choice(&sound).unwrap().clone();
        match arguments.get_mut("cursor").filter(|_| random.bool()) {
            Some(cursor) => spoil(&mut random, cursor),
            None => spoil(&mut random, &mut arguments),
        }
        attempt(&host.client, &tool, arguments).await;
    }
    assert_eq!(session.status().await["terminals"][0]["running"], true);
    assert_eq!(session.call("session_history", json!({})).await.get("gaps"), None);
}

#[tokio::test]
async fn any_refs_branches_and_messages_leave_the_source_as_it_was() {
    let host = Host::start().await;
    let source = host.setup.folder("repo", &format!("echo one > a; {INIT_REPO}"));
    let state = || {
        let git = "git fsck --no-dangling; git symbolic-ref HEAD; git rev-parse HEAD; cksum .git/index .git/config";
        (tree(&source), shell(&source, git))
    };
    let before = state();
    let session = host.isolate(&source).await;
    session.output("echo two >> a").await;
    let sound = [
        ("session_new", json!({"cwd": source, "base": "main", "title": "Mend a"})),
        ("session_sync", json!({"session_id": session.id, "from": "main"})),
        ("session_land", json!({"session_id": session.id, "branch": "a/b", "message": "Mend a"})),
    ];
    for (tool, arguments) in &sound {
        host.call(tool, arguments.clone()).await;
    }
    for mut random in rounds(80) {
        let (tool, mut arguments) = random.choice(&sound).unwrap().clone();
        let fields = arguments.as_object_mut().unwrap().iter_mut();
        let free = fields.filter(|(name, _)| !["cwd", "session_id"].contains(&name.as_str()));
        let (_, value) = random.choice(Vec::from_iter(free)).unwrap();
        *value = spoil_text(&mut random, text(value)).into();
        attempt(&host.client, tool, arguments).await;
    }
    assert_eq!(state(), before);
}

#[tokio::test]
async fn a_file_of_any_name_is_in_a_patch_that_git_applies() {
    let host = Host::start().await;
    for (round, mut random) in rounds(2).enumerate() {
        let session = host.scratch().await;
        let from = session.root.join(".git/from");
        std::fs::create_dir_all(&from).unwrap();
        for _ in 0..60 {
            let mut name = b"a b".to_vec();
            spoil_bytes(&mut random, &mut name);
            name.retain(|byte| !b"/\0".contains(byte));
            // Ignore errors, because some generated names, such as the empty one, are not valid
            // file names.
            let _ = std::fs::write(from.join(OsStr::from_bytes(&name)), "text\n");
        }
        session.output("cp -r .git/from/. .").await;
        let copy = host.setup.folder(&format!("copy{round}"), "");
        std::fs::write(host.setup.path("patch"), session.patch(json!({})).await).unwrap();
        shell(&copy, &format!("git -c core.protectNTFS=false apply ../patch; diff -r . {from:?}"));
    }
}

#[tokio::test]
async fn any_output_of_a_program_is_read_to_its_end() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let sound = "\x1b[31m漢é\x1b[0m\r50%\x08\x1b[2K\x1b[3;70H\x1b]0;title\x07\x1b[?1049h\x1b[2J\x1b[?1049l\r\n";
    for mut random in rounds(5) {
        let lines = (0..200).flat_map(|_| {
            let mut line = sound.into();
            spoil_bytes(&mut random, &mut line);
            line
        });
        std::fs::write(session.root.join("output"), Vec::from_iter(lines)).unwrap();
        session.output("cat output").await;
        let opened = session.call("terminal_open", json!({"command": "cat output"})).await;
        let read =
            json!({"terminal_id": opened["terminal_id"], "wait_for_exit": true, "cursor": "start"});
        assert_eq!(session.call("terminal_read", read).await["exit_code"], 0);
    }
}
