//! An outside agent's tool calls, assembled from its updates, then redacted and clipped for the log.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::{Value, json};
use wharfd_agent::{CallStatus, ToolCallUpdate};
use wharfd_protocol::line_diff;
use wharfd_protocol::text::{clip, clip_strings};
use wharfd_protocol::{Object, ToolCall, ToolOutcome};

use super::redactor::Redactor;

/// Output that comes in pieces loses its middle when it grows beyond this.
const MAX_STREAMED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Calls(HashMap<String, AgentCall>);

#[derive(Default)]
pub(super) struct AgentCall {
    kind: Option<String>,
    pub arguments: Object,
    output: Option<String>,
    /// The pieces of its output so far. They are redacted together, since a secret may span two.
    streamed: String,
    /// How much of the call is in the log.
    logged: Logged,
    /// A hash of the edits that the log has.
    logged_edits: Option<u64>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Logged {
    #[default]
    Nothing,
    Call,
    Outcome {
        failed: bool,
    },
}

impl Calls {
    pub fn has_running(&self) -> bool {
        self.0.values().any(|call| call.logged == Logged::Call)
    }

    /// Applies an update, and returns the call. No string in the call is longer than `budget`.
    pub fn update(
        &mut self,
        update: ToolCallUpdate,
        redactor: &Redactor,
        budget: usize,
    ) -> &mut AgentCall {
        let call = self.0.entry(update.id).or_default();
        // An agent may use the id of a call that has ended for its next one.
        if matches!(
            (call.logged, update.status),
            (Logged::Outcome { .. }, Some(CallStatus::Pending))
        ) {
            *call = AgentCall::default();
        }
        call.kind = update.kind.or(call.kind.take());
        for (name, mut value) in update.arguments {
            // Redact first, because clipping could leave half of a secret.
            redactor.value(&mut value);
            clip_strings(&mut value, budget);
            call.arguments.insert(name, value);
        }
        call.streamed.extend(update.more_output);
        if call.streamed.len() > MAX_STREAMED_BYTES {
            let redacted = redactor.text(std::mem::take(&mut call.streamed));
            call.streamed = clip(&redacted, MAX_STREAMED_BYTES / 2).into_owned();
        }
        let has_ended = matches!(update.status, Some(CallStatus::Ended { .. }));
        let streamed = has_ended.then(|| std::mem::take(&mut call.streamed));
        if let Some(output) = streamed.filter(|it| !it.is_empty()).or(update.output) {
            call.output = Some(clip(&redactor.text(output), budget).into_owned());
        }
        call
    }
}

impl AgentCall {
    pub fn tool(&self) -> String {
        self.kind.clone().unwrap_or("other".into())
    }

    /// The call, if the log does not have it yet.
    pub fn begin(&mut self, id: &str) -> Option<ToolCall> {
        (self.logged == Logged::Nothing).then(|| {
            self.logged = Logged::Call;
            self.new_edits();
            let arguments = json!(self.arguments).to_string();
            ToolCall { id: id.into(), name: self.tool(), arguments, ..ToolCall::default() }
        })
    }

    /// Its outcome, if it has ended and the log lacks that, or lacks its edits.
    pub fn end(&mut self, status: Option<CallStatus>, budget: usize) -> Option<ToolOutcome> {
        let (failed, is_repeat) = match (self.logged, status) {
            (Logged::Outcome { failed }, _) => (failed, true),
            (_, Some(CallStatus::Ended { failed })) => (failed, false),
            _ => return None,
        };
        let (edits, output) = (self.new_edits(), self.output.take());
        (self.logged, self.arguments) = (Logged::Outcome { failed }, Object::new());
        if is_repeat && edits.is_none() {
            return None;
        }
        let diffs = edits.iter().flat_map(Value::as_array).flatten().map(diff);
        let text = match output.into_iter().chain(diffs).collect::<Vec<_>>().join("\n") {
            text if !text.is_empty() => clip(&text, budget).into_owned(),
            _ => if failed { "failed" } else { "completed" }.into(),
        };
        let result = edits.map(|edits| json!({"edits": edits}));
        Some(ToolOutcome { text, is_error: failed, result, ..ToolOutcome::default() })
    }

    /// Its edits, unless these are the ones that were last returned.
    fn new_edits(&mut self) -> Option<Value> {
        let (edits, mut hasher) = (self.arguments.get("edits")?, DefaultHasher::new());
        edits.to_string().hash(&mut hasher);
        let hash = hasher.finish();
        (self.logged_edits.replace(hash) != Some(hash)).then(|| edits.clone())
    }
}

fn diff(edit: &Value) -> String {
    #[derive(Default, Deserialize)]
    struct Edit<'a> {
        path: Option<&'a str>,
        old_text: Option<&'a str>,
        new_text: Option<&'a str>,
    }
    let Edit { path, old_text, new_text } = Edit::deserialize(edit).unwrap_or_default();
    let [path, old, new] = [path, old_text, new_text].map(Option::unwrap_or_default);
    line_diff::with_names(path, path, line_diff::hunks_of_excerpts(old, new))
}
