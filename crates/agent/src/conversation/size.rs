//! Estimating sizes in tokens, and shortening text.

use wharfd_protocol::Part;

use super::item::{Content, Item, stop_note};
use super::messages::RequestPrefix;
use super::{Conversation, system_prompt};
use crate::providers::ToolSpec;

/// This is low for both code and prose, so that a wrong estimate causes an early compaction.
const BYTES_PER_TOKEN: u64 = 3;
const IMAGE_TOKENS: u64 = 1600;

fn bytes_to_tokens(bytes: usize) -> u64 {
    bytes as u64 / BYTES_PER_TOKEN
}

pub(crate) fn tokens_to_bytes(tokens: u64) -> usize {
    tokens.saturating_mul(BYTES_PER_TOKEN).min(1 << 30) as usize
}

/// `text` if it fits in `max_bytes`. Otherwise about that much of its start and end, around a mark.
pub(crate) fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(max_bytes / 2);
    let tail = text.ceil_char_boundary(text.len() - max_bytes / 2);
    format!("{}\n[…]\n{}", &text[..head], &text[tail..])
}

impl Conversation {
    /// Estimates the tokens in the next request. The estimate starts from the provider's latest
    /// count, if there has been one since the last compaction.
    pub(crate) fn tokens(&self, prefix: RequestPrefix) -> u64 {
        let mut later = 0;
        for item in self.items.iter().rev() {
            match &item.content {
                Content::Step(reply, _)
                    if item.seq > self.compacted_at && reply.usage.input_tokens > 0 =>
                {
                    // Some servers silently truncate a long prompt, and count only what they kept.
                    let counted = reply.usage.total().saturating_add(later + item.result_tokens());
                    return counted.max(self.item_tokens() / 2);
                }
                _ => later += item.tokens(),
            }
        }
        let system = system_prompt::render(prefix.context, prefix.instructions);
        let tools: usize = prefix.tools.iter().map(ToolSpec::bytes).sum();
        later + bytes_to_tokens(system.len() + tools + self.summary.as_ref().map_or(0, String::len))
    }

    /// Estimates the tokens in the items alone, which is the most that a compaction could free.
    pub(crate) fn item_tokens(&self) -> u64 {
        self.items.iter().map(Item::tokens).sum()
    }
}

impl Item {
    pub(super) fn tokens(&self) -> u64 {
        let text_bytes = match &self.content {
            Content::User(text, images) => {
                text.len() + images.len() * tokens_to_bytes(IMAGE_TOKENS)
            }
            Content::Notice(text) | Content::Outside(text) => text.len(),
            Content::Stopped(why) => stop_note(*why).len(),
            Content::Step(reply, _) => reply
                .parts
                .iter()
                .map(|part| match part {
                    Part::Text { text, .. } => text.len(),
                    Part::ToolCall(call) => 40 + call.name.len() + call.arguments.len(),
                    Part::Reasoning { .. } => 0,
                })
                .sum(),
        };
        8 + bytes_to_tokens(text_bytes) + self.result_tokens()
    }

    pub(super) fn result_tokens(&self) -> u64 {
        self.calls()
            .map(|(_, outcome)| {
                bytes_to_tokens(outcome.text.len())
                    + outcome.image.as_ref().map_or(0, |_| IMAGE_TOKENS)
            })
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use wharfd_protocol::{Reply, Usage};

    use super::*;
    use crate::conversation::fixtures::{PROVIDER, log, prefix};
    use crate::fixtures::{call, outcome_with_image, reply};

    #[test]
    fn shortened_text_is_a_start_and_an_end_within_the_limit() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let characters = (0..seed % 40).map(|_| rng.choice(['a', 'é', '漢', '🦀']).unwrap());
            let text = String::from_iter(characters);
            let limit = rng.usize(..60);
            let short = shorten(&text, limit);
            if text.len() <= limit {
                assert_eq!(short, text);
                continue;
            }
            let (start, end) = short.split_once("\n[…]\n").unwrap();
            assert!(text.starts_with(start) && text.ends_with(end), "seed {seed}");
            // Each half loses at most three bytes of a divided character.
            let kept = start.len() + end.len();
            assert!((limit.saturating_sub(7)..=limit).contains(&kept), "seed {seed}");
        }
    }

    #[test]
    fn the_estimate_starts_from_the_providers_count_if_that_is_plausible_and_current() {
        let counted = |prompt: &str| {
            let usage = Usage { input_tokens: 5000, output_tokens: 10, ..Usage::default() };
            log(prompt).reply(Reply { usage, ..reply(PROVIDER, [call("a", "read", "{}")]) })
        };
        for (case, log, expected) in [
            ("no count", log(&"x".repeat(30_000)), 10_000..10_500),
            ("a count", counted("go").finish("a", &"x".repeat(300)), 5110..5111),
            ("an image", counted("go").finish_with("a", outcome_with_image("")), 6610..6611),
            ("a truncated prompt", counted(&"x".repeat(120_000)), 20_000..20_100),
            ("a compaction", counted("go").compact("Summary", 2), 100..500),
        ] {
            let tokens = log.conversation.tokens(prefix());
            assert!(expected.contains(&tokens), "{case}: {tokens}");
        }
    }
}
