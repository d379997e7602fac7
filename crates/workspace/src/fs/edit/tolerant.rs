//! Replacing text that a model has quoted in another style than the file's: with other indentation,
//! trailing space, line endings or quotes. The new text gets the file's style.

use std::collections::BTreeMap;
use std::ops::Range;

/// Comparing takes about twenty times a file's size in memory.
const LARGEST_FILE: usize = 4 << 20;
const SPACES_PER_TAB: f64 = 4.0;
/// Each plain quote, and its opening and closing typographic forms.
const QUOTES: [[char; 3]; 2] = [['\'', '‘', '’'], ['"', '“', '”']];
const BLANKS: [char; 2] = [' ', '\t'];

/// `None` unless exactly one place matches, with its lines indented in the same shape as `old`'s.
pub(super) fn replace(text: &str, old: &str, new: &str) -> Option<String> {
    let place = find_once(Some(text).filter(|it| it.len() <= LARGEST_FILE)?, old)?;
    let [old_lines, found] =
        [old, &text[place.clone()]].map(|it| Vec::from_iter(lines(it).map(|it| it.0)));
    // The first line may begin in the middle of one of the file's, and then has no indentation of its own.
    let skipped = usize::from(indent(old).is_empty() && !starts_line(text, place.start));
    let pairs = old_lines.iter().zip(&found).skip(skipped).filter(|(old, _)| !is_blank(old));
    let indents = Indents::new(pairs.map(|(old, found)| (indent(old), indent(found))))?;
    let ending =
        [&text[place.start..], text].into_iter().find_map(|it| lines(it).next()?.1).unwrap_or("\n");

    // Space at the end of `old` is not part of the place, so it is not written again either.
    let new = if old.ends_with(BLANKS) { new.trim_end_matches(BLANKS) } else { new };
    let restyle = |(number, (line, _)): (usize, (&str, _))| {
        let is_same = |at: &usize| {
            (*at < skipped) == (number < skipped) && old_lines[*at].trim_end() == line.trim_end()
        };
        match (0..old_lines.len().min(found.len())).find(is_same).filter(|_| !is_blank(line)) {
            Some(unchanged) => found[unchanged].to_owned(),
            None if number < skipped || is_blank(line) => {
                with_quotes_of(line, old, &text[place.clone()])
            }
            None => {
                let rest =
                    with_quotes_of(line.trim_start_matches(BLANKS), old, &text[place.clone()]);
                indents.translate(indent(line)) + &rest
            }
        }
    };
    let new = Vec::from_iter(lines(new).enumerate().map(restyle)).join(ending);
    Some([&text[..place.start], &new, &text[place.end..]].concat())
}

fn find_once(text: &str, old: &str) -> Option<Range<usize>> {
    let ((plain, origins), (wanted, _)) = (without_style(text), without_style(old));
    let first = wanted.chars().next().filter(|_| !wanted.trim().is_empty())?;
    // Space that was dropped from an end of `old` still says that a word ends there.
    let needs_start = old.starts_with(BLANKS) && first != '\n';
    let needs_end = old.ends_with(BLANKS) && !wanted.ends_with('\n');
    // Two matches may overlap.
    let find_from = |from: usize| Some(from + plain.get(from..)?.find(&wanted)?);
    let starts = std::iter::successors(find_from(0), |at| find_from(at + first.len_utf8()));
    let mut places = starts.map(|at| at..at + wanted.len()).filter(|it| {
        let is_at_end = it.end == plain.len() || plain[it.end..].starts_with('\n');
        (!needs_start || starts_line(&plain, it.start)) && (!needs_end || is_at_end)
    });
    let place = places.next().filter(|_| places.next().is_none())?;
    let (start, end) = (origins[place.start].start, origins[place.end - 1].end);
    Some(if needs_start { text[..start].trim_end_matches(BLANKS).len() } else { start }..end)
}

/// The text with plain quotes, line feeds, and no space around its lines. Also returns where in `text` each
/// of its bytes comes from.
fn without_style(text: &str) -> (String, Vec<Range<usize>>) {
    let (mut plain, mut origins, mut start) = (String::new(), Vec::new(), 0);
    for (line, ending) in lines(text) {
        for (at, character) in line.trim_matches(BLANKS).char_indices() {
            let at = start + indent(line).len() + at;
            plain.push(
                QUOTES.iter().find(|it| it.contains(&character)).map_or(character, |it| it[0]),
            );
            origins.resize(plain.len(), at..at + character.len_utf8());
        }
        start += line.len();
        if let Some(ending) = ending {
            plain.push('\n');
            origins.push(start..start + ending.len());
            start += ending.len();
        }
    }
    (plain, origins)
}

/// Each line with its ending, which may be a bare carriage return. The last has none, and may be empty.
fn lines(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(at) = text.find(['\r', '\n']) else { return Some((text, None)) };
        let end = at + if text[at..].starts_with("\r\n") { 2 } else { 1 };
        rest = Some(&text[end..]);
        Some((&text[..at], Some(&text[at..end])))
    })
}

fn starts_line(text: &str, at: usize) -> bool {
    at == 0 || text[..at].ends_with(['\r', '\n'])
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(BLANKS).len()]
}

fn is_blank(line: &str) -> bool {
    indent(line) == line
}

/// Changes a kind of quote only if the file has just the plain form where `old` has the typographic, or
/// the other way round.
fn with_quotes_of(line: &str, old: &str, found: &str) -> String {
    let mut line = line.to_owned();
    for [plain, opening, closing] in QUOTES {
        let forms = |text: &str| (text.contains(plain), text.contains([opening, closing]));
        match (forms(old), forms(found)) {
            ((_, true), (true, false)) => {
                line = line.replace([opening, closing], &plain.to_string())
            }
            ((true, _), (false, true)) => {
                let before = std::iter::once(' ').chain(line.chars());
                let curl = |(character, before): (char, char)| match character == plain {
                    true if before.is_whitespace() || "([{".contains(before) => opening,
                    true => closing,
                    false => character,
                };
                line = line.chars().zip(before).map(curl).collect();
            }
            _ => {}
        }
    }
    line
}

/// How the model's indentation corresponds to the file's. The key is the length of the model's.
struct Indents<'a>(BTreeMap<usize, (&'a str, &'a str)>);

impl<'a> Indents<'a> {
    /// `None` if lines that one side indents alike or deeper are not so in the other, because that is
    /// other code in a language such as Python.
    fn new(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let mut levels = BTreeMap::new();
        for pair in pairs {
            if *levels.entry(pair.0.len()).or_insert(pair) != pair {
                return None;
            }
        }
        levels.values().is_sorted_by(|a, b| a.1.len() < b.1.len()).then_some(Self(levels))
    }

    /// A level that `old` does not have is worked out from the nearest one that it has.
    fn translate(&self, indent: &str) -> String {
        let nearest = self.0.range(..=indent.len()).next_back().or(self.0.first_key_value());
        let Some((_, &(model, file))) = nearest.filter(|_| self.0.values().any(|it| it.0 != it.1))
        else {
            return indent.into();
        };
        let [(low_model, low_file), (high_model, high_file)] =
            [self.0.values().next(), self.0.values().last()].map(|it| *it.unwrap_or(&("", "")));
        let unit =
            |indents: [&str; 2]| indents.iter().find_map(|it| it.chars().next()).unwrap_or(' ');
        let (model_unit, file_unit) = (unit([high_model, indent]), unit([high_file, indent]));
        let ratio = match (high_model.len() - low_model.len(), model_unit, file_unit) {
            (0, ' ', '\t') if !model.is_empty() => file.len() as f64 / model.len() as f64,
            (0, ' ', '\t') => 1.0 / SPACES_PER_TAB,
            (0, '\t', ' ') if !model.is_empty() => file.len() as f64 / model.len() as f64,
            (0, '\t', ' ') => SPACES_PER_TAB,
            (0, ..) => 1.0,
            (span, ..) => (high_file.len() - low_file.len()) as f64 / span as f64,
        };
        let more = ((indent.len() as f64 - model.len() as f64) * ratio).round() as isize;
        let kept = &file[..file.len().saturating_sub((-more).max(0).unsigned_abs())];
        kept.chars().chain(std::iter::repeat_n(file_unit, more.max(0).unsigned_abs())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_new_text_gets_the_style_of_the_file() {
        for (text, old, new, expected) in [
            ("a  \nb\t\nc\n", "a\nb\n", "a\nx\n", "a  \nx\nc\n"),
            ("a\rb\rc\r", "a\nb", "a\nx\ny", "a\rx\ry\rc\r"),
            (
                "\tif a:\r\n\t\tb\r\n",
                "    if a:\n        b",
                "    if a:\n        if c:\n            b\n    d",
                "\tif a:\r\n\t\tif c:\r\n\t\t\tb\r\n\td\r\n",
            ),
            ("\tb\n", "  b", "  if a:\n    b", "\tif a:\n\t\tb\n"),
            (
                "    if a:\n        b\n",
                "if a:\n    b",
                "if c:\n    b\nd",
                "    if c:\n        b\n    d\n",
            ),
            ("  a\n    b\n", "    a\n        b", "z\n    a\n        b", "z\n  a\n    b\n"),
            ("x = f(a, \n  b)\n", "f(a,\n  b)", "g(a,\n  c)", "x = g(a,\n  c)\n"),
            ("a \n\tb\n", "a\n    ", "x\n    ", "x\n\tb\n"),
            ("say(\"it's\")\n", "say(“it’s”)", "say(“it’s so”)", "say(\"it's so\")\n"),
            ("“It’s”, he said\n", "\"It's\"", "\"It's so\"", "“It’s so”, he said\n"),
            (
                "f(\"“a”\")\ng()\n",
                "f(\"\"a\"\")\ng()",
                "f(\"\"a\"\")\nh(\"b\")",
                "f(\"“a”\")\nh(\"b\")\n",
            ),
        ] {
            assert_eq!(replace(text, old, new).as_deref(), Some(expected), "{text:?}");
        }
    }

    #[test]
    fn nothing_is_replaced_unless_one_place_has_the_same_words_and_shape() {
        for (text, old) in [
            ("\ta\n  a\n", "    a"),
            ("a \na \na \n", "a\na"),
            ("ba\n", "  a"),
            ("ab\n", "a "),
            ("a  b\n", "a b"),
            ("a\n\nb\n", "a\nb"),
            ("a\n", " \n"),
            ("if a:\n  b\nc\n", "if a:\n    b\n    c"),
            ("if a:\n  b\n  c\n", "if a:\n    b\nc"),
        ] {
            assert_eq!(replace(text, old, "new"), None, "{text:?}");
        }
    }

    #[test]
    fn replacing_text_with_itself_changes_no_word() {
        let (mut rng, mut matches) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut text = |len| {
                String::from_iter(
                    (0..len)
                        .map(|_| rng.choice("aé \t\r\n\n'’".chars().collect::<Vec<_>>()).unwrap()),
                )
            };
            let (text, old) = (text(12), text(4));
            if let Some(after) = replace(&text, &old, &old) {
                let words = |text: &str| {
                    Vec::from_iter(without_style(text).0.split_whitespace().map(String::from))
                };
                assert_eq!(words(&after), words(&text), "{text:?} {old:?}");
                matches += 1;
            }
        }
        assert!(matches > 500, "{matches}");
    }
}
