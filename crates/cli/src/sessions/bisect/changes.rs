//! The changes to a session's files, each with what caused it, from the session's log.

use std::collections::HashMap;

use serde::Serialize;
use wharfd_client::call_title;
use wharfd_protocol::{Base, Entry, Event, Object, TurnId, remark};

#[derive(Debug, Default, Serialize)]
pub struct Change {
    /// The number of the checkpoint's entry.
    pub seq: u64,
    pub turn_id: Option<TurnId>,
    pub prompt: Option<String>,
    /// Absent if no call made the change.
    pub call: Option<Call>,
    /// What else was going on, such as a rewind.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Call {
    tool: String,
    arguments: Object,
}

impl Change {
    pub fn describe(&self) -> String {
        match (&self.call, &self.cause) {
            (Some(call), _) => format!("this call: {}", call_title(&call.tool, &call.arguments)),
            (None, Some(cause)) => format!("this: {cause}"),
            (None, None) => "a change that was made outside any call.".into(),
        }
    }
}

#[derive(Default)]
pub struct Changes {
    list: Vec<Change>,
    turn: Option<(TurnId, String)>,
    is_outside_turn: bool,
    /// The calls that have begun and not ended, by the number of their intent or by the agent's id.
    open_calls: HashMap<String, Call>,
    /// The position of the latest change, if it belongs to whichever call ends next.
    awaits_call: Option<usize>,
    cause: Option<String>,
    /// Whether the files are those of the latest check.
    is_as_checked: bool,
    /// What identifies a clone's files: the digest of its changes, and its base.
    standing: Option<(String, Option<Base>)>,
}

impl Changes {
    /// A call's checkpoint is logged just before its outcome.
    pub fn add(&mut self, entry: Entry) {
        let is_change = self.changes_held_files(&entry.event);
        match &entry.event {
            Event::TurnStarted { text, .. } => self.turn = Some((TurnId(entry.seq), text.clone())),
            Event::AgentPrompted { .. } => self.is_outside_turn = true,
            Event::TurnEnded { .. } => {
                (self.turn, self.is_outside_turn, self.awaits_call) = (None, false, None);
                self.open_calls.clear();
            }
            Event::Reply { reply, .. } if self.is_outside_turn => {
                self.open_calls.extend(reply.tool_calls().map(|call| {
                    let arguments = call.parse_arguments().unwrap_or_default();
                    (call.id.clone(), Call { tool: call.name.clone(), arguments })
                }))
            }
            Event::ToolStarted { tool, arguments, .. } => {
                let arguments = arguments.as_object().cloned().unwrap_or_default();
                self.open_calls
                    .insert(entry.seq.to_string(), Call { tool: tool.clone(), arguments });
                (self.awaits_call, self.cause) = (None, None);
            }
            Event::ToolFinished { started, call_id, .. } => {
                let key = started.map(|seq| seq.to_string()).or(call_id.clone());
                let call = key.and_then(|key| self.open_calls.remove(&key));
                self.awaits_call
                    .take()
                    .into_iter()
                    .for_each(|at| self.list[at].call = call.clone());
            }
            Event::RestoreStarted(_) | Event::SetupStarted { .. } | Event::CheckStarted { .. } => {
                self.cause = remark(&entry)
            }
            Event::SetupFinished { .. } | Event::CheckFinished { .. } => self.cause = None,
            Event::Checkpoint { own, .. } if is_change => {
                self.awaits_call = (*own && !self.open_calls.is_empty()).then_some(self.list.len());
                let (turn_id, prompt) = self.turn.clone().unzip();
                let cause = self.cause.take();
                self.list.push(Change { seq: entry.seq, turn_id, prompt, call: None, cause });
            }
            _ => {}
        }
    }

    /// A checkpoint may differ from the last only in ignored files, which a fork does not get.
    fn changes_held_files(&mut self, event: &Event) -> bool {
        self.is_as_checked |= matches!(event, Event::CheckStarted { .. });
        let Event::Checkpoint { from, tree, own, as_checked, standing, .. } = event else {
            return false;
        };
        let was_as_checked = std::mem::replace(&mut self.is_as_checked, *as_checked);
        // In a folder, the digest leaves out other people's changes.
        let standing =
            standing.as_ref().filter(|_| *own).map(|it| (it.digest.clone(), it.base.clone()));
        let is_same = standing.is_some() && standing == self.standing;
        self.standing = standing;
        from.as_ref().is_some_and(|from| from != tree)
            && !is_same
            && !(was_as_checked && *as_checked)
    }

    pub fn into_list(self) -> Vec<Change> {
        self.list
    }
}
