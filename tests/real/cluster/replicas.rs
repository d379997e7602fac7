//! Two hosts on one Postgres and one cluster, behind nginx.

mod files;
mod locks;

use futures::StreamExt;
use futures::future::join_all;
use rustix::process::{Signal, kill_process};

use super::{TEMPLATE, namespace};
use crate::postgres::{Postgres, replica};
use crate::support::*;

struct Pair {
    hosts: [Host; 2],
    /// A session whose calls go to the two hosts alternately.
    session: Session,
    model: Model,
    database: String,
    postgres: Postgres,
    _nginx: tokio::process::Child,
}

impl Pair {
    async fn start(name: &str, approval: &str) -> Self {
        Self::with_config(name, approval, "").await
    }

    async fn with_config(name: &str, approval: &str, config: &str) -> Self {
        let config = format!("{config}\n{TEMPLATE}");
        let (postgres, model) = (Postgres::start(&[]).await, Model::start(Wire::Chat).await);
        let (database, address, _) = (postgres.database(), free_address(), namespace(name));
        let start = || replica(&database).in_cluster(name).config(&config).model(&model).start();
        let hosts = [start().await, start().await];
        let servers = hosts
            .each_ref()
            .map(|host| format!("server {};", host.client.url().trim_start_matches("http://")))
            .concat();
        let proxy = "proxy_pass http://wharf; proxy_http_version 1.1; proxy_set_header Host $http_host; proxy_buffering off; proxy_read_timeout 1h;";
        let http = format!(
            "upstream wharf {{ {servers} }} server {{ listen {address}; location / {{ {proxy} }} }}"
        );
        let nginx = crate::nginx(&hosts[0].setup.folder("nginx", ""), &http).await;
        let client = Client::new(&format!("http://{address}"), &hosts[0].setup.token());
        let session = client
            .open(json!({"template": "box", "approval": approval}))
            .await
            .seen_from_node(name);
        Self { hosts, session, model, database, postgres, _nginx: nginx }
    }

    fn on(&self, host: usize) -> Session {
        self.session.by(&self.hosts[host].client)
    }

    fn gate(&self) -> Gate {
        let gate = Gate::new(&self.session.root);
        shell(&self.session.root, "chmod 666 *.fifo");
        gate
    }
}

fn gated_run() -> String {
    running(&format!("echo ran >> runs; {}; echo finished", Gate::WAIT))
}

#[tokio::test]
async fn prompts_race_to_one_turn_and_all_that_directs_it_crosses_replicas() {
    let pair = Pair::start("race", "ask").await;
    for _ in 0..10 {
        let held = pair.model.hold();
        let results = join_all([0, 1].map(|_| {
            pair.session.result("session_prompt", json!({"text": "race", "wait_seconds": 0}))
        }))
        .await;
        let refused: Vec<_> = results.iter().filter(|result| result["isError"] == true).collect();
        assert_eq!(refused.len(), 1);
        assert_has!(refused[0], "session_busy");
        drop(held.send(Answer::say("won")));
        assert_eq!(pair.session.wait().await["final_text"], "won");
    }
    assert_eq!(pair.session.entries("turn_started").await.len(), 10);

    let (first, second, say) = (pair.on(0), pair.on(1), pair.model.speak());
    let mut events = second.events("").await;
    first.begin("talk").await;
    say(Some("live"));
    while soon("live text", events.next()).await.unwrap().2["text"] != "live" {}
    say(None);
    assert_eq!(second.wait().await["final_text"], "live");

    let (mut gate, turn) = (pair.gate(), first.prompt(&gated_run()).await);
    second.call("session_approve", json!({"approval_id": turn["approval"]["approval_id"], "allow": true, "wait_seconds": 0})).await;
    gate.reached().await;
    assert_eq!(first.call("session_cancel", json!({})).await["cancelled"], true);
    gate.all_ended().await;
    assert_eq!(first.wait().await["stop_reason"], "cancelled");
}

#[tokio::test]
async fn the_turn_of_a_killed_replica_is_finished_by_the_other_with_nothing_run_twice() {
    let mut pair = Pair::start("killed", "auto").await;
    let mut gate = pair.gate();
    pair.on(0).begin(&gated_run()).await;
    gate.reached().await;
    pair.hosts[0].kill().await;
    gate.open().await;
    let turn = pair.session.wait().await;
    assert_eq!(turn["stop_reason"], "end_turn");
    assert_has!(turn["final_text"], "finished");
    assert_eq!(pair.session.file("runs"), "ran\n");
}

#[tokio::test]
async fn a_replica_that_is_paused_past_its_lease_cannot_write() {
    let pair = Pair::start("paused", "auto").await;
    let (late, mut events) = (pair.model.speak(), pair.on(0).events("").await);
    pair.on(0).begin("Who answers?").await;
    late(Some("the paused one"));
    while soon("live text", events.next()).await.unwrap().0 != "text" {}
    kill_process(pair.hosts[0].pid(), Signal::STOP).unwrap();
    late(None);

    // Keep the turn open on the second replica, so that it is still running when the paused replica
    // wakes up with its reply.
    let (heir, mut events) = (pair.model.speak(), pair.on(1).events("").await);
    heir(Some("the heir"));
    while soon("the take-over", events.next()).await.unwrap().2["text"] != "the heir" {}
    let before = pair.on(1).history().await;
    kill_process(pair.hosts[0].pid(), Signal::CONT).unwrap();
    until("its driver to give up", async || {
        pair.hosts[0].client.metrics().await.contains("wharf_turns_running 0")
    })
    .await;
    assert_eq!(pair.on(0).history().await, before);
    heir(None);
    assert_eq!(pair.on(0).wait().await["final_text"], "the heir");
    assert_eq!(pair.on(0).prompt("again").await["final_text"], "echo: again");
}

#[tokio::test]
async fn racing_replicas_make_one_session_and_no_rewind_cuts_into_a_command() {
    let pair = Pair::start("cross", "auto").await;
    let new = json!({"template": "box", "name": "once", "idempotency_key": "once"});
    let made =
        join_all(pair.hosts.each_ref().map(|host| host.call("session_new", new.clone()))).await;
    assert_eq!(made[0], made[1]);
    until("the loser's volume to go", async || {
        venue::kubectl("-n cross get pvc -o name").lines().count() == 2
    })
    .await;

    let turn = pair.session.prompt(&writing(&["a"])).await;
    let (mut gate, first, rewind) = (pair.gate(), pair.on(0), json!({"turn_id": turn["turn_id"]}));
    tokio::join!(first.output(Gate::WAIT), async {
        gate.reached().await;
        pair.on(1).fails("session_rewind", rewind.clone(), "session_busy").await;
        gate.open().await;
    });
    assert_eq!(pair.on(1).call("session_rewind", rewind).await["total_files"], 1);
}
