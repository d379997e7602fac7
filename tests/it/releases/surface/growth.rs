//! Finds the breaking changes between an old surface and a new one.
//!
//! An item's `input` and `output` are JSON schemas, even for commands and the config. A new input
//! may accept more, and a new output may promise more. Any other field must stay the same.

use super::{items, members};
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
}

pub fn breaks(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for (name, item) in members(old) {
        let Some(now) = new.get(name) else {
            found.push(format!("{name} was removed"));
            continue;
        };
        for (key, value) in members(item) {
            let place = format!("{name} {key}");
            match key.as_str() {
                "input" => compare(value, &now[key], Side::Input, &place, &mut found),
                "output" => compare(value, &now[key], Side::Output, &place, &mut found),
                _ if *value == now[key] => {}
                _ => found.push(format!("{place} changed from {value} to {}", now[key])),
            }
        }
    }
    found
}

fn compare(old: &Value, new: &Value, side: Side, place: &str, found: &mut Vec<String>) {
    if new.is_null() {
        return found.push(format!("{place} was removed"));
    }
    let mut report = |what: String| found.push(format!("{place} {what}"));
    let (narrow, wide) = if side == Side::Input { (old, new) } else { (new, old) };
    if !is_within(&narrow["type"], &wide["type"]) {
        report(format!("changed its type from {} to {}", old["type"], new["type"]));
    }
    for name in missing(&wide["required"], &narrow["required"]) {
        let now = if side == Side::Input { "required" } else { "optional" };
        report(format!("made {name} {now}"));
    }
    if new["enum"].is_array() {
        missing(&old["enum"], &new["enum"]).for_each(|it| report(format!("lost the value {it}")));
    }
    if old["const"] != new["const"] {
        report(format!("changed from {} to {}", old["const"], new["const"]));
    }
    if side == Side::Input {
        new_limits(old, new).for_each(|limit| report(format!("has a stricter {limit}")));
    }

    for (name, property) in members(&old["properties"]) {
        compare(property, &new["properties"][name], side, &format!("{place}.{name}"), found);
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| old[key].is_object()) {
        compare(&old[key], &new[key], side, &format!("{place}.*"), found);
    }
}

/// Whether every value of the type `narrow` also has the type `wide`. A schema with no type allows
/// any value.
fn is_within(narrow: &Value, wide: &Value) -> bool {
    let names = |kind: &Value| match kind {
        Value::Array(kinds) => kinds.clone(),
        kind => vec![kind.clone()],
    };
    let allows = |kind: &Value| names(wide).contains(kind);
    wide.is_null()
        || names(narrow)
            .iter()
            .all(|it| allows(it) || (it == "integer" && allows(&json!("number"))))
}

fn missing<'a>(wanted: &'a Value, among: &'a Value) -> impl Iterator<Item = &'a Value> {
    items(wanted).iter().filter(|item| !items(among).contains(item))
}

/// The keywords by which the new schema refuses values that the old one accepted.
fn new_limits<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a String> {
    let is_stricter = |(key, limit): &(&String, &Value)| match key.as_str() {
        "minimum" | "exclusiveMinimum" | "minLength" | "minItems" => {
            old[key].as_f64().is_none_or(|old| Some(old) < limit.as_f64())
        }
        "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" => {
            old[key].as_f64().is_none_or(|old| Some(old) > limit.as_f64())
        }
        "pattern" => old[key] != **limit,
        "enum" => old[key].is_null(),
        _ => false,
    };
    members(new).filter(is_stricter).map(|(key, _)| key)
}

/// A small surface with one item of each kind.
fn example() -> Value {
    json!({
        "tool": {
            "input": {"type": "object", "required": ["path"], "properties": {
                "path": {"type": "string", "description": "A file."},
                "limit": {"type": "integer", "minimum": 1, "maximum": 9},
                "mode": {"type": "string", "enum": ["ask", "auto"]},
                "keys": {"type": "array", "items": {"type": "string"}},
            }},
            "output": {"type": "object", "required": ["rows"], "properties": {
                "cursor": {"type": "string"},
                "rows": {"type": "array", "items": {"required": ["size"], "properties": {
                    "size": {"type": "integer"},
                    "state": {"type": "string", "enum": ["idle", "busy"]},
                }}},
            }},
        },
        "route": {"status": "201"},
        "command": {"input": {"required": [], "properties": {
            "--name": {"type": ["integer", "string", "array"]},
            "-n": {"const": "--name"},
        }}},
        "variable": {},
        "config": {"input": {"properties": {
            "models": {"additionalProperties": {"properties": {"retries": {"type": ["integer"]}}}},
        }}},
        "error": {"code": "name_taken", "status": 409},
    })
}

/// The breaking changes found after setting `pointer` in the example to `value`. Null removes the
/// field.
fn breaks_after(pointer: &str, value: Value) -> Vec<String> {
    let pointer = pointer.replace("/.", "/properties/");
    let (mut new, (parent, key)) = (example(), pointer.rsplit_once('/').unwrap());
    let parent = new.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    match value {
        Value::Null => drop(parent.shift_remove(key).unwrap()),
        value => drop(parent.insert(key.into(), value)),
    }
    breaks(&example(), &new)
}

#[test]
fn each_kind_of_break_is_found() {
    let gone = || Value::Null;
    let retries = "/config/input/.models/additionalProperties/.retries";
    let cases = [
        ("/tool", gone(), "tool was removed"),
        ("/tool/output", gone(), "tool output was removed"),
        ("/tool/input/.limit", gone(), "input.limit was removed"),
        ("/tool/input/.limit/type", json!("string"), "input.limit changed its type"),
        ("/tool/input/.keys/items/type", json!("integer"), "input.keys.* changed its type"),
        ("/tool/input/required", json!(["path", "limit"]), "made \"limit\" required"),
        ("/tool/input/required", json!(["path", "added"]), "made \"added\" required"),
        ("/tool/input/.mode/enum", json!(["ask"]), "lost the value \"auto\""),
        ("/tool/input/.path/enum", json!(["a"]), "has a stricter enum"),
        ("/tool/input/.path/maxLength", json!(80), "has a stricter maxLength"),
        ("/tool/input/.limit/minimum", json!(2), "has a stricter minimum"),
        ("/tool/input/.limit/maximum", json!(8), "has a stricter maximum"),
        ("/tool/output/.cursor", gone(), "output.cursor was removed"),
        ("/tool/output/.cursor/type", json!(["string", "null"]), "changed its type"),
        ("/tool/output/.cursor/type", gone(), "changed its type"),
        ("/tool/output/required", gone(), "made \"rows\" optional"),
        ("/tool/output/.rows/items/required", json!([]), "made \"size\" optional"),
        ("/tool/output/.rows/items/.state", gone(), "output.rows.*.state was removed"),
        ("/tool/output/.rows/items/.size/type", json!("number"), "changed its type"),
        ("/tool/output/.rows/items/.state/enum", json!(["idle"]), "lost the value \"busy\""),
        ("/route", gone(), "route was removed"),
        ("/route/status", json!("200"), "route status changed"),
        ("/command", gone(), "command was removed"),
        ("/command/input/.--name", gone(), "input.--name was removed"),
        ("/command/input/.--name/type", json!(["integer", "string"]), "changed its type"),
        ("/command/input/.-n", gone(), "input.-n was removed"),
        ("/command/input/.-n/const", json!("--number"), "input.-n changed"),
        ("/command/input/required", json!(["--name"]), "made \"--name\" required"),
        ("/variable", gone(), "variable was removed"),
        ("/config/input/.models", gone(), "input.models was removed"),
        (retries, gone(), "input.models.*.retries was removed"),
        (retries, json!({"type": ["boolean"]}), "changed its type"),
        ("/error", gone(), "error was removed"),
        ("/error/code", json!("conflict"), "error code changed"),
        ("/error/status", json!(400), "error status changed"),
    ];
    for (pointer, value, expected) in cases {
        let found = breaks_after(pointer, value);
        assert!(matches!(&*found, [only] if only.contains(expected)), "{pointer}: {found:?}");
    }
}

#[test]
fn additions_and_new_wording_are_allowed() {
    let cases = [
        ("/another", json!({"input": {"required": ["a"]}})),
        ("/tool/input/.path/description", json!("The file to read.")),
        ("/tool/input/.added", json!({"type": "object", "required": ["inner"]})),
        ("/tool/input/required", json!([])),
        ("/tool/input/.limit/type", json!("number")),
        ("/tool/input/.limit/maximum", json!(10)),
        ("/tool/input/.limit/minimum", Value::Null),
        ("/tool/input/.mode/enum", json!(["ask", "auto", "never"])),
        ("/tool/input/.mode/enum", Value::Null),
        ("/tool/output/.added", json!({"type": "string"})),
        ("/tool/output/required", json!(["rows", "cursor"])),
        ("/tool/output/.rows/items/.state/enum", json!(["idle", "busy", "held"])),
        ("/command/input/.-x", json!({"const": "--name"})),
        ("/config/input/.models/additionalProperties/.headers", json!({"type": ["object"]})),
    ];
    for (pointer, value) in cases {
        assert_eq!(breaks_after(pointer, value), [""; 0], "{pointer}");
    }
}
