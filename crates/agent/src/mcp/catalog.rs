//! Listing a server's tools, and giving them and their arguments names that providers accept.

use std::collections::BTreeMap;
use std::sync::Arc;

use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{Service, schema};
use crate::json::{field, parse_object, text};
use crate::names::{MAX_NAME_LENGTH, sanitize};
use crate::providers::ToolSpec;

const MAX_PAGES: usize = 1000;

/// A tool of an MCP server, in the form in which a model is offered it.
#[derive(Clone)]
pub struct McpTool {
    /// Named `mcp__SERVER__TOOL`.
    pub spec: ToolSpec,
    /// Whether the server says that the tool only reads.
    pub read_only: bool,
    /// The server's name for the tool.
    pub original_name: String,
    /// For each renamed argument, maps the name that the model sees to the server's name.
    renamed: BTreeMap<String, String>,
}

/// A page of `tools/list`. It is read leniently and not as rmcp's type, so that one malformed tool
/// does not hide the rest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolPage {
    #[serde(deserialize_with = "field::value")]
    tools: Option<Vec<Value>>,
    #[serde(deserialize_with = "field::value")]
    next_cursor: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListedTool {
    name: Value,
    #[serde(deserialize_with = "field::value")]
    title: String,
    #[serde(deserialize_with = "field::value")]
    description: String,
    input_schema: Value,
    #[serde(deserialize_with = "field::object")]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Annotations {
    #[serde(deserialize_with = "field::value")]
    read_only_hint: bool,
}

/// Returns the usable tools, and the name of each unusable tool with the reason.
pub(super) async fn list(
    server: &str,
    service: &Service,
) -> Result<(Vec<McpTool>, Vec<(String, String)>), String> {
    let (mut listed, mut cursor) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let params = PaginatedRequestParams::default().with_cursor(cursor);
        let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
        let page = service.send_request(request).await.map_err(|error| error.to_string())?;
        let page: ToolPage = parse_object(json!(page));
        listed.extend(page.tools.ok_or("it gave no list of tools")?);
        cursor = page.next_cursor.filter(|it| !it.is_empty());
        if cursor.is_none() {
            return Ok(convert(server, listed));
        }
    }
    Err(format!("its list of tools has over {MAX_PAGES} pages"))
}

fn convert(server: &str, listed: Vec<Value>) -> (Vec<McpTool>, Vec<(String, String)>) {
    let mut listed: Vec<ListedTool> = listed.into_iter().map(parse_object).collect();
    // Providers cache a request's prefix, which starts with the tools, so the order must not vary.
    listed.sort_by_cached_key(|tool| {
        let name = text(&tool.name);
        let shown = sanitize(name, "-");
        (shown.clone(), shown != name, name.to_owned())
    });
    listed.dedup_by(|a, b| a.name == b.name);
    let (mut tools, mut unusable) = (Vec::new(), Vec::new());
    for tool in listed {
        match McpTool::new(server, &tool) {
            Ok(tool) => tools.push(tool),
            Err(why) => unusable.push((text(&tool.name).into(), why)),
        }
    }
    (tools, unusable)
}

impl McpTool {
    fn new(server: &str, tool: &ListedTool) -> Result<Self, String> {
        let original_name = tool.name.as_str().ok_or("it has no name")?;
        let mut schema = schema::for_providers(&tool.input_schema)?;
        let renamed = rename_arguments(&mut schema);
        // Bedrock refuses an empty description.
        let description = [&*tool.description, &*tool.title];
        let description =
            description.into_iter().find(|it| !it.is_empty()).unwrap_or(original_name);
        Ok(Self {
            spec: ToolSpec {
                name: full_name(server, original_name).into(),
                description: description.into(),
                schema: Arc::new(schema),
            },
            read_only: tool.annotations.read_only_hint,
            original_name: original_name.into(),
            renamed,
        })
    }

    pub(super) fn with_original_argument_names(
        &self,
        given: Map<String, Value>,
    ) -> Map<String, Value> {
        let original = |name: String| self.renamed.get(&name).cloned().unwrap_or(name);
        given.into_iter().map(|(name, value)| (original(name), value)).collect()
    }
}

/// Renames arguments such as `$filter` and `ids[]`, which Anthropic refuses. Returns a map from
/// each new name to the server's name.
fn rename_arguments(schema: &mut Map<String, Value>) -> BTreeMap<String, String> {
    let accepted = |original: &str| match sanitize(original, ".-") {
        name if name == original && (1..=MAX_NAME_LENGTH).contains(&name.len()) => name,
        name => with_hash(name, original),
    };
    let mut renamed = BTreeMap::new();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (original, property) in std::mem::take(properties) {
            let name = accepted(&original);
            properties.insert(name.clone(), property);
            if name != original {
                renamed.insert(name, original);
            }
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.iter_mut().for_each(|name| *name = accepted(text(name)).into());
    }
    renamed
}

/// The tool's name for the model, in a form that providers accept. A name that could collide with
/// another tool's gets a hash of the original name as its suffix.
fn full_name(server: &str, tool: &str) -> String {
    let plain = format!("mcp__{server}__{tool}");
    let name = sanitize(&plain, "-");
    let is_ambiguous = server.contains("__") || server.ends_with('_');
    if name != plain || name.len() > MAX_NAME_LENGTH || is_ambiguous {
        return with_hash(name, &format!("{server}\0{tool}"));
    }
    name
}

fn with_hash(mut name: String, original: &str) -> String {
    let hash = Sha256::digest(original);
    let suffix = format!("_{:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]));
    name.truncate(MAX_NAME_LENGTH - suffix.len());
    name + &suffix
}

#[cfg(test)]
mod tests;
