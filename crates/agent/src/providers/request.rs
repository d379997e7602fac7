//! A model request in provider-neutral form. The adapters translate it for each API.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value};
use wharfd_config::Model;
use wharfd_protocol::{Part, Reply, ToolCall, ToolOutcome};

pub(crate) struct Request<'a> {
    pub system: String,
    pub tools: &'a [ToolSpec],
    pub messages: Vec<Message<'a>>,
}

/// A tool as it is offered to a model.
#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: Arc<str>,
    pub description: Arc<str>,
    pub schema: Arc<Map<String, Value>>,
}

impl ToolSpec {
    /// The approximate size of the definition, which counts against the model's context window.
    pub(crate) fn bytes(&self) -> usize {
        self.description.len() + serde_json::to_vec(&self.schema).map_or(0, |json| json.len())
    }
}

pub(crate) enum Message<'a> {
    User(Cow<'a, str>),
    /// A reply together with a result for each of its calls, so that no adapter can send a call
    /// without its result.
    Step {
        reply: Cow<'a, Reply>,
        results: CallResults<'a>,
    },
}

pub(crate) type CallResults<'a> = Vec<(&'a ToolCall, &'a ToolOutcome)>;

impl Request<'_> {
    pub fn has_images(&self) -> bool {
        self.steps().flat_map(|(_, results)| results).any(|(_, result)| result.image.is_some())
    }

    /// Whether the request sends `model` any of its own earlier reasoning.
    pub fn has_reasoning(&self, model: &Model) -> bool {
        let own = self.steps().map(|(reply, _)| reply).filter(|reply| model.wrote(reply));
        own.flat_map(|reply| &reply.parts).any(|part| match part {
            Part::Reasoning { .. } => true,
            Part::ToolCall(call) => !call.native.is_empty(),
            Part::Text { .. } => false,
        })
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = (&Reply, &CallResults<'_>)> {
        self.messages.iter().filter_map(|message| match message {
            Message::User(_) => None,
            Message::Step { reply, results } => Some((&**reply, results)),
        })
    }
}
