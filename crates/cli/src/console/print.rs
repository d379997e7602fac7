//! Writes to stdout and stderr. Colour follows `NO_COLOR` and the related variables. Text from a
//! session must go through [`sanitize`] or [`paint`], so that it cannot control the terminal.

#[cfg(test)]
mod tests;

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// Replaces control characters, and those that change the direction of text, with U+FFFD.
pub fn sanitize(text: &str) -> String {
    let is_unsafe = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}")
}

/// Sanitizes `text` and styles it.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", sanitize(text))
}

pub fn shell_quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// Writes a line of the command's result to stdout.
pub fn out(line: &str) -> io::Result<()> {
    writeln!(anstream::stdout(), "{line}")
}

/// Writes a line to stderr. A failure to write it does not fail the command.
pub fn note(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Writes a dimmed line to stderr.
pub fn hint(line: &str) {
    note(&paint(DIM, line));
}

/// Writes `value` to stdout as one line of JSON.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    table_lines(rows).iter().try_for_each(|line| out(line))
}

pub fn table_lines<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let mut table = tabwriter::TabWriter::new(Vec::new()).ansi(true);
    // Writing to memory cannot fail.
    for row in rows {
        let _ = writeln!(table, "{}", row.map(|cell| cell.replace(['\t', '\n'], " ")).join("\t"));
    }
    let text = table.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&text).lines().map(|line| line.trim_end().into()).collect()
}

pub fn titled_table<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    table([titles.map(|title| paint(BOLD, title))].into_iter().chain(rows))
}

/// Writes a patch. In a pipe it is written unchanged, so that `git apply` accepts it.
pub fn patch(patch: &str) -> io::Result<()> {
    let is_coloured = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    if is_coloured || io::stdout().is_terminal() {
        return write!(anstream::stdout(), "{}", paint_patch(patch));
    }
    io::stdout().write_all(patch.as_bytes())
}

pub fn paint_patch(patch: &str) -> String {
    let mut in_header = false;
    let lines = patch.lines().map(|line| {
        in_header = line.starts_with("diff --git ") || (in_header && !line.starts_with("@@"));
        let style = match line.bytes().next() {
            _ if in_header => BOLD,
            Some(b'@') => CYAN,
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            _ => Style::new(),
        };
        paint(style, line) + "\n"
    });
    lines.collect()
}

#[cfg(test)]
pub fn without_styles(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}
