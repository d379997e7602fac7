//! The person's terminal while it is attached: raw mode, its size, its keys, and drawing frames on it.

use std::io::{self, Read, Write};

use rustix::termios::{self, OptionalActions, Termios};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::tools::{Frame, Size};

/// Ctrl-].
const DETACH_KEY: u8 = 0x1d;
/// Switches to the alternate screen, and turns off wrapping because a frame may be wider than the
/// window.
const ENTER: &str = "\x1b[?1049h\x1b[?7l\x1b[2J";
/// Undoes `ENTER`, and any colours and input modes that frames have set.
const LEAVE: &str = "\x1b[0m\x1b[?1;1000;1002;1003;1006;2004l\x1b[?7;25h\x1b[?1049l";
const HIDE_CURSOR: &str = "\x1b[?25l";
const CLEAR_SCREEN: &str = "\x1b[2J";

/// Restores the terminal when it is dropped.
pub struct RawMode {
    original: Termios,
}

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        let original = termios::tcgetattr(io::stdin())?;
        let mut raw = original.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        write(ENTER).map(|()| Self { original })
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = write(LEAVE);
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.original);
    }
}

pub fn write(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
}

/// The window's size, clamped to the sizes that the terminal tools accept.
pub fn window_size() -> Size {
    let size = termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_row > 0);
    Size {
        rows: size.map(|size| size.ws_row.clamp(2, 200)),
        cols: size.map(|size| size.ws_col.clamp(2, 500)),
    }
}

/// Returns what the person types before the detach key, and a token that the detach key cancels. The
/// token is separate so that detaching does not wait behind keys that a stalled host has not taken.
pub fn read_keys() -> (mpsc::Receiver<Vec<u8>>, CancellationToken) {
    let (sender, receiver) = mpsc::channel(4096);
    let detached = CancellationToken::new();
    let guard = detached.clone().drop_guard();
    std::thread::spawn(move || {
        let (_guard, mut bytes) = (guard, [0; 8192]);
        while let Ok(count @ 1..) = io::stdin().read(&mut bytes) {
            let typed = bytes[..count].split(|byte| *byte == DETACH_KEY).next().unwrap_or_default();
            let is_closed = !typed.is_empty() && sender.blocking_send(typed.to_vec()).is_err();
            if is_closed || typed.len() < count {
                return;
            }
        }
    });
    (receiver, detached)
}

/// The output that changes the screen from `old` to `new`. If the window has fewer `rows` than the
/// frame, it shows the frame's last lines.
pub fn redraw(old: &Frame, new: &Frame, rows: usize) -> String {
    let is_same_height = old.lines.len() == new.lines.len();
    let mut output = format!("{HIDE_CURSOR}{}", if is_same_height { "" } else { CLEAR_SCREEN });
    let visible = new.lines.iter().enumerate().skip(new.lines.len().saturating_sub(rows));
    for (row, (index, line)) in (1..).zip(visible) {
        if !is_same_height || old.lines[index] != *line {
            output += &format!("\x1b[{row};1H\x1b[2K{line}\x1b[0m");
        }
    }
    output + &new.state
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_visible_lines_that_changed_are_redrawn() {
        let frame = |lines: &str| Frame {
            lines: lines.chars().map(String::from).collect(),
            state: "<state>".into(),
            number: 0,
        };
        let line = |row, text| format!("\x1b[{row};1H\x1b[2K{text}\x1b[0m");
        for (old, new, rows, expected) in [
            ("ab", "ab", 9, String::new()),
            ("ab", "ax", 9, line(2, "x")),
            ("abc", "xbz", 2, line(2, "z")),
            ("a", "ab", 9, [CLEAR_SCREEN.into(), line(1, "a"), line(2, "b")].concat()),
        ] {
            let expected = format!("{HIDE_CURSOR}{expected}<state>");
            assert_eq!(redraw(&frame(old), &frame(new), rows), expected);
        }
    }
}
