//! Workers of earlier releases read and write these messages, so no name in them may change.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::api::{
    CatchUp, DiffPage, FileVersions, ForgetIgnored, ListUnrecorded, ReadTerminal, TerminalState,
    Wait,
};
use crate::fixture::Fixture;
use crate::settings::Settings;

fn to_json(message: impl Serialize) -> Value {
    serde_json::to_value(message).unwrap()
}

#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned>(messages: impl IntoIterator<Item = Value>) {
    for message in messages {
        assert_eq!(to_json(serde_json::from_value::<T>(message.clone()).unwrap()), message);
    }
}

#[test]
fn messages_keep_their_names() {
    assert_round_trip::<Purpose>([json!("Calls"), json!("Pack"), json!("Unpack")]);
    assert_round_trip::<ToWorker>([
        json!({"Call": [1, {"End": "All"}]}),
        json!({"Interrupt": 1}),
        json!({"Abandon": 1}),
    ]);
    assert_round_trip::<ToHost>([
        json!("Alive"),
        json!({"Reply": [1, {"Ok": {"Mirror": 2}}]}),
        json!({"Reply": [1, {"Err": {"kind": "NotFound", "message": "why"}}]}),
    ]);
}

#[test]
fn every_request_and_reply_keeps_its_name() {
    let names = "ReadFile WriteFile EditFile ListFiles SearchFiles MoveFile DeleteFile Mirror Start \
                 Look ListTerminals End Checkpoint Diff MakePlan Restore CloneFrom ShareCheckpoints";
    // Serde's error for an unknown variant lists the known ones.
    let errors = [
        serde_json::from_value::<Request>(json!("?")).err().unwrap(),
        serde_json::from_value::<Reply>(json!("?")).err().unwrap(),
    ];
    for name in names.split(' ') {
        assert!(
            errors.iter().all(|error| error.to_string().contains(&format!("`{name}`"))),
            "{name}"
        );
    }
    let read = ReadTerminal::at(wharfd_protocol::TerminalId(1), Wait::default());
    assert!(to_json(Request::from(read))["Look"].is_object());
    assert!(to_json(Reply::ReadTerminal(TerminalState::default()))["Look"].is_object());
}

#[test]
fn later_requests_are_sent_as_ones_that_every_worker_knows() {
    let forget = ForgetIgnored { paths: Vec::new(), earlier: None };
    for (request, pointer, expected) in [
        (Request::from(ListUnrecorded::default()), "/Diff/unrecorded", json!(true)),
        (CatchUp(Vec::new()).into(), "/Diff/make_up", json!([])),
        (forget.into(), "/Diff/release", json!({"paths": [], "earlier": null})),
        (FileVersions(Vec::new()).into(), "/ReadFile/versions_of", json!([])),
    ] {
        assert_eq!(to_json(request).pointer(pointer), Some(&expected));
    }
    assert_round_trip::<DiffPage>([json!({
        "files": [], "total_files": 0, "patch": "", "next": null, "left_out": [],
        "released": true, "unrecorded": ["a"], "made_up": {"tree": "00", "disputed": ["b"]},
    })]);
}

#[test]
fn settings_keep_their_names_and_never_mark_a_pod_as_a_clone() {
    assert_round_trip::<Settings>([json!({
        "root": "/r", "repository": ["/t", "/g"], "session_id": "s", "run_folder": "/run",
        "checkpoints": "/c", "borrowed": "/b", "agent_home": "/a", "readable": ["/x"],
        "env": ["A=1"], "granted_env": ["B"],
        "limits": {
            "result_bytes": 1, "scrollback_bytes": 2, "terminals": 3, "checkpoint_file_bytes": 4,
            "checkpoint_files": 5, "checkpoint_bytes": 6, "watch_seconds": 8, "lock_seconds": 7,
        },
    })]);
    let sent = to_json(Settings { is_clone: true, ..Fixture::new().settings.clone() });
    assert!(!serde_json::from_value::<Settings>(sent).unwrap().is_clone);
}
