//! Listing a server's tools, and giving them and their arguments names that providers accept.

use std::collections::BTreeMap;
use std::sync::Arc;

use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{Service, schema};
use crate::ToolSpec;
use crate::json::text;
use crate::names::{LONGEST_NAME, replace_refused};

const MOST_PAGES: usize = 1000;

#[derive(Clone)]
pub struct ServerTool {
    /// Named `mcp__SERVER__TOOL`.
    pub spec: ToolSpec,
    /// Whether the server says that the tool only reads.
    pub only_reads: bool,
    /// The server's name for the tool.
    pub own_name: String,
    /// The server's name for each argument that the model knows by another.
    renamed: BTreeMap<String, String>,
}

/// The usable tools, and the name of each other one with its fault. The list is read as plain JSON,
/// so that one malformed tool does not hide the rest.
pub(super) async fn list(
    server: &str,
    service: &Service,
) -> Result<(Vec<ServerTool>, Vec<(String, String)>), String> {
    let (mut listed, mut cursor) = (Vec::new(), None);
    for _ in 0..MOST_PAGES {
        let params = PaginatedRequestParams::default().with_cursor(cursor);
        let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
        let page = json!(service.send_request(request).await.map_err(|error| error.to_string())?);
        listed.extend_from_slice(page["tools"].as_array().ok_or("it gave no list of tools")?);
        cursor = page["nextCursor"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        if cursor.is_none() {
            return Ok(convert(server, listed));
        }
    }
    Err(format!("its list of tools has over {MOST_PAGES} pages"))
}

fn convert(server: &str, mut listed: Vec<Value>) -> (Vec<ServerTool>, Vec<(String, String)>) {
    // Providers cache a request's prefix, which starts with the tools, so the order must not vary.
    listed.sort_by_cached_key(|tool| {
        let name = text(&tool["name"]);
        let shown = replace_refused(name, "-");
        (shown.clone(), shown != name, name.to_owned())
    });
    listed.dedup_by(|a, b| a["name"] == b["name"]);
    let (mut tools, mut unusable) = (Vec::new(), Vec::new());
    for tool in listed {
        match ServerTool::new(server, &tool) {
            Ok(tool) => tools.push(tool),
            Err(why) => unusable.push((text(&tool["name"]).into(), why)),
        }
    }
    (tools, unusable)
}

impl ServerTool {
    fn new(server: &str, tool: &Value) -> Result<Self, String> {
        let own_name = tool["name"].as_str().ok_or("it has no name")?;
        let mut schema = schema::for_providers(&tool["inputSchema"])?;
        let renamed = rename_arguments(&mut schema);
        // Bedrock refuses an empty description.
        let description = [&tool["description"], &tool["title"]].map(text);
        let description = description.into_iter().find(|it| !it.is_empty()).unwrap_or(own_name);
        Ok(Self {
            spec: ToolSpec {
                name: full_name(server, own_name).into(),
                description: description.into(),
                schema: Arc::new(schema),
            },
            only_reads: tool["annotations"]["readOnlyHint"] == true,
            own_name: own_name.into(),
            renamed,
        })
    }

    pub(super) fn with_own_argument_names(&self, given: Map<String, Value>) -> Map<String, Value> {
        let own = |name: String| self.renamed.get(&name).cloned().unwrap_or(name);
        given.into_iter().map(|(name, value)| (own(name), value)).collect()
    }
}

/// Renames arguments such as `$filter` and `ids[]`, which Anthropic refuses. Returns the server's
/// name for each new one.
fn rename_arguments(schema: &mut Map<String, Value>) -> BTreeMap<String, String> {
    let accepted = |own: &str| match replace_refused(own, ".-") {
        name if name == own && (1..=LONGEST_NAME).contains(&name.len()) => name,
        name => with_hash(name, own),
    };
    let mut renamed = BTreeMap::new();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (own, property) in std::mem::take(properties) {
            let name = accepted(&own);
            properties.insert(name.clone(), property);
            if name != own {
                renamed.insert(name, own);
            }
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.iter_mut().for_each(|name| *name = accepted(text(name)).into());
    }
    renamed
}

/// A name that providers accept. If it could be another tool's too, it ends in a hash of the real one.
fn full_name(server: &str, tool: &str) -> String {
    let plain = format!("mcp__{server}__{tool}");
    let name = replace_refused(&plain, "-");
    let is_ambiguous = server.contains("__") || server.ends_with('_');
    if name != plain || name.len() > LONGEST_NAME || is_ambiguous {
        return with_hash(name, &format!("{server}\0{tool}"));
    }
    name
}

fn with_hash(mut name: String, original: &str) -> String {
    let hash = Sha256::digest(original);
    let suffix = format!("_{:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]));
    name.truncate(LONGEST_NAME - suffix.len());
    name + &suffix
}
