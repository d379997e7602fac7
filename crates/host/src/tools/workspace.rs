//! The workspace tools: each passes its input through the seam, and words its result for a model.

use std::sync::Arc;

use wharfd_store::Image;
use wharfd_workspace::{
    Deleted, Edited, FileContent, FileList, Matches, Moved, Operation, Written,
};

use crate::output::{more, with_notes};
use crate::session::Session;
use crate::{Call, Result, ToolOutput};

pub(super) async fn operate<O: Operation>(
    call: Call,
    session: Arc<Session>,
    operation: O,
) -> Result<O::Output> {
    call.operate(&session, operation).await
}

impl ToolOutput for Written {}
impl ToolOutput for Moved {}
impl ToolOutput for Deleted {}

impl ToolOutput for FileContent {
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

impl ToolOutput for Edited {
    fn text(&self) -> Option<String> {
        with_notes(&self.diff, [Some(format!("Replacements: {}", self.replacements))])
    }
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
