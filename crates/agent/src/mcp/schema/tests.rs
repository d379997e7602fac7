use fastrand::Rng;

use super::*;

/// Pairs of a schema that some provider refuses, and what Wharf rewrites it to.
fn rewrites() -> Vec<(Value, Value)> {
    let object = |properties| json!({"type": "object", "properties": properties});
    let of_x = |from, to| (object(json!({"x": from})), object(json!({"x": to})));
    let (string, empty) = (json!({"type": "string"}), object(json!({})));
    let kind = |name| json!({"const": name});
    let node = |path| object(json!({"next": {"$ref": path}}));
    let doubling = |at: u32| {
        let next = json!({"$ref": format!("#/$defs/{}", at + 1)});
        (at.to_string(), json!({"allOf": [next, next]}))
    };
    vec![
        (json!({}), empty.clone()),
        (Value::Null, empty.clone()),
        (json!({"type": ["object", "null"], "properties": [], "required": null}), empty.clone()),
        (json!({"$ref": "#", "not": {"required": ["a"]}, "enum": [{}]}), empty.clone()),
        (
            json!({"oneOf": [
                {"properties": {"kind": kind("a"), "id": string}, "required": ["kind", "id"]},
                {"properties": {"kind": kind("b"), "url": string}, "required": ["kind", "url"]},
            ]}),
            json!({
                "type": "object",
                "properties": {"id": string, "kind": {"anyOf": [kind("a"), kind("b")]}, "url": string},
                "required": ["kind"],
                "description": r#"Give all the arguments of one of these sets: [["id","kind"],["kind","url"]]"#,
            }),
        ),
        (
            json!({"anyOf": [object(json!({"a": string})), {"type": "null"}]}),
            object(json!({"a": string})),
        ),
        (
            json!({
                "allOf": [{"$ref": "#/definitions/A"}, {"required": ["a", "b", "b"]}],
                "definitions": {"A": object(json!({"a": string}))},
            }),
            json!({"type": "object", "properties": {"a": string, "b": {}}, "required": ["a", "b"]}),
        ),
        (
            json!({"$ref": "#/definitions/Node", "definitions": {"Node": node("#/definitions/Node")}}),
            json!({
                "type": "object",
                "properties": {"next": {"$ref": "#/$defs/Node"}},
                "$defs": {"Node": node("#/$defs/Node")},
            }),
        ),
        (
            object(json!({"x": {"type": "str", "required": true}})),
            json!({"type": "object", "properties": {"x": string}, "required": ["x"]}),
        ),
        of_x(json!({"type": "array"}), json!({"type": "array", "items": {}})),
        of_x(
            json!({"anyOf": [{"not": {}}, {"type": ["array", "null"], "items": {"type": "object"}}]}),
            json!({"anyOf": [{"type": ["array", "null"], "items": empty}]}),
        ),
        of_x(
            json!({"type": "array", "items": [string]}),
            json!({
                "type": "array",
                "items": {"anyOf": [string]},
                "description": "A tuple: its items have the listed schemas, in order.",
            }),
        ),
        of_x(
            json!({"type": "string", "description": "A key.", "pattern": "^(?!a)"}),
            json!({"type": "string", "description": "A key.\nMust match the regular expression ^(?!a)"}),
        ),
        of_x(
            json!({"type": "NUMBER", "minimum": 0, "exclusiveMinimum": true, "description": null}),
            json!({"type": "number", "minimum": 0}),
        ),
        of_x(json!({"enum": [1, 2]}), json!({"description": "Must be one of [1,2]"})),
        of_x(json!({"$ref": "#/$defs/Missing", "type": "any", "enum": [], "allOf": {}}), json!({})),
        of_x(json!(true), json!({})),
        // Each definition refers to the next one twice, so expanding them all would grow
        // exponentially.
        (json!({"$ref": "#/$defs/0", "$defs": Value::from_iter((0..300).map(doubling))}), empty),
    ]
}

#[test]
fn schemas_that_providers_refuse_are_rewritten() {
    for (from, to) in rewrites() {
        assert_eq!(Value::from(for_providers(&from).unwrap()), to, "{from}");
    }
}

#[test]
fn a_schema_for_anything_but_an_object_cannot_be_offered() {
    for types in [json!("string"), json!(["array", "null"])] {
        let rewritten = for_providers(&json!({"type": types}));
        assert_eq!(rewritten, Err("its input is not an object".into()));
    }
}

#[test]
fn the_order_of_a_servers_keys_does_not_change_the_text_that_is_sent() {
    let [first, second] = [
        json!({"properties": {"a": {"title": "A", "minimum": 1}, "b": {}}, "required": ["a", "b"]}),
        json!({"required": ["b", "a"], "properties": {"b": {}, "a": {"minimum": 1, "title": "A"}}}),
    ]
    .map(|schema| json!(for_providers(&schema).unwrap()).to_string());
    assert_eq!(first, second);
}

/// A schema whose keywords often have values of the wrong type.
fn random_schema(rng: &mut Rng, depth: u32) -> Value {
    let keywords = "type properties items prefixItems anyOf oneOf allOf not $ref $defs required \
        enum pattern description additionalProperties";
    let keywords = Vec::from_iter(keywords.split(' '));
    let words = ["object", "array", "str", "a", "", "#", "#/$defs/a", "#/properties/a", "#/items"];
    let mut schema = Object::new();
    for _ in 0..rng.u8(1..6) {
        let value = match rng.u8(..if depth == 0 { 3 } else { 6 }) {
            0 => json!(rng.choice(words)),
            1 => json!([rng.choice(words), rng.choice(words)]),
            2 => rng.choice([json!(null), json!(true), json!(false), json!(1), json!([])]).unwrap(),
            3 => random_schema(rng, depth - 1),
            4 => json!({"a": random_schema(rng, depth - 1)}),
            _ => json!([random_schema(rng, depth - 1), random_schema(rng, depth - 1)]),
        };
        schema.insert(rng.choice(&keywords).unwrap().to_string(), value);
    }
    schema.into()
}

/// Whether `schema`, and every schema in it, follows the rules of the strictest providers.
fn is_accepted(schema: &Value, root: &Value) -> bool {
    let is_inner_accepted = |inner: &Value| is_accepted(inner, root);
    let is_keyword_accepted = |(key, value): (&String, &Value)| match key.as_str() {
        "type" => !types(schema).contains(&"array") || schema["items"].is_object(),
        "properties" | "$defs" => {
            value.as_object().is_some_and(|all| all.values().all(is_inner_accepted))
        }
        "anyOf" | "oneOf" | "allOf" => {
            !items(value).is_empty() && items(value).iter().all(is_inner_accepted)
        }
        "items" => is_inner_accepted(value),
        "additionalProperties" => value.is_boolean() || is_inner_accepted(value),
        "required" => items(value).iter().all(|name| schema["properties"][text(name)].is_object()),
        "$ref" => root.pointer(&text(value)[1..]).is_some(),
        "enum" => is_string_enum(value),
        "description" => value.is_string(),
        _ => false,
    };
    schema.as_object().is_some_and(|keywords| keywords.iter().all(is_keyword_accepted))
}

#[test]
fn any_schema_becomes_one_that_providers_accept_or_is_left_out() {
    for seed in 0..1000 {
        let original = random_schema(&mut Rng::with_seed(seed), 3);
        let Ok(schema) = for_providers(&original).map(Value::from) else { continue };
        let is_plain_object = schema["type"] == "object"
            && ["anyOf", "oneOf", "allOf", "enum", "$ref"].iter().all(|it| schema[it].is_null());
        assert!(is_plain_object && is_accepted(&schema, &schema), "{original} became {schema}");
    }
}
