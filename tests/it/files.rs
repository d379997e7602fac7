use crate::support::*;

#[tokio::test]
async fn no_path_leads_out_of_the_workspace() {
    let host = Host::start().await;
    let secret = host.setup.folder("outside", "echo secret > file").join("file");
    let links = "touch in; ln -s ../outside folder; ln -s ../outside/file link; ln -s ../outside/new dangling";
    let session = host.open_on("repo", links).await;
    for path in [
        "../outside/file",
        secret.to_str().unwrap(),
        "folder/file",
        "link",
        "dangling",
        "a/../../b",
        "~/b",
    ] {
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("write_file", json!({"path": path, "content": "x"})),
            ("edit_file", json!({"path": path, "old_text": "secret", "new_text": "x"})),
            ("list_files", json!({"path": path})),
            ("search_files", json!({"path": path, "pattern": "secret"})),
        ] {
            session.fails(tool, arguments, "outside_workspace").await;
        }
    }
    session.fails("move_file", json!({"from": "in", "to": "folder/in"}), "outside_workspace").await;
    session.fails("delete_file", json!({"path": "folder/file"}), "outside_workspace").await;
    assert_eq!(
        session.call("search_files", json!({"pattern": "secret"})).await["matches"],
        json!([])
    );
    session.call("delete_file", json!({"path": "folder", "recursive": true})).await;
    assert_eq!(shell(secret.parent().unwrap(), "ls; cat file"), "file\nsecret\n");
}

#[tokio::test]
async fn paths_that_stay_inside_work_however_they_are_written() {
    let host = Host::start().await;
    let real = host
        .setup
        .folder("repo", "mkdir a; echo b > b; ln -s $PWD/b absolute; ln -s repo ../alias");
    let alias = host.setup.path("alias");
    let session = host.open(json!({"cwd": alias})).await;
    for path in [
        json!("./b"),
        json!("a/../b"),
        json!("absolute"),
        json!(real.join("b")),
        json!(alias.join("b")),
    ] {
        assert_eq!(session.call("read_file", json!({"path": path})).await["content"], "b\n");
    }
}

#[tokio::test]
async fn what_is_not_text_gets_a_clear_error() {
    let host = Host::start().await;
    let session = host.open_on("repo", r"mkfifo fifo; mkdir folder; printf 'a\0b' > binary").await;
    for (path, code, said) in [
        ("fifo", "not_text", "FIFO"),
        ("folder", "invalid_argument", "list_files"),
        ("binary", "not_text", "binary"),
        ("missing", "not_found", "does not exist"),
    ] {
        assert_has!(session.fails("read_file", json!({"path": path}), code).await, said);
        session
            .fails("edit_file", json!({"path": path, "old_text": "a", "new_text": "b"}), code)
            .await;
    }
    session.fails("write_file", json!({"path": "fifo", "content": ""}), "not_text").await;
    assert_eq!(session.call("search_files", json!({"pattern": "a"})).await["matches"], json!([]));
}

#[tokio::test]
async fn a_huge_file_is_read_in_pages_in_bounded_memory() {
    let host = Host::start().await;
    let session = host
        .open_on("repo", "seq 100000 > log; truncate -s 1G log; echo >> log; echo end >> log")
        .await;
    let first = session.call("read_file", json!({"path": "log"})).await;
    assert!(text(&first["content"]).len() <= 32 << 10 && first["next_cursor"].is_string());
    let window =
        session.call("read_file", json!({"path": "log", "offset": 99_999, "limit": 2})).await;
    assert_eq!(window["content"], "99999\n100000\n");
    let last = session.call("read_file", json!({"path": "log", "offset": 100_002})).await;
    assert_eq!(last, json!({"content": "end\n"}));
    assert!(host.memory("VmHWM") < 100);
}

#[tokio::test]
async fn the_pages_of_one_long_line_are_cut_on_characters() {
    let host = Host::start().await;
    let (session, line) = (host.scratch().await, "a".to_owned() + &"漢字".repeat(850_000) + "end");
    std::fs::write(session.root.join("line"), &line).unwrap();
    let (mut read, mut cursor) = (String::new(), Value::Null);
    while read.is_empty() || !cursor.is_null() {
        let mut page = session.call("read_file", json!({"path": "line", "cursor": cursor})).await;
        read += text(&page["content"]);
        cursor = page["next_cursor"].take();
    }
    assert!(read == line);
    let found =
        session.call("search_files", json!({"pattern": "end"})).await["matches"][0]["text"].take();
    assert!(text(&found).len() < 500 && text(&found).ends_with("漢字end"), "{found}");
}

#[tokio::test]
async fn listing_and_search_honour_gitignore() {
    let host = Host::start().await;
    let files = "mkdir -p src/gen target; echo target > .gitignore; printf '*.tmp\\n!keep.tmp\\n' > src/.gitignore
        for f in src/a.rs src/b.tmp src/keep.tmp src/gen/c.rs target/d.rs; do printf 'one\\nNeedle\\nthree\\n' > $f; done";
    let session = host.open_on("repo", &format!("{files}; {INIT_REPO}")).await;
    let listed = async |arguments| session.call("list_files", arguments).await;
    let all = json!([".gitignore", "src/.gitignore", "src/a.rs", "src/gen/c.rs", "src/keep.tmp"]);
    assert_eq!(listed(json!({})).await["files"], all);
    assert_eq!(listed(json!({"glob": "*.rs"})).await["files"], json!(["src/a.rs", "src/gen/c.rs"]));
    let cursor = listed(json!({"limit": 3})).await["next_cursor"].take();
    assert_eq!(list(&listed(json!({"cursor": cursor})).await["files"]), &list(&all)[3..]);

    let search = json!({"pattern": "needle", "ignore_case": true, "context": 1, "limit": 2});
    let found = session.call("search_files", search).await;
    assert_eq!(each(&found["matches"], "path"), ["src/a.rs", "src/gen/c.rs"]);
    let first = json!({"path": "src/a.rs", "line": 2, "text": "Needle", "before": ["one"], "after": ["three"]});
    assert_eq!((&found["matches"][0], &found["truncated"]), (&first, &json!(true)));
    session.fails("search_files", json!({"pattern": "("}), "invalid_argument").await;
}

#[tokio::test]
async fn moving_and_deleting_lose_nothing_by_accident() {
    let host = Host::start().await;
    let session = host.open_on("repo", "echo a > a; echo b > b").await;
    session.fails("move_file", json!({"from": "a", "to": "b"}), "edit_conflict").await;
    session.call("move_file", json!({"from": "a", "to": "deep/er/a"})).await;
    assert_eq!(session.file("deep/er/a") + &session.file("b"), "a\nb\n");
    assert_has!(
        session.fails("delete_file", json!({"path": "deep"}), "invalid_argument").await,
        "recursive"
    );
    session.fails("delete_file", json!({"path": ".", "recursive": true}), "invalid_argument").await;
    session.call("delete_file", json!({"path": "deep", "recursive": true})).await;
    assert_eq!(shell(&session.root, "ls -A"), "b\n");
}

#[tokio::test]
async fn a_reader_sees_all_of_a_write_or_none() {
    let host = Host::start().await;
    let session = host.scratch().await;
    session.write("file", "old").await;
    let opened = std::fs::File::open(session.root.join("file")).unwrap();
    session.write("file", "new").await;
    assert_eq!(
        (std::io::read_to_string(opened).unwrap(), session.file("file")),
        ("old".into(), "new".into())
    );
}

#[tokio::test]
async fn a_read_says_when_a_file_is_not_plain_utf_8() {
    let host = Host::start().await;
    let session =
        host.open_on("repo", r"printf '\xff\xfea\0' > wide; printf 'caf\xe9' > latin").await;
    let read = async |path| session.call("read_file", json!({"path": path})).await;
    assert_eq!(
        read("wide").await,
        json!({"content": "a", "encoding": "UTF-16LE with a byte order mark"})
    );
    assert_eq!(read("latin").await, json!({"content": "caf\u{fffd}", "encoding": "not UTF-8"}));
}

#[tokio::test]
async fn a_file_in_memory_is_read_as_one_on_the_disk_is() {
    let host = Host::start().await;
    let files = "mkdir d '~'; seq 9 | tee d/f '~/f' ../out; : > empty; seq 99999 > long; \
                 ln -s d/f in; ln -s ../out out; ln -s .. up; mkfifo fifo";
    let session = host.open_on("repo", files).await;
    let whole = format!("{}/d/f", text(&session.status().await["workspace"]));
    for path in ["d/f", &whole, "d", "d/f/", "d/x", "empty", "long", "in", "out", "up/out", "fifo"]
    {
        // A path with `..` never takes the fast path for reads, so it gives the result to compare
        // with.
        let roundabout = &format!("d/../{}", if path == whole { "d/f" } else { path });
        let slow = session.result("read_file", json!({"path": roundabout, "offset": 1})).await;
        let quick = session.result("read_file", json!({"path": path, "offset": 1})).await;
        assert_eq!(quick.to_string(), slow.to_string().replace(roundabout, path));
    }
    session.fails("read_file", json!({"path": "~/f"}), "outside_workspace").await;
}
