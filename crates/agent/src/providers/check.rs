//! Checking that a model works, for `wharf doctor` and before blaming a conversation for an error.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, json};
use wharfd_config::Model;
use wharfd_protocol::ToolOutcome;

use super::client::ModelClient;
use super::error::ModelError;
use super::request::{Message, Request, ToolSpec};
use crate::names::fill_in_calls;

const SYSTEM_PROMPT: &str = "This is a connection test.";

impl ModelClient {
    /// Tests the smallest exchange that a turn needs: asks for a tool call and sends its result
    /// back, with no retries. Returns whether the model made the call.
    pub async fn check(&self, model: &Model) -> Result<bool, ModelError> {
        let properties = json!({"word": {"type": "string", "description": "Any word."}});
        let schema = [("type".into(), "object".into()), ("properties".into(), properties)];
        let tools = [ToolSpec {
            name: "ping".into(),
            description: "Tests the connection.".into(),
            schema: Arc::new(Map::from_iter(schema)),
        }];
        let prompt = "Call the tool ping once. When you have its result, reply with the word ok.";
        let mut request = Request {
            system: SYSTEM_PROMPT.into(),
            tools: &tools,
            messages: vec![Message::text(prompt)],
        };
        let mut reply = self.complete(model, &request, 0, &drop).await?;
        fill_in_calls(&mut reply, []);
        let pong = ToolOutcome { text: "pong".into(), ..ToolOutcome::default() };
        let results: Vec<_> = reply.tool_calls().map(|call| (call, &pong)).collect();
        if results.is_empty() {
            return Ok(false);
        }
        request.messages.push(Message::Step { reply: Cow::Borrowed(&reply), results });
        self.complete(model, &request, 0, &drop).await.map(|_| true)
    }

    /// Whether the model answers a trivial request that has no tools and no conversation.
    pub(crate) async fn is_up(&self, model: &Model) -> bool {
        let messages = vec![Message::text("Reply with the word ok.")];
        let request = Request { system: SYSTEM_PROMPT.into(), tools: &[], messages };
        self.complete(model, &request, 0, &drop).await.is_ok()
    }
}
