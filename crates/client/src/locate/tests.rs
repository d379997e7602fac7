use serde_json::json;

use super::StartPolicy::{AfterCrash, Always, Never};
use super::*;

fn daemon(started_by: StartedBy) -> Daemon {
    let record = json!({"url": "", "port": 1, "pid": 1, "version": "", "started_by": started_by});
    serde_json::from_value(record).unwrap()
}

#[test]
fn whether_a_host_is_started_depends_on_the_policy_and_how_the_last_one_ended() {
    let steps = |state: fn() -> State| {
        [Always, AfterCrash, Never].map(|policy| match next_step(state(), policy) {
            Ok(Step::Connect(_)) => "connect",
            Ok(Step::Wait) => "wait",
            Ok(Step::Start) => "start",
            Err(_) => "fail",
        })
    };
    assert_eq!(steps(|| State::Ready(daemon(StartedBy::User))), ["connect"; 3]);
    assert_eq!(steps(|| State::Changing), ["wait"; 3]);
    assert_eq!(steps(|| State::Stopped), ["start", "fail", "fail"]);
    assert_eq!(steps(|| State::Died(daemon(StartedBy::Client))), ["start", "start", "fail"]);
    assert_eq!(steps(|| State::Died(daemon(StartedBy::User))), ["fail"; 3]);
}

#[test]
fn a_url_may_be_given_with_or_without_the_mcp_path() {
    for (given, expected) in [
        ("https://example.com", "https://example.com"),
        ("https://example.com/mcp/", "https://example.com"),
        ("http://example.com:81/wharf/mcp", "http://example.com:81/wharf"),
        ("http://mcp:7420/mcp", "http://mcp:7420"),
    ] {
        assert_eq!(base_url(&given.parse().unwrap()), expected);
    }
}
