//! Reads, new sessions and turns, beside other MCP servers.

use std::path::Path;
use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::process::Command;

use crate::client::{Caller, Http, Piped};
use crate::figures::*;
use crate::peers::{self, ANSWER, Peer};
use crate::support::*;

const CONNECTIONS: usize = 16;
const ROUND: Duration = Duration::from_secs(1);
/// 4 KiB in 64 lines.
pub const FILE: &str = "for n in $(seq 64); do printf 'let value_%02d = compute(item); // %-30s\\n' $n line-$n; done > file.rs";
pub const LAST_LINE: &str = "line-64";

async fn tole_session(client: &mut Http, folder: &Path) -> String {
    let reply = client.check("tole_session_new", &json!({"cwd": folder}), "session_id").await;
    let after = reply.split_once("session_id").unwrap().1.trim_start_matches(['\\', '"', ':', ' ']);
    after[..after.find(['\\', '"']).unwrap()].into()
}

/// Calls a second, and the 99th percentile of their times.
async fn load(clients: &mut [Http], arguments: &Value) -> (f64, f64) {
    let start = Instant::now();
    let times = join_all(clients.iter_mut().map(async |client| {
        let mut times = Vec::new();
        while start.elapsed() < ROUND {
            times.push(time(client.check("read_file", arguments, LAST_LINE)).await);
        }
        times
    }));
    let times = Samples(times.await.concat());
    (times.0.len() as f64 / start.elapsed().as_secs_f64(), times.quantile(0.99))
}

pub async fn over_http() {
    let model = peers::model(1);
    let host = peers::wharf(&model).start().await;
    let session = host.open_on("repo", FILE).await;
    let own = json!({"session_id": session.id, "path": "file.rs"});
    let reply = Http::connect(&host.client.url()).await.check("read_file", &own, LAST_LINE).await;
    let (tole, sdk, limit) = (
        Peer::tole(&session.root, &model).await,
        Peer::sdk(&session.root).await,
        Peer::limit(&reply).await,
    );
    let toles = json!({"session_id": tole_session(&mut Http::connect(&tole.url).await, &session.root).await, "path": "file.rs"});

    let servers =
        [(&host.client.url(), &own), (&tole.url, &toles), (&sdk.url, &own), (&limit.url, &own)];
    for (client, acknowledges_at_once) in [("an ordinary client", false), ("TCP_QUICKACK", true)] {
        let mut tails = servers.map(|_| Samples::default());
        let [wharf, tole, sdk, limit] = in_turn(21, async |which| {
            let (url, arguments) = servers[which];
            let mut clients = join_all((0..CONNECTIONS).map(|_| Http::connect(url))).await;
            clients
                .iter_mut()
                .for_each(|client| client.acknowledges_at_once = acknowledges_at_once);
            let (rate, tail) = load(&mut clients, arguments).await;
            tails[which].0.push(tail);
            rate
        })
        .await;
        for (name, rate) in [("tole", tole), ("the TypeScript SDK", sdk), ("plain axum", limit)] {
            report(
                &format!("read_file over HTTP from {client}, calls a second"),
                name,
                &[wharf.clone(), rate],
            );
        }
        report("Its p99, ms", "tole", &[tails[0].clone(), tails[1].clone()]);
    }
}

pub async fn over_stdio() {
    let host = Host::start().await;
    let session = host.open_on("repo", FILE).await;
    let official =
        peers::installed("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
    let mut servers = [
        (
            Piped::start(&mut host.setup.command(&["mcp"])).await,
            "read_file",
            json!({"session_id": session.id, "path": "file.rs"}),
        ),
        (
            Piped::start(Command::new("node").arg(official).arg(&session.root)).await,
            "read_text_file",
            json!({"path": session.root.join("file.rs")}),
        ),
    ];
    let times = in_turn(15, async |which| {
        let (server, tool, arguments) = &mut servers[which];
        let [times] =
            in_turn(500, async |_| time(server.check(tool, arguments, LAST_LINE)).await).await;
        times.median()
    });
    report("read_file on stdio, ms", "the official filesystem server", &times.await);
}

pub async fn sessions_and_turns() {
    let model = peers::model(1);
    let host = peers::wharf(&model).start().await;
    let folder = host.setup.folder("repo", FILE);
    let peer = Peer::tole(&folder, &model).await;
    let (mut wharf, mut tole, place) = (
        Http::connect(&host.client.url()).await,
        Http::connect(&peer.url).await,
        json!({"cwd": folder}),
    );
    let new = compare(
        101,
        async || time(wharf.check("session_new", &place, "session_id")).await,
        async || time(tole_session(&mut tole, &folder)).await,
    );
    report("session_new, ms", "tole", &new.await);

    // A folder each, or tole's logs would be changes to Wharf's workspace.
    let own = json!({"session_id": host.open_on("own", FILE).await.id, "text": "Hello"});
    let toles = json!({"session_id": tole_session(&mut tole, &folder).await, "text": "Hello"});
    let turns = compare(
        101,
        async || time(wharf.check("session_prompt", &own, ANSWER)).await,
        async || time(tole.check("tole_session_prompt", &toles, ANSWER)).await,
    );
    report("A turn, ms", "tole", &turns.await);
}

pub async fn turns_in_flight() {
    const TURNS: usize = 1000;
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
    let host = peers::wharf(&peers::model(TURNS)).start().await;
    let mut callers = Vec::new();
    for _ in 0..TURNS {
        let prompt = json!({"session_id": host.scratch().await.id, "text": "Hello"});
        callers.push((Http::connect(&host.client.url()).await, prompt));
    }
    let all = join_all(
        callers.iter_mut().map(|(client, prompt)| client.check("session_prompt", prompt, ANSWER)),
    );
    println!(
        "{TURNS} turns at the model at once, with no error: {:.0} ms, and at most {} MiB",
        time(all).await,
        host.memory("VmHWM")
    );
}
