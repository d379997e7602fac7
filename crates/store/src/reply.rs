//! A model's reply as it is stored, in terms that no one provider owns.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Usage;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub provider: String,
    pub model: String,
    /// In the order received, which providers that sign their reasoning insist on.
    pub parts: Vec<Part>,
    pub finish: Finish,
    pub usage: Usage,
    /// How the models before this one failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fell_back: Option<String>,
}

/// `native` holds what only the same provider and model can read, and goes back to them unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub native: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    #[default]
    Complete,
    MaxTokens,
    Refusal,
}

impl Reply {
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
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
