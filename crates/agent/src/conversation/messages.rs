//! Turning the conversation into a request.
//!
//! Each request begins with the one before it, so a message that may have been sent never changes.

use std::borrow::Cow;
use std::sync::LazyLock;

use wharfd_store::{Finish, Part, PromptContext, Reply, StopReason};

use super::{Conversation, Said};
use crate::request::{Message, Request, Results};
use crate::{ToolSpec, briefing};

const CUT_BY_LIMIT: &str = "[Your reply above reached the output limit and was cut off. No tool \
    call in it was run. Write less at a time, such as a long file in several edits.]";
const DECLINED: &str = "[The request above was declined, and no tool call in the reply was run.]";

/// What a request holds besides the conversation.
#[derive(Clone, Copy)]
pub struct Preamble<'a> {
    /// How things stand now, which may differ from what the model was last told.
    pub briefing: &'a PromptContext,
    /// What the session was opened with.
    pub instructions: Option<&'a str>,
    pub tools: &'a [ToolSpec],
}

impl Conversation {
    pub(crate) fn request<'a>(&'a self, preamble: Preamble<'a>) -> Request<'a> {
        let mut list = Messages { messages: Vec::new(), told: None };
        self.summary.iter().for_each(|summary| list.add_user(summary));
        for item in &self.items {
            match &item.said {
                Said::User(text) | Said::Notice(text) => list.add_user(text),
                Said::Stopped(why) => {
                    list.close();
                    list.add_user(stop_note(*why));
                }
                Said::Step(reply, _) => {
                    self.briefing_of(item).into_iter().for_each(|briefing| list.brief(briefing));
                    list.add_step(reply, item.calls().collect());
                    match reply.finish {
                        Finish::MaxTokens => list.add_user(CUT_BY_LIMIT),
                        Finish::Refusal => list.add_user(DECLINED),
                        Finish::Complete | Finish::Stopped => {}
                    }
                }
            }
        }
        list.brief(preamble.briefing);
        let first = self.briefings().next().unwrap_or(preamble.briefing);
        let system = briefing::system(first, preamble.instructions);
        Request { system, tools: preamble.tools, messages: list.messages }.without_stale_reasoning()
    }
}

/// What the model is told of a turn that ended before it was done. Without it, the model would take
/// the turn's request as one that it still has to carry out.
pub(crate) fn stop_note(stop_reason: StopReason) -> &'static str {
    match stop_reason {
        StopReason::Cancelled => {
            "[The user cancelled the turn above. What they asked in it, including any later \
             guidance, is withdrawn: do not carry it out unless they ask again.]"
        }
        StopReason::MaxSteps | StopReason::MaxTokens => {
            "[The turn above reached its limit of steps or tokens before it was finished. Take up \
             what was asked in it only if the user now wants you to.]"
        }
        _ => {
            "[The turn above failed with an error before it was finished. Take up what was asked \
             in it only if the user now wants you to.]"
        }
    }
}

/// Chat templates refuse two user messages in a row, and an assistant's message that says nothing.
struct Messages<'a> {
    messages: Vec<Message<'a>>,
    /// The briefing that the model has by the end of the messages so far.
    told: Option<&'a PromptContext>,
}

impl<'a> Messages<'a> {
    fn add_user(&mut self, text: &'a str) {
        match self.messages.last_mut() {
            Some(Message::User(earlier)) => *earlier = format!("{earlier}\n\n{text}").into(),
            _ => self.messages.push(Message::User(text.into())),
        }
    }

    fn add_step(&mut self, reply: &'a Reply, results: Results<'a>) {
        if self.messages.is_empty() {
            self.add_user("[The start of this conversation is lost.]");
        }
        if reply.parts.iter().all(|part| matches!(part, Part::Reasoning { .. })) {
            return self.close();
        }
        self.messages.push(Message::Step { reply: Cow::Borrowed(reply), results });
    }

    /// Answers whatever the model has not, so that the user's next words are a message of their own.
    fn close(&mut self) {
        static NO_REPLY: LazyLock<Reply> = LazyLock::new(|| Reply {
            parts: vec![Part::text("[No reply]".into())],
            ..Reply::default()
        });
        let is_open = self.messages.last().is_some_and(|last| match last {
            Message::User(_) => true,
            Message::Step { results, .. } => !results.is_empty(),
        });
        if is_open {
            self.add_step(&NO_REPLY, Vec::new());
        }
    }

    /// A change goes before the words that the model has yet to answer, which it should read last.
    fn brief(&mut self, now: &'a PromptContext) {
        let had = self.told.replace(now);
        let Some(changes) = had.and_then(|had| briefing::changes(had, now)) else { return };
        match self.messages.last_mut() {
            Some(Message::User(text)) => *text = format!("{changes}\n\n{text}").into(),
            _ => self.messages.push(Message::User(changes.into())),
        }
    }
}
