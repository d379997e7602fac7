//! Works out which messages a release's holder or worker can decode.
//!
//! Both speak JSON, and close the connection on a message that they cannot decode. The recorder
//! finds out what they accept by sending them modified copies of real messages: with a field
//! removed or added, or with a value of another type. The result is one rule for each position in a
//! message, and the mock holder and worker refuse a message that breaks a rule. An enum variant
//! that the release's own host never sent counts as unknown.

use super::{items, members};
use crate::support::*;

/// No release has a field or a variant of this name.
const UNKNOWN: &str = "Unknown";

/// Adds to `rules` what can be learnt from one message. `place` names the kind of message, and
/// `decodes` tests whether the release accepts a message.
pub async fn learn(
    rules: &mut Value,
    place: &str,
    message: &Value,
    decodes: &impl AsyncFn(&Value) -> bool,
) {
    assert!(decodes(message).await, "the release refuses its own message: {message}");
    let mut unvisited = vec![(String::new(), place.to_owned())];
    while let Some((pointer, place)) = unvisited.pop() {
        let value = message.pointer(&pointer).unwrap();
        let accepts = async |other: Value| {
            let mut changed = message.clone();
            *changed.pointer_mut(&pointer).unwrap() = other;
            decodes(&changed).await
        };
        let mut rule = rules[&place].clone();
        if rule.is_null() {
            rule = json!({"types": scalar_types(value, &accepts).await});
        }
        if rule["form"].is_null() && (value.is_object() || value.is_array()) {
            rule["form"] = form(value, &accepts).await.into();
        }
        if let Some(word) = value.as_str().filter(|_| !has(&rule["types"], "string")) {
            add(&mut rule["words"], stem(word));
        }
        if rule["form"] == "tuple" && value.is_array() {
            rule["length"] = items(value).len().into();
        }
        for (key, _) in children(value) {
            let inner = inner_place(&place, &rule, &key);
            if rule["form"] == "struct" && rules[&inner].is_null() {
                let mut without = value.clone();
                without.as_object_mut().unwrap().shift_remove(&key);
                if !accepts(without).await {
                    add(&mut rule["required"], &key);
                }
            }
            unvisited.push((format!("{pointer}/{key}"), inner));
        }
        rules[&place] = rule;
    }
}

/// The scalar types that the release accepts in place of this value.
async fn scalar_types(value: &Value, accepts: &impl AsyncFn(Value) -> bool) -> Vec<&'static str> {
    let mut samples = vec![Value::Null];
    if !value.is_object() && !value.is_array() {
        samples.extend([json!(true), json!(UNKNOWN)]);
    }
    if value.is_number() || value.is_null() {
        samples.extend([2, 1 << 8, 1 << 16, 1_i64 << 32, -1].map(Value::from));
        samples.push(json!(0.5));
    }
    let mut types = Vec::new();
    for sample in samples {
        let name = type_of(&sample);
        types.extend(accepts(sample).await.then_some(name));
    }
    types
}

/// Finds out what kind of container a value is. A struct ignores an unknown field, a map accepts
/// one that has the type of its values, and an enum rejects it.
async fn form(value: &Value, accepts: &impl AsyncFn(Value) -> bool) -> &'static str {
    if let Value::Array(items) = value {
        let longer = items.iter().chain(items.last()).cloned().collect();
        return if accepts(longer).await { "list" } else { "tuple" };
    }
    let with = |extra: Value| {
        let mut value = value.clone();
        value[UNKNOWN] = extra;
        value
    };
    match members(value).next() {
        _ if accepts(with(json!([[]]))).await => "struct",
        Some((_, first)) if !accepts(with(first.clone())).await => "enum",
        _ => "map",
    }
}

/// Returns an error that says why, if the release could not have decoded this value.
pub fn check(rules: &Value, place: &str, value: &Value) -> Result<(), String> {
    let rule = &rules[place];
    let fits = match (value, rule["form"].as_str()) {
        (Value::Object(fields), Some("struct")) => {
            let mut required = items(&rule["required"]).iter().map(text);
            if let Some(missing) = required.find(|key| !fields.contains_key(*key)) {
                return Err(format!("{place} needs the field {missing}"));
            }
            true
        }
        (Value::Object(variants), Some("enum")) => variants.len() == 1,
        (Value::Object(_), Some("map")) | (Value::Array(_), Some("list")) => true,
        (Value::Array(items), Some("tuple")) => rule["length"] == items.len(),
        (Value::String(word), _) if has(&rule["words"], stem(word)) => true,
        _ => has(&rule["types"], type_of(value)),
    };
    if !fits {
        return Err(format!("{place} cannot be {value}"));
    }
    children(value).into_iter().try_for_each(|(key, child)| {
        let inner = inner_place(place, rule, &key);
        let is_ignored = rule["form"] == "struct" && rules[&inner].is_null();
        if is_ignored { Ok(()) } else { check(rules, &inner, child) }
    })
}

fn children(value: &Value) -> Vec<(String, &Value)> {
    let by_index = items(value).iter().enumerate().map(|(at, item)| (at.to_string(), item));
    members(value).map(|(key, field)| (key.clone(), field)).chain(by_index).collect()
}

fn inner_place(place: &str, rule: &Value, key: &str) -> String {
    let is_uniform = rule["form"] == "list" || rule["form"] == "map";
    format!("{place}.{}", if is_uniform { "*" } else { key })
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        Value::Number(number) => match number.as_u64() {
            Some(..0x100) => "u8",
            Some(..0x1_0000) => "u16",
            Some(..0x1_0000_0000) => "u32",
            Some(_) => "u64",
            None if number.is_i64() => "negative",
            None => "fraction",
        },
    }
}

/// A variant's name, or an id such as `term_7` without its number.
fn stem(word: &str) -> &str {
    word.trim_end_matches(|c: char| c.is_ascii_digit())
}

fn has(set: &Value, word: &str) -> bool {
    items(set).iter().any(|item| item == word)
}

fn add(set: &mut Value, word: &str) {
    if !has(set, word) {
        *set = [items(set), &[word.into()]].concat().into();
    }
}

#[test]
fn the_stand_ins_refuse_what_a_release_refuses() {
    let look = json!({"Look": {
        "id": "term_7", "size": {"rows": 5}, "wait": {"until": "Exit", "seconds": 0.5},
    }});
    let cases = [
        ("/Look/size", json!({"rows": 300, "pixels": [1]}), true),
        ("/Look/size", json!({}), true),
        ("/Look/wait/until", json!({"Match": "a"}), true),
        ("/Look/size/rows", json!(70_000), false),
        ("/Look/size/rows", json!("5"), false),
        ("/Look/size", json!(null), false),
        ("/Look/id", json!("terminal_7"), false),
        ("/Look/wait", json!({"until": "Exit"}), false),
        ("/Look/wait/until", json!("Forever"), false),
        ("/Look/wait/until", json!({"Port": 80}), false),
        ("/Look/wait/until", json!({"Match": "a", "flags": "i"}), false),
        ("/Look/wait/until", json!({"Match": {"pattern": "a"}}), false),
        ("", json!({"Paste": "a"}), false),
    ];
    for release in super::Release::all() {
        let rules = &release.load(super::holder::FILE)["decoder"];
        for (pointer, value, decodes) in &cases {
            let mut message = look.clone();
            *message.pointer_mut(pointer).unwrap() = value.clone();
            let checked = check(rules, "request", &message);
            assert_eq!(checked.is_ok(), *decodes, "{message}: {checked:?}");
        }
    }
}
