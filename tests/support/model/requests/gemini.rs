//! Parses a request to Gemini's own API.

use super::*;

pub(super) fn read(path: &str, keyed: bool, headers: &HeaderMap, body: Value) -> Checked<Request> {
    let is_known = path.starts_with("/v1beta/models/") && path.ends_with(":streamGenerateContent");
    require(is_known && keyed, "wrong path or headers")?;
    let mut said = Vec::new();
    for message in items(&body["contents"]) {
        for part in items(&message["parts"]) {
            let (words, result) =
                (part["text"].as_str().unwrap_or_default(), &part["functionResponse"]);
            if message["role"] == "model" {
                add_to_reply(&mut said, words, part["functionCall"].get("name"));
            } else if result.is_object() {
                let (call_id, text) =
                    (text(&result["name"]).into(), result["response"].to_string());
                said.push(Said::Result { call_id, text });
            } else {
                said.push(Said::User(words.into()));
            }
        }
    }
    require(!matches!(said.last(), Some(Said::Agent { .. })), "the agent may not speak last")?;
    let tools = items(&body["tools"][0]["functionDeclarations"]).iter();
    Ok(Request {
        headers: headers.clone(),
        is_wharfs: false,
        system: content(&body["systemInstruction"]["parts"]),
        tools: tools.map(|tool| text(&tool["name"]).into()).collect(),
        said,
        at: Instant::now(),
        body,
    })
}
