//! Reads the HTTP routes. A route counts only if the host really answers it.

use super::{items, members, without_descriptions};
use crate::support::*;

/// The routes that the OpenAPI document leaves out. The dashboard's scripts are not listed, because
/// only the dashboard's own page refers to them.
const UNDOCUMENTED: &[&str] = &[
    "GET /",
    "GET /healthz",
    "GET /readyz",
    "GET /metrics",
    "POST /mcp",
    "POST /mcp/",
    "GET /api/openapi.json",
    "GET /api/tools/session_list",
    "POST /api/tools/read_file",
    "GET /api/sessions/{id}/tools/read_file",
    "POST /api/sessions/{id}/tools/session_status",
    "POST /api/sessions/{id}/wait",
    "GET /api/sessions/{id}/follow",
    "GET /.well-known/oauth-protected-resource",
    "GET /.well-known/oauth-protected-resource/mcp",
    "GET /auth/ways",
    "GET /auth/login",
    "GET /auth/callback",
    "POST /auth/redeem",
    "POST /auth/link",
    "POST /auth/logout",
];

pub async fn read(setup: Setup) -> Value {
    let host = setup.start().await;
    let (_, document) = host.client.rest("GET /api/openapi.json", Value::Null).await;
    let mut routes: Vec<_> = UNDOCUMENTED.iter().map(|it| (it.to_string(), json!({}))).collect();
    for (path, methods) in members(&document["paths"]) {
        for (method, operation) in members(methods) {
            routes.push((format!("{} {path}", method.to_uppercase()), describe(operation)));
        }
    }

    let request = async |route: &str| {
        let (method, path) = route.split_once(' ').unwrap();
        let request =
            host.client.authorised(method.parse().unwrap(), &path.replace("{id}", "none"));
        let response = soon(route, request.send()).await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    };
    let (_, no_route) = request("GET /no-such-route").await;
    let mut found = json!({});
    for (route, description) in routes {
        let (status, body) = request(&route).await;
        let is_no_tool = route.contains(" /api/") && body.contains("\"not_found\"");
        if status != 405 && body != no_route && !is_no_tool {
            found[route] = description;
        }
    }
    found
}

/// Describes a route. Its body and result are left out, because they are those of the tool that it
/// calls.
fn describe(operation: &Value) -> Value {
    let (mut properties, mut required) = (json!({}), Vec::new());
    for parameter in items(&operation["parameters"]) {
        let name = format!("{} in {}", text(&parameter["name"]), text(&parameter["in"]));
        properties[&name] = without_descriptions(&parameter["schema"]);
        required.extend((parameter["required"] == true).then_some(name));
    }
    let success = members(&operation["responses"]).find(|(status, _)| status.starts_with('2'));
    json!({
        "operation": operation["operationId"],
        "status": success.map(|(status, _)| status),
        "input": {"required": required, "properties": properties},
    })
}
