//! A record of all that the host has acknowledged, and the audit of it.

use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;

use super::account::{Account, Effect};
use super::developers::Landing;
use super::faces::Reply;
use super::store::Store;
use crate::support::*;

/// Clients work in this many of the newest sessions, so that they often use the same session at
/// once.
const BUSY_SESSIONS: usize = 8;

#[derive(Default)]
pub struct Ledger {
    marks: u64,
    accounts: Vec<Account>,
    /// The clones whose developers have finished with them.
    landings: Vec<Landing>,
    /// The accounts before this index have no running turn, and get no more work.
    settled: usize,
    /// The accounts before this index stay to the end of the run.
    kept: usize,
    keyed: Vec<(&'static str, Value, Value)>,
    /// Sessions whose deletion was not acknowledged.
    in_doubt: HashSet<String>,
    /// The number of replies, by interface and outcome.
    replies: BTreeMap<(&'static str, String), u64>,
    /// The ids of the notifications that the receiver has accepted.
    notified: HashSet<String>,
    /// How many things of each kind have been checked.
    checked: BTreeMap<String, u64>,
}

impl Ledger {
    /// A new mark, and a session to use it in.
    pub fn next(&mut self, random: &mut Rng) -> (String, Option<Session>) {
        self.marks += 1;
        let first = self.accounts.len().saturating_sub(BUSY_SESSIONS).max(self.settled);
        let account = random.choice(&self.accounts[first..]);
        (format!("m{}m", self.marks), account.map(|account| account.session.clone()))
    }

    pub fn count(&mut self, face: &'static str, reply: &Reply) {
        let outcome = reply.as_ref().err().map_or("ok", String::as_str);
        *self.replies.entry((face, outcome.into())).or_default() += 1;
    }

    pub fn note_checked(&mut self, kind: &str) {
        *self.checked.entry(kind.into()).or_default() += 1;
    }

    pub fn land(&mut self, landing: Landing) {
        self.landings.push(landing);
    }

    fn account(&mut self, session: &Session) -> &mut Account {
        self.accounts.iter_mut().rfind(|account| account.session.id == session.id).unwrap()
    }

    pub fn open(&mut self, store: &Store, session: Session) {
        let seen = store.durable_entries(&session);
        self.note_checked("sessions");
        self.accounts.push(Account { session, effects: Vec::new(), seen });
    }

    pub fn acknowledge(
        &mut self,
        store: &Store,
        effect: Effect,
        session: &Session,
        mark: String,
        result: &Value,
    ) {
        let intents = effect.intents(&store.durable_entries(session), &mark);
        assert_eq!(intents, 1, "synced entries for {mark} in {}, at its reply", session.id);
        let is_done = matches!(effect, Effect::Write | Effect::Edit) || result["exit_code"] == 0;
        self.account(session).effects.push((effect, mark, is_done));
        self.note_checked("effects");
    }

    pub fn see(&mut self, store: &Store, session: &Session, entries: &[Value]) {
        assert!(
            store.durable_entries(session).starts_with(entries),
            "{} showed what is not synced",
            session.id
        );
        let seen = &mut self.account(session).seen;
        let shared = seen.len().min(entries.len());
        assert_eq!(seen[..shared], entries[..shared], "the history of {} changed", session.id);
        seen.extend_from_slice(&entries[shared..]);
    }

    pub fn may_repeat(&mut self, tool: &'static str, arguments: Value, result: Value) {
        self.keyed.push((tool, arguments, result));
    }

    pub fn keyed_call(&self, random: &mut Rng) -> (&'static str, Value, Value) {
        random.choice(&self.keyed).unwrap().clone()
    }

    pub fn may_remain(&mut self, id: &str) {
        self.in_doubt.insert(id.into());
    }

    /// The sessions that have been worked in since the last call of this method.
    pub fn take_unsettled(&mut self) -> Vec<Session> {
        let first = std::mem::replace(&mut self.settled, self.accounts.len());
        self.accounts[first..].iter().map(|account| account.session.clone()).collect()
    }

    /// Checks that the host has exactly the acknowledged sessions, and that each is whole.
    pub async fn audit(&mut self, host: &Host, receiver: &Webhooks) {
        let (mut listed, mut cursor) = (Vec::new(), Value::Null);
        while listed.is_empty() || !cursor.is_null() {
            let all = json!({"include_closed": true, "cursor": cursor});
            let mut page = host.call("session_list", all).await;
            assert_eq!(page.get("unreadable"), None);
            listed.extend(each(&page["sessions"], "session_id").into_iter().map(String::from));
            cursor = page["next_cursor"].take();
        }
        listed.retain(|id| !self.in_doubt.contains(id));
        let mut opened = Vec::from_iter(self.sessions().map(|it| it.id.clone()));
        [&mut listed, &mut opened].into_iter().for_each(|ids| ids.sort());
        assert_eq!(listed, opened);

        for session in Vec::from_iter(self.sessions().cloned()) {
            let history = session.history().await;
            self.audit_turns(&session.id, list(&history), receiver).await;
        }
        for account in &self.accounts {
            account.audit().await;
        }
        self.landings.iter().for_each(Landing::audit);
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        let clones = self.landings.iter().map(|it| &it.session);
        self.accounts.iter().map(|it| &it.session).chain(clones)
    }

    /// Checks that the log has no gap, and that each turn has ended once and has been notified.
    async fn audit_turns(&mut self, id: &str, history: &[Value], receiver: &Webhooks) {
        assert!(history.iter().zip(1..).all(|(entry, seq)| entry["seq"] == seq), "{id} has a gap");
        let of_type = |kind| history.iter().filter(move |entry| entry["type"] == kind);
        assert_eq!(of_type("turn_started").count(), of_type("turn_ended").count(), "turns of {id}");
        let engine = if of_type("agent_prompted").count() > 0 { "outside" } else { "built-in" };
        for entry in of_type("turn_ended") {
            let event = format!("{id}_{}", entry["seq"]);
            until(&format!("the notification {event}"), async || {
                let accepted = receiver.take().into_iter().filter(|it| it["answered"] == 200);
                self.notified.extend(accepted.map(|it| text(&it["id"]).to_owned()));
                self.notified.contains(&event)
            })
            .await;
            self.note_checked(&format!("{engine} turns: {}", text(&entry["stop_reason"])));
        }
    }

    /// Deletes the sessions that an audit has just passed, but for one that later audits check again.
    pub async fn delete_most(&mut self) {
        self.kept += 1;
        let shared = self.accounts.drain(self.kept..).map(|it| it.session);
        for session in shared.chain(self.landings.drain(..).map(|it| it.session)) {
            session.call("session_close", json!({"delete": true})).await;
        }
        self.settled = self.kept;
        let is_kept = |id: &Value| self.accounts.iter().any(|it| it.session.id == *id);
        self.keyed.retain(|(_, arguments, result)| {
            is_kept(&arguments["session_id"]) || is_kept(&result["session_id"])
        });
    }

    /// Prints what was checked, and fails if the run has left something out.
    pub fn report(&self) {
        println!("{:?}\n{:?}", self.checked, self.replies);
        for kind in [
            "built-in turns: end_turn",
            "outside turns: end_turn",
            "approvals",
            "rewinds",
            "watched clones",
        ] {
            assert!(self.checked.contains_key(kind), "there were no {kind}");
        }
        for (face, _) in self.replies.keys() {
            assert!(self.replies.contains_key(&(face, "ok".into())), "{face} never had an answer");
        }
        for fault in ["unavailable", "storage_failed"] {
            assert!(self.replies.keys().any(|(_, code)| code == fault), "no call met {fault}");
        }
    }
}
