//! Turning the conversation into a request.
//!
//! Each request must begin with the previous request, to keep the provider's cache and signed
//! reasoning valid. A message that may have been sent is therefore never changed.

use std::borrow::Cow;
use std::sync::LazyLock;

use wharfd_protocol::{Finish, Part, PromptContext, Reply};

use super::item::{Content, stop_note};
use super::{Conversation, system_prompt};
use crate::providers::{CallResults, Message, Request, ToolSpec, drop_stale_reasoning};

const CUT_BY_LIMIT: &str = "[Your reply above reached the output limit and was cut off. No tool \
    call in it was run. Write less at a time, such as a long file in several edits.]";
const DECLINED: &str = "[The request above was declined, and no tool call in the reply was run.]";

/// What comes before the conversation in a request: the system prompt's inputs, and the tools.
#[derive(Clone, Copy)]
pub struct RequestPrefix<'a> {
    /// The current facts about the session. They may differ from what the model was last given.
    pub context: &'a PromptContext,
    /// The instructions that the session was opened with.
    pub instructions: Option<&'a str>,
    pub tools: &'a [ToolSpec],
}

impl Conversation {
    pub(crate) fn request<'a>(&'a self, prefix: RequestPrefix<'a>) -> Request<'a> {
        let mut list = MessageList { messages: Vec::new(), context: None };
        self.summary.iter().for_each(|summary| list.add_user(summary));
        for item in &self.items {
            match &item.content {
                Content::User(text, images) => {
                    list.add_user(text);
                    if let Some(Message::User(_, shown)) = list.messages.last_mut() {
                        shown.extend(images);
                    }
                }
                Content::Notice(text) | Content::Outside(text) => list.add_user(text),
                Content::Stopped(why) => {
                    list.end_with_reply();
                    list.add_user(stop_note(*why));
                }
                Content::Step(reply, _) => {
                    self.context_of(item)
                        .into_iter()
                        .for_each(|context| list.update_context(context));
                    list.add_step(reply, item.calls().collect());
                    match reply.finish {
                        Finish::MaxTokens => list.add_user(CUT_BY_LIMIT),
                        Finish::Refusal => list.add_user(DECLINED),
                        Finish::Complete | Finish::Stopped => {}
                    }
                }
            }
        }
        list.update_context(prefix.context);
        let first = self.contexts().next().unwrap_or(prefix.context);
        let system = system_prompt::render(first, prefix.instructions);
        let mut request = Request { system, tools: prefix.tools, messages: list.messages };
        drop_stale_reasoning(&mut request);
        request
    }
}

/// Builds a list of messages that chat templates accept. They refuse two messages in a row with
/// the same role, and an empty assistant message.
struct MessageList<'a> {
    messages: Vec<Message<'a>>,
    /// The prompt context that the model has after reading the messages so far.
    context: Option<&'a PromptContext>,
}

impl<'a> MessageList<'a> {
    fn add_user(&mut self, text: &'a str) {
        match self.messages.last_mut() {
            Some(Message::User(earlier, _)) => *earlier = format!("{earlier}\n\n{text}").into(),
            _ => self.messages.push(Message::text(text)),
        }
    }

    fn add_step(&mut self, reply: &'a Reply, results: CallResults<'a>) {
        if self.messages.is_empty() {
            self.add_user("[The start of this conversation is lost.]");
        }
        if reply.parts.iter().all(|part| matches!(part, Part::Reasoning { .. })) {
            return self.end_with_reply();
        }
        // Two replies are adjacent if the log entry of the prompt between them is damaged.
        if !self.is_unanswered() {
            self.add_user("[A message is lost here.]");
        }
        self.messages.push(Message::Step { reply: Cow::Borrowed(reply), results });
    }

    /// Adds a placeholder reply if the last message is unanswered. The user's next text then starts
    /// a new message, instead of changing one that was already sent.
    fn end_with_reply(&mut self) {
        static NO_REPLY: LazyLock<Reply> = LazyLock::new(|| Reply {
            parts: vec![Part::text("[No reply]".into())],
            ..Reply::default()
        });
        if self.is_unanswered() {
            self.add_step(&NO_REPLY, Vec::new());
        }
    }

    /// Whether the list ends with a user message or with tool results.
    fn is_unanswered(&self) -> bool {
        self.messages.last().is_some_and(|last| match last {
            Message::User(..) => true,
            Message::Step { results, .. } => !results.is_empty(),
        })
    }

    /// Tells the model of any change in the context. The notice goes before the user's unanswered
    /// text, which the model should read last.
    fn update_context(&mut self, current: &'a PromptContext) {
        let previous = self.context.replace(current);
        let Some(notice) = previous.and_then(|it| system_prompt::update_notice(it, current)) else {
            return;
        };
        match self.messages.last_mut() {
            Some(Message::User(text, _)) => *text = format!("{notice}\n\n{text}").into(),
            _ => self.messages.push(Message::text(notice)),
        }
    }
}

#[cfg(test)]
mod tests;
