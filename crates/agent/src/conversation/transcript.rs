//! The conversation as plain text, for a summary, or for an outside agent that does not have it.
//!
//! An outside agent's work is always plain text, also in a request to a model. Its calls are of tools
//! that the model does not have, and may overlap in ways that no provider accepts.

use std::fmt::Write;

use wharfd_protocol::{Event, TurnId};

use super::Conversation;
use super::item::{Content, Item, stop_note};
use super::size::shorten;

/// How much of a call's arguments, and of its result, goes into a transcript.
const TOOL_BYTES: usize = 2000;
/// Agents have context windows of 200,000 tokens and more, and need most of that for the work.
const HANDED_BYTES: usize = 120_000;

impl Conversation {
    /// The conversation, except for `turn`. If that is too long, the oldest calls are left out, and then the middle.
    pub fn transcript_without(&self, turn: Option<TurnId>) -> String {
        let earlier = Vec::from_iter(self.items.iter().filter(|item| Some(item.turn) != turn));
        let mut parts = Vec::from_iter(earlier.iter().map(|item| item.transcript()));
        let mut bytes: usize = parts.iter().map(String::len).sum();
        for (part, item) in parts.iter_mut().zip(earlier) {
            if bytes > HANDED_BYTES && !matches!(item.content, Content::User(..)) {
                bytes -= part.len();
                part.truncate(
                    ["Call: ", "Result: "]
                        .iter()
                        .filter_map(|it| part.find(it))
                        .min()
                        .unwrap_or(part.len()),
                );
                bytes += part.len();
            }
        }
        shorten(&(self.summary_text() + &parts.concat()), HANDED_BYTES)
    }

    pub(super) fn summary_text(&self) -> String {
        self.summary.as_ref().map(|summary| format!("{summary}\n\n")).unwrap_or_default()
    }
}

impl Item {
    fn transcript(&self) -> String {
        self.words() + &self.calls_text()
    }

    /// The item without its calls.
    pub(super) fn words(&self) -> String {
        match &self.content {
            Content::User(said, images) if !images.is_empty() => {
                format!("User: {said}\n[Its images are not shown.]\n")
            }
            Content::User(said, _) | Content::Notice(said) => format!("User: {said}\n"),
            Content::Stopped(why) => format!("User: {}\n", stop_note(*why)),
            Content::Outside(record) => format!("{record}\n"),
            Content::Step(reply, _) => format!("Agent: {}\n", reply.text()),
        }
    }

    pub(super) fn calls_text(&self) -> String {
        self.calls().fold(String::new(), |mut text, (call, outcome)| {
            let [arguments, result] =
                [&call.arguments, &outcome.text].map(|it| shorten(it, TOOL_BYTES));
            let _ = writeln!(text, "Call: {} {arguments}\nResult: {result}", call.name);
            text
        })
    }
}

/// What the record of an outside agent's turn says about one of that turn's entries.
pub(super) fn of_outside_event(event: &Event) -> Option<String> {
    let text = match event {
        Event::AgentPrompted { .. } => {
            "[The record of the agent's work on that request follows.]".into()
        }
        Event::Reply { reply, .. } => {
            let said =
                Some(reply.text()).filter(|it| !it.is_empty()).map(|it| format!("Agent: {it}"));
            let calls = reply.tool_calls();
            let calls =
                calls.map(|it| format!("Call: {} {}", it.name, shorten(&it.arguments, TOOL_BYTES)));
            Vec::from_iter(said.into_iter().chain(calls)).join("\n")
        }
        Event::ToolFinished { outcome, .. } => {
            format!("Result: {}", shorten(&outcome.text, TOOL_BYTES))
        }
        Event::ApprovalDecided { allow: false, reason, .. } => {
            format!("[The user denied that call. {}]", reason.as_deref().unwrap_or_default())
        }
        Event::TurnEnded { .. } => "[The record ends.]".into(),
        _ => return None,
    };
    Some(text).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::fixtures::log;

    #[test]
    fn a_long_transcript_loses_its_oldest_calls_and_keeps_what_was_said() {
        let mut log = log("the first task");
        for step in 0..100 {
            let id = format!("call{step}");
            log = log.call(&[&id]).finish(&id, &format!("result {step} {}", "x".repeat(1900)));
            log = log.steer(&format!("guidance {step}."));
        }
        let log = log.prompt("the next task");
        let transcript = log.conversation.transcript_without(Some(log.turn));
        assert!(transcript.len() <= HANDED_BYTES);
        assert!((0..100).all(|step| transcript.contains(&format!("guidance {step}."))));
        let has = ["the first task", "result 0 ", "result 99 ", "the next task"];
        assert_eq!(has.map(|it| transcript.contains(it)), [true, false, true, false]);
    }
}
