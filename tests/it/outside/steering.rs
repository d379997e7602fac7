//! Guidance for an outside agent's running turn: steering, and the reason for a denial.

use super::{claude_session, with_claude, with_puppet};
use crate::support::*;

const ASKS_FIRST: &str = r#"echo "$line" >> heard; [ -e asked ] || { : > asked; ask a; hear; }"#;

#[tokio::test]
async fn an_agent_that_can_be_steered_gets_the_text_at_once_and_only_once() {
    let mut host = with_claude().await;
    let script = r#"
        ask a; read -r steered; echo "$steered" >> heard
        [[ $steered =~ \"id\":(\"[^\"]*\") ]]; send '"id":'"${BASH_REMATCH[1]}"',"result":{"outcome":"injected"}'
        hear"#;
    let session = claude_session(&host, "ask", script).await;
    let asked = session.prompt("go").await;
    session.call("session_steer", json!({"text": "Use tabs."})).await;
    until("the steering", async || session.root.join("heard").exists()).await;
    host.crash().await;
    assert_eq!(session.approve(&asked, true).await["final_text"], "yes ");
    assert_has!(session.file("heard"), "_session/steering");
    assert_eq!(session.file("heard").matches("Use tabs.").count(), 1);
}

#[tokio::test]
async fn any_other_agent_is_prompted_with_the_guidance_before_the_turn_ends() {
    let host = with_puppet().await;
    let session = puppet::session(&host, "ask", ASKS_FIRST).await;
    let asked = session.prompt("go").await;
    session.call("session_steer", json!({"text": "Use tabs."})).await;
    let denial = json!({"approval_id": asked["approval"]["approval_id"], "allow": false, "reason": "Too slow."});
    let turn = session.call("session_approve", denial).await;
    assert_eq!([&turn["stop_reason"], &turn["turn_id"]], [&json!("end_turn"), &asked["turn_id"]]);
    let heard = session.file("heard");
    let [_, guidance] = heard.lines().collect::<Vec<_>>()[..] else { panic!("{heard}") };
    assert_has!(guidance, r"Use tabs.\n\nI denied your last call: Too slow.");
}

#[tokio::test]
async fn an_agent_gets_a_prompts_images_if_it_takes_any() {
    let prompt = json!({"text": "look", "images": [format!("data:image/png;base64,{PNG}")]});
    let (with_images, without) = (with_claude().await, with_puppet().await);
    for (session, expected) in [
        (claude_session(&with_images, "auto", ASKS_FIRST).await, PNG),
        (puppet::session(&without, "auto", ASKS_FIRST).await, "takes no images"),
    ] {
        session.call("session_prompt", prompt.clone()).await;
        assert_has!(session.file("heard"), expected);
    }
}
