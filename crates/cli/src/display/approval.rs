//! Formats a call that waits for approval. Nothing is shortened, because the person approves all of it.

use serde_json::Value;
use wharfd_client::FileArguments;
use wharfd_protocol::Approval;

use crate::console::print::{DIM, YELLOW, paint, sanitize, shell_quote};

/// Lists the call's arguments, with a diff in place of those that describe an edit.
pub fn describe(Approval { tool, arguments, .. }: &Approval) -> String {
    let diffs = super::edits::diffs(&FileArguments::parse(arguments));
    let mut text = paint(YELLOW, &format!("The agent wants to call {tool}:")) + "\n";
    for (name, value) in arguments {
        if diffs.is_empty() || !FileArguments::DIFF_ARGUMENTS.contains(&name.as_str()) {
            let value = value_text(value).replace('\n', "\n    ");
            text += &format!("  {} {value}\n", paint(DIM, &format!("{name}:")));
        }
    }
    (text + &diffs).trim_end().into()
}

/// Says how to decide the approval later.
pub fn how_to_decide(session: &str, approval: &Approval) -> String {
    let name = shell_quote(&sanitize(session));
    format!("Run `wharf approve {name} {}`, with --deny to refuse.", approval.approval_id)
}

fn value_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => sanitize(text),
        other => sanitize(&other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wharfd_protocol::ApprovalId;

    use super::*;
    use crate::console::print::without_styles;

    #[test]
    fn every_argument_is_shown_and_an_edit_is_shown_as_a_diff() {
        let edit = json!({"path": "a", "old_text": "x", "new_text": "y"});
        for (arguments, expected) in [
            (json!({"command": "a\nb", "n": 1}), "  command: a\n    b\n  n: 1"),
            (json!({"args": ["a\u{202e}b"]}), "  args: [\"a\u{fffd}b\"]"),
            (json!({"edits": [edit]}), "a\n@@ -1 +1 @@\n-x\n+y"),
            (edit, "  path: a\na\n@@ -1 +1 @@\n-x\n+y"),
        ] {
            let arguments = serde_json::from_value(arguments).unwrap();
            let approval = Approval { approval_id: ApprovalId(1), tool: "t".into(), arguments };
            let text = without_styles(&describe(&approval));
            assert_eq!(text, format!("The agent wants to call t:\n{expected}"));
        }
    }
}
