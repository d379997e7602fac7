//! What to try when a request is refused, from the smallest loss to the largest.

use std::collections::BTreeMap;

use wharfd_store::GaveUp;

use super::Consultation;
use crate::compaction::{Keep, Kind};
use crate::error::Objection;

/// How many things of one kind are suspected one by one, before they are left out together.
const MOST_SINGLES: usize = 6;
/// With fewer tokens than this in the conversation, its size is not why it was refused.
const LARGE: u64 = 4000;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Remedy {
    /// Gateways report some passing faults as a 400.
    SendAgain,
    LeaveOut(GaveUp),
    Compact(Keep),
    /// Keeps nothing but the current prompt.
    StartAfresh,
}

/// What a request holds that could be left out. Each list has the oldest first.
#[derive(Default)]
pub(super) struct Suspects {
    has_reasoning: bool,
    /// The calls that gave an image.
    images: Vec<String>,
    /// The calls whose results the provider has never accepted.
    new_results: Vec<String>,
    /// The entries of the other messages that it has never accepted, but for this turn's prompt.
    new_messages: Vec<u64>,
    /// The tools that the error names, and then those of each MCP server.
    tools: Vec<Vec<String>>,
    is_large: bool,
    /// Whether there is more than this turn's prompt.
    has_past: bool,
}

impl Suspects {
    pub fn of(consultation: &Consultation, error: &str) -> Self {
        let Consultation { conversation, model, preamble, turn, .. } = *consultation;
        let (mut named, mut servers) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for name in preamble.tools.iter().map(|tool| &*tool.name) {
            let Some(rest) = name.strip_prefix("mcp__") else { continue };
            servers.entry(rest.split("__").next()).or_default().push(name.to_owned());
            let mut words = error.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
            named.extend(words.any(|word| word == name).then(|| name.to_owned()));
        }
        let (new_results, new_messages) = conversation.unaccepted(turn);
        Self {
            has_reasoning: conversation.request(preamble).has_reasoning(model),
            images: conversation.images(),
            new_results,
            new_messages,
            tools: [named].into_iter().chain(servers.into_values()).collect(),
            is_large: conversation.own_tokens() >= LARGE,
            has_past: conversation.compaction(turn, 0, Keep::Prompt).is_some(),
        }
    }

    /// The order is fixed, except that what the provider has named goes first.
    pub fn remedies(&self, objection: Objection) -> Vec<Remedy> {
        let images = self.image_sets(objection);
        let images = |reasoning| {
            leaving_out(images.iter().map(|it| GaveUp { reasoning, images: it.clone(), ..none() }))
        };
        let reasoning = leaving_out([GaveUp { reasoning: self.has_reasoning, ..none() }]);
        let gently = if self.is_large { vec![Remedy::Compact(Keep::Recent)] } else { Vec::new() };
        let wholly = vec![Remedy::Compact(Keep::Prompt), Remedy::StartAfresh];

        let first = match objection {
            Objection::Tokens => return [vec![Remedy::Compact(Keep::Recent)], wholly].concat(),
            Objection::Bytes => {
                return [images(false), vec![Remedy::Compact(Keep::Recent)], wholly].concat();
            }
            Objection::Declined => return [self.new_texts(), wholly].concat(),
            Objection::Image | Objection::ImageCount => images(false),
            Objection::Reasoning => reasoning.clone(),
            Objection::Tool => self.tool_sets(),
            Objection::Unknown => Vec::new(),
        };
        let can_help = self.has_past || !self.tool_sets().is_empty();
        let again = if can_help { vec![Remedy::SendAgain] } else { Vec::new() };
        let (both, texts) = (images(self.has_reasoning), self.new_texts());
        let all =
            [first, again.clone(), reasoning, images(false), both, gently, texts, self.tool_sets()];
        let mut remedies = Vec::new();
        for remedy in all.concat() {
            if !remedies.contains(&remedy) {
                remedies.push(remedy);
            }
        }
        // What is left costs the most, so the refusal has to come once more.
        [remedies, again, wholly].concat()
    }

    fn image_sets(&self, objection: Objection) -> Vec<Vec<String>> {
        let all = &self.images;
        let kept = [all.len().saturating_sub(1), all.len() / 2, all.len().min(1)];
        let oldest = kept.map(|kept| all[..all.len() - kept].to_vec());
        let oldest = oldest.into_iter().filter(|_| objection == Objection::ImageCount);
        let new = all.iter().filter(|id| self.new_results.contains(id)).cloned().collect();
        let sets = oldest.chain(singles(all)).chain([new, all.clone()]);
        sets.filter(|set| !set.is_empty()).collect()
    }

    fn new_texts(&self) -> Vec<Remedy> {
        let (results, messages) = (self.new_results.clone(), self.new_messages.clone());
        let each_result = singles(&results).map(|results| GaveUp { results, ..none() });
        let only_messages = GaveUp { messages: messages.clone(), ..none() };
        let all = GaveUp { results: results.clone(), messages, ..none() };
        leaving_out(each_result.chain([only_messages, all]))
    }

    fn tool_sets(&self) -> Vec<Remedy> {
        let all = self.tools.iter().skip(1).flatten().cloned().collect();
        let sets = self.tools.iter().take(MOST_SINGLES).cloned().chain([all]);
        leaving_out(sets.map(|tools| GaveUp { tools, ..none() }))
    }
}

fn none() -> GaveUp {
    GaveUp::default()
}

/// Each of the newest alone, the newest first.
fn singles(all: &[String]) -> impl Iterator<Item = Vec<String>> {
    all.iter().rev().take(MOST_SINGLES).map(|one| vec![one.clone()])
}

fn leaving_out(tries: impl IntoIterator<Item = GaveUp>) -> Vec<Remedy> {
    let mut tries = Vec::from_iter(tries.into_iter().filter(|it| *it != none()));
    tries.dedup();
    tries.into_iter().map(Remedy::LeaveOut).collect()
}

/// What an accepted try has cost, for the caller. `None` if it was the same request again.
pub(super) fn describe(gave_up: &GaveUp, compacted: Option<Kind>) -> Option<String> {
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
        Some(Kind::Summary) => "The conversation was compacted".into(),
        Some(Kind::Excerpt) => "The conversation was cut to an excerpt".into(),
        Some(Kind::Nothing) => "The earlier conversation was left out".into(),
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

    fn order(suspects: &Suspects, objection: Objection) -> String {
        let remedies = suspects.remedies(objection).into_iter().map(|remedy| match remedy {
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
    fn the_least_is_given_up_first_unless_the_provider_names_something_else() {
        let suspects = Suspects {
            has_reasoning: true,
            images: names("ab"),
            new_results: names("bc"),
            new_messages: vec![7],
            tools: vec![names("x"), names("xy"), names("z")],
            is_large: true,
            has_past: true,
        };
        let (rest, end) = ("Rb Ra Rab Compact(Recent) C B M BCM", "Compact(Prompt) StartAfresh");
        for (objection, expected) in [
            (Objection::Unknown, format!("SendAgain R b a ab {rest} x xy z xyz SendAgain {end}")),
            (Objection::Reasoning, format!("R SendAgain b a ab {rest} x xy z xyz SendAgain {end}")),
            (Objection::Image, format!("b a ab SendAgain R {rest} x xy z xyz SendAgain {end}")),
            (Objection::Tool, format!("x xy z xyz SendAgain R b a ab {rest} SendAgain {end}")),
            (Objection::Tokens, format!("Compact(Recent) {end}")),
            (Objection::Declined, format!("C B M BCM {end}")),
        ] {
            assert_eq!(order(&suspects, objection), expected, "{objection:?}");
        }
    }

    #[test]
    fn of_too_many_images_the_oldest_go_first() {
        let suspects = Suspects { images: names("abcd"), ..Suspects::default() };
        assert!(order(&suspects, Objection::ImageCount).starts_with("a ab abc d c b abcd "));
    }
}
