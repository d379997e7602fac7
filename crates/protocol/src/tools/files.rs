//! Reading, searching and changing the files in a workspace. A pod's worker is sent these same
//! types, so their fields are also part of the worker protocol.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::WorkspacePath;
use crate::log::{Image, Skill};
use crate::tool::{ToolOutput, Unfinished, more, with_notes};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReadFile {
    /// Relative to the workspace.
    pub path: WorkspacePath,
    /// First line to read, from 1.
    pub offset: Option<u64>,
    /// Most lines to read.
    #[schemars(range(min = 1))]
    pub limit: Option<u64>,
    /// A page's next_cursor.
    pub cursor: Option<String>,
    /// Asks for the versions of these files instead of any content. Callers of the tool cannot set
    /// it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub versions_of: Option<Vec<WorkspacePath>>,
    /// Asks instead for what the project tells an agent that works in these folders. Callers of the tool
    /// cannot set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub guidance_for: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct FileContent {
    /// Bytes that are not UTF-8 show as U+FFFD.
    pub content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    /// Set unless the file is plain UTF-8. edit_file and write_file keep the encoding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// Set for an image, which is returned as an image block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub base64: Option<String>,
    /// The reply to `versions_of`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub versions: Vec<Version>,
    /// The reply to `guidance_for`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub guidance: Option<Guidance>,
}

/// What a project tells agents. Paths are relative to the workspace.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Guidance {
    /// The files of rules from the repository's top down to the workspace, each with its text.
    pub rules: Vec<(String, String)>,
    /// The same for the subfolders that were asked about.
    pub subfolder_rules: Vec<(String, String)>,
    pub skills: Vec<Skill>,
}

impl ToolOutput for FileContent {
    fn unfinished(&self) -> Option<Unfinished> {
        self.next_cursor.as_ref().map(|_| Unfinished::Pages)
    }

    fn text(&self) -> Option<String> {
        with_notes(
            &self.content,
            [
                self.content.is_empty().then(|| "Empty".into()),
                self.encoding.as_ref().map(|it| format!("The file is {it}")),
                more(&self.next_cursor),
            ],
        )
    }

    fn take_image(&mut self) -> Option<Image> {
        Some(Image { base64: self.base64.take()?, mime_type: self.mime_type.clone()? })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Version {
    /// Relative to the workspace, with symlinks resolved so that each file has one name.
    pub path: String,
    /// `None` if there is no such file.
    pub version: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WriteFile {
    /// Relative to the workspace.
    pub path: WorkspacePath,
    /// The whole new content.
    pub content: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Written {
    pub bytes: usize,
    /// True if the file already existed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaced: bool,
    /// The encoding that the file kept. For plain UTF-8, delete the file first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

impl ToolOutput for Written {}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct EditFile {
    /// Relative to the workspace.
    pub path: WorkspacePath,
    /// The exact text to replace. It must occur once, unless replace_all is set.
    pub old_text: String,
    /// Its replacement, taken literally.
    pub new_text: String,
    /// Replace every occurrence.
    pub replace_all: Option<bool>,
    /// Accepts text that differs only in style. It is set for the built-in agent, and callers of the tool
    /// cannot set it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub is_tolerant: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Edited {
    pub replacements: usize,
    /// A unified diff of the change.
    pub diff: String,
    /// True if the text that was replaced differs from `old_text` in style.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub was_inexact: bool,
}

impl ToolOutput for Edited {
    fn text(&self) -> Option<String> {
        let inexact = "old_text matched one place only apart from indentation, trailing space, line \
                       endings or quotes. new_text was given the file's style: check the diff";
        let count = format!("Replacements: {}", self.replacements);
        with_notes(&self.diff, [Some(count), self.was_inexact.then(|| inexact.into())])
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListFiles {
    /// Folder to list. Default: the workspace.
    pub path: Option<WorkspacePath>,
    /// Only matching files, such as *.rs or src/**/*.{ts,tsx}.
    pub glob: Option<String>,
    /// Most files to return. Default 1000.
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
    /// A page's next_cursor.
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FileList {
    /// Paths relative to the workspace.
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    /// Why there are no files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl ToolOutput for FileList {
    fn text(&self) -> Option<String> {
        with_notes(
            &self.files.join("\n"),
            [
                self.files.is_empty().then(|| "No files".into()),
                self.hint.clone(),
                more(&self.next_cursor),
            ],
        )
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SearchFiles {
    /// A regular expression (ripgrep syntax), matched within a line.
    pub pattern: String,
    /// File or folder to search. Default: the workspace.
    pub path: Option<WorkspacePath>,
    /// Only matching files, such as *.rs.
    pub glob: Option<String>,
    /// Ignore letter case.
    pub ignore_case: Option<bool>,
    /// Lines to show before and after each match.
    #[schemars(range(max = 20))]
    pub context: Option<usize>,
    /// Most matches to return. Default 100.
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Matches {
    pub matches: Vec<Match>,
    /// True if there may be more matches.
    pub truncated: bool,
    /// What was not searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl ToolOutput for Matches {
    fn text(&self) -> Option<String> {
        let mut text = String::new();
        for found in &self.matches {
            let lines = found.before.iter().chain([&found.text]).chain(&found.after);
            for (line, content) in (found.line - found.before.len() as u64..).zip(lines) {
                let mark = if line == found.line { ':' } else { '-' };
                text += &format!("{}{mark}{line}{mark}{content}\n", found.path);
            }
        }
        let truncated =
            self.truncated.then(|| "Truncated: narrow the search or raise limit".into());
        with_notes(
            &text,
            [self.matches.is_empty().then(|| "No matches".into()), self.hint.clone(), truncated],
        )
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Match {
    pub path: String,
    pub line: u64,
    pub text: String,
    /// Context lines that no earlier match has shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MoveFile {
    /// The file or folder to move.
    pub from: WorkspacePath,
    /// Its new path, which must not exist.
    pub to: WorkspacePath,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Moved {
    /// The new path.
    pub path: String,
}

impl ToolOutput for Moved {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DeleteFile {
    /// The file, link or folder to delete.
    pub path: WorkspacePath,
    /// Needed for a folder that is not empty.
    pub recursive: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Deleted {
    /// The path that was deleted.
    pub deleted: String,
}

impl ToolOutput for Deleted {}
