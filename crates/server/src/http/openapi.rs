//! The OpenAPI 3.1 description of `/api`, written from the tool table.

use axum::http::Method;
use serde_json::{Value, json};
use wharfd_host::{Object, Scope, Table};

use super::routes::{Route, routes, success};
use crate::VERSION;

pub fn openapi(table: &Table) -> Value {
    let mut paths = json!({});
    for route in routes(table) {
        paths[&route.path][route.method.as_str().to_lowercase()] = operation(&route);
    }
    paths["/api/sessions/{id}/events"]["get"] = events();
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
            "responses": {"Failure": {"description": "The message says what to do next.", "content": as_json(failure)}},
        },
    })
}

fn operation(Route { method, tool, .. }: &Route) -> Value {
    let (mut input, mut output) = (Object::clone(&tool.input_schema), json!(tool.output_schema));
    let mut parameters = Vec::from_iter((tool.scope != Scope::Host).then(session));
    if let Some(properties) = input["properties"].as_object_mut() {
        properties.shift_remove("session_id");
    }
    let mut required = input.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    required.retain(|name| name != "session_id");
    if tool.name == "read_file" {
        output["properties"]["base64"] =
            json!({"type": "string", "description": "An image's bytes."});
    }
    let mut operation = json!({"operationId": tool.name, "summary": tool.description});
    if method == Method::POST {
        let needed = !required.is_empty();
        input.insert("required".into(), required.into());
        operation["requestBody"] = json!({"required": needed, "content": as_json(input.into())});
    } else {
        let properties = input["properties"].as_object().into_iter().flatten();
        parameters.extend(properties.map(|(name, schema)| {
            let required = required.contains(&json!(name));
            json!({"name": name, "in": "query", "required": required, "schema": schema})
        }));
    }
    operation["parameters"] = parameters.into();
    operation["responses"] =
        responses(success(tool.name).as_str(), "The tool's result.", as_json(output));
    operation
}

fn events() -> Value {
    let place = |name, place, meaning| {
        let schema = json!({"type": "string"});
        json!({"name": name, "in": place, "description": meaning, "schema": schema})
    };
    let meaning =
        "An `entry` event for each entry of the log, and `text` events while a reply is written.";
    json!({
        "operationId": "session_events",
        "summary": "Stream the session's entries and live text.",
        "parameters": [
            session(),
            place("after", "query", "Start after the entry with this seq. Default: the log's start."),
            place("Last-Event-ID", "header", "Resume after the event with this id."),
        ],
        "responses": responses("200", meaning, json!({"text/event-stream": {}})),
    })
}

fn session() -> Value {
    json!({
        "name": "id", "in": "path", "required": true,
        "description": "The session's id or name.", "schema": {"type": "string"},
    })
}

fn responses(status: &str, description: &str, content: Value) -> Value {
    let failure = json!({"$ref": "#/components/responses/Failure"});
    json!({status: {"description": description, "content": content}, "4XX": failure, "5XX": failure})
}

fn as_json(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}
