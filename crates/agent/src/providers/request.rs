//! A model request in provider-neutral form. The adapters translate it for each API.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value};
use wharfd_config::Model;
use wharfd_protocol::{Image, Part, Reply, ToolCall, ToolOutcome};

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

#[expect(clippy::large_enum_variant, reason = "most messages are steps")]
pub(crate) enum Message<'a> {
    User(Cow<'a, str>, Vec<&'a Image>),
    /// A reply together with a result for each of its calls, so that no adapter can send a call
    /// without its result.
    Step {
        reply: Cow<'a, Reply>,
        results: CallResults<'a>,
    },
}

impl<'a> Message<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::User(text.into(), Vec::new())
    }
}

pub(crate) type CallResults<'a> = Vec<(&'a ToolCall, &'a ToolOutcome)>;

impl Request<'_> {
    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| match message {
            Message::User(_, images) => !images.is_empty(),
            Message::Step { results, .. } => results.iter().any(|(_, it)| it.image.is_some()),
        })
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
            Message::User(..) => None,
            Message::Step { reply, results } => Some((&**reply, results)),
        })
    }
}
