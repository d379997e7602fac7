use serde_json::json;

use super::*;
use crate::console::print::without_styles;

const ID: &str = "s_0123456789abcdef";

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
        "title": "Fix it", "branch": "wharf/s", "changes": {"files": 2, "added": 5, "removed": 1},
        "unsaved": true, "behind": 3, "overlaps": [{"name": "t", "paths": ["a", "b"]}],
        "setup": {"running": false, "exit_code": 2, "terminal_id": "term_1"}, "warnings": ["No key."],
        "added_later": 1,
    });
    let rows = status_rows(&serde_json::from_value(status).unwrap());
    let rows = rows.iter().map(|(name, value)| format!("{name}: {}", without_styles(value)));
    let expected = [
        "Session: s  s_0123456789abcdef",
        "Title: Fix it",
        "State: needs approval",
        "Owner: ann",
        "Shared with: bob (read), * (write)",
        "Workspace: /w",
        "Branch: wharf/s",
        "Changes: 2 files +5 -1  has work that is nowhere else",
        "Behind: 3 commits. To take them in: wharf sync s",
        "Overlaps: t  a, b",
        "Set-up: failed with exit code 2. To see why: wharf attach s term_1",
        "Warning: No key.",
        "Approval: ask",
        "Sandbox: off, because it is off",
        "Tokens: 3 in, 4 out",
        "Last turn: turn_1  needs_approval",
        "Waits for: approval_9  git gc",
        "Terminal: term_2  running  vi\u{fffd}",
    ];
    assert_eq!(Vec::from_iter(rows), expected);
}
