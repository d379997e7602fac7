//! Passing typed input to a program on a PTY so that it arrives as written.
//!
//! Two things would otherwise change the input:
//!
//! - A shell's line editor takes a tab as a request for completion. The default shell is therefore
//!   set up to insert tabs, and the Tab key is sent to it as a separate escape sequence.
//! - In canonical mode the kernel truncates a line after 4,095 bytes. A longer line is therefore
//!   delivered in pieces.
//!
//! Text for the default shell can also start another line editor, which then gets the tabs. That
//! cannot be prevented, so typing pauses after lines with tabs to see which program read them.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::termios::{InputModes, LocalModes, SpecialCodeIndex, Termios, tcgetattr, tcgetpgrp};

use crate::api::Input;
use crate::os::linux;

/// A variable with commands that the default shell runs once, before its first prompt. They unset
/// it, so other programs do not inherit it. The `meta` settings keep non-ASCII text intact in any
/// locale, and `set +H` makes `!` an ordinary character.
pub(super) const SHELL_SETUP: (&str, &str) = (
    "PROMPT_COMMAND",
    r#"bind -m emacs '"\t": tab-insert' '"\e[9u": complete'
bind -m vi-insert '"\t": tab-insert' '"\e[9u": complete'
bind 'set input-meta on' 'set output-meta on' 'set convert-meta off'
set +H
unset PROMPT_COMMAND"#,
);
/// The Tab key, as `SHELL_SETUP` binds it.
const TAB_KEY: &[u8] = b"\x1b[9u";
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// How long the Tab key waits for the shell's prompt, which may be about to come back.
const PROMPT_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) struct Keyboard {
    /// The program's end of the PTY. It is kept open, because the program may close and reopen it.
    tty: OwnedFd,
    /// The process id, if the program was started with `SHELL_SETUP`.
    shell: Option<Pid>,
    /// The bytes that have not been written to the PTY yet.
    queue: VecDeque<u8>,
    /// The position of the queue's first byte in all the input so far.
    position: usize,
    /// The positions of the queued Tab keys, if the program is the default shell.
    tab_keys: VecDeque<usize>,
    /// The positions at which typing pauses, to see which program reads the tabs of a text.
    pauses: VecDeque<usize>,
    /// True if a pause since the latest text found a reader that may take a tab as the Tab key.
    saw_other_editor: bool,
    /// Whether a person's terminal has begun a paste, in which a tab is text.
    is_pasting: bool,
    /// How much of the current line the kernel may be holding.
    line_bytes: usize,
    /// True while those bytes have been delivered as a piece, which the program has not read yet.
    is_piece_unread: bool,
    /// When the first byte of the queue was first delayed.
    delayed_since: Option<Instant>,
}

impl Keyboard {
    pub fn new(tty: OwnedFd, shell: Option<Pid>) -> Self {
        Self {
            tty,
            shell,
            queue: VecDeque::new(),
            position: 0,
            tab_keys: VecDeque::new(),
            pauses: VecDeque::new(),
            saw_other_editor: false,
            is_pasting: false,
            line_bytes: 0,
            is_piece_unread: false,
            delayed_since: None,
        }
    }

    pub fn queued_bytes(&self) -> usize {
        self.queue.len()
    }

    /// Queues the terminal's response to a query from the program.
    pub fn queue_response(&mut self, bytes: Vec<u8>) {
        self.queue.extend(bytes);
    }

    /// Queues `bytes`, of which the first `text_bytes` are text and the rest are keys.
    pub fn queue_input(&mut self, pty: &OwnedFd, mut bytes: Vec<u8>, text_bytes: usize) {
        if tcgetattr(pty).is_ok_and(|modes| self.is_at_prompt(pty, &modes)) {
            // At the prompt the kernel does not convert a carriage return to a newline. If the first
            // line starts a command such as `cat`, that command would read carriage returns in the
            // later lines. The shell accepts either line ending.
            let endings = bytes.iter_mut().take(text_bytes).filter(|byte| **byte == b'\r');
            endings.for_each(|byte| *byte = b'\n');
        }
        for at in (text_bytes..bytes.len()).filter(|_| self.shell.is_some()) {
            match &bytes[at..] {
                rest if rest.starts_with(PASTE_START) => self.is_pasting = true,
                rest if rest.starts_with(PASTE_END) => self.is_pasting = false,
                [b'\t', ..] if !self.is_pasting && !bytes[..at].ends_with(b"\x1b") => {
                    self.tab_keys.push_back(self.position + self.queue.len() + at);
                }
                _ => {}
            }
        }
        if self.shell.is_some() && text_bytes > 0 {
            self.saw_other_editor = false;
            self.plan_pauses(&bytes[..text_bytes.min(bytes.len())]);
        }
        self.queue.extend(bytes);
    }

    /// Plans two pauses for each run of lines with tabs in `text`, which is about to be queued.
    /// The first is just before the run's last line ending, while a line editor would still be
    /// editing the line. The second is just after it, and finds an editor that was slow to start.
    fn plan_pauses(&mut self, text: &[u8]) {
        let mut end = self.position + self.queue.len();
        let mut lines = text.split_inclusive(ends_line).peekable();
        while let Some(line) = lines.next() {
            end += line.len();
            let run_goes_on = lines.peek().is_some_and(|next| next.contains(&b'\t'));
            if line.contains(&b'\t') && !run_goes_on {
                self.pauses.extend([end - 1, end]);
            }
        }
    }

    /// Whether tabs in the latest text went to another line editor, or have not been read yet.
    pub fn may_have_lost_tabs(&self) -> bool {
        let is_unread = |at: &usize| *at > self.position || self.has_unread_input();
        self.saw_other_editor || self.pauses.back().is_some_and(is_unread)
    }

    /// False while the reader is a program that takes single keys, and so may act on a tab.
    pub fn keeps_tabs(&self, pty: &OwnedFd) -> bool {
        tcgetattr(pty).is_ok_and(|modes| is_canonical(&modes) || self.is_at_prompt(pty, &modes))
    }

    /// Writes some of the queue. If the write must be delayed, returns how long to wait before the
    /// next try. The caller has to poll, because no event reports that a program has read its input
    /// or changed the terminal's modes.
    pub fn write(&mut self, pty: &OwnedFd) -> rustix::io::Result<Option<Duration>> {
        let written = self.write_or_delay(pty);
        match written {
            Ok(true) => self.delayed_since = None,
            Ok(false) => {
                let waited = self.delayed_since.get_or_insert_with(Instant::now).elapsed();
                return Ok(Some((waited / 4).clamp(Duration::from_millis(1), PROMPT_TIMEOUT / 5)));
            }
            Err(Errno::AGAIN) => {}
            Err(_) => self.drop_first(self.queue.len()),
        }
        written.map(|_| None)
    }

    /// Returns false if the next byte must be delayed.
    fn write_or_delay(&mut self, pty: &OwnedFd) -> rustix::io::Result<bool> {
        let (plain, _) = self.queue.as_slices();
        let before_tab = self.tab_keys.front().map_or(usize::MAX, |at| at - self.position);
        let before_pause = self.pauses.front().map_or(usize::MAX, |at| at - self.position);
        let plain =
            &plain[..plain.len().min(before_tab).min(before_pause).min(Input::LONGEST_LINE)];
        let first_line = plain.iter().position(ends_line).unwrap_or(plain.len());
        let room = Input::LONGEST_LINE.saturating_sub(self.line_bytes);
        let plain = if first_line > room { &plain[..room] } else { plain };
        if !plain.is_empty() {
            let written = rustix::io::write(pty, plain)?;
            self.line_bytes = match plain[..written].iter().rposition(ends_line) {
                Some(ending) => written - ending - 1,
                None => self.line_bytes + written,
            };
            self.is_piece_unread = false;
            self.drop_first(written);
            return Ok(true);
        }

        // How to send the next byte depends on which program will read it. That is known only once
        // all the earlier input has been read.
        let modes = tcgetattr(pty)?;
        if self.has_unread_input() {
            return Ok(self.skip_to_signal(&modes));
        }
        if before_pause == 0 {
            self.saw_other_editor |= !self.keeps_tabs(pty);
            self.pauses.pop_front();
            return Ok(true);
        }
        if before_tab == 0 {
            let is_due = self.delayed_since.is_some_and(|since| since.elapsed() > PROMPT_TIMEOUT);
            if is_canonical(&modes) && !is_due {
                return Ok(false);
            }
            let key = if self.is_at_prompt(pty, &modes) { TAB_KEY } else { b"\t" };
            self.line_bytes += rustix::io::write(pty, key)?;
            self.drop_first(1);
            return Ok(true);
        }
        // The end-of-file character delivers an unfinished line. It follows a byte of text in
        // the same write, because on an empty line it would end the program's input.
        let (next, end_of_file) = (self.queue[0], modes.special_codes[SpecialCodeIndex::VEOF]);
        if std::mem::take(&mut self.is_piece_unread) || !is_canonical(&modes) {
            self.line_bytes = 0;
        } else if next.is_ascii_control() && next != b'\t' {
            rustix::io::write(pty, &[next])?;
            self.drop_first(1);
        } else {
            self.is_piece_unread = rustix::io::write(pty, &[next, end_of_file])? == 2;
            self.drop_first(1);
        }
        Ok(true)
    }

    /// Drops the input before a key that sends a signal, as the kernel does, so that Ctrl-C reaches
    /// a program that is not reading. Returns whether the queue has such a key.
    fn skip_to_signal(&mut self, modes: &Termios) -> bool {
        let keys = [SpecialCodeIndex::VINTR, SpecialCodeIndex::VQUIT, SpecialCodeIndex::VSUSP];
        let [interrupt, quit, suspend] = keys.map(|key| modes.special_codes[key]);
        let found = memchr::memchr3(interrupt, quit, suspend, self.queue.make_contiguous());
        let Some(at) = found.filter(|_| modes.local_modes.contains(LocalModes::ISIG)) else {
            return false;
        };
        self.drop_first(at);
        self.line_bytes = 0;
        true
    }

    fn drop_first(&mut self, bytes: usize) {
        self.queue.drain(..bytes);
        self.position += bytes;
        while self.tab_keys.pop_front_if(|at| *at < self.position).is_some() {}
        while self.pauses.pop_front_if(|at| *at < self.position).is_some() {}
    }

    /// Whether the PTY has input for the program. In canonical mode an unfinished line does not count.
    fn has_unread_input(&self) -> bool {
        let mut polled = [PollFd::new(&self.tty, PollFlags::IN)];
        rustix::event::poll(&mut polled, Some(&Timespec::default())).is_ok()
            && polled[0].revents() == PollFlags::IN
    }

    /// Whether the line editor of the default shell is reading.
    fn is_at_prompt(&self, pty: &OwnedFd, modes: &Termios) -> bool {
        // The `read -n` builtin also takes single keys, but leaves `ICRNL` on.
        let is_editing = !is_canonical(modes) && !modes.input_modes.contains(InputModes::ICRNL);
        self.shell.is_some_and(|shell| {
            is_editing
                && tcgetpgrp(pty) == Ok(shell)
                // After `exec`, the same process runs another program, which does not have the set-up.
                && linux::started_with(shell, &format!("{}={}", SHELL_SETUP.0, SHELL_SETUP.1))
        })
    }
}

fn is_canonical(modes: &Termios) -> bool {
    modes.local_modes.contains(LocalModes::ICANON)
}

fn ends_line(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

#[cfg(test)]
mod tests;
