//! Noticing a server that cuts a long prompt and says nothing, as Ollama does.

use wharfd_store::Reply;

use crate::request::{Message, Request};

/// No tokenizer gets more characters than this, not counting spaces, into its average token.
const MOST_CHARACTERS_PER_TOKEN: u64 = 6;
/// No server's context is this small, so a lower count is not a count of the whole prompt.
const SMALLEST_CONTEXT: u64 = 1000;

/// `earlier` is the reply to the previous request, if this request only adds results to that one.
pub(crate) fn warning(request: &Request, reply: &Reply, earlier: Option<&Reply>) -> Option<String> {
    let counted = reply.usage.input_tokens;
    let has_not_grown = earlier.is_some_and(|earlier| {
        earlier.model == reply.model && earlier.usage.input_tokens >= counted
    });
    let exceeds = |measure| size(request, measure) / MOST_CHARACTERS_PER_TOKEN > counted;
    // Bytes are free to count and never fewer than characters, so they settle most requests.
    let is_cut = counted >= SMALLEST_CONTEXT
        && (has_not_grown || (exceeds(str::len) && exceeds(characters)));
    is_cut.then(|| {
        "The server counted fewer input tokens than it was sent, so it has probably cut the prompt, \
         and the model may have lost its instructions. Raise the server's context length (for \
         Ollama, OLLAMA_CONTEXT_LENGTH), and set the model's context_window to the same number."
            .into()
    })
}

fn characters(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// Counts only what every server puts into the prompt as it is.
fn size(request: &Request, count: fn(&str) -> usize) -> u64 {
    let tools = request.tools.iter().map(|tool| count(&tool.description));
    let messages = request.messages.iter().map(|message| match message {
        Message::User(text) => count(text),
        Message::Step { reply, results } => {
            let calls =
                results.iter().map(|(call, result)| count(&call.arguments) + count(&result.text));
            count(&reply.text()) + calls.sum::<usize>()
        }
    });
    (count(&request.system) + tools.chain(messages).sum::<usize>()) as u64
}
