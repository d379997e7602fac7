use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};
use wharfd_protocol::Draft;

use super::*;
use crate::listing::{Having, ListPosition, Whose};

fn header(number: u64, owner: &str, name: &str, folder: &str) -> Header {
    serde_json::from_value(json!({
        "wharf_log": 1, "session_id": format!("s_{number:016x}"), "name": name, "owner": owner,
        "created_at": "2020-01-01T00:00:00Z", "workspace": {"kind": "folder", "path": folder},
    }))
    .unwrap()
}

/// Creates a session whose entries all have the time `second`.
fn create(store: &Files, header: &Header, second: i64, events: &[Value]) -> SessionId {
    let mut file = tempfile::tempfile().unwrap();
    for (seq, event) in (1..).zip(events) {
        let mut entry = json!({"seq": seq, "at": jiff::Timestamp::from_second(second).unwrap()});
        entry.as_object_mut().unwrap().extend(event.as_object().unwrap().clone());
        writeln!(file, "{entry}").unwrap();
    }
    let len = file.metadata().unwrap().len();
    let mut entries = Reader::of_file(file, 0, len).unwrap();
    store.create(header, &Secrets::default(), Some(&mut entries)).unwrap();
    header.session_id.clone()
}

fn reopened() -> Value {
    json!({"type": "reopened"})
}

fn append(store: &Files, id: &SessionId) -> u64 {
    let draft = Draft::of_host(wharfd_protocol::Event::Reopened);
    store.log(id).unwrap().begin().unwrap().append(draft).unwrap()
}

/// Sessions named `a` to `f`, of which `a` changed last. `c` and `d` changed at the same time.
fn populated(home: &Path) -> Files {
    let store = Files::open(home).unwrap();
    let share = |with| json!({"type": "shared", "with": with, "access": "read"});
    let turn = json!({"type": "turn_started", "turn_id": "turn_1", "text": ""});
    let approval = json!({
        "type": "approval_requested", "turn_id": "turn_1", "call_id": "", "approval_id": "approval_1",
        "tool": "git", "arguments": {},
    });
    let terminal = json!({"type": "tool_started", "tool": "terminal_open", "arguments": {}});
    for (number, name, owner, folder, second, events) in [
        (1, "a", "ann", "/srv/100%", 60, vec![share("*"), turn]),
        (2, "b", "bob", "/srv/1000", 50, vec![share("ann"), approval]),
        (4, "c", "bob", "/srv/x_y", 40, vec![share("*"), terminal]),
        (3, "d", "ann", "/srv/x-y", 40, vec![reopened()]),
        (5, "e", "bob", "/srv/ÉTÉ!", 20, vec![share("cy")]),
        (6, "f", "ann", "/srv/old", 10, vec![json!({"type": "closed"})]),
    ] {
        create(&store, &header(number, owner, name, folder), second, &events);
    }
    store
}

fn names(listed: &[Listed]) -> String {
    listed.iter().map(|session| session.name.as_str()).collect()
}

#[test]
fn each_filter_selects_its_sessions_most_recent_first() {
    let home = tempfile::tempdir().unwrap();
    let store = populated(home.path());
    let of = |whose| Filter::new(whose, 100);
    let having = |having| Filter { having: Some(having), ..of(Whose::Everyone) };
    let search = |text: &str| Filter { search: Some(text.into()), ..of(Whose::Everyone) };
    for (filter, expected) in [
        (of(Whose::Everyone), "abcde"),
        (Filter { include_closed: true, ..of(Whose::Everyone) }, "abcdef"),
        (Filter::new(Whose::Everyone, 2), "ab"),
        (of(Whose::OwnedBy("ann".into())), "ad"),
        (of(Whose::SeenBy("ann".into())), "abcd"),
        (of(Whose::SeenBy("stranger".into())), "ac"),
        (having(Having::OpenTurn), "ab"),
        (having(Having::Approval), "b"),
        (having(Having::Terminals), "c"),
        (search("BOB/"), "bce"),
        (search("ann/d"), "d"),
        (search("100%"), "a"),
        (search("x_y"), "c"),
        (search("été!"), "e"),
        (Filter { whose: Whose::SeenBy("ann".into()), ..search("bob") }, "bc"),
    ] {
        assert_eq!(names(&store.list(&filter).unwrap()), expected, "{filter:?}");
    }
}

#[test]
fn pages_of_any_size_join_to_the_whole_list() {
    let home = tempfile::tempdir().unwrap();
    let store = populated(home.path());
    for (whose, expected) in [(Whose::Everyone, "abcde"), (Whose::SeenBy("ann".into()), "abcd")] {
        for limit in 1..=6 {
            let (mut filter, mut joined) = (Filter::new(whose.clone(), limit), String::new());
            for _ in 0..6 {
                let page = store.list(&filter).unwrap();
                joined += &names(&page);
                let Some(last) = page.last() else { break };
                let updated_at = last.summary.updated_at.as_microsecond();
                filter.after = Some(ListPosition { updated_at, id: last.id.clone() });
            }
            assert_eq!(joined, expected, "{whose:?} in pages of {limit}");
        }
    }
}

#[test]
fn opening_a_log_cuts_off_a_torn_line_but_keeps_one_that_lacks_only_its_newline() {
    let whole = r#"{"seq":2,"at":"2026-01-01T00:00:00Z","type":"closed"}"#;
    let longer_than_a_block = "x".repeat(20_000);
    for (tail, next_seq) in [(&whole[..20], 2), (&longer_than_a_block, 2), (whole, 3)] {
        let home = tempfile::tempdir().unwrap();
        let store = Files::open(home.path()).unwrap();
        let id = create(&store, &header(1, "ann", "a", "/"), 0, &[reopened()]);
        let mut file = OpenOptions::new().append(true).open(store.path(&id, "jsonl")).unwrap();
        file.write_all(tail.as_bytes()).unwrap();

        assert_eq!(append(&store, &id), next_seq);
        let mut reader = store.log(&id).unwrap().reader().unwrap();
        assert_eq!(reader.entries().count() as u64, next_seq);
        reader.seek(0).unwrap();
        assert_eq!(reader.count() as u64, next_seq, "a damaged line is left");
    }
}

#[test]
fn a_slow_open_of_one_log_does_not_block_other_sessions() {
    let home = tempfile::tempdir().unwrap();
    let store = &Files::open(home.path()).unwrap();
    let slow = header(1, "ann", "slow", "/").session_id;
    let path = store.path(&slow, "jsonl");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    std::thread::scope(|scope| {
        scope.spawn(|| store.log(&slow).map(drop));
        // This returns once the store has opened the FIFO. The store's read then blocks.
        let mut fifo = OpenOptions::new().write(true).open(&path).unwrap();
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || {
            let id = create(store, &header(2, "ann", "other", "/"), 0, &[]);
            append(store, &id);
            sender.send(names(&store.list(&Filter::new(Whose::Everyone, 9)).unwrap()))
        });
        let listed = receiver.recv_timeout(Duration::from_secs(30));
        fifo.write_all(b"\n").unwrap();
        assert_eq!(listed.as_deref(), Ok("other"));
    });
}

#[test]
fn repeating_a_call_is_an_error_or_has_no_effect() {
    let home = tempfile::tempdir().unwrap();
    let (store, header) = (Files::open(home.path()).unwrap(), header(1, "ann", "a", "/"));
    let id = create(&store, &header, 0, &[]);
    assert!(matches!(store.create(&header, &Secrets::default(), None), Err(Error::NameTaken)));
    let mut log = store.log(&id).unwrap();
    for _ in 0..2 {
        drop(log.begin().unwrap());
        store.delete(&id).unwrap();
        store.close().unwrap();
    }
    let late = log.begin().unwrap().append(Draft::of_host(wharfd_protocol::Event::Closed));
    assert!(matches!(late, Err(Error::Gone)));
    assert!(matches!(store.log(&id), Err(Error::Gone)));
}

#[test]
fn the_tallies_agree_with_a_count_of_every_session() {
    let home = tempfile::tempdir().unwrap();
    let store = populated(home.path());
    let counted = |filter: &Filter| {
        let mut sums = std::collections::BTreeMap::<_, Counts>::new();
        for (repository, counts) in store.count(filter).unwrap() {
            *sums.entry(repository).or_default() += counts;
        }
        sums
    };
    let compare = || {
        let [ann, cy] = ["ann", "cy"].map(|name| Whose::SeenBy(name.into()));
        for whose in [Whose::Everyone, Whose::OwnedBy("bob".into()), ann, cy] {
            for include_closed in [false, true] {
                let filter = Filter { include_closed, ..Filter::new(whose.clone(), 1) };
                // A search reads every session.
                let all = counted(&Filter { search: Some(String::new()), ..filter.clone() });
                assert!(!all.is_empty() && counted(&filter) == all, "{filter:?}");
            }
        }
    };
    compare();
    let [twin, triplet] = [(7, "g"), (8, "h")]
        .map(|(number, name)| create(&store, &header(number, "ann", name, "/srv/old"), 1, &[]));
    compare();
    append(&store, &header(6, "ann", "f", "/srv/old").session_id);
    compare();
    for id in [twin, triplet, header(1, "ann", "a", "").session_id] {
        store.delete(&id).unwrap();
        compare();
    }
}

#[test]
fn a_write_that_fails_in_bulk_undoes_those_before_it_even_if_its_error_is_ignored() {
    let home = tempfile::tempdir().unwrap();
    let store = populated(home.path());
    let twice = ["a", "a"].map(|file| Unreadable { file: file.into(), reason: String::new() });
    let filled = store.index.in_bulk(|| {
        store.index.remove(&header(1, "ann", "a", "").session_id)?;
        assert!(store.index.set_unreadable(&twice).is_err());
        Ok(())
    });
    assert!(filled.is_err());
    assert!(store.by_name("ann", "a").unwrap().is_some());
}
