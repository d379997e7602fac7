//! Postgres becomes unreachable at a chosen moment of a turn, or has locks that are never released.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::postgres::{Postgres, open_transaction, replica};
use crate::support::*;

/// When the proxy cuts every connection, relative to the transaction that writes an entry.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Cut {
    BeforeTheWrite,
    BeforeTheCommitIsAnswered,
    AfterTheCommit,
}

#[derive(Default)]
struct Plan {
    /// Text that identifies the entry at which to cut the connections. It triggers only once.
    next: Option<(&'static str, Cut)>,
    is_down: bool,
}

/// A TCP proxy in front of a database.
struct Proxy {
    url: String,
    plan: Arc<watch::Sender<Plan>>,
    _tasks: JoinSet<()>,
}

impl Proxy {
    async fn start(database: &str) -> Self {
        let server = database.split(['@', '/']).nth(3).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = database.replace(server, &listener.local_addr().unwrap().to_string());
        let (server, plan) = (server.parse().unwrap(), Arc::new(watch::Sender::default()));
        let (mut tasks, shared) = (JoinSet::new(), plan.clone());
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(forward(client, server, shared.clone()));
            }
        });
        Self { url, plan, _tasks: tasks }
    }
}

async fn forward(
    mut client: TcpStream,
    server: SocketAddr,
    plan: Arc<watch::Sender<Plan>>,
) -> std::io::Result<()> {
    let (mut server, mut changes) = (TcpStream::connect(server).await?, plan.subscribe());
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut asked, mut answer) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut cut, mut is_committing) = (None, false);
    let go_down = || plan.send_modify(|plan| plan.is_down = true);
    loop {
        tokio::select! {
            biased;
            () = async { drop(changes.wait_for(|plan| plan.is_down).await) } => return Ok(()),
            count = client.read(&mut asked) => {
                let asked = &asked[..count?];
                let text = String::from_utf8_lossy(asked);
                plan.send_if_modified(|plan| {
                    let due = plan.next.take_if(|(entry, _)| text.contains(*entry));
                    cut = cut.or(due.map(|(_, cut)| cut));
                    false
                });
                if cut == Some(Cut::BeforeTheWrite) {
                    go_down();
                    return Ok(());
                } else if asked.is_empty() {
                    return Ok(());
                }
                is_committing = cut.is_some() && text.contains("COMMIT");
                server.write_all(asked).await?;
            }
            count = server.read(&mut answer) => {
                let answer = &answer[..count?];
                if is_committing {
                    go_down();
                }
                if answer.is_empty() || (is_committing && cut != Some(Cut::AfterTheCommit)) {
                    return Ok(());
                }
                client.write_all(answer).await?;
            }
        }
    }
}

#[tokio::test]
async fn a_turn_waits_out_an_outage_at_any_step_of_a_call_and_runs_it_once() {
    let (postgres, model) = (Postgres::start(&[]).await, Model::start(Wire::Chat).await);
    let proxy = Proxy::start(&postgres.database()).await;
    let host = replica(&proxy.url).model(&model).start().await;
    let (intent, first_checkpoint, own_checkpoint) =
        (r#""type":"tool_started""#, r#""own":false"#, r#""own":true"#);
    let command = json!(["run_command", {"command": "echo ran >> made"}]);
    let git = json!(["git", {"args": ["config", "--file", "made", "--add", "has.run", "ran"]}]);
    let write = json!(["write_file", {"path": "made", "content": "ran\n"}]);
    let terminal = json!(["terminal_open", {"command": "echo ran >> made"}]);
    for (call, entry, cut) in [
        (&command, intent, Cut::AfterTheCommit),
        (&git, intent, Cut::AfterTheCommit),
        (&terminal, intent, Cut::AfterTheCommit),
        (&write, intent, Cut::AfterTheCommit),
        (&command, intent, Cut::BeforeTheCommitIsAnswered),
        (&command, first_checkpoint, Cut::BeforeTheWrite),
        (&command, own_checkpoint, Cut::BeforeTheWrite),
        (&command, own_checkpoint, Cut::BeforeTheCommitIsAnswered),
        (&write, own_checkpoint, Cut::BeforeTheWrite),
    ] {
        let (session, case) = (host.scratch().await, format!("{call}, {cut:?} of {entry}"));
        proxy.plan.send_modify(|plan| plan.next = Some((entry, cut)));
        let prompt = json!({"text": script(json!([[call]])), "wait_seconds": 100});
        assert_has!(session.fails("session_prompt", prompt, "unavailable").await, "turn is held");
        proxy.plan.send_modify(|plan| plan.is_down = false);

        let ended = async || {
            let waited = session.result("session_wait", json!({})).await;
            waited["structuredContent"]["stop_reason"] == "end_turn"
        };
        until("the turn to end", ended).await;
        let finished = session.entries("tool_finished").await;
        assert_eq!(finished.len(), 1, "{case}");
        assert!(!finished[0].to_string().contains("unavailable"), "{case}: {}", finished[0]);
        // A terminal's command keeps running after its call returns, so its change may come after
        // the turn ends.
        if *call == terminal {
            let made = || std::fs::read(session.root.join("made")).unwrap_or_default();
            until("the terminal to write", async || !made().is_empty()).await;
        } else {
            let diff = session.call("session_diff", json!({})).await;
            assert_eq!(each(&diff["files"], "path"), ["made"], "{case}");
        }
        assert_eq!(session.file("made").matches("ran").count(), 1, "{case}");
    }
}

#[tokio::test]
async fn a_row_lock_that_is_never_released_fails_the_call_and_leaves_no_waiter_behind() {
    let postgres = Postgres::start(&[]).await;
    let database = postgres.database();
    let host = replica(&database).start().await;
    let (locked, other) = (host.scratch().await, host.scratch().await);
    let lock = format!("SELECT FROM wharf.sessions WHERE id = '{}' FOR UPDATE", locked.id);
    let mut holder = open_transaction(&database, &lock).await;

    let write = json!({"path": "a", "content": ""});
    assert_has!(locked.fails("write_file", write, "unavailable").await, "has not released a lock");
    other.write("b", "").await;
    assert!(!locked.root.join("a").exists());
    let waiters = "SELECT count(*) FROM pg_locks WHERE NOT granted";
    assert_eq!(venue::query(&database, waiters), "0\n");

    holder.kill().await.unwrap();
    locked.write("a", "").await;
}

#[tokio::test]
async fn turns_go_on_with_nothing_lost_when_a_standby_takes_over() {
    let (mut primary, model) = (Postgres::start(&[]).await, Model::start(Wire::Chat).await);
    let (database, standby) = (primary.database(), primary.synchronous_standby().await);
    let both = format!(":{},127.0.0.1:{}/", primary.port, standby.port);
    let url = database.replace(&format!(":{}/", primary.port), &both)
        + "?target_session_attrs=read-write";
    let start = || replica(&url).model(&model).start();
    let (host, other) = (start().await, start().await);

    // One turn is in a command, one is waiting for its model, and one for approval.
    let (working, thinking, asking) =
        (host.scratch().await, host.scratch().await, host.asking().await);
    let mut gate = Gate::new(&working.root);
    working.begin(&running(&format!("{}; echo ran >> runs", Gate::WAIT))).await;
    gate.reached().await;
    let asked = asking.prompt(&running("echo ran >> runs")).await;
    let answer = model.hold();
    thinking.begin(&running("echo ran >> runs")).await;
    model.request(3).await;
    let sessions = [&working, &thinking, &asking];
    let shown = futures::future::join_all(sessions.map(Session::history)).await;

    primary.kill().await;
    gate.open().await;
    assert!(answer.send(Answer::Scripted).is_ok());
    until("the host to notice", async || host.client.probe("/readyz").await == 503).await;
    assert_eq!(standby.query("SELECT pg_promote()"), "t\n");
    tokio::join!(host.client.until_ready(), other.client.until_ready());

    asking.approve(&asked, true).await;
    for (session, shown) in sessions.into_iter().zip(shown) {
        let session = session.by(&other.client);
        assert_eq!(session.wait().await["stop_reason"], "end_turn");
        assert_eq!(session.file("runs"), "ran\n");
        assert_eq!(session.entries("tool_finished").await.len(), 1);
        assert!(list(&session.history().await).starts_with(list(&shown)));
    }
}
