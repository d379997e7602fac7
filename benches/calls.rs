//! Measures reads, new sessions and turns, and compares them with other MCP servers.

use std::path::Path;
use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::process::Command;

use crate::client::{Caller, Http, Piped};
use crate::figures::*;
use crate::peers::{self, ANSWER, Peer};
use crate::replay::ReadScript;
use crate::support::*;

const CONNECTIONS: usize = 16;
const ROUND: Duration = Duration::from_secs(1);
/// A script that writes `file.rs`, of 4 KiB in 64 lines.
pub const FILE: &str = "for n in $(seq 64); do printf 'let value_%02d = compute(item); // %-30s\\n' $n line-$n; done > file.rs";
pub const LAST_LINE: &str = "line-64";

async fn tole_session(client: &mut Http, folder: &Path) -> String {
    let reply = client.check("tole_session_new", &json!({"cwd": folder}), "session_id").await;
    let after = reply.split_once("session_id").unwrap().1.trim_start_matches(['\\', '"', ':', ' ']);
    after[..after.find(['\\', '"']).unwrap()].into()
}

/// One round of reads on `CONNECTIONS` new connections. Returns the reads per second, and the 99th
/// percentile of their times.
async fn load(url: &str, script: &ReadScript, acknowledges_at_once: bool) -> (f64, f64) {
    let mut clients = join_all((0..CONNECTIONS).map(|_| script.connect(url))).await;
    let start = Instant::now();
    let times = join_all(clients.iter_mut().map(async |client| {
        client.acknowledges_at_once = acknowledges_at_once;
        let mut times = Vec::new();
        while start.elapsed() < ROUND {
            times.push(time(script.read(client, LAST_LINE)).await);
        }
        times
    }));
    let times = Samples(times.await.concat());
    (times.0.len() as f64 / start.elapsed().as_secs_f64(), times.quantile(0.99))
}

pub async fn over_http() {
    let model = peers::model(1);
    let host = peers::wharf(&model).start().await;
    let (wharf, session) = (host.client.url(), host.open_on("repo", FILE).await);
    let arguments = json!({"session_id": session.id, "path": "file.rs"});
    let reply = Http::connect(&wharf).await.check("read_file", &arguments, LAST_LINE).await;
    let tole = Peer::tole(&session.root, &model).await;
    let (sdk, axum) = (Peer::sdk(&session.root).await, Peer::plain_axum(&reply).await);
    let in_tole = tole_session(&mut Http::connect(&tole.url).await, &session.root).await;
    let tole_arguments = json!({"session_id": in_tole, "path": "file.rs"});

    // The peers get Codex's requests, because every peer supports its revision of MCP.
    let [claude_code, codex, opencode] = recordings();
    let cases = [
        ("Wharf", &wharf, ReadScript::recorded(&claude_code, &arguments)),
        ("Wharf", &wharf, ReadScript::recorded(&codex, &arguments)),
        ("Wharf", &wharf, ReadScript::recorded(&opencode, &arguments)),
        ("Wharf", &wharf, ReadScript::minimal(&arguments)),
        ("tole", &tole.url, ReadScript::recorded(&codex, &tole_arguments)),
        ("The TypeScript SDK", &sdk.url, ReadScript::recorded(&codex, &arguments)),
        ("Plain axum", &axum.url, ReadScript::recorded(&codex, &arguments)),
    ];
    for (socket, acknowledges_at_once) in [("an ordinary socket", false), ("TCP_QUICKACK", true)] {
        let mut tails = cases.each_ref().map(|_| Samples::default());
        let rates: [Samples; 7] = in_turn(21, async |which| {
            let (_, url, script) = &cases[which];
            let (rate, tail) = load(url, script, acknowledges_at_once).await;
            tails[which].0.push(tail);
            rate
        })
        .await;
        println!("read_file over HTTP with {socket}:");
        for (((server, _, script), rate), tail) in cases.iter().zip(rates).zip(tails) {
            println!("  {server}, from {}: {rate} reads a second; p99 {tail} ms", script.client);
        }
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
    let (mut wharf, mut tole, new_session) = (
        Http::connect(&host.client.url()).await,
        Http::connect(&peer.url).await,
        json!({"cwd": folder}),
    );
    let new = compare(
        101,
        async || time(wharf.check("session_new", &new_session, "session_id")).await,
        async || time(tole_session(&mut tole, &folder)).await,
    );
    report("session_new, ms", "tole", &new.await);

    // Each server gets its own folder. Otherwise Wharf would checkpoint tole's log files.
    let wharf_prompt = json!({"session_id": host.open_on("own", FILE).await.id, "text": "Hello"});
    let tole_prompt =
        json!({"session_id": tole_session(&mut tole, &folder).await, "text": "Hello"});
    let turns = compare(
        101,
        async || time(wharf.check("session_prompt", &wharf_prompt, ANSWER)).await,
        async || time(tole.check("tole_session_prompt", &tole_prompt, ANSWER)).await,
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
