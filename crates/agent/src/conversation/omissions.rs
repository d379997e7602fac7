//! The parts of a conversation that a provider has refused, or may be refusing.
//!
//! What one model has refused is left out for that model alone.

use std::borrow::Cow;

use wharfd_store::{Finish, GaveUp, StopReason, TurnId};

use super::{CallState, Conversation, Item, Said};
use crate::Model;

const REFUSED_RESULT: &str =
    "Not shown: the provider refused this result. Do not ask for the same again.";
const REFUSED_MESSAGE: &str = "[Not shown: the provider refused this message.]";

impl Item {
    /// Whether it is a reply, which shows that the provider accepted everything before it.
    pub fn is_answer(&self) -> bool {
        self.reply().is_some_and(|it| matches!(it.finish, Finish::Complete | Finish::MaxTokens))
    }
}

impl Conversation {
    pub(crate) fn as_seen_by(&self, model: &Model) -> Cow<'_, Self> {
        let mut seen = Cow::Borrowed(self);
        for (item, gave_up) in self.given_up_by(model) {
            seen.to_mut().give_up(gave_up, model, item.seq);
        }
        seen
    }

    /// Tools are offered again in the next turn, since their server may have been mended.
    pub(crate) fn refused_tools(&self, model: &Model, turn: TurnId) -> Vec<String> {
        let in_turn = self.given_up_by(model).filter(|(item, _)| item.turn == turn);
        in_turn.flat_map(|(_, gave_up)| gave_up.tools.clone()).collect()
    }

    fn given_up_by(&self, model: &Model) -> impl Iterator<Item = (&Item, &GaveUp)> {
        self.items.iter().filter_map(|item| {
            Some((item, item.reply().filter(|reply| model.wrote(reply))?.gave_up.as_deref()?))
        })
    }

    /// Takes it out of the entries before the one numbered `before`.
    pub(crate) fn give_up(&mut self, gave_up: &GaveUp, model: &Model, before: u64) {
        for Item { seq, said, .. } in self.items.iter_mut().filter(|item| item.seq < before) {
            let (reply, calls) = match said {
                Said::Step(reply, calls) => (reply, calls),
                Said::User(text) | Said::Notice(text) if gave_up.messages.contains(seq) => {
                    *text = REFUSED_MESSAGE.into();
                    continue;
                }
                _ => continue,
            };
            if gave_up.messages.contains(seq) {
                (reply.parts, reply.briefing) = (Vec::new(), None);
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

    /// The ids of the calls that gave an image.
    pub(crate) fn images(&self) -> Vec<String> {
        let shown = self.items.iter().flat_map(Item::calls).filter(|(_, it)| it.image.is_some());
        shown.map(|(call, _)| call.id.clone()).collect()
    }

    /// What has come since the last answer: the ids of its calls, and the entries of the messages
    /// that are not this turn's prompt.
    pub(crate) fn unaccepted(&self, turn: TurnId) -> (Vec<String>, Vec<u64>) {
        let answer = self.items.iter().rfind(|item| item.is_answer());
        let results = answer.into_iter().flat_map(Item::calls).map(|(call, _)| call.id.clone());
        let is_message = |item: &&Item| !item.is_prompt_of(turn) && item.stop_reason().is_none();
        let messages = self.since_answer().iter().filter(is_message).map(|item| item.seq);
        (results.collect(), messages.collect())
    }

    /// Whether the provider has declined a request since it last answered one.
    pub(crate) fn was_declined(&self) -> bool {
        self.since_answer().iter().filter_map(Item::reply).any(|it| it.finish == Finish::Refusal)
    }

    /// Whether a turn has failed since the provider last answered.
    pub(crate) fn has_failed(&self) -> bool {
        self.since_answer().iter().any(|item| item.stop_reason() == Some(StopReason::Error))
    }

    fn since_answer(&self) -> &[Item] {
        self.items.rsplit(Item::is_answer).next().unwrap_or_default()
    }
}
