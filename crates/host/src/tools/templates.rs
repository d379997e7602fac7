//! The unlisted tool that the list of templates, as resources, is made of.

use schemars::JsonSchema;
use serde::Serialize;

use super::overview::Nothing;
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

pub(super) async fn list(call: Call, _: Nothing) -> Result<Templates> {
    let usable = call.host.templates(&call.principal).await?.into_iter();
    let rows = usable.filter_map(|(name, template)| {
        Some(Row { name, description: template.ok()?.description.unwrap_or_default() })
    });
    Ok(Templates { templates: rows.collect() })
}
