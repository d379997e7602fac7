use crate::support::*;

#[tokio::test]
async fn rewinding_to_any_turn_gives_its_exact_tree_and_conversation() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let session =
            host.open_on(&format!("seed{seed}"), "mkdir a; echo one > a/b; echo one > b").await;
        // Track the state before each turn or rewind, and the prompts that were in the
        // conversation.
        let (mut points, mut prompts) = (Vec::new(), Vec::<String>::new());
        for _ in 0..10 {
            let before = (tree(&session.root), prompts.clone());
            if points.is_empty() || random.u8(..3) > 0 {
                let calls: Vec<_> = (0..3).map(|_| random_change(&mut random)).collect();
                prompts.push(script(json!([calls])));
                points.push((
                    session.prompt(prompts.last().unwrap()).await["turn_id"].take(),
                    before,
                ));
                let request = model.last();
                let said = request
                    .dialogue()
                    .into_iter()
                    .filter_map(|text| Some(&text[text.find("script:")?..]));
                assert_eq!(said.collect::<Vec<_>>(), prompts, "seed {seed}");
                let direct = random_change(&mut random);
                session.result(text(&direct[0]), direct[1].clone()).await;
            } else {
                let (turn_id, then): (Value, (String, _)) = random.choice(&points).unwrap().clone();
                let mut rewound = session.call("session_rewind", json!({"turn_id": turn_id})).await;
                assert_eq!(tree(&session.root), then.0, "seed {seed}, {turn_id}");
                prompts = then.1;
                points.push((rewound["undo_turn_id"].take(), before));
            }
        }
    }
}

#[tokio::test]
async fn a_persons_work_and_repository_are_left_alone() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let traps = "git config core.fsmonitor 'touch ../ran; false'; git config filter.x.clean 'touch ../ran; cat'";
    let files =
        "echo old | tee theirs ours staged stashed; echo '* text=auto filter=x' > .gitattributes";
    let work = "echo new > stashed; git stash -q; echo new > staged; git add staged";
    let session = host.open_on("repo", &format!("{files}; {INIT_REPO}; {work}; {traps}")).await;
    let repository = tree(&session.root.join(".git"));

    model.queue([Answer::Scripted]);
    let thinking = model.hold();
    let turn = session.begin(&running("echo agent | tee ours new")).await;
    model.request(2).await;
    shell(&session.root, "echo in mid-turn > theirs");
    drop(thinking);
    session.wait().await;
    shell(&session.root, "echo afterwards > added");
    let log = std::fs::read(host.log_path(&session)).unwrap();
    assert_eq!(
        each(&session.call("session_diff", json!({})).await["files"], "path"),
        ["new", "ours"]
    );

    session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    assert_eq!(
        shell(&session.root, "cat ours theirs added; ls new 2>/dev/null || true"),
        "old\nin mid-turn\nafterwards\n"
    );
    assert_eq!(tree(&session.root.join(".git")), repository);
    assert!(!host.setup.path("ran").exists());
    assert!(std::fs::read(host.log_path(&session)).unwrap().starts_with(&log));
    host.crash().await;
    session.prompt("fresh").await;
    assert_eq!(model.last().dialogue(), ["fresh"]);
}

#[tokio::test]
async fn a_path_that_someone_else_has_changed_is_a_conflict_and_nothing_is_touched() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo old | tee shared other").await;
    let first = session.turn_running("echo agent | tee shared other").await;
    shell(&session.root, "echo person >> shared");
    for _ in 0..2 {
        let before = tree(&session.root);
        let why = session.fails("session_rewind", first.clone(), "edit_conflict").await;
        assert!(why.contains("shared") && !why.contains("other"), "{why}");
        assert_eq!(tree(&session.root), before);
        // A rewind would lose the person's line even if the session wrote last, so it must still be
        // refused.
        session.turn_running("echo agent again >> shared").await;
    }
    assert_has!(model.last().dialogue()[0], "tee shared other");
}

#[tokio::test]
async fn ignored_files_are_neither_held_nor_lost_when_the_rules_change() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host
        .open_on(
            "repo",
            "printf '.env\\nbuild\\n' > .gitignore; echo secret > .env; echo kept > notes",
        )
        .await;
    let turn = session
        .turn_running("mkdir build; echo x > build/out; echo notes > .gitignore; rm -r build")
        .await;
    assert_eq!(
        each(&session.call("session_diff", json!({})).await["files"], "path"),
        [".gitignore"]
    );
    session.call("session_rewind", turn).await;
    assert_eq!(shell(&session.root, "cat .env notes .gitignore"), "secret\nkept\n.env\nbuild\n");
}

#[tokio::test]
async fn what_is_too_large_is_reported_and_left_as_it_is() {
    for limit in ["checkpoint_file_bytes = 1000", "checkpoint_bytes = 8000", "checkpoint_files = 1"]
    {
        let model = Model::start(Wire::Chat).await;
        let host = Setup::new().model(&model).config(&format!("limits.{limit}")).start().await;
        let session = host.open_on("repo", "echo old > a; echo small > grows").await;
        let turn = session.turn_running("echo new > a; seq 1000 > grows").await;
        assert_eq!(
            session.call("session_diff", turn.clone()).await["left_out"],
            json!(["grows"]),
            "{limit}"
        );
        assert_eq!(session.call("session_rewind", turn).await["left_out"], json!(["grows"]));
        assert_eq!(shell(&session.root, "cat a; tail -1 grows"), "old\n1000\n");
    }
}

#[tokio::test]
async fn an_unknown_turn_is_not_found_and_a_busy_session_is_neither_rewound_nor_forked() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    let first = session.turn_running("true").await;
    session.fails("session_rewind", json!({"turn_id": "turn_2"}), "not_found").await;
    session.fails("session_diff", json!({"turn_id": "turn_999"}), "not_found").await;

    let _held = model.hold();
    session.begin("work").await;
    session.fails("session_rewind", first, "session_busy").await;
    session.fails("session_fork", json!({}), "session_busy").await;
}

#[tokio::test]
async fn a_rewind_that_cannot_finish_is_taken_back() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo old | tee a was-file").await;
    let turn = session.turn_running("echo new > a; rm was-file; mkdir was-file").await;
    shell(&session.root, "echo mine > was-file/inside");
    let before = tree(&session.root);
    assert_has!(session.fails("session_rewind", turn, "edit_conflict").await, "was-file");
    assert_eq!(tree(&session.root), before);
}

#[tokio::test]
async fn a_rewind_or_an_apply_that_a_crash_cuts_short_is_finished() {
    for tool in ["session_rewind", "session_apply"] {
        let (mut host, model) = Host::with_model(Wire::Chat).await;
        let source = host.setup.folder("repo", "seq 1500 | split -l 1 -d -a 4 - f");
        let session = host.isolate(&source).await;
        let old = tree(&session.root);
        let turn = session.turn_running("sed -i s/^/x/ f*").await;
        let (folder, wanted, arguments) = match tool {
            "session_rewind" => (&session.root, old, turn),
            _ => (&source, tree(&session.root), json!({})),
        };
        let first = || std::fs::read(folder.join("f0000")).unwrap();
        let before = first();
        tokio::select! {
            _ = session.result(tool, arguments) => panic!("it was not cut short"),
            () = the_moment("a file to change", || first() != before) => host.kill().await,
        }
        assert!(tree(folder) != wanted);
        host.revive().await;
        assert!(tree(folder) == wanted, "{tool}");
        session.prompt("next").await;
        assert_eq!(model.last().dialogue() == ["next"], tool == "session_rewind");
    }
}

#[tokio::test]
async fn a_conflict_ends_once_the_other_change_is_taken_back() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo old > a").await;
    let first = session.turn_running("echo one >> a").await;
    shell(&session.root, "echo person >> a");
    let second = session.turn_running("echo two >> a").await;
    session.call("session_rewind", second).await;
    shell(&session.root, "sed -i /person/d a");
    session.call("session_rewind", first).await;
    assert_eq!(session.file("a"), "old\n");
}

#[tokio::test]
async fn a_move_from_an_ignored_name_is_reported() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo .env > .gitignore; echo secret > .env").await;
    let turn = session.turn_running("mv .env settings").await;
    assert_eq!(session.call("session_rewind", turn).await["left_out"], json!([".env"]));
}

#[tokio::test]
async fn what_others_changed_is_on_record_before_a_turns_first_write() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo old > theirs").await;
    session.prompt("hello").await;
    shell(&session.root, "echo new > theirs");
    session.prompt(&script(json!([[["write_file", {"path": "ours", "content": "x"}]]]))).await;
    let (checkpoints, write) =
        (session.entries("checkpoint").await, session.entries("tool_started").await);
    assert_eq!(
        Vec::from_iter(checkpoints.iter().map(|it| it["own"] == true)),
        [false, false, true]
    );
    assert!(checkpoints[1]["seq"].as_u64() < write[0]["seq"].as_u64());
}

#[tokio::test]
async fn a_turns_first_edit_is_rewound_also_past_the_limit_on_files() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().config("limits.checkpoint_files = 8").model(&model).start().await;
    let session = host.open_on("repo", "touch $(seq 10); mkdir z; echo old > z/z").await;
    let write = json!([[["write_file", {"path": "z/z", "content": "new"}]]]);
    let turn = session.prompt(&script(write)).await;
    session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    assert_eq!(session.file("z/z"), "old\n");
}
