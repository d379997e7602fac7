//! A terminal emulator that keeps only the screen. Lines that scroll off it are passed on as text.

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

/// Output is parsed this many bytes at a time, and the emulator's own history is emptied after each
/// slice. That keeps the history small, which matters because each of its cells takes 24 bytes.
const SLICE_BYTES: usize = 100;
const HISTORY_LINES: usize = 1000;

/// The sequences before which text must be saved: a reset, erasing the scrollback, and switching to
/// the alternate screen.
static ERASING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1bc|\x1b\[3J|\x1b\[\?1049h").expect("the pattern is valid"));
/// The most combining marks that are kept for one character. Real text has only a few.
const MAX_COMBINING_MARKS: usize = 8;

pub(super) struct Emulator {
    /// The main screen's text, while the alternate one covers it.
    main_screen_text: String,
    term: Term<Responses>,
    parser: Processor<Unbuffered>,
    responses: Responses,
}

/// Collects the terminal's responses to queries, such as one for the cursor's position.
#[derive(Clone, Default)]
pub(super) struct Responses(Rc<RefCell<Vec<u8>>>);

impl EventListener for Responses {
    fn send_event(&self, event: Event) {
        let response = match event {
            Event::PtyWrite(text) => text,
            Event::ColorRequest(index, format) => {
                let level = if index == NamedColor::Background as usize { 0 } else { 0xe5 };
                format(Rgb { r: level, g: level, b: level })
            }
            _ => return,
        };
        self.0.borrow_mut().extend(response.bytes());
    }
}

/// Turns off synchronised updates. They prevent flicker, but here they would only hide output.
#[derive(Default)]
struct Unbuffered;

impl Timeout for Unbuffered {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}

/// A screen's size. Unlike in [`Size`], both dimensions are set.
#[derive(Clone, Copy)]
pub(in crate::process::holder) struct ScreenSize {
    pub rows: u16,
    pub cols: u16,
}

impl ScreenSize {
    pub const DEFAULT: Self = Self { rows: 30, cols: 100 };

    pub fn with(self, size: Size) -> Self {
        Self { rows: size.rows.unwrap_or(self.rows), cols: size.cols.unwrap_or(self.cols) }
    }
}

impl Dimensions for ScreenSize {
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
    pub fn new(size: ScreenSize) -> Self {
        let config = Config { scrolling_history: HISTORY_LINES, ..Config::default() };
        let responses = Responses::default();
        let mut term = Term::new(config, &size, responses.clone());
        // Allocate a few rows of history in advance. Otherwise the grid would allocate a thousand
        // at its first scroll.
        let grid = term.grid_mut();
        grid.update_history(SLICE_BYTES);
        grid.initialize_all();
        grid.truncate();
        grid.clear_history();
        grid.update_history(HISTORY_LINES);
        Self { main_screen_text: String::new(), term, parser: Processor::new(), responses }
    }

    /// Interprets `bytes`, and adds the text that leaves the screen to `finished`.
    pub fn feed(&mut self, mut bytes: &[u8], finished: &mut Vec<u8>) {
        while let Some(found) = ERASING.find(bytes) {
            self.parse(&bytes[..found.start()], finished);
            match found.as_bytes() {
                b"\x1bc" => self.parse(b"\x1b[2J", finished),
                [.., b'h'] if !self.term.mode().contains(TermMode::ALT_SCREEN) => {
                    self.main_screen_text = self.text()
                }
                _ => {}
            }
            self.parse(found.as_bytes(), finished);
            bytes = &bytes[found.end()..];
        }
        self.parse(bytes, finished);
    }

    fn parse(&mut self, bytes: &[u8], finished: &mut Vec<u8>) {
        for slice in bytes.chunks(SLICE_BYTES) {
            // If a slice starts in the middle of a character, parse the rest of that character on
            // its own. Otherwise vte 0.15 can skip the character after it.
            let continuation = slice.iter().take_while(|byte| (0x80..0xc0).contains(*byte)).count();
            self.parser.advance(&mut self.term, &slice[..continuation]);
            self.parser.advance(&mut self.term, &slice[continuation..]);
            self.take_history(finished);
        }
    }

    pub fn resize(&mut self, size: ScreenSize, finished: &mut Vec<u8>) {
        self.term.resize(size);
        self.take_history(finished);
    }

    fn take_history(&mut self, finished: &mut Vec<u8>) {
        let grid = self.term.grid_mut();
        for line in -(grid.history_size() as i32)..0 {
            write_line(&grid[Line(line)], 0, finished);
        }
        grid.clear_history();
    }

    pub fn term(&self) -> &Term<Responses> {
        &self.term
    }

    pub fn size(&self) -> ScreenSize {
        ScreenSize { rows: self.term.screen_lines() as u16, cols: self.term.columns() as u16 }
    }

    pub fn take_responses(&self) -> Vec<u8> {
        self.responses.0.take()
    }

    pub fn has_application_keys(&self) -> bool {
        self.term.mode().contains(TermMode::APP_CURSOR)
    }

    /// The screen as it looks: a line for each row, with no blanks at the ends.
    pub fn screen(&self) -> String {
        let mut text = Vec::new();
        for line in 0..self.term.screen_lines() as i32 {
            write_cells(trimmed(&self.term.grid()[Line(line)], 0), &mut text);
            text.push(b'\n');
        }
        String::from_utf8_lossy(text.trim_ascii_end()).into_owned()
    }

    /// The screen as it reads: wrapped rows are one line, and a prompt keeps its last space.
    pub fn text(&self) -> String {
        let (grid, mut text) = (self.term.grid(), Vec::new());
        if self.term.mode().contains(TermMode::ALT_SCREEN) && !self.main_screen_text.is_empty() {
            text.extend(self.main_screen_text.trim_end().bytes().chain(*b"\n"));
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

/// Writes a row, with a newline unless the row wraps. The first `min_cells` cells are kept even if blank.
fn write_line(row: &Row<Cell>, min_cells: usize, text: &mut Vec<u8>) {
    if row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE)) {
        return write_cells(&row[..], text);
    }
    write_cells(trimmed(row, min_cells), text);
    text.push(b'\n');
}

/// The row without its trailing blanks, but with at least `min_cells` cells.
fn trimmed(row: &Row<Cell>, min_cells: usize) -> &[Cell] {
    let cells = &row[..];
    let last = cells.iter().rposition(|cell| cell.c != ' ' && cell.c != '\t');
    &cells[..last.map_or(0, |last| last + 1).max(min_cells)]
}

pub(super) fn write_cells(cells: &[Cell], text: &mut Vec<u8>) {
    let mut write = |character: char| match character {
        // The emulator stores a tab in the first cell that it crossed, and blanks in the others.
        '\t' => text.push(b' '),
        '\0'..='\x7f' => text.push(character as u8),
        _ => text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
    };
    for cell in cells {
        if !cell.flags.intersects(Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER) {
            write(cell.c);
            cell.zerowidth()
                .into_iter()
                .flatten()
                .take(MAX_COMBINING_MARKS)
                .copied()
                .for_each(&mut write);
        }
    }
}

#[cfg(test)]
mod tests;
