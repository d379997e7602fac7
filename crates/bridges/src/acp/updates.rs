//! Maps a session's events to ACP's `session/update` notifications.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use wharfd_client::{FileArguments, SessionEvent, call_title};
use wharfd_protocol::tools::{
    DeleteFile, EditFile, Git, ListFiles, MoveFile, ReadFile, RunCommand, SearchFiles,
    TerminalOpen, TerminalRead, TerminalSend, WriteFile, Written,
};
use wharfd_protocol::{Object, Request, ToolOutcome};

#[derive(Serialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub(super) enum SessionUpdate {
    UserMessageChunk { content: TextBlock },
    AgentMessageChunk { content: TextBlock },
    AgentThoughtChunk { content: TextBlock },
    ToolCall(ToolCall),
    ToolCallUpdate(ToolCallUpdate),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
pub(super) struct TextBlock {
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolCall {
    tool_call_id: String,
    title: String,
    kind: String,
    status: CallStatus,
    raw_input: Object,
    content: Vec<CallContent>,
    locations: Vec<Location>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolCallUpdate {
    tool_call_id: String,
    status: CallStatus,
    /// `None` leaves the call's content as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Vec<CallContent>>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum CallStatus {
    Pending,
    Completed,
    Failed,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum CallContent {
    Content {
        content: TextBlock,
    },
    /// A diff with no old text tells the editor that the file is new.
    Diff {
        path: PathBuf,
        old_text: Option<String>,
        new_text: String,
    },
}

#[derive(Serialize)]
struct Location {
    path: PathBuf,
}

/// What was at the path before a call that writes a whole file.
pub(super) enum OldContent {
    NoFile,
    Text(String),
    Unknown,
}

pub(super) struct UpdateMapper {
    workspace: PathBuf,
    /// The calls that change files and have no outcome yet, by id.
    changes: HashMap<String, FileChange>,
}

enum FileChange {
    /// The editor has the diff, which says more than the call's result would.
    DiffShown,
    /// A `write_file`, which can be shown once its outcome says whether the file is new.
    Write(FileArguments),
}

impl UpdateMapper {
    pub fn new(workspace: &Path) -> Self {
        Self { workspace: workspace.into(), changes: HashMap::new() }
    }

    pub fn update(&mut self, event: SessionEvent) -> Option<SessionUpdate> {
        Some(match event {
            SessionEvent::Prompt { text, .. } => {
                SessionUpdate::UserMessageChunk { content: TextBlock { text } }
            }
            SessionEvent::Text(text) => {
                SessionUpdate::AgentMessageChunk { content: TextBlock { text } }
            }
            SessionEvent::Remark(text) | SessionEvent::HostNotResponding(text) => {
                SessionUpdate::AgentThoughtChunk { content: TextBlock { text: text + "\n" } }
            }
            SessionEvent::ToolCall { id, tool, arguments, .. } => {
                SessionUpdate::ToolCall(self.call(id, &tool, arguments, &OldContent::Unknown))
            }
            SessionEvent::ToolOutcome { id, outcome } => {
                SessionUpdate::ToolCallUpdate(self.outcome(id, &outcome))
            }
            _ => return None,
        })
    }

    pub fn call(
        &mut self,
        id: String,
        tool: &str,
        arguments: Object,
        old: &OldContent,
    ) -> ToolCall {
        let file = FileArguments::parse(&arguments);
        let diffs = self.diffs(&file, old);
        let location = file.path.as_ref().map(|path| Location { path: self.workspace.join(path) });
        if !diffs.is_empty() {
            self.changes.insert(id.clone(), FileChange::DiffShown);
        } else if tool == WriteFile::TOOL {
            self.changes.entry(id.clone()).or_insert(FileChange::Write(file));
        }
        ToolCall {
            tool_call_id: id,
            title: call_title(tool, &arguments),
            kind: kind(tool).into(),
            status: CallStatus::Pending,
            raw_input: arguments,
            content: diffs,
            locations: Vec::from_iter(location),
        }
    }

    fn outcome(&mut self, id: String, outcome: &ToolOutcome) -> ToolCallUpdate {
        // An outside agent may report its edits only when the call ends.
        let result = outcome.result.as_ref().and_then(Value::as_object);
        let reported = result.map(FileArguments::parse).unwrap_or_default();
        let reported_diffs = self.diffs(&reported, &OldContent::Unknown);
        let replaced = || serde_json::from_str(&outcome.text).is_ok_and(|it: Written| it.replaced);
        let content = match self.changes.remove(&id) {
            _ if outcome.is_error => Some(code_block("", &outcome.text)),
            _ if !reported_diffs.is_empty() => Some(reported_diffs),
            Some(FileChange::DiffShown) => None,
            Some(FileChange::Write(file)) if replaced() => {
                Some(code_block("Replaced the file with:\n\n", &file.content.unwrap_or_default()))
            }
            Some(FileChange::Write(file)) => Some(self.diffs(&file, &OldContent::NoFile)),
            None => Some(code_block("", &outcome.text)),
        };
        let status = if outcome.is_error { CallStatus::Failed } else { CallStatus::Completed };
        ToolCallUpdate { tool_call_id: id, status, content }
    }

    fn diffs(&self, arguments: &FileArguments, old: &OldContent) -> Vec<CallContent> {
        let diffs = arguments.files().filter_map(|file| {
            let (old_text, new_text) = match (&file.new_text, old) {
                (Some(new), _) => (file.old_text.clone(), new.clone()),
                (None, OldContent::NoFile) => (None, file.content.clone()?),
                (None, OldContent::Text(old)) => (Some(old.clone()), file.content.clone()?),
                (None, OldContent::Unknown) => return None,
            };
            let path = self.workspace.join(file.path.as_ref()?);
            Some(CallContent::Diff { path, old_text, new_text })
        });
        diffs.collect()
    }
}

/// Editors render a call's text as Markdown. The block is indented and not fenced, because the text
/// could close a fence.
fn code_block(heading: &str, text: &str) -> Vec<CallContent> {
    let text = format!("{heading}    {}", text.replace('\n', "\n    "));
    vec![CallContent::Content { content: TextBlock { text } }]
}

/// ACP's kind for a tool, by which an editor picks an icon.
fn kind(tool: &str) -> &str {
    match tool {
        // An outside agent's calls are logged with their kind as the tool's name.
        "read" | "edit" | "delete" | "move" | "search" | "execute" | "think" | "fetch" => tool,
        ReadFile::TOOL | TerminalRead::TOOL => "read",
        WriteFile::TOOL | EditFile::TOOL => "edit",
        DeleteFile::TOOL => "delete",
        MoveFile::TOOL => "move",
        ListFiles::TOOL | SearchFiles::TOOL => "search",
        Git::TOOL | RunCommand::TOOL | TerminalOpen::TOOL | TerminalSend::TOOL => "execute",
        _ => "other",
    }
}
