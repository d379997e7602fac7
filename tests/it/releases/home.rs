//! A home that a release stored must open with nothing missing, and its sessions must keep working.

use std::path::{Path, PathBuf};

use super::comparison::difference;
use super::{ROOT, Release, archive, replaced, setup_for, setup_for_recording};
use crate::support::*;

pub const FILE: &str = "home.json";

/// The source repository, with work that is not committed.
const SOURCE: &str = r"umask 022; mkdir src; seq 9 > src/lines.txt
    printf 'a\r\nb\r\n' > crlf.txt; printf '\0\377 old' > data.bin; echo old > doomed.txt
    echo 'echo run' > run.sh; ln -s crlf.txt link
    git init -q --template= -b main; git config user.name Test
    git config user.email test@example.com; git add -A; git commit -qm first
    echo draft > draft.txt";
/// The clone's first turn makes each kind of change that a checkpoint holds, and a commit.
const CHANGES: &str = r"umask 022; sed -i s/^1$/one/ src/lines.txt; printf '\0\376 new' > data.bin
    rm doomed.txt; chmod 750 run.sh; ln -sfn data.bin link; mkdir empty
    printf 'caf\351' > latin.txt; chmod 600 latin.txt; git commit -qam second";

#[tokio::test]
async fn sessions_are_listed_with_their_whole_history() {
    for release in Release::all() {
        Stored::open(Setup::new(), &release.load(FILE)).await.check_history().await;
    }
}

#[tokio::test]
async fn tokens_keep_their_roles_and_shares() {
    for release in Release::all() {
        Stored::open(Setup::new(), &release.load(FILE)).await.check_tokens().await;
    }
}

#[tokio::test]
async fn a_pending_approval_is_allowed_and_its_turn_goes_on() {
    for release in Release::all() {
        Stored::open(Setup::new(), &release.load(FILE)).await.check_approval().await;
    }
}

#[tokio::test]
async fn a_clone_and_its_fork_diff_rewind_and_apply_exactly() {
    for release in Release::all() {
        Stored::open(Setup::new(), &release.load(FILE)).await.check_checkpoints().await;
    }
}

/// A host on an unpacked home.
struct Stored {
    host: Host,
    model: Model,
    root: PathBuf,
    /// The results that the release returned while it created the home.
    seen: Value,
    /// Each session's log as the release stored it.
    logs: Vec<Vec<Value>>,
}

impl Stored {
    async fn open(setup: Setup, recording: &Value) -> Self {
        let (root, model) = (root_for(&setup), Model::start(Wire::Chat).await);
        archive::unpack(&recording["files"], &root);
        let seen = replaced(&recording["seen"], ROOT, root.to_str().unwrap());
        let logs = each(&seen["sessions"], "session_id").into_iter().map(|id| {
            let log = std::fs::read_to_string(root.join(format!("home/sessions/{id}.jsonl")));
            log.unwrap().lines().map(|line| line.parse().unwrap()).collect()
        });
        let logs = logs.collect();
        Self { host: setup.model(&model).start().await, model, root, seen, logs }
    }

    async fn session(&self, name: &str) -> Session {
        let status = self.host.call("session_status", json!({"session_id": name})).await;
        Session::new(&self.host.client, status)
    }

    async fn check_history(&self) {
        let listed = self.host.call("session_list", json!({"include_closed": true})).await;
        assert_eq!(difference(&self.seen["sessions"], &listed["sessions"]), None);
        for log in &self.logs {
            let (header, entries) = log.split_first().unwrap();
            let history = self.session(text(&header["name"])).await.history().await;
            // A host may have added entries since it started.
            let history: Value = list(&history).iter().take(entries.len()).cloned().collect();
            assert_eq!(difference(&entries.into(), &history), None, "{header}");
        }

        // The model still gets the earlier turns, and a session still has its environment
        // variables.
        self.session("fork").await.prompt("And now?").await;
        assert_has!(self.model.last().dialogue(), "git commit -qam second");
        assert_eq!(self.session("folder").await.output("echo $GREETING").await, "hello\n");
    }

    async fn check_tokens(&self) {
        let (clone, fork) = (self.session("clone").await, self.session("fork").await);
        for (name, role) in [("test-viewer", "viewer"), ("test-member", "member")] {
            let guest = self.host.client.with_token(text(&self.seen["test_tokens"][name]));
            let identity = guest.call("host_whoami", json!({})).await;
            assert_eq!((text(&identity["name"]), text(&identity["role"])), (name, role));
            let read = clone.by(&guest).call("read_file", json!({"path": "second.txt"})).await;
            assert_eq!(read["content"], "new\n");
            // The write is forbidden to the viewer by their role, and to the member by their share.
            let write = json!({"path": "guest.txt", "content": ""});
            clone.by(&guest).fails("write_file", write, "forbidden").await;
            fork.by(&guest).fails("session_status", json!({}), "session_not_found").await;
        }
    }

    async fn check_approval(&self) {
        let session = self.session("asking").await;
        let waiting = session.wait().await;
        assert_eq!(waiting["stop_reason"], "needs_approval");
        assert_eq!(difference(&self.seen["approval"], &waiting["approval"]), None);
        assert!(!session.root.join("approved.txt").exists());

        let turn = session.approve(&waiting, true).await;
        assert_eq!(turn["stop_reason"], "end_turn", "{turn}");
        assert_has!(turn["final_text"], "done: ");
        assert_eq!(session.file("approved.txt"), "new\n");
    }

    async fn check_checkpoints(&self) {
        let (clone, fork) = (self.session("clone").await, self.session("fork").await);
        let (seen, source) = (&self.seen, self.root.join("source"));
        let (first, second) = (&seen["turns"][0], &seen["turns"][1]);
        assert_eq!(clone.patch(json!({})).await, seen["patches"]["clone"]);
        assert_eq!(clone.patch(first.clone()).await, seen["patches"]["first turn"]);
        assert_eq!(fork.patch(json!({})).await, seen["patches"]["fork"]);
        // The first commit is one of the git objects that the clone and the fork borrow from the
        // source.
        for session in [&clone, &fork] {
            let log = session.output("git log --format=%s; git show HEAD~:doomed.txt").await;
            assert_eq!(log, "second\nfirst\nold\n");
        }

        for (session, turn, then) in [
            (&clone, second, "after the first turn"),
            (&clone, first, "at the start"),
            (&fork, first, "at the start"),
        ] {
            let now = tree(&session.root);
            let rewound = session.call("session_rewind", turn.clone()).await;
            assert_eq!(tree(&session.root), seen["trees"][then], "{then}");
            session.call("session_rewind", json!({"turn_id": rewound["undo_turn_id"]})).await;
            assert_eq!(tree(&session.root), now);
        }

        clone.call("session_apply", json!({})).await;
        assert_eq!(tree(&source), seen["trees"]["at the end"]);
        assert_eq!(std::fs::read(source.join("data.bin")).unwrap(), b"\0\xfe new");
        // The fork's change is merged with the clone's and with one that the user makes now.
        shell(&source, "sed -i s/^5$/five/ src/lines.txt");
        fork.call("session_apply", json!({})).await;
        let merged = std::fs::read_to_string(source.join("src/lines.txt")).unwrap();
        assert_eq!(merged, "one\n2\n3\n4\nfive\n6\n7\n8\nnine\n");
    }
}

/// Creates the folder that contains the home and the user's folders, and links the set-up's home to
/// it.
fn root_for(setup: &Setup) -> PathBuf {
    let root = archive::new_root(setup);
    std::fs::remove_dir(setup.home()).unwrap();
    std::os::unix::fs::symlink(root.join("home"), setup.home()).unwrap();
    root
}

pub async fn record(program: &Path) -> Value {
    let (setup, model) = (setup_for_recording(program), Model::start(Wire::Chat).await);
    let root = root_for(&setup);
    shell(&root, "mkdir -m 700 home; mkdir source folder");
    shell(&root.join("source"), SOURCE);
    shell(&root, "umask 077; echo the-owner-token-of-a-test-fixture > home/token");
    // Without this, git would write the names of this machine and its user into the clones.
    setup.folder("user", r"printf '[user]\nname = Test\nemail = test@example.com\n' > .gitconfig");
    let mut host = setup.model(&model).start().await;
    let seen = fill_home(&host, &root).await;
    assert!(host.terminate().await.success());
    let has_holder = || !shell(&root, "find . -type s").is_empty();
    until("the holders to exit", async || !has_holder()).await;
    let seen = replaced(&seen, root.to_str().unwrap(), ROOT);
    let recording = json!({"seen": seen, "files": archive::pack(&root)});

    // Run the checks on the release itself, because a later version cannot be required to do more
    // than it did.
    let stored = Stored::open(setup_for(program), &recording).await;
    stored.check_history().await;
    stored.check_tokens().await;
    stored.check_approval().await;
    Stored::open(setup_for(program), &recording).await.check_checkpoints().await;
    recording
}

async fn fill_home(host: &Host, root: &Path) -> Value {
    let mut seen = json!({});
    let folder = json!({"cwd": root.join("folder"), "name": "folder", "env": ["GREETING=hello"]});
    let folder = host.open(folder).await;
    folder.write("note.txt", "kept\n").await;
    folder.call("session_close", json!({})).await;

    let clone = json!({"cwd": root.join("source"), "isolate": true, "name": "clone"});
    let clone = host.open(clone).await;
    seen["trees"]["at the start"] = tree(&clone.root).into();
    let first = clone.turn_running(CHANGES).await;
    seen["trees"]["after the first turn"] = tree(&clone.root).into();
    let second = clone.prompt(&writing(&["second.txt"])).await;
    seen["trees"]["at the end"] = tree(&clone.root).into();
    seen["turns"] = json!([first, {"turn_id": second["turn_id"]}]);
    for (name, role, access) in
        [("test-viewer", "viewer", "write"), ("test-member", "member", "read")]
    {
        seen["test_tokens"][name] = host.principal(&[name, "--role", role]).await.token().into();
        clone.call("session_share", json!({"with": name, "access": access})).await;
    }

    let fork = clone.fork(json!({"turn_id": first["turn_id"], "name": "fork"})).await;
    fork.turn_running("sed -i s/^9$/nine/ src/lines.txt").await;
    seen["patches"] = json!({
        "clone": clone.patch(json!({})).await,
        "first turn": clone.patch(first).await,
        "fork": fork.patch(json!({})).await,
    });

    let asking = host.open(json!({"scratch": true, "approval": "ask", "name": "asking"})).await;
    seen["approval"] = asking.prompt(&writing(&["approved.txt"])).await["approval"].take();
    let mut listed = host.call("session_list", json!({"include_closed": true})).await;
    seen["sessions"] = listed["sessions"].take();
    seen
}
