//! Checks the access table in `docs/team.md`: every tool on every interface, for every role and
//! every access level.

use futures::StreamExt;
use reqwest::Method;
use wharfd_host::{Table, Tool, tools};

use crate::support::*;

const ROLES: [&str; 3] = ["viewer", "member", "admin"];
const ACCESS: [&str; 4] = ["", "read", "write", "own"];
/// The principal who has each access level in the session.
const NAMES: [&str; 4] = ["stranger", "reader", "writer", "ana"];
const MISSING: &str = "s_0000000000000000";

/// The minimum role and access level that the docs give for a tool, as indexes into `ROLES` and
/// `ACCESS`. An unlisted tool counts as the listed tool that it resembles.
fn documented(tool: &str) -> (usize, usize) {
    let tool = match tool {
        "host_diagnose" => return (2, 0),
        // No role is enough: they are for the host's owner.
        "host_login" | "session_login" => return (3, 0),
        "host_whoami" | "host_templates" | "host_disk_use" | "host_overview" => "session_list",
        "session_disk_use" => return (0, 3),
        "session_prune" => "session_close",
        "host_clear_caches" => return (1, 0),
        "session_follow" | "session_outline" => "session_history",
        "session_browse" => "list_files",
        "session_peek" => "read_file",
        "session_withdraw" => "session_approve",
        "session_set_servers" => "session_share",
        "terminal_view" => "terminal_read",
        "terminal_type" => "terminal_send",
        listed => listed,
    };
    let row = include_str!("../../docs/team.md").lines().find_map(|line| {
        let [_, role, access, tools, _] = line.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let place = |names: &[&str], name| names.iter().position(|it| *it == name);
        place(&ROLES, role)
            .zip(place(&ACCESS, access))
            .filter(|_| tools.contains(&format!("`{tool}`")))
    });
    row.unwrap_or_else(|| panic!("docs/team.md has no row for {tool}"))
}

struct Standing {
    client: Client,
    role: usize,
    access: usize,
}

impl Standing {
    fn expects(&self, tool: &str) -> &'static str {
        match documented(tool) {
            (role, _) if self.role < role => "forbidden",
            (_, access) if self.access >= access => "allowed",
            _ if self.access == 0 => "session_not_found",
            _ => "forbidden",
        }
    }

    /// `attempt` makes a request on a session, and returns its error or null.
    async fn check(
        &self,
        face: &str,
        tool: &str,
        session: &str,
        attempt: impl AsyncFn(&str) -> Value,
    ) {
        let error = attempt(session).await;
        let refusals = ["forbidden", "session_not_found", "unauthorized", "quota_exceeded"];
        let verdict =
            error["code"].as_str().filter(|code| refusals.contains(code)).unwrap_or("allowed");
        let who = format!("{} with access {:?}", ROLES[self.role], ACCESS[self.access]);
        assert_eq!(verdict, self.expects(tool), "{face} {tool}, {who}: {error}");
        if self.access == 0 && documented(tool).1 > 0 {
            assert_eq!(
                error.to_string().replace(session, MISSING),
                attempt(MISSING).await.to_string()
            );
        }
    }
}

async fn team() -> (Host, Model, Session, Vec<Standing>) {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.principal(&["ana"]).await.open(json!({"scratch": true})).await;
    session.prompt("Hello").await;
    session.write("work", "With this, a prune keeps the session.").await;
    let mut standings = Vec::new();
    for (access, name) in NAMES.into_iter().enumerate() {
        if let shared @ ("read" | "write") = ACCESS[access] {
            session.call("session_share", json!({"with": name, "access": shared})).await;
        }
        for (role, title) in ROLES.into_iter().enumerate() {
            let client = host.principal(&[name, "--role", title]).await;
            standings.push(Standing {
                client,
                role,
                access: if title == "admin" { 3 } else { access },
            });
        }
    }
    (host, model, session, standings)
}

/// A valid value for each argument that the tool requires.
fn arguments(tool: &Tool, session: &str) -> Value {
    let required = tool.input_schema.get("required").map_or(&[][..], list);
    let values = required.iter().map(text).map(|name| {
        let value = match name {
            "session_id" => json!(session),
            "session_ids" => json!([session]),
            "turn_id" => json!("turn_9999"),
            "approval_id" => json!("approval_1"),
            "terminal_id" => json!("term_1"),
            "allow" => json!(true),
            "access" => json!("none"),
            "args" => json!(["--version"]),
            "servers" | "variables" => json!({}),
            _ => json!("true"),
        };
        (name.to_owned(), value)
    });
    Value::Object(values.collect())
}

#[tokio::test]
async fn every_tool_on_mcp_is_open_to_those_whom_the_docs_name() {
    let (_host, _model, session, standings) = team().await;
    let table = Table::new(tools());
    for standing in &standings {
        for tool in table.all() {
            let attempt = async |id: &str| {
                let result = standing.client.result(tool.name, arguments(tool, id)).await;
                let said = text(&result["content"][0]["text"]).parse::<Value>().unwrap_or_default();
                if result["isError"] == true { said["error"].clone() } else { Value::Null }
            };
            standing.check("MCP", tool.name, &session.id, attempt).await;
        }
        let open =
            table.tools().map(|tool| tool.name).filter(|name| standing.role >= documented(name).0);
        let listed = standing.client.request("tools/list", json!({})).await;
        assert_eq!(each(&listed["tools"], "name"), open.collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn every_route_is_open_to_those_whom_the_docs_name() {
    let (host, _model, session, standings) = team().await;
    let (table, document) =
        (Table::new(tools()), host.client.rest("GET /api/openapi.json", Value::Null).await.1);
    let mut routes = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let (method, tool) = (
                method.to_uppercase(),
                operation["operationId"].as_str().and_then(|name| table.get(name)),
            );
            let bare =
                host.client.bare(method.parse().unwrap(), &path.replace("{id}", &session.id));
            assert_eq!(bare.send().await.unwrap().status(), 401, "{method} {path}");
            routes.extend(tool.map(|tool| (format!("{method} {path}"), tool)));
        }
    }
    assert_eq!(routes.len(), table.tools().count());
    for standing in &standings {
        for (route, tool) in &routes {
            let attempt = async |id: &str| {
                standing.client.rest(&route.replace("{id}", id), arguments(tool, id)).await.1["error"].clone()
            };
            standing.check(route, tool.name, &session.id, attempt).await;
        }
    }
}

#[tokio::test]
async fn resources_tasks_and_streams_count_as_their_tools() {
    let (_host, _model, session, standings) = team().await;
    let uri = |id: &str| format!("wharf://sessions/{id}/transcript");
    // MCP's standard error for a missing resource has only a message, and no Wharf error body.
    let failure = |response: Value| match &response["error"] {
        error if error["data"]["uri"].is_string() => {
            json!({"code": "session_not_found", "message": error["message"]})
        }
        error => error["data"]["error"].clone(),
    };
    for standing in &standings {
        let client =
            standing.client.offering(json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}));
        let listed = client.request("resources/list", json!({})).await;
        assert_eq!(
            each(&listed["resources"], "uri").contains(&&*uri(&session.id)),
            standing.access > 0
        );

        let read = async |id: &str| {
            failure(client.response("resources/read", json!({"uri": uri(id)})).await)
        };
        standing.check("a resource", "session_history", &session.id, read).await;
        let listen = async |id: &str| {
            let wanted = json!({"notifications": {"resourceSubscriptions": [uri(id)]}});
            let messages = client.stream("subscriptions/listen", wanted).await;
            let mut news = messages.skip_while(|it| {
                std::future::ready(it["method"] == "notifications/subscriptions/acknowledged")
            });
            failure(soon("an update or a refusal", news.next()).await.unwrap())
        };
        standing.check("a subscription", "session_history", &session.id, listen).await;
        let events = async |id: &str| {
            let response = client
                .authorised(Method::GET, &format!("/api/sessions/{id}/events"))
                .send()
                .await
                .unwrap();
            if response.status() == 200 {
                Value::Null
            } else {
                response.json::<Value>().await.unwrap()["error"].take()
            }
        };
        standing.check("the event stream", "session_history", &session.id, events).await;
        for (method, tool) in [("tasks/get", "session_wait"), ("tasks/cancel", "session_cancel")] {
            let ask = async |id: &str| {
                failure(client.response(method, json!({"taskId": format!("{id}/turn_1")})).await)
            };
            standing.check(method, tool, &session.id, ask).await;
        }
    }
}

#[tokio::test]
async fn a_task_is_approved_only_by_those_who_may_approve() {
    let (_host, _model, owned, standings) = team().await;
    let session = owned.client.open(json!({"scratch": true, "approval": "ask"})).await;
    for (with, access) in [("reader", "read"), ("writer", "write")] {
        session.call("session_share", json!({"with": with, "access": access})).await;
    }
    for standing in &standings {
        let client =
            standing.client.offering(json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}));
        let turn = session.prompt(&writing(&["a"])).await;
        let task = format!("{}/{}", session.id, text(&turn["turn_id"]));
        let answers = json!({text(&turn["approval"]["approval_id"]): form_answer(true)});
        client.response("tasks/update", json!({"taskId": task, "inputResponses": answers})).await;
        let is_allowed = standing.expects("session_approve") == "allowed";
        assert_eq!(
            session.wait().await["stop_reason"],
            if is_allowed { "end_turn" } else { "needs_approval" }
        );
        session.call("session_cancel", json!({})).await;
    }
}
