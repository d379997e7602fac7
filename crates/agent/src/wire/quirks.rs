//! The needs in which servers of one format contradict each other. Each is learnt from the server's
//! first error, and costs the conversation nothing.

use crate::Provider;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quirk {
    RejectsStreamOptions,
    /// It takes the output limit only as `max_completion_tokens`.
    RejectsMaxTokens,
    /// It wants `reasoning_content` even in replies that it did not write, as DeepSeek does.
    NeedsReasoningContent,
    /// It wants a signature even on calls that it did not make, as Gemini does.
    NeedsThoughtSignature,
    RejectsEncryptedReasoning,
}

/// Words of an error that show each one, in lower case and without quotation marks.
const SIGNS: &[(Provider, &str, Quirk)] = &[
    (Provider::Openai, "stream_options", Quirk::RejectsStreamOptions),
    (Provider::Openai, "use max_completion_tokens", Quirk::RejectsMaxTokens),
    (Provider::Openai, "max_tokens is not supported", Quirk::RejectsMaxTokens),
    (Provider::Openai, "must be passed back", Quirk::NeedsReasoningContent),
    (Provider::Openai, "missing reasoning_content", Quirk::NeedsReasoningContent),
    (Provider::Openai, "reasoning_content is missing", Quirk::NeedsReasoningContent),
    (Provider::Openai, "missing a thought_signature", Quirk::NeedsThoughtSignature),
    (
        Provider::OpenaiResponses,
        "encrypted content is not supported",
        Quirk::RejectsEncryptedReasoning,
    ),
    (Provider::OpenaiResponses, "reasoning.encrypted_content", Quirk::RejectsEncryptedReasoning),
];

impl Quirk {
    pub(crate) fn shown_by(provider: Provider, error: &str) -> Option<Self> {
        let error = error.to_lowercase().replace(['\'', '"', '`'], "");
        let sign = SIGNS.iter().find(|(of, words, _)| *of == provider && error.contains(words));
        sign.map(|(.., quirk)| *quirk)
    }
}
