//! Measures the cost of many sessions, of a long log and of abandoned clients.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncReadExt;

use crate::client::{Caller, Http};
use crate::figures::*;
use crate::peers::{self, ANSWER, Peer};
use crate::support::*;

const AT: &str = "2026-01-01T00:00:00Z";

/// Writes a session's log to `out`: `turns` turns whose replies have `bytes` bytes, with a
/// compaction after every ten turns.
pub fn write_log(
    out: &mut impl Write,
    number: usize,
    workspace: &Value,
    turns: usize,
    bytes: usize,
) {
    let id = format!("s_{number:016x}");
    let header = json!({"wharf_log": 1, "session_id": id, "name": format!("session-{number}"), "owner": "owner", "created_at": AT, "workspace": workspace});
    writeln!(out, "{header}").unwrap();
    let (mut seq, usage, text) =
        (0, json!({"input_tokens": 1, "output_tokens": 1}), "word ".repeat(bytes / 5));
    for turn in 0..turns {
        let first = seq + 1;
        let entries = [
            Some(json!({"type": "turn_started", "by": "owner", "text": "Go on"})),
            (turn % 10 == 0 && turn > 0).then(|| json!({"type": "compacted", "summary": "So far.", "keep_from": first, "usage": usage})),
            Some(json!({"type": "reply", "saw": first, "provider": "openai", "model": "instant", "parts": [{"type": "text", "text": text}], "finish": "complete", "usage": usage})),
            Some(json!({"type": "turn_ended", "stop_reason": "end_turn", "final_text": text, "usage": usage})),
        ];
        for fields in entries.into_iter().flatten() {
            seq += 1;
            writeln!(
                out,
                r#"{{"seq":{seq},"at":"{AT}","turn_id":"turn_{first}",{}"#,
                &fields.to_string()[1..]
            )
            .unwrap();
        }
    }
}

/// Starts a host on logs from [`write_log`] that an earlier host has indexed.
async fn host_with(model: &str, sessions: usize, turns: usize, bytes: usize) -> Host {
    let setup = peers::wharf(model);
    let workspace = json!({"kind": "folder", "path": setup.folder("repo", "")});
    let folder = setup.folder("home/sessions", "");
    for number in 0..sessions {
        let mut file =
            BufWriter::new(File::create(folder.join(format!("s_{number:016x}.jsonl"))).unwrap());
        write_log(&mut file, number, &workspace, turns, bytes);
    }
    shell(&folder, "sync -f .");
    println!("Indexing {sessions} logs: {:.0} ms", index(&setup).await);
    setup.start().await
}

/// Times a first host's start, which may take longer than `Setup::start` waits, and stops that host.
async fn index(setup: &Setup) -> f64 {
    let mut host = setup.command(&["serve", "--port", "0"]).stdout(Stdio::piped()).spawn().unwrap();
    let greeting = host.stdout.as_mut().unwrap().read_u8();
    let taken = time(async { greeting.await.expect("the host did not start") }).await;
    kill_process(Pid::from_raw(host.id().unwrap().cast_signed()).unwrap(), Signal::TERM).unwrap();
    assert!(host.wait().await.unwrap().success());
    taken
}

async fn restart(host: &mut Host) -> f64 {
    host.terminate().await;
    time(host.revive()).await
}

async fn connect(hosts: &[Host; 2]) -> [Http; 2] {
    [Http::connect(&hosts[0].client.url()).await, Http::connect(&hosts[1].client.url()).await]
}

/// Compares a host that has 1,000,000 sessions with one that has 100, and returns a client of each.
async fn start_and_list(hosts: &mut [Host; 2]) -> [Http; 2] {
    report(
        "Start-up with 1,000,000 sessions, ms",
        "with 100",
        &in_turn(21, async |which| restart(&mut hosts[which]).await).await,
    );
    let mut clients = connect(hosts).await;
    let page = in_turn(201, async |which| {
        time(clients[which].check("session_list", &json!({}), "session-")).await
    });
    report("A page of session_list, ms", "with 100", &page.await);
    let overview = in_turn(11, async |which| {
        time(clients[which].check("host_overview", &json!({}), "session-")).await
    });
    report("The dashboard's list with its counts, ms", "with 100", &overview.await);
    clients
}

/// Starts a host on a new database. Only its first session has a log, and the others are copies of that one's row.
async fn host_on_postgres(postgres: &Peer, sessions: usize) -> Host {
    let database = venue::new_database(&postgres.url);
    let host = peers::wharf(&peers::model(1)).env("WHARF_STORE", &database).start().await;
    host.open(json!({"scratch": true, "name": "session-0"})).await;
    let copy = format!(
        "INSERT INTO wharf.sessions (id, name, owner, place, home, words, secrets, summary, updated_at)
         SELECT 's_' || lpad(to_hex(n), 16, '0'), 'session-' || n, owner, place, home, words, secrets, summary, updated_at + n
         FROM wharf.sessions, generate_series(2, {sessions}) AS n"
    );
    venue::query(&database, &copy);
    venue::query(&database, "VACUUM ANALYZE");
    host
}

pub async fn sessions_on_postgres() {
    let data = tempfile::tempdir().unwrap();
    let postgres = Peer::postgres(data.path()).await;
    let mut hosts =
        [host_on_postgres(&postgres, 1_000_000).await, host_on_postgres(&postgres, 100).await];
    println!("On Postgres:");
    start_and_list(&mut hosts).await;
}

pub async fn sessions() {
    let (model, counts) = (peers::model(1), [1_000_000, 100]);
    let mut hosts =
        [host_with(&model, counts[0], 1, 100).await, host_with(&model, counts[1], 1, 100).await];
    let mut clients = start_and_list(&mut hosts).await;
    let mut unloaded = 0..;
    let first_call = in_turn(100, async |which| {
        let number = unloaded.next().unwrap() / 2 * counts[which] / 100;
        time(clients[which].check(
            "session_status",
            &json!({"session_id": format!("session-{number}")}),
            "end_turn",
        ))
        .await
    });
    report("A session's first call, ms", "with 100", &first_call.await);
    for number in 0..10_000 {
        clients[0]
            .check(
                "session_status",
                &json!({"session_id": format!("session-{number}")}),
                "end_turn",
            )
            .await;
    }
    println!("The host, after calls to 10,000 of them: at most {} MiB", hosts[0].memory("VmHWM"));
    hosts[0].kill().await;
    println!("Start-up after kill -9: {:.0} ms", time(hosts[0].revive()).await);
}

pub async fn long_log() {
    let model = peers::model(1);
    let mut hosts =
        [host_with(&model, 1, 50_010, 10_000).await, host_with(&model, 1, 10, 10_000).await];
    let named = json!({"session_id": "session-0"});
    let cold = in_turn(11, async |which| {
        restart(&mut hosts[which]).await;
        let mut client = Http::connect(&hosts[which].client.url()).await;
        time(client.check("session_status", &named, "end_turn")).await
    });
    report("The first status of a 1 GB log, ms", "of 200 kB", &cold.await);
    let mut clients = connect(&hosts).await;
    let newest = in_turn(201, async |which| {
        let count = hosts[which].call("session_status", named.clone()).await["entry_count"]
            .as_u64()
            .unwrap();
        time(clients[which].check(
            "session_history",
            &json!({"session_id": "session-0", "after": count - 3}),
            "turn_ended",
        ))
        .await
    });
    report("Its newest history, ms", "of 200 kB", &newest.await);
    let prompt = json!({"session_id": "session-0", "text": "Hello"});
    let turn = in_turn(21, async |which| {
        // Without a restart the conversation would be cached, and the log would not be read.
        restart(&mut hosts[which]).await;
        let mut client = Http::connect(&hosts[which].client.url()).await;
        time(client.check("session_prompt", &prompt, ANSWER)).await
    });
    report("Its first turn after a start, ms", "of 200 kB", &turn.await);
}

pub async fn handshakes() {
    for mode in ["stateless", "stateful"] {
        let host = peers::wharf(&peers::model(1)).flags(&["--mcp-mode", mode]).start().await;
        let mut resident = Vec::new();
        for count in [100, 10_000, 10_000] {
            for _ in 0..count {
                Http::connect(&host.client.url()).await;
            }
            resident.push(resident_kb(host.pid()));
        }
        let each = |after: usize| (resident[after] - resident[after - 1]) / 10_000.0;
        println!(
            "10,000 abandoned handshakes, {mode}: {:.2} kB each, and the next 10,000 {:.2}",
            each(1),
            each(2)
        );
    }
}

pub fn resident_kb(pid: impl std::fmt::Display) -> f64 {
    shell("/".as_ref(), &format!("awk '/VmRSS/ {{ printf $2 }}' /proc/{pid}/status"))
        .parse::<f64>()
        .unwrap()
        * 1.024
}
