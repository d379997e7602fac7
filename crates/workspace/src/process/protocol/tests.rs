use serde_json::{Value, json};

use super::*;
use crate::error::Result;

/// Checks that a message is read, and is written again with every name in it unchanged.
#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned>(message: Value) {
    let written = json!(serde_json::from_value::<T>(message.clone()).unwrap());
    assert!(contains(&written, &message), "{message} became {written}");
}

/// Whether `whole` is `part`, apart from added fields, which the protocol allows.
fn contains(whole: &Value, part: &Value) -> bool {
    match part.as_object() {
        Some(fields) => {
            fields.iter().all(|(name, part)| whole.get(name).is_some_and(|it| contains(it, part)))
        }
        None => whole == part,
    }
}

#[test]
fn requests_keep_their_wire_names() {
    let launch = json!({
        "id": "term_2",
        "about": {"command": "ls", "interactive": true, "sandboxed": true, "turn": "turn_1"},
        "arguments": ["bash"], "script": "ls", "stdin": "in", "env": {"A": "b"}, "folder": "/w",
        "size": {"rows": 6, "cols": 30}, "timeout_seconds": 1.5,
        "rules": {"paths": [["/a", "List"], ["/b", "Read"], ["/c", "Write"]], "network": true},
        "limits": {"result_bytes": 1, "scrollback_bytes": 2, "terminals": 3},
        "wait": {"until": "Exit", "seconds": 0.5},
    });
    let read = |until| {
        json!({"Look": {
            "id": "term_2", "size": {"rows": null, "cols": 30}, "cursor": "start",
            "input": {"plain": [97], "application": [97], "text_bytes": 1},
            "wait": {"until": until, "seconds": 0.5},
        }})
    };
    for request in [
        json!({"Start": launch}),
        json!({"Connect": launch}),
        read(json!("Quiet")),
        read(json!({"Match": "a"})),
        read(json!({"FrameAfter": 3})),
        json!("Running"),
        json!({"End": {"Terminal": "term_2"}}),
        json!({"End": {"CommandsOf": "turn_1"}}),
        json!({"End": "All"}),
    ] {
        assert_round_trip::<Request>(request);
    }
}

#[test]
fn responses_keep_their_wire_names() {
    let state = |ending| {
        json!({"Ok": {"Sight": {
            "ending": ending, "interactive": true, "screen": "s", "output": "o", "truncated": true,
            "matched": true, "spooled": 1, "unspooled": "u", "keeps_tabs": true,
            "keeps_long_lines": true, "frame": {"number": 3, "lines": ["l"], "state": "s"},
            "page": {"output": "o", "next_cursor": "b1"},
        }}})
    };
    for response in [
        state(json!({"Exited": 3})),
        state(json!("TimedOut")),
        state(json!("Stopped")),
        state(json!("Lost")),
        json!({"Ok": "NotHere"}),
        json!({"Ok": {"Running": ["term_2"]}}),
        json!({"Ok": "Ended"}),
        json!({"Ok": "Connected"}),
        json!({"Err": {"kind": "Quota", "message": "m"}}),
    ] {
        assert_round_trip::<Result<Response>>(response);
    }
}

#[test]
fn a_state_from_another_version_may_lack_fields_or_have_more() {
    let response = json!({"Sight": {"screen": "s", "from_the_future": 1}});
    let Ok(Response::TerminalState(state)) = serde_json::from_value(response) else {
        panic!("the response must be read as a state")
    };
    assert_eq!((&*state.screen, state.keeps_tabs), ("s", false));
}
