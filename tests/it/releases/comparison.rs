//! Comparing a message or a result with the one that was recorded.

use std::collections::BTreeMap;

use crate::support::*;

/// Describes where `actual` lacks or changes a part of `recorded`. Added fields are allowed.
pub fn difference(recorded: &Value, actual: &Value) -> Option<String> {
    find(recorded, actual, &[], &mut |recorded, actual| recorded == actual)
}

fn find(
    recorded: &Value,
    actual: &Value,
    free: &[&str],
    same_text: &mut impl FnMut(&str, &str) -> bool,
) -> Option<String> {
    match (recorded, actual) {
        (Value::Object(fields), Value::Object(_)) => fields.iter().find_map(|(key, value)| {
            let is_free = free.contains(&key.as_str()) && !actual[key].is_null();
            let found = if is_free { None } else { find(value, &actual[key], free, same_text) };
            Some(format!(".{key}{}", found?))
        }),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let mut pairs = old.iter().zip(new).enumerate();
            pairs.find_map(|(at, (old, new))| {
                Some(format!("[{at}]{}", find(old, new, free, same_text)?))
            })
        }
        (Value::String(old), Value::String(new)) if same_text(old, new) => None,
        _ if recorded == actual => None,
        _ => Some(format!(" was {recorded} and is {actual}")),
    }
}

/// Maps each recorded id to the id in this run. They differ because session ids are random, and
/// turn and terminal ids depend on how many entries the host has logged.
#[derive(Clone, Default)]
pub struct Ids(BTreeMap<String, String>);

impl Ids {
    /// Like [`difference`], but an id matches any other id of its kind, and a field named in `free`
    /// only has to be present. If nothing differs, the pairs of ids are remembered.
    pub fn difference(
        &mut self,
        recorded: &Value,
        actual: &Value,
        free: &[&str],
    ) -> Option<String> {
        let mut known = self.0.clone();
        let found = find(recorded, actual, free, &mut |recorded, actual| {
            words(recorded).count() == words(actual).count()
                && words(recorded).zip(words(actual)).all(|(old, new)| {
                    let are_ids = kind_of_id(old).is_some() && kind_of_id(old) == kind_of_id(new);
                    known.extend(are_ids.then(|| (old.to_owned(), new.to_owned())));
                    are_ids || old == new
                })
        });
        if found.is_none() {
            self.0 = known;
        }
        found
    }

    /// Replaces the ids in a recorded value with this run's ids.
    pub fn translate(&self, recorded: &Value) -> Value {
        let recorded = recorded.to_string();
        let translated = words(&recorded).map(|word| self.0.get(word).map_or(word, String::as_str));
        translated.collect::<String>().parse().unwrap()
    }
}

/// Splits text into words and what lies between them.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    std::iter::from_fn(move || {
        let first = is_in_word(text.chars().next()?);
        let word;
        (word, text) = text.split_at(text.find(|c| is_in_word(c) != first).unwrap_or(text.len()));
        Some(word)
    })
}

fn kind_of_id(word: &str) -> Option<&str> {
    let is_hex = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_hexdigit());
    match word.split_once('_') {
        Some((kind @ ("s" | "term" | "turn"), number)) if is_hex(number) => Some(kind),
        None if word.len() == 40 && is_hex(word) => Some("git object"),
        _ => None,
    }
}

#[test]
fn a_message_may_gain_fields_and_have_other_ids_but_not_change() {
    let recorded = json!({"id": "term_1", "stdin": "a", "env": {"A": "1"}, "keys": [1, 2]});
    let cases = [
        ("more", json!(true), None),
        ("id", json!("term_12"), None),
        ("env", json!({"B": "2"}), None),
        ("id", json!("turn_1"), Some(".id")),
        ("stdin", json!("b"), Some(".stdin")),
        ("stdin", json!(null), Some(".stdin")),
        ("env", json!(null), Some(".env")),
        ("keys", json!([1]), Some(".keys")),
        ("keys", json!([1, 3]), Some(".keys[1]")),
    ];
    for (key, value, expected) in cases {
        let mut actual = recorded.clone();
        actual[key] = value;
        let found = Ids::default().difference(&recorded, &actual, &["env"]);
        assert_eq!(found.as_deref().and_then(|it| it.split(' ').next()), expected, "{actual}");
    }

    let mut ids = Ids::default();
    ids.difference(&json!("term_1"), &json!("term_2"), &[]);
    assert_eq!(ids.translate(&json!({"term_1/a": "term_12"})), json!({"term_2/a": "term_12"}));
}
