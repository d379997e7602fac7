//! The tables in Postgres: their migrations, and the tallies that triggers keep.

use futures::future::join_all;

use crate::postgres::{Postgres, open_transaction, replica};
use crate::support::*;

/// Each repository of the dashboard's list, with its number of sessions.
async fn totals(host: &Host, include_closed: bool) -> Value {
    let request = json!({"include_closed": include_closed});
    let (_, overview) = host.client.rest("POST /api/tools/host_overview", request).await;
    list(&overview["groups"])
        .iter()
        .map(|it| (text(&it["repository"]), it["total"].clone()))
        .collect()
}

#[tokio::test]
async fn the_tables_of_each_version_open_and_later_ones_are_left_alone() {
    let postgres = Postgres::start(&[]).await;
    for version in 1..=3 {
        let database = postgres.database();
        let fixture =
            format!("{}/tests/fixtures/postgres-{version}.sql", env!("CARGO_MANIFEST_DIR"));
        venue::query(&database, &std::fs::read_to_string(fixture).unwrap());
        let host = replica(&database).start().await;
        let session = Session::new(
            &host.client,
            host.call("session_status", json!({"session_id": "fixture"})).await,
        );
        assert_eq!(
            each(&session.history().await, "type"),
            ["shared", "turn_started", "reply", "turn_ended"]
        );
        assert_eq!(session.wait().await["final_text"], "Hello.");
        assert_eq!(host.scratch().await.output("echo works").await, "works\n");
        assert_eq!(totals(&host, false).await, json!({"": 1, "box": 1}));

        venue::query(&database, "UPDATE wharf.store SET version = 99");
        let refusal = replica(&database).refusal().await;
        assert!(refusal.trim_end().ends_with("upgrade Wharf"), "{refusal}");
    }
}

#[tokio::test]
async fn a_replica_waits_for_anothers_migration_longer_than_for_any_other_lock() {
    const HAS_WAITED: &str = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND waitstart < now() - interval '11s'";
    let postgres = Postgres::start(&[]).await;
    let database = postgres.database();
    let mut migration =
        open_transaction(&database, "SELECT pg_advisory_xact_lock(hashtext('wharf'))").await;
    let (host, ()) = tokio::join!(replica(&database).start(), async {
        until("the replica to wait", async || venue::query(&database, HAS_WAITED) == "1\n").await;
        migration.kill().await.unwrap();
    });
    assert_eq!(host.scratch().await.output("echo works").await, "works\n");
}

#[tokio::test]
async fn sessions_are_counted_exactly_and_without_waiting_for_another_transaction() {
    let postgres = Postgres::start(&[]).await;
    let database = postgres.database();
    let host = replica(&database).start().await;
    let (first, second) = (host.scratch().await, host.scratch().await);

    let delete = format!("DELETE FROM wharf.sessions WHERE id = '{}'", first.id);
    let mut paused = open_transaction(&database, &delete).await;
    second.call("session_close", json!({})).await;
    assert_eq!(totals(&host, false).await, json!({"": 1}));
    let third = host.scratch().await;
    assert_eq!(totals(&host, false).await, json!({"": 2}));
    assert_eq!(totals(&host, true).await, json!({"": 3}));

    paused.kill().await.unwrap();
    for session in [first, second, third] {
        session.call("session_close", json!({"delete": true})).await;
    }
    assert_eq!(totals(&host, true).await, json!({}));
    assert_eq!(venue::query(&database, "SELECT count(*) FROM wharf.tallies"), "0\n");
}

#[tokio::test]
async fn deletes_do_not_conflict_over_a_tally_whatever_the_servers_default_isolation() {
    let postgres = Postgres::start(&["--default_transaction_isolation=serializable".into()]).await;
    let host = replica(&postgres.database()).start().await;
    let sessions = join_all((0..100).map(|_| host.scratch())).await;
    join_all(sessions.iter().map(|it| it.call("session_close", json!({"delete": true})))).await;
    assert_eq!(totals(&host, true).await, json!({}));
}
