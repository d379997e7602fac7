//! What needs a tool table of the test's own, and so cannot be shown on the binary.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use wharfd_client::daemon::StartedBy;
use wharfd_config::{Config, Home};
use wharfd_host::{Access, Call, Host, Principal, Table, Tool, tools};
use wharfd_protocol::{Request, Result, ToolOutput};
use wharfd_server::Factory;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Nothing {}

impl ToolOutput for Nothing {}

/// Declares a request type for each tool name.
macro_rules! requests {
    ($($tool:literal: $request:ident { $($field:ident)? },)*) => {
        $(#[derive(Serialize, Deserialize, JsonSchema)]
        struct $request { $($field: u32)? }

        impl Request for $request {
            const TOOL: &'static str = $tool;
            type Output = Nothing;
        })*
    };
}

requests! {
    "bad_read": BadRead {},
    "bad_write": BadWrite {},
    "git": SecondGit {},
    "Bad Name": BadName {},
    "sized": Undescribed { size },
    "lonely": Lonely {},
}

fn panicking<R: Request<Output = Nothing>>(access: Access) -> Tool {
    async fn explode<R>(_: Call, _: R) -> Result<Nothing> {
        panic!("a bug")
    }
    Tool::host(access, explode::<R>, "Panics.")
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
    let table = with([panicking::<BadRead>(Access::Read), panicking::<BadWrite>(Access::Manage)]);
    let folder = tempfile::tempdir().unwrap();
    let calls = ["bad_read", "bad_write", "session_list"].map(|tool| (tool, json!({})));
    let texts = call(&factory(&folder, table), Principal::owner(), &calls).await;
    assert!(texts[..2].iter().all(|text| text.contains(r#""code":"internal""#)), "{texts:?}");
    assert_eq!(texts[2], r#"{"sessions":[]}"#);
}

#[tokio::test]
async fn an_invalid_table_stops_the_host_before_it_binds() {
    for (table, fix) in [
        (with([panicking::<SecondGit>(Access::Read)]), "rename one"),
        (with([panicking::<BadName>(Access::Read)]), "a-z"),
        (with([panicking::<Undescribed>(Access::Read)]), "doc comment"),
        (Table::new(vec![panicking::<Lonely>(Access::Read)]), "session_list"),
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
