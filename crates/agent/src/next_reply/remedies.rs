//! What to try when a request is refused, from the smallest loss to the largest.

use std::collections::BTreeMap;

use wharfd_config::Model;
use wharfd_protocol::{GaveUp, TurnId};

use crate::conversation::{Conversation, Keep, RequestPrefix, SummaryKind};
use crate::providers::Cause;

/// How many suspects of one kind are left out one at a time, before all are left out together.
const MAX_SINGLES: usize = 6;
/// A conversation with fewer tokens than this cannot have been refused for its size.
const LARGE_TOKENS: u64 = 4000;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Remedy {
    /// Sends the request unchanged, because gateways report some transient failures as a 400.
    SendAgain,
    LeaveOut(GaveUp),
    Compact(Keep),
    /// Keeps nothing but the current prompt.
    StartAfresh,
}

/// The parts of a request that could be left out. Each list has the oldest part first.
#[derive(Default)]
pub(super) struct Suspects {
    has_reasoning: bool,
    /// The ids of the turns whose prompt has images, and of the calls that returned one.
    images: Vec<String>,
    /// The ids of the calls whose results the provider has never accepted.
    new_results: Vec<String>,
    /// The entry numbers of the messages that it has never accepted, except this turn's prompt.
    new_messages: Vec<u64>,
    /// Sets of MCP tools: first the tools that the error names, and then each server's tools.
    tools: Vec<Vec<String>>,
    is_large: bool,
    /// Whether the conversation has more than this turn's prompt.
    has_history: bool,
}

impl Suspects {
    /// `error` is the provider's message, which may name a tool.
    pub fn find(
        conversation: &Conversation,
        model: &Model,
        prefix: RequestPrefix,
        turn: TurnId,
        error: &str,
    ) -> Self {
        let (mut named, mut servers) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for name in prefix.tools.iter().map(|tool| &*tool.name) {
            let Some(rest) = name.strip_prefix("mcp__") else { continue };
            servers.entry(rest.split("__").next()).or_default().push(name.to_owned());
            let mut words = error.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
            named.extend(words.any(|word| word == name).then(|| name.to_owned()));
        }
        let (new_results, new_messages) = conversation.unaccepted(turn);
        Self {
            has_reasoning: conversation.request(prefix).has_reasoning(model),
            images: conversation.sources_of_images(),
            new_results,
            new_messages,
            tools: [named].into_iter().chain(servers.into_values()).collect(),
            is_large: conversation.item_tokens() >= LARGE_TOKENS,
            has_history: conversation.compaction(turn, 0, Keep::PromptOnly).is_some(),
        }
    }

    /// The remedies to try, in order. The order is fixed, except that the remedies for `cause`
    /// come first.
    pub fn remedies(&self, cause: Cause) -> Vec<Remedy> {
        let images = self.image_sets(cause);
        let images = |reasoning| {
            leaving_out(images.iter().map(|it| GaveUp {
                reasoning,
                images: it.clone(),
                ..nothing()
            }))
        };
        let reasoning = leaving_out([GaveUp { reasoning: self.has_reasoning, ..nothing() }]);
        let compact_older =
            if self.is_large { vec![Remedy::Compact(Keep::Recent)] } else { Vec::new() };
        let last_resorts = vec![Remedy::Compact(Keep::PromptOnly), Remedy::StartAfresh];

        let first = match cause {
            Cause::TooManyTokens => {
                return [vec![Remedy::Compact(Keep::Recent)], last_resorts].concat();
            }
            Cause::BodyTooLarge => {
                return [images(false), vec![Remedy::Compact(Keep::Recent)], last_resorts].concat();
            }
            Cause::Declined => return [self.new_texts(), last_resorts].concat(),
            Cause::Image | Cause::TooManyImages => images(false),
            Cause::Reasoning => reasoning.clone(),
            Cause::ToolDefinition => self.tool_sets(),
            Cause::Unknown => Vec::new(),
        };
        let can_help = self.has_history || !self.tool_sets().is_empty();
        let again = if can_help { vec![Remedy::SendAgain] } else { Vec::new() };
        let (both, texts) = (images(self.has_reasoning), self.new_texts());
        let all = [
            first,
            again.clone(),
            reasoning,
            images(false),
            both,
            compact_older,
            texts,
            self.tool_sets(),
        ];
        let mut remedies = Vec::new();
        for remedy in all.concat() {
            if !remedies.contains(&remedy) {
                remedies.push(remedy);
            }
        }
        // The last remedies lose the most, so first confirm the refusal with the unchanged request.
        [remedies, again, last_resorts].concat()
    }

    /// The sets of images to try leaving out. If there are too many images, the oldest go first.
    fn image_sets(&self, cause: Cause) -> Vec<Vec<String>> {
        let all = &self.images;
        let kept = [all.len().saturating_sub(1), all.len() / 2, all.len().min(1)];
        let oldest = kept.map(|kept| all[..all.len() - kept].to_vec());
        let oldest = oldest.into_iter().filter(|_| cause == Cause::TooManyImages);
        let new = all.iter().filter(|id| self.new_results.contains(id)).cloned().collect();
        let sets = oldest.chain(singles(all)).chain([new, all.clone()]);
        sets.filter(|set| !set.is_empty()).collect()
    }

    fn new_texts(&self) -> Vec<Remedy> {
        let (results, messages) = (self.new_results.clone(), self.new_messages.clone());
        let each_result = singles(&results).map(|results| GaveUp { results, ..nothing() });
        let only_messages = GaveUp { messages: messages.clone(), ..nothing() };
        let all = GaveUp { results: results.clone(), messages, ..nothing() };
        leaving_out(each_result.chain([only_messages, all]))
    }

    fn tool_sets(&self) -> Vec<Remedy> {
        let all = self.tools.iter().skip(1).flatten().cloned().collect();
        let sets = self.tools.iter().take(MAX_SINGLES).cloned().chain([all]);
        leaving_out(sets.map(|tools| GaveUp { tools, ..nothing() }))
    }
}

fn nothing() -> GaveUp {
    GaveUp::default()
}

/// A set of one for each of the newest suspects, the newest first.
fn singles(all: &[String]) -> impl Iterator<Item = Vec<String>> {
    all.iter().rev().take(MAX_SINGLES).map(|one| vec![one.clone()])
}

fn leaving_out(attempts: impl IntoIterator<Item = GaveUp>) -> Vec<Remedy> {
    let mut attempts = Vec::from_iter(attempts.into_iter().filter(|it| *it != nothing()));
    attempts.dedup();
    attempts.into_iter().map(Remedy::LeaveOut).collect()
}

/// Tells the user what the accepted attempt left out. `None` if it was the unchanged request.
pub(super) fn describe_loss(gave_up: &GaveUp, compacted: Option<SummaryKind>) -> Option<String> {
    let GaveUp { reasoning, images, results, messages, tools } = gave_up;
    let counted = |count, one: &str, many: &str| match count {
        0 => None,
        1 => Some(one.to_owned()),
        _ => Some(format!("{count} {many}")),
    };
    let losses = [
        reasoning.then(|| "its earlier reasoning".into()),
        counted(images.len(), "an image", "images"),
        counted(results.len(), "a tool's result", "results of tools"),
        counted(messages.len(), "an earlier message", "earlier messages"),
        counted(tools.len(), &format!("the tool {}", tools.concat()), "tools of MCP servers"),
    ];
    let losses = Vec::from_iter(losses.into_iter().flatten()).join(" and ");
    Some(match compacted {
        Some(SummaryKind::Written) => "The conversation was compacted".into(),
        Some(SummaryKind::Excerpt) => "The conversation was cut to an excerpt".into(),
        Some(SummaryKind::LeftOut) => "The earlier conversation was left out".into(),
        None if losses.is_empty() => return None,
        None => format!("The model is not shown {losses}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(letters: &str) -> Vec<String> {
        letters.chars().map(String::from).collect()
    }

    fn order(suspects: &Suspects, cause: Cause) -> String {
        let remedies = suspects.remedies(cause).into_iter().map(|remedy| match remedy {
            Remedy::LeaveOut(GaveUp { reasoning, images, results, messages, tools }) => format!(
                "{}{}{}{}{}",
                if reasoning { "R" } else { "" },
                images.concat(),
                results.concat().to_uppercase(),
                "M".repeat(messages.len()),
                tools.concat()
            ),
            other => format!("{other:?}"),
        });
        Vec::from_iter(remedies).join(" ")
    }

    #[test]
    fn the_smallest_loss_is_tried_first_unless_the_error_names_a_cause() {
        let suspects = Suspects {
            has_reasoning: true,
            images: names("ab"),
            new_results: names("bc"),
            new_messages: vec![7],
            tools: vec![names("x"), names("xy"), names("z")],
            is_large: true,
            has_history: true,
        };
        let (rest, end) =
            ("Rb Ra Rab Compact(Recent) C B M BCM", "Compact(PromptOnly) StartAfresh");
        for (cause, expected) in [
            (Cause::Unknown, format!("SendAgain R b a ab {rest} x xy z xyz SendAgain {end}")),
            (Cause::Reasoning, format!("R SendAgain b a ab {rest} x xy z xyz SendAgain {end}")),
            (Cause::Image, format!("b a ab SendAgain R {rest} x xy z xyz SendAgain {end}")),
            (
                Cause::ToolDefinition,
                format!("x xy z xyz SendAgain R b a ab {rest} SendAgain {end}"),
            ),
            (Cause::TooManyTokens, format!("Compact(Recent) {end}")),
            (Cause::Declined, format!("C B M BCM {end}")),
        ] {
            assert_eq!(order(&suspects, cause), expected, "{cause:?}");
        }
    }

    #[test]
    fn the_oldest_images_go_first_if_there_are_too_many() {
        let suspects = Suspects { images: names("abcd"), ..Suspects::default() };
        assert!(order(&suspects, Cause::TooManyImages).starts_with("a ab abc d c b abcd "));
    }
}
