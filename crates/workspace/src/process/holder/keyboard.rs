//! Passing typed input to a program on a PTY so that it arrives as written.
//!
//! Two things would change it on the way. A shell's line editor takes a tab as a request to
//! complete. So the default shell is set up to insert tabs, and the Tab key is sent to it as a
//! sequence of its own. And in canonical mode the kernel cuts a line after 4,095 bytes, so a longer
//! line is handed over in pieces.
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

/// A variable for the default shell, which runs it once, before its first prompt. It does not pass
/// on to other programs. The `meta` settings keep text outside ASCII whole in any locale, and `set +H`
/// makes `!` an ordinary character.
pub(super) const SHELL_SETUP: (&str, &str) = (
    "PROMPT_COMMAND",
    r#"bind -m emacs '"\t": tab-insert' '"\e[9u": complete'
bind -m vi-insert '"\t": tab-insert' '"\e[9u": complete'
bind 'set input-meta on' 'set output-meta on' 'set convert-meta off'
set +H
unset PROMPT_COMMAND"#,
);
/// The Tab key, as `SHELL_SETUP` binds it.
const COMPLETE: &[u8] = b"\x1b[9u";
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// How long the Tab key waits for the shell's prompt, which may be about to come back.
const PROMPT_TIME: Duration = Duration::from_millis(500);

pub(super) struct Keyboard {
    /// The program's side of the PTY. Held open, since the program may close it and open it again.
    terminal: OwnedFd,
    /// Set if the program was started with `SHELL_SETUP`.
    shell: Option<Pid>,
    /// The bytes that have not been written to the PTY yet.
    queue: VecDeque<u8>,
    /// How many bytes have left the queue.
    passed: usize,
    /// Where the Tab keys for the shell are in the queue, counted like `passed`.
    tab_keys: VecDeque<usize>,
    /// Where typing pauses to see which program reads the tabs of a text, counted like `passed`.
    pauses: VecDeque<usize>,
    /// Whether a pause since the last text found a program that may act on a tab.
    saw_other_editor: bool,
    /// Whether a person's terminal has begun a paste, in which a tab is text.
    is_pasting: bool,
    /// How much of the current line the kernel may be holding.
    line_bytes: usize,
    /// True while those bytes have been handed over as a piece, which the program has yet to read.
    is_piece_out: bool,
    /// Since when the first byte of the queue has been held back.
    held_since: Option<Instant>,
}

impl Keyboard {
    pub fn new(terminal: OwnedFd, shell: Option<Pid>) -> Self {
        Self {
            terminal,
            shell,
            queue: VecDeque::new(),
            passed: 0,
            tab_keys: VecDeque::new(),
            pauses: VecDeque::new(),
            saw_other_editor: false,
            is_pasting: false,
            line_bytes: 0,
            is_piece_out: false,
            held_since: None,
        }
    }

    pub fn waiting_bytes(&self) -> usize {
        self.queue.len()
    }

    /// Queues what the terminal itself says to the program.
    pub fn reply(&mut self, bytes: Vec<u8>) {
        self.queue.extend(bytes);
    }

    /// Queues `bytes`, of which the first `text_bytes` are text and the rest are keys.
    pub fn press(&mut self, pty: &OwnedFd, mut bytes: Vec<u8>, text_bytes: usize) {
        if tcgetattr(pty).is_ok_and(|modes| self.is_at_prompt(pty, &modes)) {
            // The kernel converts no carriage return at the prompt, so a line that is meant for
            // the command before it, such as `cat`, would keep one. The shell takes either ending.
            let endings = bytes.iter_mut().take(text_bytes).filter(|byte| **byte == b'\r');
            endings.for_each(|byte| *byte = b'\n');
        }
        for at in (text_bytes..bytes.len()).filter(|_| self.shell.is_some()) {
            match &bytes[at..] {
                rest if rest.starts_with(PASTE_START) => self.is_pasting = true,
                rest if rest.starts_with(PASTE_END) => self.is_pasting = false,
                [b'\t', ..] if !self.is_pasting && !bytes[..at].ends_with(b"\x1b") => {
                    self.tab_keys.push_back(self.passed + self.queue.len() + at);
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
    /// Before the run's last line ending, a line editor is still at work on the line. The pause
    /// after it finds an editor that had yet to start.
    fn plan_pauses(&mut self, text: &[u8]) {
        let mut end = self.passed + self.queue.len();
        let mut lines = text.split_inclusive(ends_line).peekable();
        while let Some(line) = lines.next() {
            end += line.len();
            let run_goes_on = lines.peek().is_some_and(|next| next.contains(&b'\t'));
            if line.contains(&b'\t') && !run_goes_on {
                self.pauses.extend([end - 1, end]);
            }
        }
    }

    /// Whether tabs of the last text went to another line editor, or have yet to be read.
    pub fn doubts_tabs(&self) -> bool {
        let is_unread = |at: &usize| *at > self.passed || self.has_unread_input();
        self.saw_other_editor || self.pauses.back().is_some_and(is_unread)
    }

    /// False while the reader is a program that takes single keys, and so may act on a tab.
    pub fn keeps_tabs(&self, pty: &OwnedFd) -> bool {
        tcgetattr(pty).is_ok_and(|modes| is_canonical(&modes) || self.is_at_prompt(pty, &modes))
    }

    /// Writes some of the queue. If it has to hold that back, it returns when to try again, since
    /// no event tells that a program has read its input or changed the terminal's modes.
    pub fn write(&mut self, pty: &OwnedFd) -> rustix::io::Result<Option<Duration>> {
        let written = self.write_or_hold(pty);
        match written {
            Ok(true) => self.held_since = None,
            Ok(false) => {
                let held = self.held_since.get_or_insert_with(Instant::now).elapsed();
                return Ok(Some((held / 4).clamp(Duration::from_millis(1), PROMPT_TIME / 5)));
            }
            Err(Errno::AGAIN) => {}
            Err(_) => self.drop_first(self.queue.len()),
        }
        written.map(|_| None)
    }

    /// Returns false if the queue is held back.
    fn write_or_hold(&mut self, pty: &OwnedFd) -> rustix::io::Result<bool> {
        let (plain, _) = self.queue.as_slices();
        let before_tab = self.tab_keys.front().map_or(usize::MAX, |at| at - self.passed);
        let before_pause = self.pauses.front().map_or(usize::MAX, |at| at - self.passed);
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
            self.is_piece_out = false;
            self.drop_first(written);
            return Ok(true);
        }

        // What comes next depends on who reads it, which shows once all before it has been read.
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
            let is_due = self.held_since.is_some_and(|since| since.elapsed() > PROMPT_TIME);
            if is_canonical(&modes) && !is_due {
                return Ok(false);
            }
            let key = if self.is_at_prompt(pty, &modes) { COMPLETE } else { b"\t" };
            self.line_bytes += rustix::io::write(pty, key)?;
            self.drop_first(1);
            return Ok(true);
        }
        // The end-of-file character hands over an unfinished line. It follows a byte of text in
        // the same write, because on an empty line it would end the program's input.
        let (next, end_of_file) = (self.queue[0], modes.special_codes[SpecialCodeIndex::VEOF]);
        if std::mem::take(&mut self.is_piece_out) || !is_canonical(&modes) {
            self.line_bytes = 0;
        } else if next.is_ascii_control() && next != b'\t' {
            rustix::io::write(pty, &[next])?;
            self.drop_first(1);
        } else {
            self.is_piece_out = rustix::io::write(pty, &[next, end_of_file])? == 2;
            self.drop_first(1);
        }
        Ok(true)
    }

    /// Keys such as Ctrl-C must reach a program that does not read. The kernel, too, drops the
    /// input before them. Returns whether the queue has such a key.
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
        self.passed += bytes;
        while self.tab_keys.pop_front_if(|at| *at < self.passed).is_some() {}
        while self.pauses.pop_front_if(|at| *at < self.passed).is_some() {}
    }

    /// In canonical mode, an unfinished line does not count.
    fn has_unread_input(&self) -> bool {
        let mut terminal = [PollFd::new(&self.terminal, PollFlags::IN)];
        rustix::event::poll(&mut terminal, Some(&Timespec::default())).is_ok()
            && terminal[0].revents() == PollFlags::IN
    }

    /// Whether the line editor of the default shell is reading.
    fn is_at_prompt(&self, pty: &OwnedFd, modes: &Termios) -> bool {
        // The `read -n` builtin also takes single keys, but leaves `ICRNL` on.
        let is_editing = !is_canonical(modes) && !modes.input_modes.contains(InputModes::ICRNL);
        self.shell.is_some_and(|shell| {
            is_editing
                && tcgetpgrp(pty) == Ok(shell)
                // After `exec`, the same process is a program without the set-up.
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
