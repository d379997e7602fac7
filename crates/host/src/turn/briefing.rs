//! What the agent is told besides the conversation: how its session stands, and others' changes.

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wharfd_config::Model;
use wharfd_store::{ApprovalMode, Event, PromptContext};
use wharfd_workspace::{ErrorKind, ReadFile, WorkspacePath, clip};

use crate::session::Session;
use crate::{Host, Result};

/// How many different direct calls a notice names.
const MOST_NAMED: usize = 30;

/// How the session stands now. `had` is what the model was last told.
pub(super) async fn read(
    host: &Host,
    session: &Session,
    model: &Model,
    had: Option<&PromptContext>,
) -> PromptContext {
    let agents_md = ReadFile { path: WorkspacePath("AGENTS.md".into()), ..ReadFile::default() };
    let rules = match session.workspace.call(agents_md, &CancellationToken::new()).await {
        Ok(file) => {
            // At most about a sixth of the context.
            let end = file.content.floor_char_boundary(model.context_window as usize / 2);
            let is_cut = end < file.content.len() || file.next_cursor.is_some();
            let note = if is_cut { "\n[Cut short: read the file for the rest.]" } else { "" };
            Some(format!("{}{note}", &file.content[..end]))
        }
        // A workspace that does not answer has not lost its rules.
        Err(error) if error.kind == ErrorKind::Unavailable => had.and_then(|had| had.rules.clone()),
        Err(_) => None,
    };
    PromptContext {
        workspace: session.workspace.settings().root.display().to_string(),
        date: jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(),
        read_only: host.approval_mode(session) == ApprovalMode::ReadOnly,
        rules,
    }
}

/// Tells of the direct calls that the agent has not heard of, if there are any.
pub(super) async fn notice(session: &Session) -> Result<Option<Event>> {
    let summary = session.summary();
    let Some(&through) = summary.untold_calls.back() else { return Ok(None) };
    let text = session.read(move |log| {
        let mut text =
            "[Notice: these calls were made in the workspace by someone else. Files may \
            have changed since you read them.]"
                .to_owned();
        let mut calls = Vec::new();
        for seq in &summary.untold_calls {
            if let Some(Event::ToolStarted { tool, arguments, .. }) =
                log.entry(*seq)?.map(|entry| entry.event)
            {
                let call = format!("\n- {tool} {}", clip(&brief(arguments).to_string(), 200));
                calls.retain(|earlier| *earlier != call);
                calls.push(call);
            }
        }
        let unnamed = calls.len().saturating_sub(MOST_NAMED);
        if let earlier @ 1.. = summary.untold_earlier + unnamed as u64 {
            text += &format!("\n- {earlier} earlier calls");
        }
        text.extend(calls.drain(unnamed..));
        Ok(text)
    });
    Ok(Some(Event::Notice { text: text.await?, through }))
}

/// The arguments that say what was touched, without the text that was written.
fn brief(mut arguments: Value) -> Value {
    if let Some(arguments) = arguments.as_object_mut() {
        arguments.retain(|name, _| {
            !["content", "old_text", "new_text", "stdin", "text"].contains(&name.as_str())
        });
    }
    arguments
}
