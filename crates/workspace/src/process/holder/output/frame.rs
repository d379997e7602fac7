//! Drawing a screen for a person's terminal.
//!
//! A viewer gets snapshots of the screen, called frames, and not the program's bytes. A slow viewer
//! therefore only sees fewer frames, and a program cannot send escape sequences to its terminal.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::{Term, TermMode};
use alacritty_terminal::vte::ansi::Color;
use wharfd_protocol::tools::Frame;

use super::emulator::write_cells;

const STYLES: [(Flags, u8); 7] = [
    (Flags::BOLD, 1),
    (Flags::DIM, 2),
    (Flags::ITALIC, 3),
    (Flags::ALL_UNDERLINES, 4),
    (Flags::INVERSE, 7),
    (Flags::HIDDEN, 8),
    (Flags::STRIKEOUT, 9),
];

/// The private modes that change what the keyboard and mouse send, and the cursor's visibility.
const MODES: [(TermMode, u16); 7] = [
    (TermMode::APP_CURSOR, 1),
    (TermMode::SHOW_CURSOR, 25),
    (TermMode::MOUSE_REPORT_CLICK, 1000),
    (TermMode::MOUSE_DRAG, 1002),
    (TermMode::MOUSE_MOTION, 1003),
    (TermMode::SGR_MOUSE, 1006),
    (TermMode::BRACKETED_PASTE, 2004),
];

pub(super) fn of_screen<T>(term: &Term<T>, number: u64) -> Frame {
    let rows = (0..term.screen_lines() as i32).map(|line| &term.grid()[Line(line)][..]);
    let cursor = term.grid().cursor.point;
    let mut state = format!("\x1b[{};{}H", cursor.line.0 + 1, cursor.column.0 + 1);
    // Turn modes off first, because turning off any mouse mode turns off all of them.
    for (on, letter) in [(false, 'l'), (true, 'h')] {
        let modes = MODES.iter().filter(|(mode, _)| term.mode().contains(*mode) == on);
        state.extend(modes.map(|(_, code)| format!("\x1b[?{code}{letter}")));
    }
    Frame { number, lines: rows.map(draw).collect(), state }
}

pub(super) fn of_text(text: &str, number: u64) -> Frame {
    let lines = text.lines().map(|line| line.replace(char::is_control, " ")).collect();
    Frame { number, lines, state: String::new() }
}

fn draw(cells: &[Cell]) -> String {
    let last = cells.iter().rposition(|cell| *cell != Cell::default());
    let same_style = |a: &Cell, b: &Cell| (a.fg, a.bg, a.flags) == (b.fg, b.bg, b.flags);
    let (mut text, mut current) = (Vec::new(), style(&Cell::default()));
    for run in cells[..last.map_or(0, |last| last + 1)].chunk_by(same_style) {
        if style(&run[0]) != current {
            current = style(&run[0]);
            text.extend(current.bytes());
        }
        write_cells(run, &mut text);
    }
    String::from_utf8_lossy(&text).into_owned()
}

fn style(cell: &Cell) -> String {
    let styles = STYLES.iter().filter(|(flags, _)| cell.flags.intersects(*flags));
    let styles: String = styles.map(|(_, code)| format!(";{code}")).collect();
    format!("\x1b[0{styles}{}{}m", colour(cell.fg, 30), colour(cell.bg, 40))
}

fn colour(colour: Color, base: usize) -> String {
    match colour {
        Color::Named(name) => match name as usize {
            index @ 0..8 => format!(";{}", base + index),
            index @ 8..16 => format!(";{}", base + 52 + index),
            _ => String::new(),
        },
        Color::Indexed(index) => format!(";{};5;{index}", base + 8),
        Color::Spec(rgb) => format!(";{};2;{};{};{}", base + 8, rgb.r, rgb.g, rgb.b),
    }
}

#[cfg(test)]
mod tests;
