//! Testing a model's settings with the smallest exchange that a turn needs.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, json};
use wharfd_store::ToolOutcome;

use crate::request::{Message, Request};
use crate::{Client, Conversation, Model, ModelError, ToolSpec};

impl Client {
    /// Asks for a tool call and sends its result back, with no retries. Returns whether the model
    /// made the call.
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
            system: "This is a connection test.".into(),
            tools: &tools,
            messages: vec![Message::User(prompt.into())],
        };
        let mut reply = self.complete(model, &request, 0, &drop).await?;
        Conversation::default().name_calls(&mut reply);
        let pong = ToolOutcome { text: "pong".into(), ..ToolOutcome::default() };
        let results: Vec<_> = reply.tool_calls().map(|call| (call, &pong)).collect();
        if results.is_empty() {
            return Ok(false);
        }
        request.messages.push(Message::Step { reply: Cow::Borrowed(&reply), results });
        self.complete(model, &request, 0, &drop).await.map(|_| true)
    }
}
