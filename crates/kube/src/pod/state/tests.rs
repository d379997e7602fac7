use serde_json::{Value, json};

use super::PodState::{Ended, Running, Waiting};
use super::*;

fn pod(metadata: Value, status: &Value) -> Pod {
    let spec = json!({"containers": [{"name": "main"}]});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
}

fn main_in(state: Value) -> Value {
    json!({"containerStatuses": [{"name": "main", "state": state}]})
}

#[test]
fn the_state_follows_from_the_status() {
    let failed = |why: &str| Ended(Some(why.into()));
    let failed_clone =
        json!({"terminated": {"exitCode": 128, "reason": "Error", "message": "no repo"}});
    let unschedulable = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full"});
    let evicted = json!({
        "phase": "Failed", "reason": "Evicted", "message": "low on disk",
        "containerStatuses": [{"name": "main", "state": {"running": {}}}],
    });
    for (status, expected) in [
        (Value::Null, Waiting("it is pending".into())),
        (json!({"conditions": [unschedulable]}), Waiting("Unschedulable: full".into())),
        (
            main_in(json!({"waiting": {"reason": "PodInitializing"}})),
            Waiting("it is pending".into()),
        ),
        (main_in(json!({"running": {}})), Running),
        (main_in(json!({"terminated": {"exitCode": 0}})), Ended(None)),
        (main_in(json!({"waiting": {"reason": "ErrImagePull"}})), failed("main: ErrImagePull")),
        (
            json!({"initContainerStatuses": [{"name": "clone", "state": failed_clone}]}),
            failed("clone: Error: no repo"),
        ),
        (evicted, failed("Evicted: low on disk")),
    ] {
        assert_eq!(state_of(&pod(json!({}), &status)), expected, "{status}");
    }
}

#[test]
fn a_pod_that_is_being_deleted_is_waited_for_even_if_it_still_runs() {
    let deleted = json!({"deletionTimestamp": "2026-01-01T00:00:00Z"});
    let state = state_of(&pod(deleted, &main_in(json!({"running": {}}))));
    assert_eq!(state, Waiting("its last pod is still ending".into()));
}
