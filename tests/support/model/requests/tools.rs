//! The providers' rules for the tools in a request. All of them apply to every API, because a
//! gateway can put any provider behind any API.

use super::*;

const MOST_TOOLS: usize = 128;
const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];

pub(super) fn check(tools: &[Value]) -> Checked {
    require(tools.len() <= MOST_TOOLS, "tools: array too long")?;
    let mut names = HashSet::new();
    // Check only function tools. Other types, such as the namespaces that Codex sends, have no
    // schema.
    let functions = tools.iter().filter(|tool| tool.get("type").is_none_or(|it| it == "function"));
    for tool in functions.map(|tool| tool.get("function").unwrap_or(tool)) {
        let name = tool["name"].as_str().unwrap_or_default();
        require(is_name(name, "_-"), "a tool's name does not match the pattern")?;
        require(names.insert(name), "tool names must be unique")?;
        check_top(tool.get("input_schema").unwrap_or(&tool["parameters"]))
            .map_err(|fault| format!("Invalid schema for function '{name}': {fault}"))?;
    }
    Ok(())
}

fn is_name(name: &str, others: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || others.contains(c);
    (1..=64).contains(&name.len()) && name.chars().all(is_allowed)
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn check_top(schema: &Value) -> Checked {
    require(schema["type"] == "object", "schema must have type 'object'")?;
    for key in ["anyOf", "oneOf", "allOf", "enum", "not", "$ref"] {
        require(schema.get(key).is_none(), &format!("'{key}' at the top level"))?;
    }
    require(schema["properties"].is_object(), "object schema missing properties")?;
    let are_plain = entries(&schema["properties"]).all(|(name, _)| is_name(name, "_.-"));
    require(are_plain, "property keys should match the pattern")?;
    check_schema(schema, schema)
}

/// Checks a schema against JSON Schema draft 2020-12, and the extra rules of OpenAI and Gemini.
fn check_schema(schema: &Value, root: &Value) -> Checked {
    require(schema.is_object(), "a schema is not an object")?;
    let is_array = schema["type"] == "array" || items(&schema["type"]).contains(&json!("array"));
    require(!is_array || schema.get("items").is_some(), "array schema missing items")?;
    for (key, value) in entries(schema) {
        let mut inner = Vec::new();
        let is_valid = match key.as_str() {
            "type" => {
                let is_type = |name: &Value| TYPES.iter().any(|it| name == it);
                is_type(value) || value.is_array() && items(value).iter().all(is_type)
            }
            "properties" | "$defs" | "definitions" => {
                inner.extend(entries(value).map(|(_, it)| it));
                value.is_object()
            }
            "anyOf" | "oneOf" | "allOf" | "prefixItems" => {
                inner.extend(items(value));
                !inner.is_empty()
            }
            "additionalProperties" if value.is_boolean() => true,
            "items" | "additionalProperties" => {
                inner.push(value);
                true
            }
            "required" => {
                let names = HashSet::<_>::from_iter(items(value).iter().filter_map(Value::as_str));
                value.as_array().is_some_and(|all| all.len() == names.len())
                    && names.iter().all(|name| schema["properties"].get(name).is_some())
            }
            "$ref" => value.as_str().and_then(|it| root.pointer(it.strip_prefix('#')?)).is_some(),
            "pattern" => value.as_str().is_some_and(|pattern| {
                !["(?=", "(?!", "(?<", "\\p{"].iter().any(|it| pattern.contains(it))
            }),
            "enum" => {
                let is_word = |it: &Value| it.as_str().is_some_and(|it| !it.is_empty());
                !items(value).is_empty() && items(value).iter().all(is_word)
            }
            "description" | "title" => value.is_string(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            _ => true,
        };
        require(is_valid, &format!("{value} is not valid for '{key}'"))?;
        inner.into_iter().try_for_each(|inner| check_schema(inner, root))?;
    }
    Ok(())
}
