//! The extra rules that servers have for chat completions. Wharf cannot know which server it talks
//! to, so its requests must satisfy all of them.

use super::*;

pub(super) fn check(body: &Value) -> Checked {
    let messages = items(&body["messages"]);
    // The rules of Mistral and many chat templates.
    for pair in messages.windows(2) {
        let (before, role) = (text(&pair[0]["role"]), text(&pair[1]["role"]));
        let is_in_order = match role {
            "user" => matches!(before, "system" | "assistant"),
            "assistant" => matches!(before, "user" | "tool"),
            _ => true,
        };
        require(is_in_order, &format!("Unexpected role '{role}' after role '{before}'"))?;
    }
    // OpenAI's rule.
    let has_settings =
        ["tool_choice", "parallel_tool_calls"].iter().any(|it| body.get(it).is_some());
    require(body["tools"].is_array() || !has_settings, "only allowed when 'tools' are specified")?;
    // DeepSeek's rule.
    let reasons = |message: &&Value| message["reasoning_content"].is_string();
    let replies = messages.iter().filter(|message| message["role"] == "assistant");
    let is_passed_back = replies.skip_while(|it| !reasons(it)).all(|it| reasons(&it));
    require(is_passed_back, "The `reasoning_content` must be passed back to the API.")?;
    // Anthropic's rule, when it is reached through OpenRouter.
    for (at, message) in messages.iter().enumerate() {
        for block in items(&message["reasoning_details"]) {
            signatures::check(body, at, &block["text"], &block["signature"])?;
        }
    }
    Ok(())
}
