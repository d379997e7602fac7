//! Detecting a server that silently truncates a long prompt, as Ollama does.

use wharfd_protocol::Reply;

use super::request::{Message, Request};

/// An upper bound on the average length of any tokenizer's tokens, not counting whitespace.
const MAX_CHARACTERS_PER_TOKEN: u64 = 6;
/// No server has a smaller context than this. A lower token count therefore covers only a part of
/// the prompt, and is no evidence of truncation.
const SMALLEST_CONTEXT: u64 = 1000;

/// A warning for the user if the token count in `reply` is too low for `request`. `earlier` is the
/// reply to the previous request, if `request` only adds tool results to that request.
pub(crate) fn truncation_warning(
    request: &Request,
    reply: &Reply,
    earlier: Option<&Reply>,
) -> Option<String> {
    let counted = reply.usage.input_tokens;
    let has_not_grown = earlier.is_some_and(|earlier| {
        earlier.model == reply.model && earlier.usage.input_tokens >= counted
    });
    let exceeds = |measure| size(request, measure) / MAX_CHARACTERS_PER_TOKEN > counted;
    // Bytes are checked first: they cost nothing to count, and are never fewer than characters.
    let is_truncated = counted >= SMALLEST_CONTEXT
        && (has_not_grown || (exceeds(str::len) && exceeds(characters)));
    is_truncated.then(|| {
        "The server counted fewer input tokens than it was sent, so it has probably cut the prompt, \
         and the model may have lost its instructions. Raise the server's context length (for \
         Ollama, OLLAMA_CONTEXT_LENGTH), and set the model's context_window to the same number."
            .into()
    })
}

fn characters(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// Counts only the text that every server puts into the prompt unchanged.
fn size(request: &Request, count: fn(&str) -> usize) -> u64 {
    let tools = request.tools.iter().map(|tool| count(&tool.description));
    let messages = request.messages.iter().map(|message| match message {
        Message::User(text, _) => count(text),
        Message::Step { reply, results } => {
            let calls =
                results.iter().map(|(call, result)| count(&call.arguments) + count(&result.text));
            count(&reply.text()) + calls.sum::<usize>()
        }
    });
    (count(&request.system) + tools.chain(messages).sum::<usize>()) as u64
}

#[cfg(test)]
mod tests {
    use wharfd_protocol::Usage;

    use super::*;
    use crate::providers::fixtures::{request, user};

    fn counting(input_tokens: u64) -> Reply {
        Reply { usage: Usage { input_tokens, ..Usage::default() }, ..Reply::default() }
    }

    #[test]
    fn a_count_that_is_too_low_for_the_text_is_reported() {
        for (character, count, counted, expected) in [
            ("a", 30_000, 4096, true),
            ("a", 30_000, 6000, false),
            // The server gave no count, or counted only the part that it had not cached.
            ("a", 30_000, 0, false),
            ("a", 30_000, 999, false),
            // Whitespace and the extra bytes of a character need no tokens of their own.
            (" ", 30_000, 4096, false),
            ("漢", 10_000, 4096, false),
        ] {
            let text = character.repeat(count);
            let warning = truncation_warning(&request([user(&text)]), &counting(counted), None);
            assert_eq!(warning.is_some(), expected, "{count} of {character:?} as {counted}");
        }
    }

    #[test]
    fn a_count_that_has_stopped_growing_is_reported() {
        let other_model = Reply { model: "other".into(), ..counting(4096) };
        for (earlier, expected) in
            [(counting(4096), true), (counting(4095), false), (other_model, false)]
        {
            let warning = truncation_warning(&request([]), &counting(4096), Some(&earlier));
            assert_eq!(warning.is_some(), expected, "{earlier:?}");
        }
    }
}
