//! What was acknowledged in one shared session, and the check that each effect is there and ran only once.

use std::collections::HashSet;

use crate::support::*;

/// Each command adds its mark to this file.
pub const RUNS: &str = "runs";
/// Each edit adds its mark to this file.
pub const EDITS: &str = "edits";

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
    pub fn intents(self, entries: &[Value], mark: &str) -> usize {
        let asked = entries.iter().filter_map(|entry| match (self, text(&entry["type"])) {
            (Self::Turn, "turn_started" | "steered") => Some(&entry["text"]),
            (_, "tool_started") if entry["tool"] == self.tool() => Some(&entry["arguments"]),
            _ => None,
        });
        asked.filter(|asked| asked.to_string().contains(mark)).count()
    }
}

pub struct Account {
    pub session: Session,
    /// Each effect, with its mark and whether the reply said that it was done.
    pub effects: Vec<(Effect, String, bool)>,
    /// The longest prefix of the session's history that a client has been shown.
    pub seen: Vec<Value>,
}

impl Account {
    pub async fn audit(&self) {
        let (id, history) = (&self.session.id, list(&self.session.history().await).to_vec());
        assert!(history.starts_with(&self.seen), "{id} has lost entries that were shown");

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
    }
}

/// Whether this is the entry in which an outside agent's call has this mark as its id.
fn is_outside_call(entry: &Value, mark: &str) -> bool {
    entry["provider"] == "acp" && list(&entry["parts"]).iter().any(|part| part["id"] == mark)
}
