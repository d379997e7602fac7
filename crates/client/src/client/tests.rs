use serde_json::json;
use wharfd_protocol::TurnId;
use wharfd_protocol::tools::{SessionCancel, SessionList, SessionStatus};

use super::*;

#[test]
fn arguments_have_the_session_and_only_the_fields_that_are_set() {
    let cancel = SessionCancel { turn_id: Some(TurnId(7)) };
    for (arguments, expected) in [
        (arguments(None, SessionList::default()), json!({})),
        (arguments(Some("s"), SessionStatus {}), json!({"session_id": "s"})),
        (arguments(Some("s"), cancel), json!({"session_id": "s", "turn_id": "turn_7"})),
    ] {
        assert_eq!(Value::Object(arguments.unwrap()), expected);
    }
}

#[test]
fn a_result_may_have_unknown_fields_and_lack_optional_ones() {
    let page = parse_result::<SessionList>(&json!({"sessions": [], "added_later": 1})).unwrap();
    assert!(page.next_cursor.is_none() && page.unreadable.is_empty());
}

#[test]
fn the_error_for_an_unreadable_result_names_the_tool_and_the_field() {
    let message = parse_result::<SessionList>(&json!({})).unwrap_err().message;
    assert!(message.contains("session_list") && message.contains("`sessions`"), "{message}");
}
