//! Prints the list of sessions, as a table that fits in 100 columns.

#[cfg(test)]
mod tests;

use std::io;

use anstyle::Style;
use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;
use wharfd_protocol::tools::{SessionPage, SessionRow, Unreadable};

use super::state::{State, changes_text};
use crate::console::print::{self, BOLD, RED, paint, sanitize};

const HEADINGS: [&str; 7] = ["NAME", "REPOSITORY", "TITLE", "STATE", "CHANGES", "CHECK", "AGE"];
const REPOSITORY: usize = 1;
const TITLE: usize = 2;
const CHECK: usize = 5;
const TABLE_WIDTH: usize = 100;
const WIDEST_REPOSITORY: usize = 20;
const GAP: &str = "  ";

type Row = [(Style, String); HEADINGS.len()];

pub fn print(page: &SessionPage) -> io::Result<()> {
    lines(&page.sessions, Timestamp::now()).iter().try_for_each(|line| print::out(line))?;
    if page.next_cursor.is_some() {
        print::note("There are more: raise --limit.");
    }
    Ok(())
}

pub fn unreadable(logs: &[Unreadable]) {
    for Unreadable { file, reason } in logs {
        print::note(&paint(RED, &format!("{file} cannot be opened: {reason}")));
    }
}

fn lines(sessions: &[SessionRow], now: Timestamp) -> Vec<String> {
    let mut rows = vec![HEADINGS.map(|heading| (BOLD, heading.to_owned()))];
    rows.extend(sessions.iter().map(|session| row(session, now)));
    let widths = widths(&rows);
    let line = |row: &Row| {
        let cells =
            row.iter().zip(widths).filter(|(_, width)| *width > 0).map(|((style, text), width)| {
                let text = shorten(text, width);
                paint(*style, &text) + &" ".repeat(width.saturating_sub(text.width()))
            });
        Vec::from_iter(cells).join(GAP).trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn row(session: &SessionRow, now: Timestamp) -> Row {
    let folder = session.source.as_ref().unwrap_or(&session.workspace);
    let folder = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy();
    // A scratch folder is named after its session's id, which says nothing.
    let repository = if folder == session.session_id.as_str() { "" } else { &folder };
    let plain = |text: &str| (Style::new(), sanitize(text).replace(['\t', '\n'], " "));
    let (state, check) = (State::of_row(session), State::of_check(session.check));
    [
        plain(&label(session)),
        plain(repository),
        plain(&session.title),
        (state.style, state.text),
        plain(&changes_text(&session.changes)),
        (check.style, check.text),
        plain(&age(session.updated_at.parse().unwrap_or_default(), now)),
    ]
}

/// The name by which the caller refers to a session.
pub fn label(SessionRow { own, owner, name, .. }: &SessionRow) -> String {
    if *own { name.to_string() } else { format!("{owner}/{name}") }
}

/// Only titles and repositories are shortened. A name stays whole, because other commands need it. With
/// no check to show, that column is left out.
fn widths(rows: &[Row]) -> [usize; HEADINGS.len()] {
    let widest = |column: usize| rows.iter().map(|row| row[column].1.width()).max().unwrap_or(0);
    let mut widths = std::array::from_fn(widest);
    widths[REPOSITORY] = widths[REPOSITORY].min(WIDEST_REPOSITORY);
    if rows[1..].iter().all(|row| row[CHECK].1.is_empty()) {
        widths[CHECK] = 0;
    }
    for column in [TITLE, REPOSITORY] {
        let gaps = widths.iter().filter(|width| **width > 0).count() - 1;
        let total = widths.iter().sum::<usize>() + GAP.len() * gaps;
        let narrowed = widths[column].saturating_sub(total.saturating_sub(TABLE_WIDTH));
        widths[column] = narrowed.max(HEADINGS[column].len());
    }
    widths
}

fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let starts = text.char_indices().map(|(end, _)| &text[..end]);
    format!("{}…", starts.take_while(|start| start.width() < width).last().unwrap_or_default())
}

pub fn age(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_secs() {
        ..60 => "now".into(),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
