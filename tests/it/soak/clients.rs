//! The work of one soak client. Each call with an effect carries a unique marker, called its mark.

use fastrand::Rng;

use super::World;
use super::account::{EDITS, Effect, RUNS};
use super::faces::{Face, Reply};
use crate::support::*;

/// What the outside agent does with a prompt: for each script in it, it asks, and then runs the command.
const RUNS_SCRIPTS: &str = r#"
for mark in $(grep -oP 'script:.*?echo \Km\d+m' <<<"${line##*</transcript>}"); do
    ask $mark; hear; echo $mark >> runs; news '"toolCallId":"'$mark'","status":"completed"'
done"#;

struct Worker<'a> {
    world: &'a World,
    face: Face,
    random: Rng,
}

pub async fn work(world: &World, face: Face, random: Rng) {
    let mut worker = Worker { world, face, random };
    while !world.is_over() {
        worker.step().await;
    }
}

impl Worker<'_> {
    async fn call(&self, tool: &str, arguments: &Value) -> Reply {
        self.world.call(&self.face, tool, arguments).await
    }

    async fn step(&mut self) {
        let ledger = &self.world.ledger;
        let (mark, session) = ledger.borrow_mut().next(&mut self.random);
        let append = format!("echo {mark} >> {RUNS}");
        let prompt = script(json!([[["run_command", {"command": append}]]]));
        let (session, choice) = match (session, self.face.has_all_tools()) {
            (Some(session), true) => (session, self.random.u32(..40)),
            (Some(session), false) => {
                return self.cause(Effect::Turn, &session, mark, json!({"text": prompt})).await;
            }
            (None, true) => return self.open(&mark).await,
            (None, false) => return self.world.stirs().await,
        };
        let (effect, arguments) = match choice {
            0..2 => return self.open(&mark).await,
            2 => return self.open_and_delete(&mark).await,
            3..8 => return self.read_history(&session).await,
            8..14 => return self.repeat().await,
            14..20 => (Effect::Write, json!({"path": format!("to/{mark}"), "content": mark})),
            20..26 => {
                let new_text = format!("{mark}\nend");
                (Effect::Edit, json!({"path": EDITS, "old_text": "end", "new_text": new_text}))
            }
            26..34 => (Effect::Command, json!({"command": append, "idempotency_key": mark})),
            _ => {
                (Effect::Turn, json!({"text": prompt, "idempotency_key": mark, "wait_seconds": 0}))
            }
        };
        self.cause(effect, &session, mark, arguments).await;
    }

    async fn cause(&self, effect: Effect, session: &Session, mark: String, mut arguments: Value) {
        arguments["session_id"] = session.id.clone().into();
        let mut reply = self.call(effect.tool(), &arguments).await;
        let is_keyed = arguments.get("idempotency_key").is_some();
        if is_keyed && reply.is_err() {
            reply = self.call(effect.tool(), &arguments).await;
        }
        match reply {
            Ok(result) => {
                let mut ledger = self.world.ledger.borrow_mut();
                ledger.acknowledge(&self.world.store, effect, session, mark, &result);
                if is_keyed {
                    ledger.may_repeat(effect.tool(), arguments, result);
                }
            }
            // Wait for another call to end, because these clients have no other work and would
            // busy-loop.
            Err(_) if !self.face.has_all_tools() => self.world.stirs().await,
            Err(_) => {}
        }
    }

    /// One session in three has an outside agent.
    async fn open(&mut self, mark: &str) {
        let agent = (self.random.u32(..3) == 0).then_some("puppet");
        let arguments =
            json!({"scratch": true, "name": mark, "idempotency_key": mark, "agent": agent});
        let opened = self.world.insist(&self.face, "session_new", &arguments).await;
        let session = Session::new(&self.world.client, opened.clone());
        for (file, content) in [(EDITS, "end"), ("prompt", RUNS_SCRIPTS), ("load", "result {}")] {
            std::fs::write(session.root.join(file), content).unwrap();
        }
        let mut ledger = self.world.ledger.borrow_mut();
        ledger.open(&self.world.store, session);
        ledger.may_repeat("session_new", arguments, opened);
    }

    async fn open_and_delete(&self, mark: &str) {
        let arguments = json!({"scratch": true, "name": mark, "idempotency_key": mark});
        let id =
            self.world.insist(&self.face, "session_new", &arguments).await["session_id"].take();
        let reply = self.call("session_close", &json!({"session_id": id, "delete": true})).await;
        if reply.is_err() {
            self.world.ledger.borrow_mut().may_remain(text(&id));
        }
    }

    async fn read_history(&self, session: &Session) {
        if let Ok(page) = self.call("session_history", &json!({"session_id": session.id})).await {
            self.world.ledger.borrow_mut().see(&self.world.store, session, list(&page["entries"]));
        }
    }

    /// Sends an acknowledged call again with the same idempotency key, often to a much later host.
    async fn repeat(&mut self) {
        let (tool, arguments, first) = self.world.ledger.borrow().keyed_call(&mut self.random);
        if let Ok(again) = self.call(tool, &arguments).await {
            for field in ["session_id", "turn_id"] {
                assert_eq!(again[field], first[field], "{tool} {arguments}");
            }
        }
    }
}
