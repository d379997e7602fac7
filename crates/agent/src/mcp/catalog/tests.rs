use std::collections::HashMap;

use fastrand::Rng;

use super::*;
use crate::fixtures::object;

fn tool(listed: Value) -> McpTool {
    convert("s", vec![listed]).0.remove(0)
}

fn is_accepted(name: &str, punctuation: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    (1..=64).contains(&name.len()) && name.chars().all(is_allowed)
}

#[test]
fn a_name_gets_a_hash_only_if_it_had_to_change_or_is_ambiguous() {
    // Logs and remembered approvals contain these names, so the hashes must not change.
    for (server, tool, expected) in [
        ("s", "read-file_2", "mcp__s__read-file_2"),
        ("s", "a__b", "mcp__s__a__b"),
        ("s", "a.b", "mcp__s__a_b_407e8e5c"),
        ("s__a", "b", "mcp__s__a__b_2eb0a1fb"),
    ] {
        assert_eq!(full_name(server, tool), expected);
    }
}

#[test]
fn different_tools_get_different_names_that_providers_accept() {
    let (mut rng, long) = (Rng::with_seed(1), "x".repeat(60));
    let mut word = || {
        let pieces = ["a", "_", "__", "-", ".", "/", "é", &long];
        String::from_iter((0..rng.u8(1..4)).map(|_| rng.choice(pieces).unwrap()))
    };
    let mut named = HashMap::new();
    for _ in 0..5000 {
        let original = (word(), word());
        let name = full_name(&original.0, &original.1);
        assert!(is_accepted(&name, "_-"), "{name}");
        assert_eq!(*named.entry(name).or_insert(original.clone()), original);
    }
}

#[test]
fn tools_are_sorted_and_a_malformed_one_does_not_hide_the_rest() {
    let listed = json!([
        {"name": "b", "description": 7, "annotations": []},
        {"name": "scalar", "inputSchema": {"type": "string"}},
        {"name": "a.b"}, {"name": "a_b"}, {"name": "b"}, "not a tool",
    ]);
    let (tools, unusable) = convert("s", serde_json::from_value(listed).unwrap());
    assert_eq!(Vec::from_iter(tools.iter().map(|it| &it.original_name)), ["a_b", "a.b", "b"]);
    assert_eq!(
        json!(unusable),
        json!([["", "it has no name"], ["scalar", "its input is not an object"]])
    );
}

#[test]
fn a_missing_description_is_replaced_by_the_title_or_the_name() {
    for (listed, expected) in [
        (json!({"name": "n", "title": "T", "description": "D"}), "D"),
        (json!({"name": "n", "title": "T", "description": ""}), "T"),
        (json!({"name": "n"}), "n"),
    ] {
        assert_eq!(&*tool(listed).spec.description, expected);
    }
}

#[test]
fn a_tool_is_read_only_if_its_hint_is_exactly_true() {
    for (hint, expected) in [(json!(true), true), (json!("true"), false), (json!(null), false)] {
        let listed = json!({"name": "n", "annotations": {"readOnlyHint": hint}});
        assert_eq!(tool(listed).read_only, expected, "{hint}");
    }
}

#[test]
fn arguments_are_renamed_for_the_model_and_back_for_the_server() {
    let originals = object(json!({"$id": {}, "@id": {}, "": {}, "a.b": {}, "x".repeat(70): {}}));
    let schema = json!({"properties": originals, "required": ["$id"]});
    let tool = tool(json!({"name": "n", "inputSchema": schema}));
    let shown = object(tool.spec.schema["properties"].clone());
    assert!(shown.keys().all(|name| is_accepted(name, "_.-")), "{shown:?}");
    assert!(
        shown.contains_key("a.b") && shown.contains_key(text(&tool.spec.schema["required"][0]))
    );
    assert_eq!(tool.with_original_argument_names(shown), originals);
}
