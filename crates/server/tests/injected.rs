//! What needs a tool table of the test's own, and so cannot be shown on the binary.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use wharfd_client::daemon::StartedBy;
use wharfd_host::{
    Access, Call, Config, Home, Host, Principal, Result, Table, Tool, ToolOutput, tools,
};
use wharfd_server::Factory;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Nothing {}

impl ToolOutput for Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Undescribed {
    _size: u32,
}

async fn explode<I>(_: Call, _: I) -> Result<Nothing> {
    panic!("a bug")
}

fn with(extra: impl IntoIterator<Item = Tool>) -> Table {
    Table::new(tools().into_iter().chain(extra).collect())
}

/// Makes the calls in order on one in-memory connection, and returns the text of each result.
async fn call(factory: &Factory, principal: Principal, calls: &[(&str, Value)]) -> Vec<String> {
    let ((ours, theirs), factory) = (tokio::io::duplex(1 << 16), factory.clone());
    tokio::spawn(async move { factory.serve_injected(principal, theirs).await });
    let (mut stream, mut texts) = (BufReader::new(ours), Vec::new());
    for (id, (name, arguments)) in calls.iter().enumerate() {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({"name": name, "arguments": arguments, "_meta": meta});
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        stream.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        let mut line = String::new();
        stream.read_line(&mut line).await.unwrap();
        let response: Value = line.parse().unwrap();
        texts.push(response["result"]["content"][0]["text"].as_str().unwrap().into());
    }
    texts
}

fn factory(folder: &tempfile::TempDir, table: Table) -> Factory {
    let host = Host::open(Home::at(folder.path()).unwrap(), Config::default(), table, None);
    Factory::new(host.unwrap()).unwrap()
}

#[tokio::test]
async fn a_handler_that_panics_fails_only_its_own_call() {
    let table = with([
        Tool::host("bad_read", Access::Read, explode::<Nothing>, "Panics."),
        Tool::host("bad_write", Access::Manage, explode::<Nothing>, "Panics."),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let calls = ["bad_read", "bad_write", "session_list"].map(|tool| (tool, json!({})));
    let texts = call(&factory(&folder, table), Principal::owner(), &calls).await;
    assert!(texts[..2].iter().all(|text| text.contains(r#""code":"internal""#)), "{texts:?}");
    assert_eq!(texts[2], r#"{"sessions":[]}"#);
}

#[tokio::test]
async fn an_invalid_table_stops_the_host_before_it_binds() {
    let tool = |name| Tool::host(name, Access::Read, explode::<Nothing>, "Panics.");
    for (table, fix) in [
        (with([tool("git")]), "rename one"),
        (with([tool("Bad Name")]), "a-z"),
        (
            with([Tool::host("sized", Access::Read, explode::<Undescribed>, "Sizes.")]),
            "doc comment",
        ),
        (Table::new(vec![tool("lonely")]), "session_list"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut config = Config::default();
        config.port = taken.local_addr().unwrap().port();
        let home = Home::at(folder.path()).unwrap();
        let error =
            wharfd_server::serve(home, config, table, None, StartedBy::User).await.err().unwrap();
        assert!(error.to_string().contains(fix), "{error}");
    }
}
