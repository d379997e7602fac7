//! Which REST route stands for which tool.

use axum::http::{Method, StatusCode};
use wharfd_host::{Access, Scope, Table, Tool};

/// How a tool is reached. In `path`, `{id}` is its `session_id`.
pub(super) struct Route<'a> {
    pub method: Method,
    pub path: String,
    pub tool: &'a Tool,
}

/// The routes that are documented. Any tool also answers at `/api/tools/{tool}`, and any that
/// takes a session at `/api/sessions/{id}/tools/{tool}`.
pub(super) fn routes(table: &Table) -> impl Iterator<Item = Route<'_>> {
    table.tools().map(|tool| {
        let verb = if tool.access == Access::Read { Method::GET } else { Method::POST };
        let (method, path) = match (tool.name, tool.scope, tool.name.strip_prefix("session_")) {
            ("session_new" | "session_list", ..) => (verb, "/api/sessions".into()),
            ("session_status", ..) => (verb, "/api/sessions/{id}".into()),
            ("session_close", ..) => (Method::DELETE, "/api/sessions/{id}".into()),
            (name, Scope::Host, _) => (Method::POST, format!("/api/tools/{name}")),
            (_, _, Some(action)) => (verb, format!("/api/sessions/{{id}}/{action}")),
            (name, ..) => (Method::POST, format!("/api/sessions/{{id}}/tools/{name}")),
        };
        Route { method, path, tool }
    })
}

pub(super) fn success(tool: &str) -> StatusCode {
    if matches!(tool, "session_new" | "session_fork") {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    }
}
