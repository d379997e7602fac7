//! A record of what the host has acknowledged, and the checks that it still has each effect and ran
//! it only once.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use fastrand::Rng;

use super::faces::Reply;
use crate::support::*;

/// Each command adds its mark to this file.
pub const RUNS: &str = "runs";
/// Each edit adds its mark to this file.
pub const EDITS: &str = "edits";
/// Clients work in this many of the newest sessions, so that they often use the same session at
/// once.
const BUSY_SESSIONS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Write,
    Edit,
    Command,
    Turn,
}

impl Effect {
    pub fn tool(self) -> &'static str {
        match self {
            Self::Write => "write_file",
            Self::Edit => "edit_file",
            Self::Command => "run_command",
            Self::Turn => "session_prompt",
        }
    }

    /// How many of these entries ask for the effect with this mark.
    fn intents(self, entries: &[Value], mark: &str) -> usize {
        let asked = entries.iter().filter_map(|entry| match (self, text(&entry["type"])) {
            (Self::Turn, "turn_started" | "steered") => Some(&entry["text"]),
            (_, "tool_started") if entry["tool"] == self.tool() => Some(&entry["arguments"]),
            _ => None,
        });
        asked.filter(|asked| asked.to_string().contains(mark)).count()
    }
}

struct Account {
    session: Session,
    /// Each effect, with its mark and whether the reply said that it was done.
    effects: Vec<(Effect, String, bool)>,
    /// The longest prefix of the session's history that a client has been shown.
    seen: Vec<Value>,
}

pub struct Ledger {
    disk: Disk,
    home: PathBuf,
    marks: u64,
    accounts: Vec<Account>,
    /// The accounts before this index have no running turn, and get no more work.
    settled: usize,
    keyed: Vec<(&'static str, Value, Value)>,
    /// Sessions whose deletion was not acknowledged.
    in_doubt: HashSet<String>,
    /// The number of replies, by interface and outcome.
    replies: BTreeMap<(&'static str, String), u64>,
}

impl Ledger {
    pub fn new(disk: Disk, home: PathBuf) -> Self {
        let (accounts, keyed, in_doubt, replies) = Default::default();
        Self { disk, home, marks: 0, accounts, settled: 0, keyed, in_doubt, replies }
    }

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

    fn synced(&self, session: &Session) -> Vec<Value> {
        self.disk.synced_entries(&self.home.join(format!("sessions/{}.jsonl", session.id)))
    }

    fn account(&mut self, session: &Session) -> &mut Account {
        self.accounts.iter_mut().rfind(|account| account.session.id == session.id).unwrap()
    }

    pub fn open(&mut self, session: Session) {
        let seen = self.synced(&session);
        self.accounts.push(Account { session, effects: Vec::new(), seen });
    }

    pub fn acknowledge(&mut self, effect: Effect, session: &Session, mark: String, result: &Value) {
        let intents = effect.intents(&self.synced(session), &mark);
        assert_eq!(intents, 1, "synced entries for {mark} in {}, at its reply", session.id);
        let is_done = matches!(effect, Effect::Write | Effect::Edit) || result["exit_code"] == 0;
        self.account(session).effects.push((effect, mark, is_done));
    }

    pub fn see(&mut self, session: &Session, entries: &[Value]) {
        assert!(
            self.synced(session).starts_with(entries),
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

    pub async fn audit(self, host: &Host) {
        let (mut listed, mut cursor) = (Vec::new(), Value::Null);
        while listed.is_empty() || !cursor.is_null() {
            let all = json!({"include_closed": true, "cursor": cursor});
            let mut page = host.call("session_list", all).await;
            assert_eq!(page.get("unreadable"), None);
            listed.extend(each(&page["sessions"], "session_id").into_iter().map(String::from));
            cursor = page["next_cursor"].take();
        }
        listed.retain(|id| !self.in_doubt.contains(id));
        let mut opened: Vec<_> = self.accounts.iter().map(|it| it.session.id.clone()).collect();
        [&mut listed, &mut opened].into_iter().for_each(|ids| ids.sort());
        assert_eq!(listed, opened);

        let mut turns = BTreeMap::new();
        for account in &self.accounts {
            let history = account.audit().await;
            let is_outside = history.iter().any(|it| it["type"] == "agent_prompted");
            for entry in history.iter().filter(|it| it["type"] == "turn_ended") {
                let engine = if is_outside { "outside" } else { "built-in" };
                *turns.entry((engine, text(&entry["stop_reason"]).to_owned())).or_insert(0) += 1;
            }
        }
        assert!(turns.contains_key(&("outside", "end_turn".into())), "{turns:?}");
        let effects: usize = self.accounts.iter().map(|account| account.effects.len()).sum();
        println!(
            "{} sessions, {effects} effects, turns {turns:?}\n{:?}",
            opened.len(),
            self.replies
        );
        for (face, _) in self.replies.keys() {
            assert!(self.replies.contains_key(&(face, "ok".into())), "{face} never had an answer");
        }
        for fault in ["unavailable", "storage_failed"] {
            assert!(self.replies.keys().any(|(_, code)| code == fault), "no call met {fault}");
        }
    }
}

impl Account {
    /// Checks the session against the ledger, and returns its history.
    async fn audit(&self) -> Vec<Value> {
        let (id, history) = (&self.session.id, list(&self.session.history().await).to_vec());
        assert!(history.starts_with(&self.seen), "{id} has lost entries that were shown");
        assert!(history.iter().zip(1..).all(|(entry, seq)| entry["seq"] == seq), "{id} has a gap");
        let count = |kind: &str| history.iter().filter(|entry| entry["type"] == kind).count();
        assert_eq!(count("turn_started"), count("turn_ended"), "turns of {id}");

        let read = |path: &str| std::fs::read_to_string(self.session.root.join(path));
        let traces = [RUNS, EDITS].map(|path| read(path).unwrap_or_default()).concat();
        let mut happened = HashSet::new();
        for mark in traces.lines().filter(|line| *line != "end") {
            assert!(happened.insert(mark), "{mark} happened twice in {id}");
            let intents = [Effect::Command, Effect::Edit].map(|it| it.intents(&history, mark));
            let reported = history.iter().filter(|it| is_outside_call(it, mark)).count();
            assert_eq!(
                intents[0] + intents[1] + reported,
                1,
                "entries for {mark}, which happened in {id}"
            );
        }
        for (effect, mark, is_done) in &self.effects {
            assert_eq!(effect.intents(&history, mark), 1, "entries for {mark} in {id}");
            let has_trace = match effect {
                Effect::Write => read(&format!("to/{mark}")).is_ok_and(|content| content == *mark),
                _ => happened.contains(&**mark),
            };
            assert!(has_trace || !is_done, "{effect:?} {mark} is lost from {id}");
        }
        // Every command that was reported to the agent as successful must really have run.
        for entry in history.iter().filter(|entry| entry["text"] == "[Exit code 0]") {
            let intent = &history[entry["started"].as_u64().unwrap() as usize - 1];
            let mark = text(&intent["arguments"]["command"]).split(' ').nth(1).unwrap();
            assert!(happened.contains(mark), "{mark} did not run in {id}");
        }
        for entry in
            history.iter().filter(|it| it["type"] == "tool_finished" && it["tape_line"].is_u64())
        {
            assert!(
                happened.remove(text(&entry["call_id"])),
                "{entry} is false or repeated in {id}"
            );
        }
        history
    }
}

/// Whether this is the entry in which an outside agent's call has this mark as its id.
fn is_outside_call(entry: &Value, mark: &str) -> bool {
    entry["provider"] == "acp" && list(&entry["parts"]).iter().any(|part| part["id"] == mark)
}
