//! The OpenAPI 3.1 description of `/api`, generated from the tool table.

use axum::http::Method;
use serde_json::{Value, json};
use wharfd_host::{Scope, Table};
use wharfd_protocol::tools::ReadFile;
use wharfd_protocol::{Object, Request, SESSION_ID};

use super::routes::{Route, documented, success_status};
use crate::VERSION;

/// The document that `/api/openapi.json` serves.
pub fn openapi(table: &Table) -> Value {
    let mut paths = json!({});
    for route in documented(table) {
        paths[&route.path][route.method.as_str().to_lowercase()] = operation(&route);
    }
    paths["/api/sessions/{id}/events"]["get"] = events_operation();
    let error = json!({
        "type": "object",
        "required": ["code", "status", "message"],
        "properties": {"code": {"type": "string"}, "status": {"type": "integer"}, "message": {"type": "string"}},
    });
    let failure = json!({"type": "object", "required": ["error"], "properties": {"error": error}});
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Wharf",
            "version": VERSION,
            "description": "Durable sessions for AI agents. Each operation is one of Wharf's tools.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Failure": {"description": "The message says what to do next.", "content": json_content(failure)}},
        },
    })
}

fn operation(Route { method, tool, .. }: &Route) -> Value {
    let (mut input, mut output) = (Object::clone(&tool.input_schema), json!(tool.output_schema));
    let mut parameters = Vec::from_iter((tool.scope != Scope::Host).then(session_parameter));
    // The session is named in the path, so it is not one of the other arguments.
    if let Some(properties) = input["properties"].as_object_mut() {
        properties.shift_remove(SESSION_ID);
    }
    let mut required = input.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    required.retain(|name| name != SESSION_ID);
    // MCP sends an image as a content block, and REST as one more field.
    if tool.name == ReadFile::TOOL {
        output["properties"]["base64"] =
            json!({"type": "string", "description": "An image's bytes."});
    }
    let mut operation = json!({"operationId": tool.name, "summary": tool.description});
    if method == Method::POST {
        let has_required = !required.is_empty();
        input.insert("required".into(), required.into());
        operation["requestBody"] =
            json!({"required": has_required, "content": json_content(input.into())});
    } else {
        let properties = input["properties"].as_object().into_iter().flatten();
        parameters.extend(properties.map(|(name, schema)| {
            let required = required.contains(&json!(name));
            json!({"name": name, "in": "query", "required": required, "schema": schema})
        }));
    }
    operation["parameters"] = parameters.into();
    operation["responses"] =
        responses(success_status(tool.name).as_str(), "The tool's result.", json_content(output));
    operation
}

fn events_operation() -> Value {
    let parameter = |name, location, description| {
        let schema = json!({"type": "string"});
        json!({"name": name, "in": location, "description": description, "schema": schema})
    };
    let description =
        "An `entry` event for each entry of the log, and `text` events while a reply is written.";
    json!({
        "operationId": "session_events",
        "summary": "Stream the session's entries and live text.",
        "parameters": [
            session_parameter(),
            parameter("after", "query", "Start after the entry with this seq. Default: the log's start."),
            parameter("Last-Event-ID", "header", "Resume after the event with this id."),
        ],
        "responses": responses("200", description, json!({"text/event-stream": {}})),
    })
}

fn session_parameter() -> Value {
    json!({
        "name": "id", "in": "path", "required": true,
        "description": "The session's id or name.", "schema": {"type": "string"},
    })
}

fn responses(status: &str, description: &str, content: Value) -> Value {
    let failure = json!({"$ref": "#/components/responses/Failure"});
    json!({status: {"description": description, "content": content}, "4XX": failure, "5XX": failure})
}

fn json_content(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}
