//! The unlisted tools that describe the host and the caller.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::ToolOutput;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct HostWhoami {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub name: String,
    pub role: String,
    pub roots: Vec<PathBuf>,
    /// The tools that the caller may call.
    pub tools: Vec<String>,
    pub models: Vec<String>,
    pub agents: Vec<String>,
    /// Those of the agents that have a key or a login.
    #[serde(default)]
    pub ready_agents: Vec<String>,
    /// True if a session that names neither an agent nor a model can take no prompt.
    #[serde(default)]
    pub lacks_default_engine: bool,
}

impl ToolOutput for Identity {}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct HostTemplates {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TemplateList {
    pub templates: Vec<TemplateRow>,
}

impl ToolOutput for TemplateList {}

/// A pod template. Its spec and repo are left out, because they may contain secrets.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TemplateRow {
    pub name: String,
    pub description: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HostDiagnose {
    /// The caller's model settings, each with a hash of its value.
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub findings: Vec<Finding>,
}

impl ToolOutput for Findings {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub check: String,
    pub found: String,
    /// What to do. Set if something is wrong or missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// True if the problem breaks something that the user asked for.
    pub failed: bool,
}

impl Finding {
    pub fn fine(check: &str, found: impl Into<String>) -> Self {
        Self { check: check.into(), found: found.into(), fix: None, failed: false }
    }

    pub fn warning(check: &str, found: impl Into<String>, fix: &str) -> Self {
        Self { fix: Some(fix.into()), ..Self::fine(check, found) }
    }

    pub fn failure(check: &str, found: impl Into<String>, fix: &str) -> Self {
        Self { failed: true, ..Self::warning(check, found, fix) }
    }
}
