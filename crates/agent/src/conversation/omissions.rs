//! Leaving out the parts of a conversation that a provider has refused, and listing the parts that
//! it may be refusing.
//!
//! A reply's entry records what its request left out, in `gave_up`. Later requests to the same model
//! leave out the same parts. Other models still get them.

use std::borrow::Cow;

use wharfd_config::Model;
use wharfd_protocol::{Finish, GaveUp, StopReason, TurnId};

use super::Conversation;
use super::item::{CallState, Content, Item};

const REFUSED_RESULT: &str =
    "Not shown: the provider refused this result. Do not ask for the same again.";
const REFUSED_MESSAGE: &str = "[Not shown: the provider refused this message.]";

impl Conversation {
    /// The conversation without the parts that `model` has refused.
    pub(crate) fn as_seen_by(&self, model: &Model) -> Cow<'_, Self> {
        let mut seen = Cow::Borrowed(self);
        for (item, gave_up) in self.omissions_for(model) {
            seen.to_mut().leave_out(gave_up, model, item.seq);
        }
        seen
    }

    /// The tools that `model` has refused in this turn. The next turn offers them again, because
    /// their MCP server may have been fixed.
    pub(crate) fn refused_tools(&self, model: &Model, turn: TurnId) -> Vec<String> {
        let in_turn = self.omissions_for(model).filter(|(item, _)| item.turn == turn);
        in_turn.flat_map(|(_, gave_up)| gave_up.tools.clone()).collect()
    }

    fn omissions_for(&self, model: &Model) -> impl Iterator<Item = (&Item, &GaveUp)> {
        self.items.iter().filter_map(|item| {
            Some((item, item.reply().filter(|reply| model.wrote(reply))?.gave_up.as_deref()?))
        })
    }

    /// Removes the parts that `gave_up` lists from the items before entry `before`.
    pub(crate) fn leave_out(&mut self, gave_up: &GaveUp, model: &Model, before: u64) {
        for Item { seq, turn, content } in self.items.iter_mut().filter(|item| item.seq < before) {
            let (reply, calls) = match content {
                Content::Step(reply, calls) => (reply, calls),
                Content::User(..) | Content::Notice(_) | Content::Outside(_)
                    if gave_up.messages.contains(seq) =>
                {
                    *content = Content::Notice(REFUSED_MESSAGE.into());
                    continue;
                }
                Content::User(text, images)
                    if !images.is_empty() && gave_up.images.contains(&turn.to_string()) =>
                {
                    images.clear();
                    *text += "\n[Not shown: the provider refused this message's images.]";
                    continue;
                }
                _ => continue,
            };
            if gave_up.messages.contains(seq) {
                (reply.parts, reply.prompt_context) = (Vec::new(), None);
            }
            if gave_up.reasoning && model.wrote(reply) {
                reply.drop_reasoning();
            }
            for (call, state) in reply.tool_calls().zip(calls) {
                let CallState::Finished(outcome) = state else { continue };
                if gave_up.results.contains(&call.id) {
                    (outcome.text, outcome.image) = (REFUSED_RESULT.into(), None);
                } else if gave_up.images.contains(&call.id) && outcome.image.take().is_some() {
                    outcome.text += " Not shown: the provider refused the image.";
                }
            }
        }
    }

    /// The ids of the turns whose prompt has images, and of the calls that returned one.
    pub(crate) fn sources_of_images(&self) -> Vec<String> {
        let sources = self.items.iter().flat_map(|item| {
            let has_own = matches!(&item.content, Content::User(_, images) if !images.is_empty());
            let calls = item.calls().filter(|(_, outcome)| outcome.image.is_some());
            has_own
                .then(|| item.turn.to_string())
                .into_iter()
                .chain(calls.map(|(it, _)| it.id.clone()))
        });
        sources.collect()
    }

    /// What the provider has not accepted yet, because it came after the last accepted reply: the
    /// call ids of the results, and the entry numbers of the messages other than this turn's prompt.
    pub(crate) fn unaccepted(&self, turn: TurnId) -> (Vec<String>, Vec<u64>) {
        let accepted = self.items.iter().rfind(|item| item.is_accepted_reply());
        let results = accepted.into_iter().flat_map(Item::calls).map(|(call, _)| call.id.clone());
        let is_message = |item: &&Item| !item.is_prompt_of(turn) && item.stop_reason().is_none();
        let messages = self.since_accepted_reply().iter().filter(is_message).map(|item| item.seq);
        (results.collect(), messages.collect())
    }

    /// Whether the provider has declined a request since the last accepted reply.
    pub(crate) fn was_declined(&self) -> bool {
        self.since_accepted_reply()
            .iter()
            .filter_map(Item::reply)
            .any(|it| it.finish == Finish::Refusal)
    }

    /// Whether a turn has failed since the last accepted reply.
    pub(crate) fn has_failed(&self) -> bool {
        self.since_accepted_reply().iter().any(|item| item.stop_reason() == Some(StopReason::Error))
    }

    fn since_accepted_reply(&self) -> &[Item] {
        self.items.rsplit(Item::is_accepted_reply).next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use wharfd_config::Provider;
    use wharfd_protocol::Reply;

    use super::*;
    use crate::conversation::fixtures::{Log, PROVIDER, dialogue, log, prefix};
    use crate::fixtures::{model, outcome_with_image, reply, said};

    fn accepted_without(log: Log, gave_up: GaveUp) -> Log {
        log.reply(Reply { gave_up: Some(gave_up.into()), ..reply(PROVIDER, [said("ok")]) })
    }

    #[test]
    fn refused_parts_are_left_out_only_for_the_model_that_refused_them() {
        let log = log("go").call(&["a", "b"]).finish("a", "text");
        let log = log.finish_with("b", outcome_with_image("A file."));
        let (results, images) = (vec!["a".into()], vec!["b".into()]);
        let gave_up = GaveUp { results, images, messages: vec![1], ..GaveUp::default() };
        let Log { conversation, .. } = accepted_without(log, gave_up);

        let seen = conversation.as_seen_by(&model(PROVIDER));
        assert_eq!(
            dialogue(&seen, prefix())[..4],
            [
                &format!("user: {REFUSED_MESSAGE}"),
                "agent:",
                &format!("a: {REFUSED_RESULT}"),
                "b: A file. Not shown: the provider refused the image.",
            ]
        );
        assert!(seen.sources_of_images().is_empty());
        let by_other = conversation.as_seen_by(&model(Provider::Anthropic));
        assert_eq!(dialogue(&by_other, prefix()), dialogue(&conversation, prefix()));
    }

    #[test]
    fn a_refused_tool_is_offered_again_in_the_next_turn() {
        let refused = |log: &Log| log.conversation.refused_tools(&model(PROVIDER), log.turn);
        let log = accepted_without(log("go"), GaveUp { tools: vec!["t".into()], ..<_>::default() });
        assert_eq!(refused(&log), ["t"]);
        assert!(refused(&log.prompt("next")).is_empty());
    }

    #[test]
    fn only_what_follows_the_last_accepted_reply_is_unaccepted() {
        let log = log("one").call(&["a"]).finish("a", "").call(&["b"]).finish("b", "");
        let log = log.steer("entry 6").end(StopReason::Error).prompt("two").notice("entry 9");
        assert_eq!(log.conversation.unaccepted(log.turn), (vec!["b".into()], vec![6, 9]));
        assert!(log.conversation.has_failed());
        assert!(!log.say("ok").conversation.has_failed());
    }
}
