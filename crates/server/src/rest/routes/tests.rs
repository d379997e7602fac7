use std::sync::LazyLock;

use super::*;

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(wharfd_host::tools()));

/// Splits a path as the router does.
fn parameters(path: &str) -> PathParameters {
    let (session, action, tool) = match path.split('/').skip(2).collect::<Vec<_>>()[..] {
        ["sessions"] => (None, None, None),
        ["sessions", id] => (Some(id), None, None),
        ["sessions", id, action] => (Some(id), Some(action), None),
        ["sessions", id, "tools", tool] => (Some(id), None, Some(tool)),
        ["tools", tool] => (None, None, Some(tool)),
        _ => panic!("{path} matches no route"),
    };
    let [session, action, tool] = [session, action, tool].map(|part| part.map(str::to_owned));
    PathParameters { session, action, tool }
}

#[test]
fn a_method_and_a_path_name_a_tool() {
    for (method, path, tool) in [
        (Method::GET, "/api/sessions", "session_list"),
        (Method::POST, "/api/sessions", "session_new"),
        (Method::GET, "/api/sessions/a", "session_status"),
        (Method::DELETE, "/api/sessions/a", "session_close"),
        (Method::POST, "/api/sessions/a/prompt", "session_prompt"),
        (Method::GET, "/api/sessions/a/tools/read_file", "read_file"),
        (Method::POST, "/api/tools/host_whoami", "host_whoami"),
        // The host reports an unknown tool.
        (Method::GET, "/api/sessions/a/dance", "session_dance"),
    ] {
        assert_eq!(parameters(path).tool(&method, &TABLE).as_deref(), Some(tool), "{path}");
    }
}

#[test]
fn only_a_tool_that_reads_takes_get() {
    for (path, allowed) in [
        ("/api/sessions", "GET, POST"),
        ("/api/sessions/a", "GET, DELETE"),
        ("/api/sessions/a/wait", "GET, POST"),
        ("/api/sessions/a/prompt", "POST"),
        ("/api/sessions/a/tools/run_command", "POST"),
        ("/api/tools/session_close", "POST"),
        ("/api/tools/terminal_type", "POST"),
    ] {
        assert_eq!(parameters(path).allowed_methods(&TABLE), allowed, "{path}");
        assert_eq!(parameters(path).tool(&Method::PUT, &TABLE), None, "{path}");
    }
}

#[test]
fn every_documented_route_leads_to_its_tool() {
    for Route { method, path, tool } in documented(&TABLE) {
        let parameters = parameters(&path);
        assert_eq!(parameters.tool(&method, &TABLE).as_deref(), Some(tool.name), "{path}");
        assert_eq!(parameters.session.is_some(), tool.scope != Scope::Host, "{path}");
    }
}

#[test]
fn only_the_tools_that_create_a_session_answer_201() {
    let names = TABLE.tools().map(|tool| tool.name);
    let created: Vec<_> = names.filter(|name| success_status(name) == 201).collect();
    assert_eq!(created, ["session_new", "session_fork"]);
}
