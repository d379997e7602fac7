//! Getting one model's next reply, whatever the provider thinks of the conversation so far.
//!
//! No error that the conversation causes may repeat for ever. A refused request is sent again with
//! less in it: without old reasoning, without an image, then compacted. Each try starts from the
//! whole conversation, and only the one that is accepted is logged.

use wharfd_store::{Event, Finish, GaveUp, Reply, TurnId};

use crate::compaction::{Keep, Summarised};
use crate::error::{Failure, Objection};
use crate::{Client, Conversation, Model, ModelError, News, Preamble, truncation};

/// How many images are suspected one by one, before they are left out together.
const MOST_SUSPECTS: usize = 6;
/// With fewer tokens than this in the conversation, its size is not why it was refused.
const LARGE: u64 = 4000;
/// The least room that a summary is planned for, unless the provider has objected to the size.
const LEAST_WINDOW: u64 = 16_000;

pub struct Consultation<'a> {
    pub client: &'a Client,
    pub model: &'a Model,
    pub conversation: &'a Conversation,
    pub turn: TurnId,
    pub preamble: Preamble<'a>,
    pub report: &'a (dyn Fn(News) + Sync),
}

/// What to log, in this order.
#[derive(Default)]
pub struct Answer {
    pub compacted: Option<Event>,
    pub reply: Option<Reply>,
}

/// `Ok(None)` means that the provider refused this try too.
type Tried<T> = Result<Option<T>, ModelError>;

impl Consultation<'_> {
    /// The next reply or, if the context is nearly full, a compaction that makes room for it.
    pub async fn run(&self) -> Result<Answer, ModelError> {
        if let Some(summarised) = self.make_room().await? {
            return Ok(Answer { compacted: Some(summarised.into()), reply: None });
        }
        let first = self.ask(self.conversation).await;
        let (objection, why) = match &first {
            Err(error) if error.failure == Failure::Refused => (error.objection, &*error.message),
            // A filter judges the whole conversation, so it would decline each later prompt too.
            Ok(reply) if self.is_declined_again(reply) => {
                (Objection::Unknown, "the provider declined two requests in a row")
            }
            _ => return first.map(|reply| Answer { compacted: None, reply: Some(reply) }),
        };
        let Some((mut reply, summarised)) = self.step_down(objection).await? else {
            return first.map(|reply| Answer { compacted: None, reply: Some(reply) });
        };
        let warning = format!("{}, because {why}", given_up(&reply.gave_up, summarised.as_ref()));
        tracing::warn!(model = self.model.id, warning, "a refused request was accepted with less");
        reply.warnings.push(warning);
        Ok(Answer { compacted: summarised.map(Event::from), reply: Some(reply) })
    }

    async fn make_room(&self) -> Tried<Summarised> {
        let window = self.model.context_window;
        let for_reply = self.model.max_output_tokens.unwrap_or(0).clamp(window / 5, window / 2);
        let is_full = self.conversation.tokens(self.preamble) > window - for_reply;
        if !is_full || self.conversation.is_just_compacted() {
            return Ok(None);
        }
        match self.conversation.compaction(self.turn, window, Keep::Recent) {
            Some(plan) => {
                unless_refused(plan.summarise(self.client, self.model, self.report).await)
            }
            None => Ok(None),
        }
    }

    async fn step_down(&self, objection: Objection) -> Tried<(Reply, Option<Summarised>)> {
        for gave_up in self.omissions(objection) {
            let mut conversation = self.conversation.clone();
            conversation.give_up(&gave_up, self.model.provider.name(), &self.model.id);
            if let Some(reply) = self.try_with(&conversation).await? {
                return Ok(Some((Reply { gave_up, ..reply }, None)));
            }
        }

        let is_too_large = matches!(objection, Objection::Tokens | Objection::Bytes);
        // The real window may be smaller than this request, whatever the config says.
        let window = self.model.context_window.min(self.conversation.tokens(self.preamble));
        let plan = |keep, window| self.conversation.compaction(self.turn, window, keep);
        let gentle = plan(Keep::Recent, window)
            .filter(|_| is_too_large || self.conversation.own_tokens() >= LARGE);
        let least = if is_too_large { 0 } else { LEAST_WINDOW.min(self.model.context_window) };
        let Some(drastic) = plan(Keep::Prompt, window.max(least)) else { return Ok(None) };
        for plan in gentle.iter().chain([&drastic]) {
            let written = plan.summarise(self.client, self.model, self.report).await;
            let summarised = unless_refused(written)?.unwrap_or_else(|| drastic.without_summary());
            let mut conversation = self.conversation.clone();
            conversation.compact(summarised.summary.clone(), summarised.keep_from);
            if let Some(reply) = self.try_with(&conversation).await? {
                return Ok(Some((reply, Some(summarised))));
            }
            if summarised.is_blank {
                break;
            }
        }
        Ok(None)
    }

    /// What to try leaving out, the least first.
    fn omissions(&self, objection: Objection) -> Vec<GaveUp> {
        let sets = match objection {
            Objection::Tokens => return Vec::new(),
            _ => image_sets(&self.conversation.images(), objection),
        };
        let without =
            |reasoning| sets.iter().map(move |images| GaveUp { reasoning, images: images.clone() });
        let mut omissions: Vec<_> = without(false).collect();
        if objection != Objection::Bytes
            && self.conversation.request(self.preamble).has_reasoning(self.model)
        {
            // It goes first, unless the provider has named an image.
            let at = if objection == Objection::Unknown { 0 } else { omissions.len() };
            omissions.insert(at, GaveUp { reasoning: true, images: Vec::new() });
            omissions.extend(without(true));
        }
        omissions
    }

    async fn try_with(&self, conversation: &Conversation) -> Tried<Reply> {
        (self.report)(News::Delay("the request was refused, so trying with less".into()));
        let reply = unless_refused(self.ask(conversation).await)?;
        Ok(reply.filter(|reply| !self.is_declined_again(reply)))
    }

    async fn ask(&self, conversation: &Conversation) -> Result<Reply, ModelError> {
        let request = conversation.request(self.preamble);
        let mut reply = self.client.complete(self.model, &request, self.report).await?;
        self.conversation.name_calls(&mut reply);
        reply.briefing = conversation.news(self.preamble.briefing);
        let earlier = conversation.last_step(self.turn).filter(|_| {
            // A try with less in it is meant to have fewer tokens.
            std::ptr::eq(conversation, self.conversation)
        });
        reply.warnings.extend(truncation::warning(&request, &reply, earlier));
        Ok(reply)
    }

    fn is_declined_again(&self, reply: &Reply) -> bool {
        reply.finish == Finish::Refusal && self.conversation.was_declined()
    }
}

fn unless_refused<T>(result: Result<T, ModelError>) -> Tried<T> {
    match result {
        Err(error) if error.failure == Failure::Refused => Ok(None),
        other => other.map(Some),
    }
}

/// The sets of images to try leaving out. `images` has the id of each one's call, the oldest first,
/// and whether the provider has accepted a request with it.
fn image_sets(images: &[(&str, bool)], objection: Objection) -> Vec<Vec<String>> {
    let all: Vec<_> = images.iter().map(|(id, _)| id.to_string()).collect();
    let mut sets: Vec<Vec<_>> = if objection == Objection::ImageCount {
        let kept = [all.len().saturating_sub(1), all.len() / 2, all.len().min(1)];
        kept.iter().map(|kept| all[..all.len() - kept].to_vec()).collect()
    } else {
        let unproven =
            images.iter().filter(|(_, accepted)| !accepted).map(|(id, _)| id.to_string());
        let singles = all.iter().rev().take(MOST_SUSPECTS).map(|id| vec![id.clone()]);
        singles.chain([unproven.collect()]).collect()
    };
    sets.push(all);
    let mut seen = std::collections::HashSet::new();
    sets.retain(|set| !set.is_empty() && seen.insert(set.clone()));
    sets
}

fn given_up(gave_up: &GaveUp, summarised: Option<&Summarised>) -> String {
    let images = match gave_up.images.len() {
        1 => "an image".into(),
        count => format!("{count} images"),
    };
    match summarised {
        Some(Summarised { is_blank: true, .. }) => "The earlier conversation was left out".into(),
        Some(_) => "The conversation was compacted".into(),
        None if gave_up.images.is_empty() => "The model's earlier reasoning was left out".into(),
        None if gave_up.reasoning => {
            format!("The model's earlier reasoning and {images} were left out")
        }
        None => format!("The model is not shown {images}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_are_left_out_from_the_fewest_to_all() {
        let sets = |images: &[_], objection| {
            Vec::from_iter(image_sets(images, objection).iter().map(|set| set.concat()))
        };
        let images = [("a", true), ("b", true), ("c", false), ("d", false)];
        assert_eq!(sets(&images, Objection::Image), ["d", "c", "b", "a", "cd", "abcd"]);
        assert_eq!(sets(&images, Objection::ImageCount), ["a", "ab", "abc", "abcd"]);
        assert_eq!(sets(&images[3..], Objection::ImageCount), ["d"]);
        assert!(sets(&[], Objection::ImageCount).is_empty());
    }
}
