//! The unlisted tools that tell callers who they are, and what they may use.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::Nothing;
use crate::{Call, Result, ToolOutput};

#[derive(Serialize, JsonSchema)]
pub(super) struct Templates {
    templates: Vec<Row>,
}

impl ToolOutput for Templates {}

/// Neither its spec nor its repo, which may hold secrets.
#[derive(Serialize, JsonSchema)]
struct Row {
    name: String,
    description: String,
}

pub(super) async fn templates(call: Call, _: Nothing) -> Result<Templates> {
    let usable = call.host.templates(&call.principal).await?.into_iter();
    let rows = usable.filter_map(|(name, template)| {
        Some(Row { name, description: template.ok()?.description.unwrap_or_default() })
    });
    Ok(Templates { templates: rows.collect() })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Identity {
    name: String,
    role: String,
    roots: Vec<PathBuf>,
    /// Those that the caller may call.
    tools: Vec<&'static str>,
    models: Vec<String>,
    agents: Vec<String>,
}

impl ToolOutput for Identity {}

pub(super) async fn whoami(Call { host, principal, .. }: Call, _: Nothing) -> Result<Identity> {
    Ok(Identity {
        name: principal.name().into(),
        role: principal.role().name.clone(),
        roots: if principal.is_owner() {
            host.config.roots.clone()
        } else {
            principal.roots().into()
        },
        tools: host
            .table
            .tools()
            .filter(|tool| principal.may_call(tool))
            .map(|tool| tool.name)
            .collect(),
        models: host.models.names().map(String::from).collect(),
        agents: host.config.agents.keys().cloned().collect(),
    })
}
