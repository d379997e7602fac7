use serde_json::json;

use super::*;

#[test]
fn a_record_without_a_lock_means_that_the_host_died() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).unwrap();
    assert!(matches!(state(&home).unwrap(), State::Stopped));
    publish(&home, &record("hand")).unwrap();
    assert!(matches!(state(&home).unwrap(), State::Died(_)));
    unpublish(&home);
    assert!(matches!(state(&home).unwrap(), State::Stopped));
}

#[test]
fn only_the_stored_name_bridge_means_that_a_client_started_the_host() {
    assert_eq!(json!([StartedBy::Client, StartedBy::User]), json!(["bridge", "hand"]));
    assert_eq!(record("bridge").started_by, StartedBy::Client);
    assert_eq!(record("added_later").started_by, StartedBy::User);
}

/// Has only the fields that every version writes, and one that this version does not know.
fn record(started_by: &str) -> Daemon {
    let record = json!({
        "url": "", "port": 1, "pid": 1, "version": "", "started_by": started_by, "added_later": 1,
    });
    serde_json::from_value(record).unwrap()
}
