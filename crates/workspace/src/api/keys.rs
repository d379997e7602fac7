//! Encoding text and named keys as the bytes that a terminal sends for them.

use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, Result};

/// Bytes to type, in two encodings. Cursor keys send other bytes in a terminal's application mode,
/// and only the holder knows which mode the terminal is in.
#[derive(Default, Serialize, Deserialize)]
pub struct Input {
    pub(crate) plain: Vec<u8>,
    pub(crate) application: Vec<u8>,
    /// How many bytes at the start are text, as opposed to keys.
    #[serde(default)]
    pub(crate) text_bytes: usize,
}

const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CONTROL: u8 = 4;

const MODIFIERS: &[(&[&str], u8)] = &[
    (&["c-", "ctrl-", "ctrl+", "control-", "control+", "^"], CONTROL),
    (&["m-", "alt-", "alt+", "meta-", "meta+"], ALT),
    (&["s-", "shift-", "shift+"], SHIFT),
];

enum Key {
    Character(char),
    /// Sends `ESC [` and this letter, or `ESC O` and this letter in application mode.
    Cursor(char),
    /// Sends `ESC O` and this letter.
    Function(char),
    /// Sends `ESC [`, this number and `~`.
    Numbered(u8),
}

impl Input {
    /// A little less than the kernel's limit on the length of a line in canonical mode.
    pub const LONGEST_LINE: usize = 4090;

    pub fn raw(bytes: Vec<u8>) -> Self {
        Self { plain: bytes.clone(), application: bytes, text_bytes: 0 }
    }

    /// Encodes `text` followed by `keys`. A line ending in the text becomes the Enter key.
    pub fn new(text: &str, keys: &[String]) -> Result<Self> {
        let mut input = Self::raw(text.replace("\r\n", "\r").replace('\n', "\r").into());
        input.text_bytes = input.plain.len();
        for name in keys {
            let [plain, application] = encode(name).ok_or_else(|| {
                ErrorKind::Invalid.because(format!(
                    "{name:?} is not a key; words go in text. The keys: Enter, Tab, Escape, Space, \
                     Backspace, Delete, Insert, Up, Down, Left, Right, Home, End, PageUp, PageDown, \
                     F1 to F12 and single characters, each also after C-, M- or S-."
                ))
            })?;
            input.plain.extend(plain.bytes());
            input.application.extend(application.bytes());
        }
        Ok(input)
    }
}

/// The bytes of a key in normal mode and in application mode. `None` if there is no such key.
fn encode(mut name: &str) -> Option<[String; 2]> {
    let mut modifiers = 0;
    while let Some((rest, modifier)) = strip_modifier(name) {
        (name, modifiers) = (rest, modifiers | modifier);
    }
    let both = |text: String| Some([text.clone(), text]);
    match (key(name)?, modifiers) {
        (Key::Character('\t'), SHIFT) => both("\x1b[Z".into()),
        (Key::Character(mut character), _) => {
            if modifiers & (SHIFT | CONTROL) != 0 {
                character = character.to_ascii_uppercase();
            }
            if modifiers & CONTROL != 0 {
                character =
                    matches!(character, ' ' | '@'..='_').then_some(character as u8 & 0x1f)?.into();
            }
            both(format!("{}{character}", if modifiers & ALT != 0 { "\x1b" } else { "" }))
        }
        (Key::Cursor(last), 0) => Some([format!("\x1b[{last}"), format!("\x1bO{last}")]),
        (Key::Function(last), 0) => both(format!("\x1bO{last}")),
        (Key::Numbered(number), 0) => both(format!("\x1b[{number}~")),
        (Key::Cursor(last) | Key::Function(last), _) => {
            both(format!("\x1b[1;{}{last}", modifiers + 1))
        }
        (Key::Numbered(number), _) => both(format!("\x1b[{number};{}~", modifiers + 1)),
    }
}

fn strip_modifier(name: &str) -> Option<(&str, u8)> {
    let prefixes =
        MODIFIERS.iter().flat_map(|(prefixes, bit)| prefixes.iter().map(move |it| (it, *bit)));
    prefixes.into_iter().find_map(|(prefix, bit)| {
        let (start, rest) = name.split_at_checked(prefix.len())?;
        (start.eq_ignore_ascii_case(prefix) && !rest.is_empty()).then_some((rest, bit))
    })
}

fn key(name: &str) -> Option<Key> {
    if let Ok(character) = name.parse() {
        return Some(Key::Character(character));
    }
    Some(match name.to_lowercase().replace(['_', ' '], "").trim_start_matches("arrow") {
        "enter" | "return" => Key::Character('\r'),
        "tab" => Key::Character('\t'),
        "escape" | "esc" => Key::Character('\x1b'),
        "space" => Key::Character(' '),
        "backspace" | "bspace" => Key::Character('\x7f'),
        "up" => Key::Cursor('A'),
        "down" => Key::Cursor('B'),
        "right" => Key::Cursor('C'),
        "left" => Key::Cursor('D'),
        "home" => Key::Cursor('H'),
        "end" => Key::Cursor('F'),
        "insert" => Key::Numbered(2),
        "delete" | "del" => Key::Numbered(3),
        "pageup" | "pgup" => Key::Numbered(5),
        "pagedown" | "pgdn" => Key::Numbered(6),
        other => match other.strip_prefix('f')?.parse::<u8>().ok()? {
            number @ 1..=4 => Key::Function((b'O' + number).into()),
            number @ 5..=12 => {
                Key::Numbered([15, 17, 18, 19, 20, 21, 23, 24][usize::from(number - 5)])
            }
            _ => return None,
        },
    })
}

#[cfg(test)]
mod tests;
