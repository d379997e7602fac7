//! Turning the bytes that a program writes into text, and storing that text.
//!
//! A terminal's bytes go through `emulator.rs`, and a command's through `piped.rs`. Each keeps the
//! pending text and passes on the finished text, as `scrollback.rs` defines them. `frame.rs` draws
//! the screen for a person who is watching.

mod emulator;
mod frame;
mod piped;

use std::path::PathBuf;

use tokio::sync::oneshot;
use wharfd_protocol::text::HeadAndTail;
use wharfd_protocol::tools::{Frame, Size};

use self::emulator::Emulator;
pub(super) use self::emulator::ScreenSize;
use self::piped::Piped;
use crate::api::TerminalState;
use crate::process::pattern::PatternMatcher;
use crate::process::scrollback::{ScrollbackWriter, last_lines};
use crate::settings::Limits;

/// The output of one running program. After [`Self::feed`] or [`Self::resize`], call
/// [`Self::flush`] before reading it.
pub(super) struct Output {
    display: Display,
    scrollback: ScrollbackWriter,
    /// The start and the end of the finished text, which is what a result shows.
    summary: HeadAndTail,
    /// The requests that are waiting for a pattern.
    waiters: Vec<(PatternMatcher, oneshot::Sender<()>)>,
}

/// Interprets the program's bytes, and holds the pending text.
enum Display {
    Screen(Box<Emulator>),
    Piped(Piped),
}

impl Output {
    /// `screen` is set if the program has a PTY.
    pub fn new(folder: PathBuf, screen: Option<ScreenSize>, limits: Limits) -> Self {
        Self {
            display: match screen {
                Some(size) => Display::Screen(Emulator::new(size).into()),
                None => Display::Piped(Piped::default()),
            },
            scrollback: ScrollbackWriter::new(folder, limits.scrollback_bytes),
            summary: HeadAndTail::new(limits.result_bytes),
            waiters: Vec::new(),
        }
    }

    /// Interprets `bytes`, and adds the text that they finish to `finished`.
    pub fn feed(&mut self, bytes: &[u8], finished: &mut Vec<u8>) {
        match &mut self.display {
            Display::Screen(emulator) => emulator.feed(bytes, finished),
            Display::Piped(piped) => piped.feed(bytes, finished),
        }
    }

    /// Resizes the screen, and adds the text that leaves it to `finished`. Returns the new size, or
    /// `None` for a command.
    pub fn resize(&mut self, size: Size, finished: &mut Vec<u8>) -> Option<ScreenSize> {
        let Display::Screen(emulator) = &mut self.display else { return None };
        let size = emulator.size().with(size);
        emulator.resize(size, finished);
        Some(size)
    }

    /// Stores `finished`, and wakes the requests whose pattern matches.
    pub fn flush(&mut self, finished: &[u8]) {
        self.scrollback.push(finished);
        self.summary.push(finished);
        self.waiters.retain(|(_, waiter)| !waiter.is_closed());
        if !self.waiters.is_empty() {
            let (finished, pending) = (String::from_utf8_lossy(finished), self.pending_text());
            let matched = self.waiters.extract_if(.., |(it, _)| it.matches(&finished, &pending));
            matched.for_each(|(_, waiter)| _ = waiter.send(()));
        }
    }

    /// Sends to `waiter` once later output makes the pattern match.
    pub fn add_waiter(&mut self, matcher: PatternMatcher, waiter: oneshot::Sender<()>) {
        self.waiters.push((matcher, waiter));
    }

    /// The terminal's responses to the program's queries since the last call.
    pub fn take_responses(&self) -> Vec<u8> {
        self.emulator().map(Emulator::take_responses).unwrap_or_default()
    }

    pub fn has_application_keys(&self) -> bool {
        self.emulator().is_some_and(Emulator::has_application_keys)
    }

    pub fn scrollback_len(&self) -> u64 {
        self.scrollback.len
    }

    pub fn pending_text(&self) -> String {
        match &self.display {
            Display::Screen(emulator) => emulator.text(),
            Display::Piped(piped) => piped.text(),
        }
    }

    /// A state with only the fields that describe the output.
    pub fn state(&self) -> TerminalState {
        let (pending, mut summary) = (self.pending_text(), self.summary.clone());
        summary.push(pending.as_bytes());
        let (truncated, output) = (summary.is_truncated(), summary.into_text());
        TerminalState {
            screen: self.emulator().map_or_else(|| last_lines(&output).into(), Emulator::screen),
            output,
            truncated,
            spooled: self.scrollback.len,
            unspooled: pending,
            ..TerminalState::default()
        }
    }

    pub fn frame(&self, number: u64) -> Frame {
        match self.emulator() {
            Some(emulator) => frame::of_screen(emulator.term(), number),
            None => frame::of_text(&self.state().screen, number),
        }
    }

    fn emulator(&self) -> Option<&Emulator> {
        if let Display::Screen(emulator) = &self.display { Some(emulator) } else { None }
    }
}
