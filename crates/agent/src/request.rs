//! What is sent to a model, in terms that no one provider owns.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value};
use wharfd_store::{Reply, ToolCall, ToolOutcome};

#[derive(Clone)]
pub struct Request<'a> {
    pub(crate) system: &'a str,
    pub(crate) tools: &'a [ToolSpec],
    pub(crate) messages: Vec<Message<'a>>,
}

#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: Arc<str>,
    pub description: Arc<str>,
    pub schema: Arc<Map<String, Value>>,
}

impl ToolSpec {
    /// Its size, which counts against the model's context.
    pub fn bytes(&self) -> usize {
        self.description.len() + serde_json::json!(self.schema).to_string().len()
    }
}

#[derive(Clone)]
pub(crate) enum Message<'a> {
    User(Cow<'a, str>),
    /// A reply with a result for every call in it, so no adapter can leave one unanswered.
    Step {
        reply: &'a Reply,
        results: Vec<(&'a ToolCall, Cow<'a, ToolOutcome>)>,
    },
}

impl Request<'_> {
    pub(crate) fn has_images(&self) -> bool {
        self.messages.iter().any(|message| match message {
            Message::User(_) => false,
            Message::Step { results, .. } => {
                results.iter().any(|(_, result)| result.image.is_some())
            }
        })
    }

    pub(crate) fn without_images(&self) -> Self {
        let mut request = self.clone();
        for message in &mut request.messages {
            let Message::Step { results, .. } = message else { continue };
            for (_, result) in results.iter_mut().filter(|(_, result)| result.image.is_some()) {
                let text = format!("{} Not shown: the provider refused the image.", result.text);
                *result = Cow::Owned(ToolOutcome { text, ..ToolOutcome::default() });
            }
        }
        request
    }
}
