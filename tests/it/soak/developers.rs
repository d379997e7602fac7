//! A soak client that takes one clone after another from its first turn to a branch. Nobody else works in its
//! clone, so it knows every byte that should be there.

use fastrand::Rng;

use super::World;
use super::faces::Face;
use crate::support::*;

/// The outside agent asks, and then runs the commands that the developer has left for it.
const PROJECT: &str = r#"
echo 'call=call$SRANDOM; ask $call; hear; bash .git/job >&2; news \"toolCallId\":\"$call\",\"status\":\"completed\"' > prompt
echo 'result {}' > load
echo "check = 'echo ran >> .git/checks'" > .wharf.toml"#;

/// A clone whose work has been landed.
pub struct Landing {
    pub session: Session,
    source: tempfile::TempDir,
    landed: Value,
    files: String,
}

impl Landing {
    /// Checks that the branch is where the land said, and has exactly the clone's files.
    pub fn audit(&self) {
        let Self { session, source, landed, files } = self;
        let (branch, unpacked) = (text(&landed["branch"]), tempfile::tempdir().unwrap());
        let script =
            format!("git rev-parse {branch}; git archive {branch} | tar -xC {:?}", unpacked.path());
        assert_eq!(shell(source.path(), &script).trim(), landed["commit"], "in {}", session.id);
        assert_eq!(git_tree(unpacked.path()), git_tree(&session.root), "in {}", session.id);
        assert_eq!(tree(&session.root), *files, "in {}", session.id);
        // The session's work is one commit, however often the calls were repeated.
        let commits = shell(source.path(), &format!("git log --format=%s main..{branch}"));
        assert_eq!(commits.lines().count(), 1, "{commits} in {}", session.id);
    }
}

struct Developer<'a> {
    world: &'a World,
    face: &'a Face,
    agent: Option<&'a str>,
    random: &'a mut Rng,
    session: Session,
}

pub async fn work(world: &World, face: Face, agent: Option<&str>, mut random: Rng) {
    while !world.is_over() {
        let source = tempfile::tempdir().unwrap();
        shell(source.path(), &format!("{PROJECT}; {INIT_REPO}"));
        let (mark, _) = world.ledger.borrow_mut().next(&mut random);
        // With egress, the session also has a network namespace and a gateway.
        let egress = random.bool().then_some(["example.test"]);
        let open = json!({"cwd": source.path(), "isolate": true, "name": mark, "idempotency_key": mark,
            "agent": agent, "approval": "ask", "egress": egress});
        let session = Session::new(&world.client, world.insist(&face, "session_new", &open).await);
        let developer = Developer { world, face: &face, agent, random: &mut random, session };
        developer.finish(source).await;
    }
}

impl Developer<'_> {
    fn naming_session(&self, mut arguments: Value) -> Value {
        arguments["session_id"] = self.session.id.clone().into();
        arguments
    }

    async fn attempt(&self, tool: &str, arguments: Value) -> Option<Value> {
        self.world.call(self.face, tool, &self.naming_session(arguments)).await.ok()
    }

    async fn insist(&self, tool: &str, arguments: Value) -> Value {
        self.world.insist(self.face, tool, &self.naming_session(arguments)).await
    }

    fn note_checked(&self, kind: &str) {
        self.world.ledger.borrow_mut().note_checked(kind);
    }

    fn logged(&self, kind: &str) -> Vec<Value> {
        let entries = self.world.store.durable_entries(&self.session);
        entries.into_iter().filter(|entry| entry["type"] == kind).collect()
    }

    fn log(&self) -> Value {
        self.world.store.durable_entries(&self.session).into()
    }

    async fn finish(mut self, source: tempfile::TempDir) {
        let mut earlier = Vec::new();
        for _ in 0..2 {
            let files = tree(&self.session.root);
            earlier.push((self.turn().await, files));
        }
        // If the disk was failing from one turn into the next, the files between them were never stored.
        let second = self.insist("session_diff", json!({"turn_id": earlier[1].0})).await;
        if second["checkpoint_error"].to_string().contains("failing when this turn began") {
            self.note_checked("turns that began with no checkpoint");
            earlier.pop();
        }
        let latest = tree(&self.session.root);
        let (turn, files) = self.random.choice(earlier).unwrap();
        let mut undo = self.rewind(&turn, &files).await;
        if let Some(turn) = undo.clone().filter(|_| self.random.u8(..4) > 0) {
            undo = self.rewind(&turn, &latest).await;
        }
        if undo.is_none() {
            self.insist("session_close", json!({})).await;
            self.note_checked("clones given up after a failed rollback");
            return self.world.ledger.borrow_mut().may_remain(&self.session.id);
        }
        let work = json!({"path": "work", "content": "done"});
        self.insist("write_file", work).await;

        shell(source.path(), "echo news > news; git add news; git commit -qm news");
        assert_eq!(self.insist("session_sync", json!({})).await["conflicts"], json!([]));
        assert_eq!(self.session.file("news"), "news\n", "in {}", self.session.id);
        self.check().await;
        let landed = self.insist("session_land", json!({"require_check": true})).await;
        assert_eq!(self.logged("landed").last().unwrap()["commit"], landed["commit"]);
        self.note_checked("syncs and lands");
        self.insist("session_close", json!({})).await;
        let files = tree(&self.session.root);
        let landing = Landing { session: self.session, source, landed, files };
        landing.audit();
        self.world.ledger.borrow_mut().land(landing);
    }

    /// Runs a turn that changes files at random, and returns its id.
    async fn turn(&mut self) -> Value {
        let calls = Value::from_iter((0..3).map(|_| random_change(self.random)));
        if self.agent.is_some() {
            let commands = list(&calls).iter().filter_map(|call| call[1]["command"].as_str());
            let job = String::from_iter(commands.map(|command| format!("({command})\n")));
            std::fs::write(self.session.root.join(".git/job"), job).unwrap();
        }
        let key = self.random.u64(..).to_string();
        let prompt = json!({"text": script(json!([calls])), "idempotency_key": key});
        let mut turn = self.insist("session_prompt", prompt).await;
        let ended = async {
            while turn["stop_reason"].is_null() || turn["approval"].is_object() {
                if let Some(id) = turn["approval"].get("approval_id") {
                    let allow = json!({"approval_id": id, "allow": true});
                    if self.attempt("session_approve", allow).await.is_some() {
                        self.note_checked("approvals");
                    }
                }
                turn = self.insist("session_wait", json!({})).await;
            }
        };
        soon(&format!("the turn of {} to end", self.session.id), ended).await;
        if self.is_watched() {
            self.note_checked("watched clones");
        }
        turn["turn_id"].take()
    }

    /// Whether the host has an inotify watch on the clone.
    fn is_watched(&self) -> bool {
        use std::os::unix::fs::MetadataExt;
        let watch = format!(" ino:{:x} ", self.session.root.metadata().unwrap().ino());
        let daemon =
            std::fs::read_to_string(self.world.home.join("daemon.json")).unwrap_or_default();
        let pid = daemon.parse::<Value>().unwrap_or_default()["pid"].take();
        let mut descriptors =
            std::fs::read_dir(format!("/proc/{pid}/fdinfo")).into_iter().flatten().flatten();
        descriptors.any(|it| std::fs::read_to_string(it.path()).is_ok_and(|it| it.contains(&watch)))
    }

    /// Rewinds, and returns the turn that undoes that. A rewind that fails must have done all or nothing, unless
    /// it says that the disk has failed its rollback too. The result is then `None`.
    async fn rewind(&self, turn: &Value, expected: &str) -> Option<Value> {
        let errors =
            || Vec::from_iter(self.logged("restore_finished").iter().map(|it| it["error"].clone()));
        let succeeded = || errors().iter().filter(|error| error.is_null()).count();
        let (id, before, earlier) = (&self.session.id, tree(&self.session.root), succeeded());
        let rewound = async {
            while self.attempt("session_rewind", json!({"turn_id": turn})).await.is_none() {
                while self.insist("session_status", json!({})).await["busy"] == true
                    || self.logged("restore_started").len() > errors().len()
                {}
                if succeeded() > earlier {
                    break;
                } else if errors().iter().any(|it| it.to_string().contains("rollback also failed"))
                {
                    return None;
                }
                // A kill during a write can leave its temporary file, until the next rewind's checkpoint.
                let files = tree(&self.session.root);
                let files = files.lines().filter(|it| !it.contains("/.wharf-unfinished-write-"));
                assert_eq!(
                    Vec::from_iter(files),
                    Vec::from_iter(before.lines()),
                    "after a failed rewind of {}",
                    self.log()
                );
            }
            Some(())
        };
        soon(&format!("a rewind of {id}"), rewound).await?;
        assert_eq!(succeeded(), earlier + 1, "rewinds of {id}");
        assert_eq!(
            tree(&self.session.root),
            expected,
            "after a rewind to {turn} of {}",
            self.log()
        );
        self.note_checked("rewinds");
        Some(format!("turn_{}", self.logged("restore_started").last().unwrap()["seq"]).into())
    }

    async fn check(&self) {
        let passes =
            async { while self.insist("session_check", json!({})).await["passed"] != true {} };
        soon(&format!("the check of {} to pass", self.session.id), passes).await;
        let runs = self.session.file(".git/checks").lines().count();
        assert!(
            runs <= self.logged("check_started").len(),
            "a check ran twice in {}",
            self.session.id
        );
        assert_eq!(self.logged("check_finished").last().unwrap()["passed"], true);
        assert_eq!(self.insist("session_status", json!({})).await["sandbox"]["namespaces"], true);
        self.note_checked("checks");
    }
}
