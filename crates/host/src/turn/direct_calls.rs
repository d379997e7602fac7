//! Telling an agent of the calls that others have made in its session.

use serde_json::Value;
use wharfd_protocol::text::clip;
use wharfd_protocol::{Entry, Event, Result, remark};

use crate::session::Session;

/// How many different direct calls a notice names.
const MAX_NAMED_CALLS: usize = 30;
const OTHERS_CALLS: &str = "[Notice: these calls were made in the workspace by someone else. Files may have \
    changed since you read them.]";

/// A notice of the direct calls, syncs and failed set-up that the agent has not been told about, if there are
/// any, and the number of the last of those entries.
pub(super) async fn notice(session: &Session) -> Result<Option<(String, u64)>> {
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
