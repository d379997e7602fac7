//! Prints a session's events as they come: the agent's text, and a few lines for each tool call.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::Value;
use wharfd_client::{FileArguments, SessionEvent, call_title};
use wharfd_protocol::Error;

use super::edits;
use crate::console::print::{self, BOLD, CYAN, DIM, RED, YELLOW, paint, sanitize};

/// How many lines of a tool's result are shown.
const RESULT_LINES: usize = 4;
const DIFF_LINES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The agent's text goes to stdout and the rest to stderr, so that the text can be piped.
    Turn,
    /// Everything goes to stdout, including prompts and requests for approval.
    Log,
    /// Nothing is printed, because stdout is for JSON.
    Silent,
}

pub struct EventPrinter {
    mode: Mode,
    /// True if the agent's text so far does not end with a newline.
    is_mid_line: bool,
    /// If diffs are shown: those of the calls that have no outcome yet, by their id.
    diffs: Option<HashMap<String, String>>,
}

impl EventPrinter {
    pub fn new(mode: Mode) -> Self {
        Self { mode, is_mid_line: false, diffs: None }
    }

    /// Shows the diff of each edit that succeeds, in place of its result.
    pub fn show_diffs(&mut self) {
        self.diffs = Some(HashMap::new());
    }

    fn diff_for(&mut self, event: &SessionEvent) -> Option<String> {
        let diffs = self.diffs.as_mut()?;
        let changes = |arguments| edits::changes(&FileArguments::parse(arguments));
        let diff = match event {
            SessionEvent::ToolCall { id, arguments, .. } => {
                diffs.insert(id.clone(), changes(arguments));
                None
            }
            // The person sees the diff in the question.
            SessionEvent::ApprovalRequested { call_id, .. } => diffs.remove(call_id).and(None),
            SessionEvent::ToolOutcome { id, outcome } => {
                // An outside agent may report its edits only when it has made them.
                let reported = outcome.result.as_ref().and_then(Value::as_object).map(changes);
                let announced = diffs.remove(id);
                reported.filter(|it| !it.is_empty()).or(announced).filter(|_| !outcome.is_error)
            }
            _ => None,
        };
        let mut lines = Vec::from_iter(diff?.lines().map(|line| format!("  {line}")));
        if let left_out @ 1.. = lines.len().saturating_sub(DIFF_LINES) {
            lines.splice(DIFF_LINES.., [paint(DIM, &format!("  … {left_out} more lines"))]);
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    pub fn print(&mut self, event: &SessionEvent) -> io::Result<()> {
        match event {
            _ if self.mode == Mode::Silent => Ok(()),
            SessionEvent::Text(text) => {
                self.is_mid_line = !text.ends_with('\n');
                io::stdout().write_all(sanitize(text).as_bytes())?;
                io::stdout().flush()
            }
            SessionEvent::ReplyEnded | SessionEvent::TurnEnded { .. } => self.end_line(),
            event => {
                let Some(lines) = self.diff_for(event).or_else(|| describe(event, self.mode))
                else {
                    return Ok(());
                };
                self.end_line()?;
                if self.mode == Mode::Log {
                    return print::out(&lines);
                }
                print::note(&lines);
                Ok(())
            }
        }
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_mid_line) { writeln!(io::stdout()) } else { Ok(()) }
    }
}

fn describe(event: &SessionEvent, mode: Mode) -> Option<String> {
    Some(match event {
        SessionEvent::Prompt { text, by, turn } if mode == Mode::Log => {
            let label = format!("{} by {by}", turn.map(String::from).unwrap_or_default());
            format!("\n{}\n{}\n", paint(YELLOW, &label), paint(BOLD, text.trim_end()))
        }
        SessionEvent::ToolCall { tool, arguments, by, .. } => {
            let by = by.as_ref().map(|by| paint(DIM, &format!(" (by {by})")));
            paint(CYAN, &format!("● {}", call_title(tool, arguments))) + &by.unwrap_or_default()
        }
        SessionEvent::ToolOutcome { outcome, .. } if outcome.is_error => {
            let error = Error::from_body(&outcome.text);
            paint(RED, &excerpt(error.as_ref().map_or(&outcome.text, |error| &error.message)))
        }
        SessionEvent::ToolOutcome { outcome, .. } => paint(DIM, &excerpt(&outcome.text)),
        SessionEvent::ApprovalRequested { approval, .. } if mode == Mode::Log => {
            paint(YELLOW, &format!("  It needs {}.", approval.approval_id))
        }
        SessionEvent::Remark(text) => paint(YELLOW, text.trim_end()),
        SessionEvent::HostNotResponding(_) => paint(
            YELLOW,
            "The host is not responding. Waiting for it; the turn continues when it is back.",
        ),
        _ => return None,
    })
}

/// Keeps the first lines of a result, and the last, which says how a command ended.
fn excerpt(text: &str) -> String {
    let mut lines: Vec<_> = text.trim_end().lines().map(|line| format!("  {line:.160}")).collect();
    if let left_out @ 2.. = lines.len().saturating_sub(RESULT_LINES) {
        lines.splice(RESULT_LINES - 1..lines.len() - 1, [format!("  … {left_out} more lines")]);
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use wharfd_protocol::{Code, ToolOutcome, TurnId};

    use super::*;
    use crate::console::print::without_styles;

    #[test]
    fn a_result_is_shortened_only_if_that_saves_a_line() {
        assert_eq!(excerpt("1\n2\n3\n4\n5\n"), "  1\n  2\n  3\n  4\n  5");
        assert_eq!(excerpt("1\n2\n3\n4\n5\n6"), "  1\n  2\n  3\n  … 2 more lines\n  6");
    }

    #[test]
    fn a_prompt_is_shown_only_in_the_log() {
        let event =
            SessionEvent::Prompt { text: "hi".into(), by: "ann".into(), turn: Some(TurnId(1)) };
        assert_eq!(without_styles(&describe(&event, Mode::Log).unwrap()), "\nturn_1 by ann\nhi\n");
        assert_eq!(describe(&event, Mode::Turn), None);
    }

    #[test]
    fn a_failed_call_shows_its_message_and_not_its_json() {
        let text = Code::NotFound.because("No such file.").body().to_string();
        let outcome = ToolOutcome { text, is_error: true, ..ToolOutcome::default() };
        let event = SessionEvent::ToolOutcome { id: "1".into(), outcome };
        assert_eq!(describe(&event, Mode::Turn), Some(paint(RED, "  No such file.")));
    }
}
