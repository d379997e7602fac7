//! What an editor is shown of a session: ACP's `session/update` for each beat.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::{Value, json};
use wharfd_host::Object;

use super::items;
use crate::{Beat, headline};

pub(super) struct Updates {
    workspace: PathBuf,
    /// The calls that show a diff, which says more than their result would.
    edits: HashSet<String>,
}

impl Updates {
    pub fn new(status: &Value) -> Self {
        Self {
            workspace: status["workspace"].as_str().unwrap_or_default().into(),
            edits: HashSet::new(),
        }
    }

    pub fn of(&mut self, beat: &Beat) -> Option<Value> {
        let (kind, mut update) = match beat {
            Beat::Prompt { text, .. } => ("user_message_chunk", json!({"content": block(text)})),
            Beat::Text(text) => ("agent_message_chunk", json!({"content": block(text)})),
            Beat::Remark(text) | Beat::Waiting(text) => {
                ("agent_thought_chunk", json!({"content": block(&format!("{text}\n"))}))
            }
            Beat::Call { id, tool, arguments, .. } => ("tool_call", self.call(id, tool, arguments)),
            Beat::Outcome { id, outcome, .. } => {
                let mut update = json!({"toolCallId": id, "status": if outcome.is_error { "failed" } else { "completed" }});
                if !self.edits.remove(id) || outcome.is_error {
                    // Editors read it as Markdown, and no text can end an indented block early.
                    let text = format!("    {}", outcome.text.replace('\n', "\n    "));
                    update["content"] = json!([{"type": "content", "content": block(&text)}]);
                }
                ("tool_call_update", update)
            }
            _ => return None,
        };
        update["sessionUpdate"] = kind.into();
        Some(update)
    }

    pub fn call(&mut self, id: &str, tool: &str, arguments: &Object) -> Value {
        let (title, arguments) = (headline(tool, arguments), json!(arguments));
        let place = |it: &Value| Some(self.workspace.join(it["path"].as_str()?));
        let diffs = items(&arguments["edits"]).chain([&arguments]).filter_map(|it| {
            let new = it["new_text"].as_str().or(it["content"].as_str())?;
            Some(json!({"type": "diff", "path": place(it)?, "oldText": it["old_text"], "newText": new}))
        });
        let (diffs, locations) = (
            Vec::from_iter(diffs),
            Vec::from_iter(place(&arguments).map(|path| json!({"path": path}))),
        );
        if !diffs.is_empty() {
            self.edits.insert(id.into());
        }
        json!({"toolCallId": id, "title": title, "kind": kind(tool), "status": "pending", "rawInput": arguments, "content": diffs, "locations": locations})
    }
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
