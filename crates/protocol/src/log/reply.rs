//! A model's reply as it is stored, in a form that is the same for every provider.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Usage;

/// How many warnings a turn's result includes. The rest are only in the log.
const MAX_WARNINGS: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub provider: String,
    pub model: String,
    /// In the order received, because providers that sign their reasoning require that order.
    pub parts: Vec<Part>,
    pub finish: Finish,
    pub usage: Usage,
    /// How the models that were tried before this one failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fell_back: Option<String>,
    /// The name of the fallback model that wrote the reply. The rest of the turn uses that model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Box<str>>,
    /// The facts about the session that the request gave the model. Absent if an earlier reply
    /// already records the same facts.
    #[serde(rename = "briefing", default, skip_serializing_if = "Option::is_none")]
    pub prompt_context: Option<Box<PromptContext>>,
    /// A hash of the request. Set if the reply has signed reasoning that is valid only after
    /// exactly that request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_hash: Option<Box<str>>,
    /// What the request left out so that the provider would accept it. Later requests to the same
    /// model leave it out too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gave_up: Option<Box<GaveUp>>,
    /// Warnings for the caller about the request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The last line of an outside agent's tape that the reply covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tape_line: Option<u64>,
}

/// The facts that the agent is told about its session. Any of them can change between turns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PromptContext {
    pub workspace: String,
    pub date: String,
    pub read_only: bool,
    /// The text of `AGENTS.md`, after that of the folders above the workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<String>,
    /// The rules of the subfolders that the agent has worked in, by the path of their file.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub subfolder_rules: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<Skill>,
    /// Sentences about the session's branch, set-up and sandbox.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub surroundings: String,
}

/// Instructions for one kind of task, which the agent reads when it has such a task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Its `SKILL.md`, relative to the workspace unless it is one of the user's own.
    pub path: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GaveUp {
    /// True if all the reasoning in the model's earlier replies is left out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reasoning: bool,
    /// The ids of the calls, and of the turns, whose images are not shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// The ids of the calls whose results are not shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<String>,
    /// The numbers of the entries whose text is not shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<u64>,
    /// The tools of MCP servers that are not offered, for the rest of the turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
}

/// One part of a reply. `native` is data that only the same provider and model can read, and it is
/// sent back to them unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        native: Map<String, Value>,
    },
    Reasoning {
        native: Map<String, Value>,
    },
    ToolCall(ToolCall),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub native: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    #[default]
    Complete,
    MaxTokens,
    Refusal,
    /// The turn was cancelled or failed while the reply was streaming. The reply has the text that
    /// had arrived.
    Stopped,
}

impl Reply {
    /// The `provider` of an outside agent's replies.
    pub const OUTSIDE: &str = "acp";

    pub fn is_outside(&self) -> bool {
        self.provider == Self::OUTSIDE
    }

    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }

    pub fn add_warnings_to(&self, turn_warnings: &mut Vec<String>) {
        turn_warnings.extend_from_slice(&self.warnings);
        turn_warnings.truncate(MAX_WARNINGS);
    }

    /// Removes the reasoning, and the signatures that some providers put on calls.
    pub fn drop_reasoning(&mut self) {
        self.parts.retain(|part| !matches!(part, Part::Reasoning { .. }));
        for part in &mut self.parts {
            if let Part::ToolCall(call) = part {
                call.native.clear();
            }
        }
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match part {
            Part::ToolCall(call) => Some(call),
            _ => None,
        })
    }
}

impl Part {
    pub fn text(text: String) -> Self {
        Self::Text { text, native: Map::new() }
    }
}

impl ToolCall {
    pub fn parse_arguments(&self) -> serde_json::Result<Map<String, Value>> {
        match self.arguments.trim() {
            "" | "null" => Ok(Map::new()),
            text => serde_json::from_str(text),
        }
    }
}
