//! The store in a real Postgres.

use std::process::Stdio;
use std::sync::Mutex;

use futures::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::support::*;
use crate::{installed, output, program, run_again, serve};

pub struct Postgres {
    server: Option<Child>,
    pub port: u16,
    settings: Vec<String>,
    folder: tempfile::TempDir,
}

impl Postgres {
    pub async fn start(settings: &[String]) -> Self {
        let (port, folder) = (free_address().port(), tempfile::tempdir().unwrap());
        let mut postgres = Self { server: None, port, settings: settings.into(), folder };
        postgres.revive().await;
        postgres
    }

    /// Starts a standby, without which this server then commits nothing.
    pub async fn synchronous_standby(&self) -> Self {
        let (port, folder) = (free_address().port(), tempfile::tempdir().unwrap());
        let mut backup = Command::new(installed("cluster/bin/pg_basebackup"));
        backup.args([
            "--dbname",
            &self.url(),
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            "--pgdata",
        ]);
        output(backup.arg(folder.path())).await;
        shell(folder.path(), "chmod 700 .");
        let mut standby = Self { server: None, port, settings: Vec::new(), folder };
        standby.revive().await;
        self.query("ALTER SYSTEM SET synchronous_standby_names = '*'");
        self.query("SELECT pg_reload_conf()");
        let state = "SELECT sync_state FROM pg_stat_replication";
        until("the standby to follow", async || self.query(state) == "sync\n").await;
        standby
    }

    pub fn query(&self, sql: &str) -> String {
        venue::query(&format!("{}/postgres", self.url()), sql)
    }

    pub async fn revive(&mut self) {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/postgres"));
        command.arg(self.folder.path()).arg(self.port.to_string()).args(&self.settings);
        self.server = Some(serve(&mut command, "ready to accept").await.0);
    }

    pub async fn kill(&mut self) {
        self.quit().unwrap().wait().await.unwrap();
    }

    /// Stops Postgres without a Postgres checkpoint, as a crash would.
    fn quit(&mut self) -> Option<Child> {
        let server = self.server.take()?;
        kill_process(Pid::from_raw(server.id()?.cast_signed())?, Signal::QUIT).ok().map(|()| server)
    }

    fn url(&self) -> String {
        format!("postgres://wharf@127.0.0.1:{}", self.port)
    }

    pub fn database(&self) -> String {
        venue::new_database(&self.url())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.quit();
    }
}

pub fn replica(database: &str) -> Setup {
    Setup::new().env("WHARF_STORE", database).env("WHARF_TOKEN", "shared-by-all-replicas")
}

/// Runs `sql` in a transaction that stays open until the returned process is dropped.
pub async fn open_transaction(database: &str, sql: &str) -> Child {
    let mut psql = Command::new(installed("cluster/bin/psql"));
    psql.args([database, "-XqAt", "--set=ON_ERROR_STOP=1", "--output=/dev/null"])
        .kill_on_drop(true);
    let mut psql = psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let script = format!("BEGIN; {sql};\n\\echo done\n");
    psql.stdin.as_mut().unwrap().write_all(script.as_bytes()).await.unwrap();
    soon(sql, psql.stdout.as_mut().unwrap().read_u8()).await.unwrap();
    psql
}

#[tokio::test]
async fn the_store_contract_holds() {
    let postgres = Postgres::start(&[]).await;
    let suites = [
        "approvals::",
        "checks::a_check_is",
        "checks::until::a_failure",
        "clones::",
        "elicitation::",
        "matrix::",
        "progress::",
        "quotas::",
        "recovery::",
        "resources::",
        "rest::",
        "roles::",
        "sessions::",
        "stale_writes::",
        "tasks::",
        "tokens::",
        "turns::",
        "web::the_overview",
    ];
    // These tests read the file store's files directly.
    let left_out = [
        "a_share_lasts_until",
        "a_call_whose_outcome_is_unknown",
        "from_every_step_boundary",
        "only_a_real_folder_apart",
    ];
    run_again((venue::POSTGRES, &postgres.url()), &suites, &left_out).await;
}

#[tokio::test]
async fn the_soak_passes() {
    let postgres = Postgres::start(&[]).await;
    print!("{}", run_again((venue::POSTGRES, &postgres.url()), &["soak::"], &[]).await);
}

#[tokio::test]
async fn a_notification_is_sent_by_one_replica_and_by_another_if_that_one_dies() {
    let (postgres, model) = (Postgres::start(&[]).await, Model::start(Wire::Chat).await);
    let (database, receiver) = (postgres.database(), Webhooks::answering(Some(200)).await);
    let start = || replica(&database).model(&model).config(&receiver.table()).start();
    let (mut first, _second) = (start().await, start().await);
    let session = first.scratch().await;
    session.prompt("one").await;
    until("the record of it", async || session.entries("notified").await.len() == 1).await;
    receiver.answer(500);
    let turn = session.prompt("two").await;
    receiver.at_least(2).await;
    first.kill().await;
    receiver.answer(200);
    let taken =
        || Vec::from_iter(receiver.received().into_iter().filter(|it| it["answered"] == 200));
    until("the other replica", async || taken().len() == 2).await;
    assert_eq!(taken()[1]["data"]["turn_id"], turn["turn_id"]);
}

#[tokio::test]
async fn a_restart_under_load_fails_calls_as_unavailable_and_loses_nothing() {
    let (mut postgres, model) = (Postgres::start(&[]).await, Model::start(Wire::Chat).await);
    let host = replica(&postgres.database()).model(&model).start().await;
    let (sessions, thinking) =
        (join_all((0..4).map(|_| host.scratch())).await, host.scratch().await);
    let mut gate = Gate::new(&thinking.root);
    thinking.begin(&running(&format!("{}; echo ran >> runs", Gate::WAIT))).await;
    gate.reached().await;

    let (acknowledged, refusals) = (Mutex::new(Vec::new()), Mutex::new(0));
    let load = join_all(sessions.iter().map(async |session| {
        for path in (0..).map(|number| format!("file-{number}")) {
            let (status, body) = session
                .client
                .rest(
                    &format!("POST /api/sessions/{}/tools/write_file", session.id),
                    json!({"path": path, "content": ""}),
                )
                .await;
            if status == 200 {
                acknowledged.lock().unwrap().push((session.id.clone(), path));
            } else {
                assert_eq!(body["error"]["code"], "unavailable", "{body}");
                *refusals.lock().unwrap() += 1;
            }
        }
    }));
    let more_succeed = async || {
        let enough = acknowledged.lock().unwrap().len() + 20;
        until("calls to succeed", async || acknowledged.lock().unwrap().len() > enough).await;
    };
    let outage = async {
        more_succeed().await;
        postgres.kill().await;
        gate.open().await;
        until("calls to fail", async || {
            *refusals.lock().unwrap() > 20 && host.client.probe("/readyz").await == 503
        })
        .await;
        postgres.revive().await;
        more_succeed().await;
    };
    tokio::select! { _ = load => unreachable!(), () = outage => {} }

    host.client.until_ready().await;
    until("the turn to end", async || {
        thinking.result("session_wait", json!({})).await["structuredContent"]["stop_reason"]
            == "end_turn"
    })
    .await;
    assert_eq!(thinking.file("runs"), "ran\n");
    for session in sessions {
        let history = session.history().await;
        let finished = list(&history).iter().filter_map(|entry| entry["started"].as_u64());
        let logged: Vec<_> =
            finished.map(|seq| &history[seq as usize - 1]["arguments"]["path"]).collect();
        for (_, path) in acknowledged.lock().unwrap().iter().filter(|(id, _)| *id == session.id) {
            assert!(
                logged.contains(&&json!(path)),
                "{path} was acknowledged and is not in the log"
            );
        }
    }
}

#[tokio::test]
async fn a_folder_is_worked_in_only_by_its_own_replica_and_read_by_any() {
    let postgres = Postgres::start(&[]).await;
    let database = postgres.database();
    let (first, second) = tokio::join!(replica(&database).start(), replica(&database).start());
    let ana = first.principal(&["ana"]).await;
    let session = ana.open(json!({"scratch": true, "name": "api"})).await;
    session.write("a", "nul \0 and all").await;
    let there = session.by(&second.client);
    assert_eq!(there.history().await, session.history().await);
    assert_has!(there.fails("list_files", json!({}), "unavailable").await, "another replica");
    second.fails("session_status", json!({"session_id": "a\0b"}), "session_not_found").await;

    there.call("session_close", json!({"delete": true})).await;
    session.fails("session_status", json!({}), "session_not_found").await;
    second.setup.stdout(&["token", "revoke", "ana"]).await;
    assert_eq!(ana.rest("GET /api/sessions", Value::Null).await.0, 401);
}

#[tokio::test]
async fn tls_is_verified_and_a_failure_keeps_the_password_to_itself() {
    let keys = tempfile::tempdir().unwrap();
    for make in [
        "-keyout ca.key -out ca.crt -subj /CN=ca",
        "-keyout key -out crt -subj /CN=db -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false",
    ] {
        output(
            program("openssl")
                .args("req -x509 -newkey rsa:2048 -nodes".split(' '))
                .args(make.split(' '))
                .current_dir(&keys),
        )
        .await;
    }
    let keys = keys.path().display();
    let postgres = Postgres::start(&[
        "--ssl=on".into(),
        format!("--ssl_cert_file={keys}/crt"),
        format!("--ssl_key_file={keys}/key"),
    ])
    .await;
    let database = postgres.database();
    let secured = database.replace("wharf@", "wharf:hunter2@") + "?sslmode=verify-full";

    let printed = replica(&secured).refusal().await;
    assert!(printed.contains("UnknownIssuer") && !printed.contains("hunter2"), "{printed}");
    let host = replica(&format!("{secured}&sslrootcert={keys}/ca.crt")).start().await;
    host.scratch().await;
    let encrypted = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'wharf'";
    assert_eq!(venue::query(&database, encrypted), "t\n");
}

#[tokio::test]
async fn sessions_move_to_postgres_and_back_unchanged() {
    let (postgres, (mut host, model)) =
        (Postgres::start(&[]).await, Host::with_model(Wire::Chat).await);
    let ana = host.principal(&["ana"]).await;
    let session = ana.open(json!({"scratch": true, "env": ["KEY=secret"]})).await;
    let prompt = json!({"text": "Remember this", "idempotency_key": "first"});
    let (turn, history) =
        (session.call("session_prompt", prompt.clone()).await, session.history().await);
    host.terminate().await;
    let (exported, database) =
        (host.setup.stdout(&["export", "--secrets"]).await, postgres.database());
    assert_eq!(
        host.setup.cli(&["import", "--tokens", "--store", &database], exported.as_bytes()).await.0,
        0
    );
    assert_eq!(host.setup.stdout(&["export", "--secrets", "--store", &database]).await, exported);

    host.setup.folder("home", "rm -r sessions credentials index.db*");
    let moved = host.setup.env("WHARF_STORE", &database).start().await;
    ana.move_to(&moved.client.url());
    assert_eq!(session.history().await, history);
    assert_eq!(session.call("session_prompt", prompt).await, turn);
    assert_eq!(session.output("echo $KEY").await, "secret\n");
    session.prompt("And now?").await;
    assert_eq!(model.last().dialogue()[0], "Remember this");
}
