//! A uniform way to call a host through each of its interfaces, given that it may be killed at any
//! moment.

use reqwest::Method;

use super::World;
use crate::support::*;

/// The result, or the error's code.
pub type Reply = Result<Value, String>;

const LOST: &str = "unavailable";

pub enum Face {
    Mcp,
    Rest,
    Stdio(Bridge),
    Cli,
    Acp(Bridge),
}

impl Face {
    pub const KINDS: usize = 5;

    pub async fn open(number: usize, world: &World) -> Self {
        match number % Self::KINDS {
            0 => Self::Mcp,
            1 => Self::Rest,
            2 => Self::Stdio(Bridge::start(&world.setup, &[]).await),
            3 => Self::Cli,
            _ => {
                let editor = Bridge::spawn(&world.setup, "acp", &[]);
                editor.request("initialize", json!({"protocolVersion": 1})).await;
                Self::Acp(editor)
            }
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Mcp => "mcp",
            Self::Rest => "rest",
            Self::Stdio(_) => "stdio",
            Self::Cli => "cli",
            Self::Acp(_) => "acp",
        }
    }

    /// False for the CLI and ACP, which the soak uses only for `session_prompt`, with no
    /// idempotency key.
    pub fn has_all_tools(&self) -> bool {
        !matches!(self, Self::Cli | Self::Acp(_))
    }

    pub async fn call(&self, world: &World, tool: &str, arguments: &Value) -> Reply {
        let call = json!({"name": tool, "arguments": arguments});
        let (session, prompt) = (&arguments["session_id"], &arguments["text"]);
        match self {
            Self::Mcp => of_tool(&body(world.client.prepare("tools/call", call)).await?["result"]),
            Self::Rest => {
                let request = world.client.authorised(Method::POST, &format!("/api/tools/{tool}"));
                unless_error(body(request.json(arguments)).await?)
            }
            Self::Stdio(bridge) => of_tool(&bridge.request("tools/call", call).await),
            Self::Cli => {
                let words = ["prompt", text(session), text(prompt), "--json", "--detach"];
                unless_error(world.setup.cli(&words, b"").await.1.parse().unwrap())
            }
            Self::Acp(editor) => {
                let prompt = json!([{"type": "text", "text": prompt}]);
                let params = json!({"sessionId": session, "prompt": prompt});
                editor.send(json!({"id": 1, "method": "session/prompt", "params": params})).await;
                let mut response = editor.until(|message| message["id"] == 1).await;
                unless_error(response["error"]["data"].take()).map(|_| response["result"].take())
            }
        }
    }
}

async fn body(request: reqwest::RequestBuilder) -> Reply {
    let body = async { request.send().await?.text().await }.await.map_err(|_| LOST)?;
    let last_event = body.lines().rev().find_map(|line| line.strip_prefix("data:"));
    Ok(last_event.unwrap_or(&body).parse().unwrap())
}

fn of_tool(result: &Value) -> Reply {
    match result.get("structuredContent") {
        Some(structured) => Ok(structured.clone()),
        None => unless_error(text(&result["content"][0]["text"]).parse().unwrap()),
    }
}

fn unless_error(body: Value) -> Reply {
    let Some(code) = body["error"]["code"].as_str() else { return Ok(body) };
    // A steer fails if the turn has just ended.
    let is_late_steer = text(&body["error"]["message"]).contains("session_prompt");
    assert!([LOST, "storage_failed", "session_busy"].contains(&code) || is_late_steer, "{body}");
    Err(code.into())
}
