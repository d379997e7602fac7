//! Accepting arguments as models really write them, such as a number in quotes, guided by the schema.

use serde_json::Value;
use wharfd_protocol::text::nearest;
use wharfd_protocol::{Code, Object, Result, SESSION_ID};

use super::schema;

/// Converts each argument to the type in its schema, and drops those that are null or empty. An
/// argument whose type is text is never parsed.
pub(in crate::call) fn normalize(tool: &str, schema: &Object, arguments: Object) -> Result<Object> {
    let mut normalized = Object::new();
    for (name, value) in arguments {
        let Some(property) = schema["properties"].get(&name) else {
            let names = nearest(&name, schema::properties(schema).map(|(name, _)| name.as_str()));
            return Err(Code::InvalidArgument.because(format!(
                "{tool} has no argument {name:?}. Its arguments, nearest first: {}.",
                names.join(", ")
            )));
        };
        let may_be_empty = schema::is_required(schema, &name) && name != SESSION_ID;
        if value.is_null() || (value == "" && !may_be_empty) {
            continue;
        }
        let value = convert(value, property)
            .map_err(|wanted| Code::InvalidArgument.because(format!("{name} must be {wanted}.")))?;
        normalized.insert(name, value);
    }
    let is_missing =
        |name: &str| !normalized.contains_key(name) && schema::is_required(schema, name);
    match schema::properties(schema).find(|(name, _)| is_missing(name)) {
        None => Ok(normalized),
        Some((name, _)) if name == SESSION_ID => Err(Code::SessionRequired.because(format!(
            "{tool} needs session_id, a session's id or name. session_list shows the sessions; \
             session_new opens one."
        ))),
        Some((name, property)) => Err(Code::InvalidArgument.because(format!(
            "{tool} needs the argument {name}: {}",
            property["description"].as_str().unwrap_or_default()
        ))),
    }
}

/// The error names the type that was expected.
fn convert(value: Value, schema: &Value) -> std::result::Result<Value, String> {
    let kind = schema["type"].as_str().unwrap_or_default();
    let value = match value {
        Value::String(text) if kind == "boolean" => {
            text.trim().to_lowercase().parse().unwrap_or_default()
        }
        Value::String(text) if kind != "string" => text.parse().unwrap_or_default(),
        value => value,
    };
    match (kind, value) {
        ("string", text @ Value::String(_)) | ("boolean", text @ Value::Bool(_)) => Ok(text),
        ("string", plain @ (Value::Number(_) | Value::Bool(_))) => Ok(plain.to_string().into()),
        ("string", _) => Err("text".into()),
        ("boolean", _) => Err("true or false".into()),
        ("array", Value::Array(items)) => {
            let items = items.into_iter().map(|item| convert(item, &schema["items"]));
            items
                .collect::<std::result::Result<_, _>>()
                .map_err(|wanted| format!("a list of {wanted}"))
        }
        ("array", _) => Err(r#"a list, such as ["a", "b"]"#.into()),
        ("integer" | "number", value) => number(value, schema),
        (_, value) => Ok(value),
    }
}

fn number(value: Value, schema: &Value) -> std::result::Result<Value, String> {
    let whole = schema["type"] == "integer";
    let (min, max) = (schema["minimum"].as_f64(), schema["maximum"].as_f64());
    let fits = |number: &f64| {
        !(whole && number.fract() != 0.0)
            && min.is_none_or(|min| *number >= min)
            && max.is_none_or(|max| *number <= max)
    };
    match value.as_f64().filter(fits) {
        Some(number) if whole && value.is_f64() => Ok((number as i64).into()),
        Some(_) => Ok(value),
        None => Err(format!(
            "a {}number{}{}",
            if whole { "whole " } else { "" },
            min.map(|min| format!(" from {min}")).unwrap_or_default(),
            max.map(|max| format!(" up to {max}")).unwrap_or_default(),
        )),
    }
}

#[cfg(test)]
mod tests;
