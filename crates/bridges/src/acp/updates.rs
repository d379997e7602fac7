//! What an editor is shown of a session: ACP's `session/update` for each beat.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Value, json};
use wharfd_client::{Beat, headline};
use wharfd_protocol::{Object, ToolOutcome};

use super::items;

pub(super) struct Updates {
    workspace: PathBuf,
    /// The calls that show a diff, which says more than their result would.
    edits: HashSet<String>,
    /// The arguments of each write, until its outcome says whether it made a new file.
    writes: HashMap<String, Value>,
}

/// What was at the path that a call writes whole. A diff with no old text means a new file.
pub(super) enum Before {
    Absent,
    Text(String),
    Unknown,
}

impl Updates {
    pub fn new(status: &Value) -> Self {
        Self {
            workspace: status["workspace"].as_str().unwrap_or_default().into(),
            edits: HashSet::new(),
            writes: HashMap::new(),
        }
    }

    pub fn of(&mut self, beat: &Beat) -> Option<Value> {
        let (kind, mut update) = match beat {
            Beat::Prompt { text, .. } => ("user_message_chunk", json!({"content": block(text)})),
            Beat::Text(text) => ("agent_message_chunk", json!({"content": block(text)})),
            Beat::Remark(text) | Beat::Waiting(text) => {
                ("agent_thought_chunk", json!({"content": block(&format!("{text}\n"))}))
            }
            Beat::Call { id, tool, arguments, .. } => {
                ("tool_call", self.call(id, tool, arguments, Before::Unknown))
            }
            Beat::Outcome { id, outcome, .. } => ("tool_call_update", self.outcome(id, outcome)),
            _ => return None,
        };
        update["sessionUpdate"] = kind.into();
        Some(update)
    }

    pub fn call(&mut self, id: &str, tool: &str, arguments: &Object, before: Before) -> Value {
        let (title, arguments) = (headline(tool, arguments), json!(arguments));
        let diffs = self.diffs(&arguments, &before);
        let locations = Vec::from_iter(self.place(&arguments).map(|path| json!({"path": path})));
        if !diffs.is_empty() {
            self.edits.insert(id.into());
        } else if tool == "write_file" {
            self.writes.insert(id.into(), arguments.clone());
        }
        json!({
            "toolCallId": id, "title": title, "kind": kind(tool), "status": "pending",
            "rawInput": arguments, "content": diffs, "locations": locations,
        })
    }

    fn outcome(&mut self, id: &str, outcome: &ToolOutcome) -> Value {
        let mut update = json!({"toolCallId": id, "status": if outcome.is_error { "failed" } else { "completed" }});
        let (shows_diff, write) = (self.edits.remove(id), self.writes.remove(id));
        let replaced = || outcome.text.parse().is_ok_and(|it: Value| it["replaced"] == true);
        // An outside agent may tell of its edits only as the call ends.
        let late = self.diffs(
            &json!({"edits": outcome.result.as_ref().map(|it| &it["edits"])}),
            &Before::Unknown,
        );
        update["content"] = match write {
            _ if outcome.is_error => verbatim("", &outcome.text),
            _ if !late.is_empty() => late.into(),
            _ if shows_diff => return update,
            Some(write) if replaced() => verbatim(
                "Replaced the file with:\n\n",
                write["content"].as_str().unwrap_or_default(),
            ),
            Some(write) => self.diffs(&write, &Before::Absent).into(),
            None => verbatim("", &outcome.text),
        };
        update
    }

    fn diffs(&self, arguments: &Value, before: &Before) -> Vec<Value> {
        let diffs = items(&arguments["edits"]).chain([arguments]).filter_map(|it| {
            let (old, new) = match (it["new_text"].as_str(), before) {
                (Some(new), _) => (it["old_text"].as_str(), new),
                (None, Before::Absent) => (None, it["content"].as_str()?),
                (None, Before::Text(old)) => (Some(&**old), it["content"].as_str()?),
                (None, Before::Unknown) => return None,
            };
            Some(json!({"type": "diff", "path": self.place(it)?, "oldText": old, "newText": new}))
        });
        diffs.collect()
    }

    fn place(&self, arguments: &Value) -> Option<PathBuf> {
        Some(self.workspace.join(arguments["path"].as_str()?))
    }
}

/// Editors read a call's text as Markdown, and no text can end an indented block early.
fn verbatim(heading: &str, text: &str) -> Value {
    let text = format!("{heading}    {}", text.replace('\n', "\n    "));
    json!([{"type": "content", "content": block(&text)}])
}

/// An outside agent's calls are logged under their kind.
fn kind(tool: &str) -> &str {
    match tool {
        "read" | "edit" | "delete" | "move" | "search" | "execute" | "think" | "fetch" => tool,
        "read_file" | "terminal_read" => "read",
        "write_file" | "edit_file" => "edit",
        "delete_file" => "delete",
        "move_file" => "move",
        "list_files" | "search_files" => "search",
        "git" | "run_command" | "terminal_open" | "terminal_send" => "execute",
        _ => "other",
    }
}

fn block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
