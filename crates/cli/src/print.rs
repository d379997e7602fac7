//! Writing to a person's terminal. Colour follows `NO_COLOR` and its kin, and no text from a
//! session can send the terminal a command.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde_json::Value;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// `text` with a visible sign in place of each character that a terminal would obey.
pub fn plain(text: &str) -> String {
    let is_command = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(is_command, "\u{fffd}")
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", plain(text))
}

/// One word for a shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

pub fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| if value.is_null() { String::new() } else { value.to_string() }, plain)
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A line of the result.
pub fn out(line: &str) -> io::Result<()> {
    writeln!(anstream::stdout(), "{line}")
}

/// A line beside the result.
pub fn aside(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

pub fn hint(line: &str) {
    aside(&paint(DIM, line));
}

pub fn json(value: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{value}")
}

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let mut table = tabwriter::TabWriter::new(anstream::stdout()).ansi(true);
    for row in rows {
        writeln!(table, "{}", row.map(|cell| cell.replace(['\t', '\n'], " ")).join("\t"))?;
    }
    table.flush()
}

pub fn titled_table<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    table([titles.map(|title| paint(BOLD, title))].into_iter().chain(rows))
}

/// Byte for byte, unless it is for a person's eyes.
pub fn patch(patch: &str) -> io::Result<()> {
    let is_coloured = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    if is_coloured || io::stdout().is_terminal() {
        return write!(anstream::stdout(), "{}", coloured(patch));
    }
    io::stdout().write_all(patch.as_bytes())
}

pub fn coloured(patch: &str) -> String {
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

pub fn ago(time: &Value) -> String {
    let then =
        time.as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok()).unwrap_or_default();
    match jiff::Timestamp::now().duration_since(then).as_secs() {
        ..60 => "just now".into(),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// The host's advice names tools. A person needs the commands that call them.
pub fn in_commands(advice: &str) -> String {
    let renamed = [("list", "ls"), ("history", "log")];
    let alike = [
        "new", "prompt", "wait", "steer", "cancel", "approve", "diff", "fork", "apply", "close",
        "status",
    ]
    .map(|name| (name, name));
    renamed.iter().chain(&alike).fold(advice.into(), |advice: String, (tool, command)| {
        advice.replace(&format!(" session_{tool}"), &format!(" `wharf {command}`"))
    })
}
