//! Showing a session's beats as they come: what the agent says, and a few lines on each call.

use std::io::{self, Write};

use serde_json::{Value, json};
use wharfd_client::{Beat, headline};
use wharfd_host::Error;
use wharfd_store::Approval;

use crate::print::{self, BOLD, CYAN, DIM, RED, YELLOW, items, paint, plain};

/// How much of a tool's result is shown.
const RESULT_LINES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Telling {
    /// Only the agent's words go to stdout, so that they can be piped.
    Turn,
    Log,
    Nothing,
}

pub struct Narrator {
    telling: Telling,
    in_line: bool,
}

impl Narrator {
    pub fn new(telling: Telling) -> Self {
        Self { telling, in_line: false }
    }

    pub fn tell(&mut self, beat: &Beat) -> io::Result<()> {
        let line = match beat {
            _ if self.telling == Telling::Nothing => return Ok(()),
            Beat::Text(text) => {
                self.in_line = !text.ends_with('\n');
                io::stdout().write_all(plain(text).as_bytes())?;
                return io::stdout().flush();
            }
            Beat::Prompt { text, by, turn } if self.telling == Telling::Log => {
                let label = format!("{} by {by}", turn.map(String::from).unwrap_or_default());
                format!("\n{}\n{}\n", paint(YELLOW, &label), paint(BOLD, text.trim_end()))
            }
            Beat::Call { tool, arguments, by, .. } => {
                let by = by.as_ref().map(|by| paint(DIM, &format!(" (by {by})")));
                paint(CYAN, &format!("● {}", headline(tool, arguments))) + &by.unwrap_or_default()
            }
            Beat::Outcome { outcome, .. } => {
                let text = Error::from_body(&outcome.text)
                    .filter(|_| outcome.is_error)
                    .map_or(outcome.text.clone(), |error| error.message);
                paint(if outcome.is_error { RED } else { DIM }, &excerpt(&text))
            }
            Beat::Asks { approval, .. } if self.telling == Telling::Log => {
                paint(YELLOW, &format!("  It needs {}.", approval.approval_id))
            }
            Beat::Remark(text) => paint(YELLOW, text.trim_end()),
            Beat::Waiting(_) => {
                paint(YELLOW, "The host is away. Waiting for it; the turn goes on when it is back.")
            }
            Beat::Ended { .. } => return self.end_line(),
            _ => return Ok(()),
        };
        self.end_line()?;
        if self.telling == Telling::Log {
            return print::out(&line);
        }
        print::aside(&line);
        Ok(())
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.in_line) { writeln!(io::stdout()) } else { Ok(()) }
    }
}

/// The first lines, and the last, which says how a command ended.
fn excerpt(text: &str) -> String {
    let mut lines: Vec<_> = text.trim_end().lines().map(|line| format!("  {line:.160}")).collect();
    if let left_out @ 2.. = lines.len().saturating_sub(RESULT_LINES) {
        lines.splice(RESULT_LINES - 1..lines.len() - 1, [format!("  … {left_out} more lines")]);
    }
    lines.join("\n")
}

/// All of a call that waits for approval, since the person answers for all of it.
pub fn request(Approval { tool, arguments, .. }: &Approval) -> String {
    let mut shown = paint(YELLOW, &format!("The agent wants to call {tool}:")) + "\n";
    let whole = json!(arguments);
    let is_edit = |it: &&Value| it["new_text"].is_string();
    let edits: Vec<_> = items(&whole["edits"]).chain([&whole]).filter(is_edit).collect();
    for (name, value) in arguments.iter().filter(|(name, _)| {
        edits.is_empty() || !["edits", "old_text", "new_text"].contains(&name.as_str())
    }) {
        shown += &format!(
            "  {} {}\n",
            paint(DIM, &format!("{name}:")),
            print::text(value).replace('\n', "\n    ")
        );
    }
    for edit in edits {
        let [old, new] =
            ["old_text", "new_text"].map(|side| edit[side].as_str().unwrap_or_default());
        let diff = similar::TextDiff::from_lines(old, new)
            .unified_diff()
            .missing_newline_hint(false)
            .to_string();
        shown +=
            &format!("{}\n{}", paint(BOLD, &print::text(&edit["path"])), print::coloured(&diff));
    }
    shown.trim_end().into()
}
