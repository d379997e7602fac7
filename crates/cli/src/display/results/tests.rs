use serde_json::json;

use super::*;
use crate::console::print::without_styles;

const ID: &str = "s_0123456789abcdef";

#[test]
fn a_time_is_shown_in_the_largest_unit_that_is_useful() {
    let at = |second| Timestamp::from_second(second).unwrap();
    for (seconds, expected) in [
        (-5, "just now"),
        (59, "just now"),
        (60, "1 min ago"),
        (3600, "1 h ago"),
        (172_799, "47 h ago"),
        (172_800, "2 days ago"),
    ] {
        assert_eq!(time_ago(at(0), at(seconds)), expected);
    }
}

#[test]
fn another_principals_session_is_listed_with_its_owner() {
    let now = Timestamp::UNIX_EPOCH;
    for (own, name) in [(true, "s"), (false, "ann/s")] {
        let row = json!({
            "session_id": ID, "name": "s", "owner": "ann", "own": own, "workspace": "/w",
            "busy": false, "closed": false, "updated_at": now,
        });
        let row = serde_json::from_value(row).unwrap();
        assert_eq!(session_row(&row, now), [name, "idle", "just now", "/w"]);
    }
}

#[test]
fn a_status_shows_only_the_rows_that_have_a_value() {
    let usage = json!({"input_tokens": 3, "output_tokens": 4});
    let status = json!({
        "session_id": ID, "name": "s", "workspace": "/w", "owner": "ann", "access": "own",
        "shares": [{"with": "bob", "access": "read"}, {"with": "*", "access": "write"}],
        "entry_count": 9, "busy": true, "closed": false, "approval": "ask", "usage": usage,
        "last_turn": {
            "session_id": ID, "name": "s", "turn_id": "turn_1", "stop_reason": "needs_approval",
            "final_text": "", "usage": usage, "started_at": "", "updated_at": "",
        },
        "pending_approval": {"approval_id": "approval_9", "tool": "git", "arguments": {"args": ["gc"]}},
        "terminals": [{
            "terminal_id": "term_2", "command": "vi\u{7}", "interactive": true, "sandboxed": false,
            "running": true,
        }],
        "sandbox": {
            "enforced": false, "reason": "it is off", "signals_confined": false,
            "sockets_confined": false, "network": true,
        },
        "added_later": 1,
    });
    let rows = status_rows(&serde_json::from_value(status).unwrap());
    let rows = rows.iter().map(|(name, value)| format!("{name}: {}", without_styles(value)));
    let expected = [
        "Session: s  s_0123456789abcdef",
        "State: needs approval",
        "Owner: ann",
        "Shared with: bob (read), * (write)",
        "Workspace: /w",
        "Approval: ask",
        "Sandbox: off, because it is off",
        "Tokens: 3 in, 4 out",
        "Last turn: turn_1  needs_approval",
        "Waits for: approval_9  git gc",
        "Terminal: term_2  running  vi\u{fffd}",
    ];
    assert_eq!(Vec::from_iter(rows), expected);
}
