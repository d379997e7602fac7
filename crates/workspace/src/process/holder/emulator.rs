//! A terminal emulator whose scrollback is plain text, handed on as soon as it leaves the screen.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::{Dimensions, Row};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{NamedColor, Processor, Rgb, Timeout};
use regex::bytes::Regex;
use wharfd_protocol::tools::Size;

/// The emulator's own scrollback, at 24 bytes a cell, only has to hold what one slice scrolls.
const SLICE: usize = 100;
const HISTORY: usize = 1000;

/// What puts text out of reach: a reset, erasing the scrollback, and the alternate screen.
static ERASING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1bc|\x1b\[3J|\x1b\[\?1049h").expect("it is valid"));
/// Real text stacks only a few marks on a character.
const MOST_MARKS: usize = 8;

pub(super) struct Emulator {
    /// The main screen's text, while the alternate one covers it.
    hidden: String,
    term: Term<Replies>,
    parser: Processor<Unbuffered>,
    replies: Replies,
}

/// What the terminal says to the program that asks it something.
#[derive(Clone, Default)]
pub(super) struct Replies(Rc<RefCell<Vec<u8>>>);

impl EventListener for Replies {
    fn send_event(&self, event: Event) {
        let reply = match event {
            Event::PtyWrite(text) => text,
            Event::ColorRequest(index, format) => {
                let level = if index == NamedColor::Background as usize { 0 } else { 0xe5 };
                format(Rgb { r: level, g: level, b: level })
            }
            _ => return,
        };
        self.0.borrow_mut().extend(reply.bytes());
    }
}

/// Synchronised updates guard against flicker. Here they would only hide output.
#[derive(Default)]
struct Unbuffered;

impl Timeout for Unbuffered {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}

/// A screen's size, with nothing left open.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub rows: u16,
    pub cols: u16,
}

impl Extent {
    pub const DEFAULT: Self = Self { rows: 30, cols: 100 };

    pub fn with(self, size: Size) -> Self {
        Self { rows: size.rows.unwrap_or(self.rows), cols: size.cols.unwrap_or(self.cols) }
    }
}

impl Dimensions for Extent {
    fn total_lines(&self) -> usize {
        self.screen_lines()
    }

    fn screen_lines(&self) -> usize {
        self.rows.into()
    }

    fn columns(&self) -> usize {
        self.cols.into()
    }
}

impl Emulator {
    pub fn new(extent: Extent) -> Self {
        let config = Config { scrolling_history: HISTORY, ..Config::default() };
        let replies = Replies::default();
        let mut term = Term::new(config, &extent, replies.clone());
        // Left to itself, the grid would take a thousand spare rows at its first scroll.
        let grid = term.grid_mut();
        grid.update_history(SLICE);
        grid.initialize_all();
        grid.truncate();
        grid.clear_history();
        grid.update_history(HISTORY);
        Self { hidden: String::new(), term, parser: Processor::new(), replies }
    }

    /// Adds to `settled` the text that leaves the screen.
    pub fn feed(&mut self, mut bytes: &[u8], settled: &mut Vec<u8>) {
        while let Some(found) = ERASING.find(bytes) {
            self.parse(&bytes[..found.start()], settled);
            match found.as_bytes() {
                b"\x1bc" => self.parse(b"\x1b[2J", settled),
                [.., b'h'] if !self.term.mode().contains(TermMode::ALT_SCREEN) => {
                    self.hidden = self.text()
                }
                _ => {}
            }
            self.parse(found.as_bytes(), settled);
            bytes = &bytes[found.end()..];
        }
        self.parse(bytes, settled);
    }

    fn parse(&mut self, bytes: &[u8], settled: &mut Vec<u8>) {
        for slice in bytes.chunks(SLICE) {
            self.parser.advance(&mut self.term, slice);
            self.take_history(settled);
        }
    }

    pub fn resize(&mut self, extent: Extent, settled: &mut Vec<u8>) {
        self.term.resize(extent);
        self.take_history(settled);
    }

    fn take_history(&mut self, settled: &mut Vec<u8>) {
        let grid = self.term.grid_mut();
        for line in -(grid.history_size() as i32)..0 {
            write_line(&grid[Line(line)], 0, settled);
        }
        grid.clear_history();
    }

    pub fn term(&self) -> &Term<Replies> {
        &self.term
    }

    pub fn extent(&self) -> Extent {
        Extent { rows: self.term.screen_lines() as u16, cols: self.term.columns() as u16 }
    }

    pub fn take_replies(&self) -> Vec<u8> {
        self.replies.0.take()
    }

    pub fn has_application_keys(&self) -> bool {
        self.term.mode().contains(TermMode::APP_CURSOR)
    }

    /// The screen as it looks: a line for each row, with no blanks at the ends.
    pub fn screen(&self) -> String {
        let mut text = Vec::new();
        for line in 0..self.term.screen_lines() as i32 {
            write_cells(filled(&self.term.grid()[Line(line)], 0), &mut text);
            text.push(b'\n');
        }
        String::from_utf8_lossy(text.trim_ascii_end()).into_owned()
    }

    /// The screen as it reads: wrapped rows are one line, and a prompt keeps its last space.
    pub fn text(&self) -> String {
        let (grid, mut text) = (self.term.grid(), Vec::new());
        if self.term.mode().contains(TermMode::ALT_SCREEN) && !self.hidden.is_empty() {
            text.extend(self.hidden.trim_end().bytes().chain(*b"\n"));
        }
        let (cursor, mut end) = (grid.cursor.point, 0);
        for line in (0..grid.screen_lines() as i32).map(Line) {
            let start = text.len();
            write_line(
                &grid[line],
                if line == cursor.line { cursor.column.0 } else { 0 },
                &mut text,
            );
            if line == cursor.line || text.len() > start + 1 {
                end = text.len() - usize::from(text.ends_with(b"\n"));
            }
        }
        String::from_utf8_lossy(&text[..end]).into_owned()
    }
}

fn write_line(row: &Row<Cell>, least: usize, text: &mut Vec<u8>) {
    if row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE)) {
        return write_cells(&row[..], text);
    }
    write_cells(filled(row, least), text);
    text.push(b'\n');
}

/// The cells up to the last that shows something, and at least `least`.
fn filled(row: &Row<Cell>, least: usize) -> &[Cell] {
    let cells = &row[..];
    let last = cells.iter().rposition(|cell| cell.c != ' ' && cell.c != '\t');
    &cells[..last.map_or(0, |last| last + 1).max(least)]
}

pub(super) fn write_cells(cells: &[Cell], text: &mut Vec<u8>) {
    let mut write = |character: char| match character {
        // A tab is kept in the first cell that it crossed.
        '\t' => text.push(b' '),
        '\0'..='\x7f' => text.push(character as u8),
        _ => text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
    };
    for cell in cells {
        if !cell.flags.intersects(Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER) {
            write(cell.c);
            cell.zerowidth().into_iter().flatten().take(MOST_MARKS).copied().for_each(&mut write);
        }
    }
}
