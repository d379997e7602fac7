//! What is sent to a model, in terms that no one provider owns.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use wharfd_store::{Part, Reply, ToolCall, ToolOutcome};

use crate::{Model, wire};

pub(crate) struct Request<'a> {
    pub system: String,
    pub tools: &'a [ToolSpec],
    pub messages: Vec<Message<'a>>,
}

#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: Arc<str>,
    pub description: Arc<str>,
    pub schema: Arc<Map<String, Value>>,
}

impl ToolSpec {
    /// About its size, which counts against the model's context.
    pub(crate) fn bytes(&self) -> usize {
        self.description.len() + serde_json::to_vec(&self.schema).map_or(0, |json| json.len())
    }
}

pub(crate) enum Message<'a> {
    User(Cow<'a, str>),
    /// A reply with a result for every call in it, so no adapter can leave one unanswered.
    Step {
        reply: Cow<'a, Reply>,
        results: Results<'a>,
    },
}

pub(crate) type Results<'a> = Vec<(&'a ToolCall, &'a ToolOutcome)>;

impl Request<'_> {
    pub fn has_images(&self) -> bool {
        self.steps().flat_map(|(_, results)| results).any(|(_, result)| result.image.is_some())
    }

    /// Whether `model` gets any of its own reasoning back.
    pub fn has_reasoning(&self, model: &Model) -> bool {
        let own = self.steps().map(|(reply, _)| reply).filter(|reply| model.wrote(reply));
        own.flat_map(|reply| &reply.parts).any(|part| match part {
            Part::Reasoning { .. } => true,
            Part::ToolCall(call) => !call.native.is_empty(),
            Part::Text { .. } => false,
        })
    }

    pub fn hash(&self) -> Box<str> {
        let mut hash = RequestHash::new(self);
        self.messages.iter().for_each(|message| hash.add(message));
        hash.value()
    }

    /// Leaves out the signed reasoning that no longer follows the request that it was written for,
    /// as after a compaction or a change of tools. The provider would refuse it.
    pub fn without_stale_reasoning(mut self) -> Self {
        if !self.steps().any(|(reply, _)| wire::is_bound(reply)) {
            return self;
        }
        let mut hash = RequestHash::new(&self);
        for message in &mut self.messages {
            if let Message::Step { reply, .. } = message
                && wire::is_bound(reply)
                && reply.request_hash != Some(hash.value())
            {
                reply.to_mut().drop_reasoning();
            }
            hash.add(message);
        }
        self
    }

    fn steps(&self) -> impl Iterator<Item = (&Reply, &Results<'_>)> {
        self.messages.iter().filter_map(|message| match message {
            Message::User(_) => None,
            Message::Step { reply, results } => Some((&**reply, results)),
        })
    }
}

/// A hash of the system prompt, the tools and the messages added so far.
struct RequestHash(Sha256);

impl RequestHash {
    fn new(request: &Request) -> Self {
        let tools = request.tools.iter().map(|it| json!([it.name, it.description, it.schema]));
        let start = json!([request.system, Value::from_iter(tools)]);
        Self(Sha256::new_with_prefix(start.to_string()))
    }

    fn add(&mut self, message: &Message) {
        let json = match message {
            Message::User(text) => serde_json::to_vec(text),
            Message::Step { reply, results } => {
                let results = results.iter().map(|(_, it)| (&it.text, it.is_error, &it.image));
                serde_json::to_vec(&(&reply.parts, Vec::from_iter(results)))
            }
        };
        self.0.update(json.expect("a message is made of strings and JSON"));
    }

    fn value(&self) -> Box<str> {
        hex::encode(&self.0.clone().finalize()[..12]).into()
    }
}
