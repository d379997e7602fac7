//! JSON schemas that even the strictest client accepts: they are inlined, each has one `type`, and
//! none has a union or a format.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};
use wharfd_protocol::Object;

pub(in crate::call) fn of_input<T: JsonSchema>() -> Object {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    schema.entry("properties").or_insert(json!({}));
    schema.insert("additionalProperties".into(), false.into());
    schema
}

pub(in crate::call) fn of_output<T: JsonSchema>() -> Object {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Object {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("description");
    std::mem::take(schema.ensure_object())
}

/// An optional field is one that may be left out, so `null` needs no place in its type.
fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    for noise in ["title", "format", "default"] {
        schema.shift_remove(noise);
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let [kept, null] = types.as_slice()
        && null == "null"
    {
        schema["type"] = kept.clone();
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}

pub(in crate::call) fn add_first_required(schema: &mut Object, name: &str, property: Value) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.shift_insert(0, name.into(), property);
    }
    if let Value::Array(required) = schema.entry("required").or_insert(json!([])) {
        required.insert(0, name.into());
    }
}

pub(super) fn properties(schema: &Object) -> impl Iterator<Item = (&String, &Value)> {
    schema.get("properties").and_then(Value::as_object).into_iter().flatten()
}

pub(super) fn is_required(schema: &Object, name: &str) -> bool {
    schema
        .get("required")
        .and_then(Value::as_array)
        .is_some_and(|all| all.iter().any(|one| one == name))
}

pub(super) fn check_input(schema: &Object) -> Result<(), String> {
    check(schema)?;
    match properties(schema).find(|(_, property)| !property["description"].is_string()) {
        Some((name, _)) => Err(format!("field {name:?} has no description: give it a doc comment")),
        None => Ok(()),
    }
}

pub(super) fn check(schema: &Object) -> Result<(), String> {
    if schema.get("type").is_none_or(|kind| kind != "object") {
        return Err("is not an object: make it a struct with named fields".into());
    }
    check_fields(schema)
}

fn check_fields(schema: &Object) -> Result<(), String> {
    let items = schema.get("items").map(|items| ("items", items));
    for (name, field) in properties(schema).map(|(name, field)| (name.as_str(), field)).chain(items)
    {
        let has_union =
            ["$ref", "anyOf", "oneOf", "allOf"].iter().any(|key| field.get(key).is_some());
        match field.as_object() {
            Some(inner) if field["type"].is_string() && !has_union => check_fields(inner)?,
            _ => return Err(format!("field {name:?} has no single type: give it a plain one")),
        }
    }
    Ok(())
}
