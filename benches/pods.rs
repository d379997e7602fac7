//! Measures pods and Postgres. `docs/deployment.md` uses these figures to size a cluster.

use std::io::Write;
use std::process::Stdio;

use futures::future::join_all;

use crate::calls::{FILE, LAST_LINE};
use crate::client::{Caller, Http};
use crate::figures::*;
use crate::peers::{self, ANSWER, Peer};
use crate::scale::{resident_kb, write_log};
use crate::support::*;

const STORED: usize = 10_000;
const PODS: usize = 10;

pub async fn run() {
    let data = tempfile::tempdir().unwrap();
    let postgres = Peer::postgres(data.path()).await;
    let (database, model) = (venue::new_database(&postgres.url), peers::model(1));
    let replica = || {
        peers::wharf(&model)
            .env("WHARF_STORE", &database)
            .in_cluster("default")
            .config("templates.box.image = 'localhost/wharf:test'")
    };

    let size = || {
        shell(
            data.path(),
            &format!("psql {database} -Atc 'SELECT pg_database_size(current_database())'"),
        )
        .trim()
        .parse::<f64>()
        .unwrap()
    };
    let (mut hosts, empty) = ([replica().start().await, replica().start().await], size());
    let mut import = hosts[0]
        .setup
        .command(&["import"])
        .into_std()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut logs = Vec::new();
    (0..STORED).for_each(|number| {
        write_log(&mut logs, number, &json!({"kind": "pod", "template": "box"}), 5, 500)
    });
    import.stdin.take().unwrap().write_all(&logs).unwrap();
    assert!(import.wait().unwrap().success());
    println!(
        "A stored session of 15 entries and {} bytes: {:.0} bytes in Postgres",
        logs.len() / STORED,
        (size() - empty) / STORED as f64
    );

    let (mut sessions, before) = (Vec::new(), resident_kb(hosts[0].pid()));
    let [starts] = in_turn(PODS, async |_| {
        time(async { sessions.push(hosts[0].open(json!({"template": "box"})).await) }).await
    })
    .await;
    let pod_kb = shell(
        data.path(),
        "for pid in $(pgrep -f '^wharf (idle|work)'); do cat /proc/$pid/smaps_rollup; done | awk '/^Anonymous/ { kb += $2 } END { printf kb }'",
    );
    println!(
        "session_new in a pod, ms: {starts}. For each, {:.0} kB in the host and {:.0} kB in the pod",
        (resident_kb(hosts[0].pid()) - before) / PODS as f64,
        pod_kb.parse::<f64>().unwrap() * 1.024 / PODS as f64
    );

    let (session, mut client) = (&sessions[0], Http::connect(&hosts[0].client.url()).await);
    session.output(FILE).await;
    let read = json!({"session_id": session.id, "path": "file.rs"});
    let cat = async || {
        assert_has!(
            venue::kubectl(&format!("exec {} -- cat workspace/file.rs", session.pod())),
            LAST_LINE
        )
    };
    let reads = compare(
        51,
        async || time(client.check("read_file", &read, LAST_LINE)).await,
        async || time(cat()).await,
    );
    report("read_file in a pod, ms", "kubectl exec cat", &reads.await);

    let mut clients = join_all(sessions.iter().map(async |it| {
        (Http::connect(&hosts[0].client.url()).await, json!({"session_id": it.id, "text": "Hello"}))
    }))
    .await;
    let mut round = async || {
        time(join_all(
            clients
                .iter_mut()
                .map(|(client, prompt)| client.check("session_prompt", prompt, ANSWER)),
        ))
        .await
    };
    let [rates] = in_turn(31, async |_| PODS as f64 * 1e3 / round().await).await;
    println!("Turns a second in {PODS} pods: {rates}");

    // The first replica's model never answers, so the turn can only end on the second replica.
    let [take_overs] = in_turn(5, async |_| {
        hosts[0] = replica().env("WHARF_BASE_URL", &peers::model(2)).start().await;
        session.by(&hosts[0].client).begin("Hello").await;
        hosts[0].kill().await;
        time(async { assert_eq!(session.by(&hosts[1].client).wait().await["final_text"], ANSWER) })
            .await
    })
    .await;
    println!("From kill -9 to the turn's end on the other replica, ms: {take_overs}");
}
