//! Maps a request to its tool, and a tool to its documented route.

use axum::http::{Method, StatusCode};
use serde::Deserialize;
use wharfd_host::{Access, Scope, Table, Tool};
use wharfd_protocol::Request;
use wharfd_protocol::tools::{SessionClose, SessionFork, SessionList, SessionNew, SessionStatus};

/// `/api/sessions/{id}/ACTION` calls the tool whose name is this prefix and then `ACTION`.
const ACTION_PREFIX: &str = "session_";

/// The parts of a request's path that vary.
#[derive(Deserialize)]
pub(super) struct PathParameters {
    /// The session's id or name.
    #[serde(rename = "id")]
    pub session: Option<String>,
    action: Option<String>,
    tool: Option<String>,
}

impl PathParameters {
    /// The name of the tool to call, or `None` if the route does not take this method. GET only calls
    /// tools that read, because browsers and proxies send it without being asked.
    pub fn tool(&self, method: &Method, table: &Table) -> Option<String> {
        let by_action = || self.action.as_ref().map(|action| format!("{ACTION_PREFIX}{action}"));
        let name = match (self.tool.clone().or_else(by_action), &self.session, method) {
            (Some(name), _, &Method::GET | &Method::POST) => name,
            (None, None, &Method::GET) => SessionList::TOOL.into(),
            (None, None, &Method::POST) => SessionNew::TOOL.into(),
            (None, Some(_), &Method::GET) => SessionStatus::TOOL.into(),
            (None, Some(_), &Method::DELETE) => SessionClose::TOOL.into(),
            _ => return None,
        };
        let is_mutating = table.get(&name).is_some_and(|tool| tool.access != Access::Read);
        (method != Method::GET || !is_mutating).then_some(name)
    }

    /// The value of the route's `Allow` header.
    pub fn allowed_methods(&self, table: &Table) -> String {
        let methods = [Method::GET, Method::POST, Method::DELETE];
        let allowed = methods.iter().filter(|method| self.tool(method, table).is_some());
        allowed.map(Method::as_str).collect::<Vec<_>>().join(", ")
    }
}

pub(super) struct Route<'a> {
    pub method: Method,
    /// `{id}` stands for the tool's `session_id`.
    pub path: String,
    pub tool: &'a Tool,
}

/// One route for each listed tool. Any tool can also be called at `/api/tools/{tool}`, and any that
/// takes a session at `/api/sessions/{id}/tools/{tool}`.
pub(super) fn documented(table: &Table) -> impl Iterator<Item = Route<'_>> {
    table.tools().map(|tool| {
        let by_access = if tool.access == Access::Read { Method::GET } else { Method::POST };
        let (method, path) = match (tool.name, tool.scope, tool.name.strip_prefix(ACTION_PREFIX)) {
            (SessionNew::TOOL | SessionList::TOOL, ..) => (by_access, "/api/sessions".into()),
            (SessionStatus::TOOL, ..) => (by_access, "/api/sessions/{id}".into()),
            (SessionClose::TOOL, ..) => (Method::DELETE, "/api/sessions/{id}".into()),
            (name, Scope::Host, _) => (Method::POST, format!("/api/tools/{name}")),
            (_, _, Some(action)) => (by_access, format!("/api/sessions/{{id}}/{action}")),
            (name, ..) => (Method::POST, format!("/api/sessions/{{id}}/tools/{name}")),
        };
        Route { method, path, tool }
    })
}

pub(super) fn success_status(tool: &str) -> StatusCode {
    match tool {
        SessionNew::TOOL | SessionFork::TOOL => StatusCode::CREATED,
        _ => StatusCode::OK,
    }
}

#[cfg(test)]
mod tests;
