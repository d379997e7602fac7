use wharfd_protocol::StopReason;

use super::*;
use crate::mcp::testing::report;

#[test]
fn the_form_shows_the_session_the_tool_and_its_arguments() {
    assert!(ApprovalForm::for_turn(&report(StopReason::Running)).is_none());
    let form = ApprovalForm::for_turn(&report(StopReason::NeedsApproval)).unwrap();
    let params = &json!(form.into_input_requests())["approval_3"]["params"];
    let message = "The agent of session docs wants to call write_file:\n{\n  \"path\": \"a\"\n}";
    assert_eq!(params["message"], message);
    assert_eq!(params["requestedSchema"]["required"], json!(["allow"]));
}

#[test]
fn only_a_filled_in_or_declined_form_decides() {
    let accept = |content| json!({"action": "accept", "content": content});
    for (response, expected) in [
        (accept(json!({"allow": true})), Some((true, false))),
        (accept(json!({"allow": true, "remember": true})), Some((true, true))),
        (accept(json!({"allow": true, "remember": ""})), Some((true, false))),
        (accept(json!({"allow": false, "other": 1})), Some((false, false))),
        (json!({"action": "decline"}), Some((false, false))),
        (json!({"action": "decline", "content": {"allow": true}}), Some((false, false))),
        (json!({"action": "cancel", "content": {"allow": true}}), None),
        (accept(json!({"allow": "true"})), None),
        (accept(json!({})), None),
        (json!({"action": "accept"}), None),
        (json!(null), None),
    ] {
        let decision = Decision::from_response(ApprovalId(3), &response);
        assert_eq!(decision.map(|it| (it.allow, it.remember)), expected, "{response}");
    }
}

#[test]
fn a_decision_is_for_the_approval_that_its_key_names() {
    let find =
        |responses| Decision::from_input_responses(&serde_json::from_value(responses).unwrap());
    let responses =
        json!({"approval_1": {"action": "cancel"}, "approval_2": {"action": "decline"}});
    assert_eq!(find(responses).unwrap().unwrap().approval_id, ApprovalId(2));
    assert_eq!(find(json!({"other": {"action": "cancel"}})).unwrap(), None);
    assert_eq!(
        find(json!({"other": {"action": "decline"}})).unwrap_err().code,
        Code::InvalidArgument
    );
}
