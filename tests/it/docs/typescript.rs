//! Writes the dashboard's TypeScript types from the JSON schemas of tools, log entries and errors.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use wharfd_host::Table;
use wharfd_protocol::{Entry, ErrorBody};

const HEADER: &str =
    "// Generated from wharfd-protocol's schemas. Do not edit: run UPDATE_DOCS=1 cargo test docs";

pub fn declarations(table: &Table) -> String {
    let tools = block(table.all().iter().map(|tool| {
        let input = type_of(&json!(*tool.input_schema));
        // The published schemas leave entries open, so that clients accept new kinds of entry.
        let output = type_of(&json!(*tool.output_schema))
            .replace("entries: Record<string, unknown>[]", "entries: Entry[]");
        let sides = [format!("input: {input}"), format!("output: {output}")];
        format!("{}: {}", tool.name, block(sides.into_iter()))
    }));
    let (entry, error) = (serialized_type::<Entry>(), serialized_type::<ErrorBody>());
    format!(
        "{HEADER}\n\ntype Tools = {tools};\n\ntype Entry = {entry};\n\ntype ErrorBody = {error};\n"
    )
}

fn serialized_type<T: JsonSchema>() -> String {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    type_of(generator.into_root_schema_for::<T>().as_value())
}

fn type_of(schema: &Value) -> String {
    assert!(schema["$ref"].is_null() && schema["allOf"].is_null(), "not supported: {schema}");
    let alternatives = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
    match alternatives.map(|schemas| union(schemas.iter().map(type_of))) {
        // This is a struct with a flattened enum.
        Some(variants) if schema["properties"].is_object() => {
            format!("{} & ({variants})", object_type(schema))
        }
        Some(variants) => variants,
        None => match (schema.get("const"), &schema["enum"], &schema["type"]) {
            (Some(value), ..) => value.to_string(),
            (_, Value::Array(values), _) => union(values.iter().map(Value::to_string)),
            (_, _, Value::Array(kinds)) => union(kinds.iter().map(|it| type_of_kind(it, schema))),
            (_, _, kind) => type_of_kind(kind, schema),
        },
    }
}

fn type_of_kind(kind: &Value, schema: &Value) -> String {
    match kind.as_str() {
        Some("object") => object_type(schema),
        Some("array") => match type_of(&schema["items"]) {
            item if item.contains(" | ") => format!("({item})[]"),
            item => format!("{item}[]"),
        },
        Some("integer") => "number".into(),
        Some(same_in_typescript) => same_in_typescript.into(),
        None => "unknown".into(),
    }
}

fn object_type(schema: &Value) -> String {
    let Some(properties) = schema["properties"].as_object().filter(|all| !all.is_empty()) else {
        return match &schema["additionalProperties"] {
            Value::Bool(false) => "Record<string, never>".into(),
            values => format!("Record<string, {}>", type_of(values)),
        };
    };
    block(properties.iter().map(|(name, property)| {
        let field = type_of(property);
        if schema["required"].as_array().is_some_and(|names| names.contains(&json!(name))) {
            format!("{name}: {field}")
        } else {
            // Wharf leaves out a field that has no value, and does not write null.
            format!("{name}?: {}", field.trim_end_matches(" | null"))
        }
    }))
}

fn union(types: impl Iterator<Item = String>) -> String {
    types.collect::<Vec<_>>().join(" | ")
}

fn block(members: impl Iterator<Item = String>) -> String {
    let lines: String =
        members.map(|member| format!("\n{member};").replace('\n', "\n  ")).collect();
    format!("{{{lines}\n}}")
}
