//! Reads all of a program's output from the host as it comes, and passes it on.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use wharfd_client::{RemoteHost, StartPolicy};
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::{Ran, TerminalRead, TerminalView};

use crate::console::print::{self, sanitize};
use crate::display::results;
use crate::exit::Exit;
use crate::sessions::patience::call_patiently;

/// Lets output gather, so that a program that writes a line at a time does not cost a call for each.
const READ_INTERVAL: Duration = Duration::from_millis(20);
const DROPPED: &str = "Some output was dropped, because there was more than limits.scrollback_bytes. \
    Have the command write to a file instead.";

pub struct Outcome {
    /// `None` if the program was stopped or lost.
    pub exit_code: Option<i32>,
    pub hint: Option<String>,
    /// True if the host dropped some output before it was read.
    pub truncated: bool,
}

/// Where the output goes.
pub enum Sink {
    Pipe,
    /// The output is sanitized. The flag is true while its last line has no newline.
    Terminal(bool),
    /// As `Terminal`, for a program that asks questions, so that an unfinished line is shown too.
    Dialogue(bool),
    /// The output is gathered, and printed as one result.
    Json(String),
}

impl Sink {
    pub fn new(json: bool) -> Self {
        match (json, io::stdout().is_terminal()) {
            (true, _) => Self::Json(String::new()),
            (false, true) => Self::Terminal(false),
            (false, false) => Self::Pipe,
        }
    }

    pub fn write(&mut self, text: &str) -> io::Result<()> {
        let mut stdout = io::stdout();
        match self {
            _ if text.is_empty() => {}
            Self::Json(all) => *all += text,
            Self::Pipe => stdout.write_all(text.as_bytes())?,
            Self::Terminal(is_mid_line) | Self::Dialogue(is_mid_line) => {
                *is_mid_line = !text.ends_with('\n');
                let plain = anstream::adapter::strip_str(text).to_string();
                stdout.write_all(sanitize(&plain).as_bytes())?;
            }
        }
        stdout.flush()
    }

    /// Ends the last line on a terminal, so that whatever is printed next has a line of its own.
    pub fn end_line(&self) -> io::Result<()> {
        if let Self::Terminal(true) | Self::Dialogue(true) = self { print::out("") } else { Ok(()) }
    }

    pub fn finish(self, Outcome { exit_code, hint, truncated }: Outcome) -> Result<Exit> {
        let is_piped = matches!(self, Self::Pipe);
        match self {
            Self::Json(output) => print::json(&Ran {
                exit_code,
                output,
                truncated,
                timed_out: false,
                running: false,
                terminal_id: None,
                hint: hint.clone(),
                ending: None,
            })?,
            shown => shown.end_line()?,
        }
        results::warn(hint.as_slice());
        if truncated {
            results::warn(&[DROPPED.into()]);
        }
        let Some(code) = exit_code else { anyhow::bail!("the command did not finish") };
        // The program that reads the pipe has wrong data, so a script must not see a success.
        if code == 0 && truncated && is_piped {
            return Ok(Exit::Failed);
        }
        Ok(u8::try_from(code).map_or(Exit::Failed, Exit::OfCommand))
    }
}

/// Writes the program's output to `sink`, from its start until the program ends.
pub async fn follow(
    host: &RemoteHost,
    session: &str,
    terminal_id: TerminalId,
    sink: &mut Sink,
) -> Result<Outcome> {
    let host = &host.with_start_policy(StartPolicy::AfterCrash);
    let (mut cursor, mut page, mut frame) = ("start".to_owned(), Page::default(), 0);
    let mut truncated = false;
    loop {
        let read = TerminalRead {
            terminal_id,
            wait_for: None,
            wait_for_exit: None,
            wait_seconds: None,
            cursor: Some(cursor.clone()),
            size: Default::default(),
        };
        let shown = call_patiently(host, session, read).await?;
        let text = shown.output.unwrap_or_default();
        truncated |= has_gap(&text);
        let is_complete = shown.next_cursor.is_some() || !shown.running;
        sink.write(page.advance(&text, is_complete || matches!(sink, Sink::Dialogue(_))))?;
        if let Some(next) = shown.next_cursor {
            (cursor, page) = (next, Page::default());
        } else if shown.running {
            tokio::time::sleep(READ_INTERVAL).await;
            // A new frame is the only sign of new output that the host can wait for.
            let view = TerminalView { terminal_id, after: Some(frame) };
            frame = call_patiently(host, session, view).await?.frame.map_or(0, |it| it.number);
        } else {
            return Ok(Outcome { exit_code: shown.exit_code, hint: shown.hint, truncated });
        }
    }
}

/// Whether a page starts with the host's note about output that it no longer keeps.
fn has_gap(page: &str) -> bool {
    let note = page.strip_prefix("\n[… ").and_then(|rest| rest.lines().next());
    note.is_some_and(|note| note.ends_with("bytes are no longer kept …]"))
}

/// The last page has no cursor after it, so it is read again and again as it grows.
#[derive(Default)]
struct Page {
    written: String,
}

impl Page {
    /// The part of `text` that is new. Until the page is complete its last line is held back, because
    /// the program may still redraw that line.
    fn advance<'a>(&mut self, text: &'a str, is_complete: bool) -> &'a str {
        let end = if is_complete { text.len() } else { text.rfind('\n').map_or(0, |at| at + 1) };
        let text = &text[..end];
        let written = std::mem::replace(&mut self.written, text.into());
        text.strip_prefix(&written).unwrap_or(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_of_a_growing_page_is_written_once() {
        let mut page = Page::default();
        for (text, is_complete, new) in [
            ("10%", false, ""),
            ("99%\nb", false, "99%\n"),
            ("99%\nb", false, ""),
            ("99%\nbé\nc", false, "bé\n"),
            ("99%\nbé\nc", true, "c"),
        ] {
            assert_eq!(page.advance(text, is_complete), new, "{text:?}");
        }
    }
}
