//! What an agent is told besides the conversation: facts about its session, and others' calls in it.

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wharfd_config::Model;
use wharfd_protocol::text::clip;
use wharfd_protocol::tools::ReadFile;
use wharfd_protocol::{Entry, Event, PromptContext, Result, WorkspacePath, remark};
use wharfd_workspace::ErrorKind;

use crate::session::Session;

/// How many different direct calls a notice names.
const MAX_NAMED_CALLS: usize = 30;
const OTHERS_CALLS: &str = "[Notice: these calls were made in the workspace by someone else. Files may have \
    changed since you read them.]";

/// The facts for the system prompt. `earlier` is what the model was last told.
pub(super) async fn read(
    session: &Session,
    model: &Model,
    earlier: Option<&PromptContext>,
) -> PromptContext {
    let agents_md = ReadFile { path: WorkspacePath("AGENTS.md".into()), ..ReadFile::default() };
    let rules = match session.workspace.call(agents_md, &CancellationToken::new()).await {
        Ok(file) => {
            // The rules may take about a sixth of the context window, at three bytes for each token.
            let end = file.content.floor_char_boundary(model.context_window as usize / 2);
            let is_cut = end < file.content.len() || file.next_cursor.is_some();
            let note = if is_cut { "\n[Cut short: read the file for the rest.]" } else { "" };
            Some(format!("{}{note}", &file.content[..end]))
        }
        // A workspace that is unreachable for now still has its rules.
        Err(error) if error.kind == ErrorKind::Unavailable => {
            earlier.and_then(|it| it.rules.clone())
        }
        Err(_) => None,
    };
    PromptContext {
        workspace: session.workspace.settings().root.display().to_string(),
        date: jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(),
        read_only: session.is_read_only(),
        rules,
    }
}

/// A notice of the direct calls, syncs and failed set-up that the agent has not been told about, if there are
/// any, and the number of the last of those entries.
pub(super) async fn direct_calls_notice(session: &Session) -> Result<Option<(String, u64)>> {
    let summary = session.summary();
    let Some(&through) = summary.untold_calls.back() else { return Ok(None) };
    let text = session.read(move |log| {
        let (mut calls, mut events) = (Vec::new(), Vec::new());
        for seq in &summary.untold_calls {
            match log.entry(*seq)? {
                Some(Entry { event: Event::ToolStarted { tool, arguments, .. }, .. }) => {
                    let call = format!(
                        "\n- {tool} {}",
                        clip(&without_content(arguments).to_string(), 200)
                    );
                    calls.retain(|earlier| *earlier != call);
                    calls.push(call);
                }
                entry => events
                    .extend(entry.as_ref().and_then(remark).map(|it| format!("[Notice: {it}]"))),
            }
        }
        let unnamed = calls.len().saturating_sub(MAX_NAMED_CALLS);
        let mut text = OTHERS_CALLS.to_owned();
        if let earlier @ 1.. = summary.untold_earlier + unnamed as u64 {
            text += &format!("\n- {earlier} earlier calls");
        }
        text.extend(calls.drain(unnamed..));
        let calls = (text != OTHERS_CALLS || events.is_empty()).then_some(text);
        Ok(Vec::from_iter(calls.into_iter().chain(events)).join("\n"))
    });
    Ok(Some((text.await?, through)))
}

/// The arguments that say what was touched, without the text that was written.
fn without_content(mut arguments: Value) -> Value {
    if let Some(arguments) = arguments.as_object_mut() {
        arguments.retain(|name, _| {
            !["content", "old_text", "new_text", "stdin", "text"].contains(&name.as_str())
        });
    }
    arguments
}
