//! Rewriting a tool's input schema into the part of JSON Schema that providers accept.
//!
//! A provider refuses the whole request if one schema is invalid for it. So the schema is rebuilt from
//! the keywords that are known to be safe, each only if its value has the right type. The result
//! may allow more than the original, which does no harm: the server checks the arguments itself.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::json::{items, text};
use crate::names::sanitize;

type Object = Map<String, Value>;

const UNIONS: [&str; 2] = ["anyOf", "oneOf"];
/// Limits on merging at the top level, where references can expand a small schema enormously.
const MAX_MERGE_DEPTH: usize = 32;
const MAX_MERGED: usize = 1000;

/// The schema to show a model, or why the tool cannot be offered.
pub(super) fn for_providers(schema: &Value) -> Result<Object, String> {
    // Some servers give the keys in another order each time.
    let mut root = schema.clone();
    root.sort_all_objects();
    let types = types(&root);
    if !types.is_empty() && !types.contains(&"object") {
        return Err("its input is not an object".into());
    }
    let mut rewriter = Rewriter { root: &root, referenced: Vec::new(), merged: 0 };
    let arguments = rewriter.arguments(&root, &[]);

    let mut schema = Object::from_iter([("type".into(), "object".into())]);
    schema.insert("properties".into(), arguments.properties.into());
    set_required(&mut schema, arguments.required);
    for key in ["description", "additionalProperties"] {
        schema.extend(rewriter.keyword(key, &root[key]).map(|value| (key.into(), value)));
    }
    arguments.notes.iter().for_each(|note| add_note(&mut schema, note));
    let definitions = rewriter.definitions();
    if !definitions.is_empty() {
        schema.insert("$defs".into(), definitions.into());
    }
    Ok(schema)
}

struct Rewriter<'a> {
    root: &'a Value,
    /// The target of each `$ref` so far, and its name under the new `$defs`.
    referenced: Vec<(&'a Value, String)>,
    /// How many schemas have been merged into the top level.
    merged: usize,
}

/// The top level of a schema as one plain object, since no provider accepts a union there.
#[derive(Default)]
struct Arguments {
    properties: Object,
    required: BTreeSet<String>,
    /// Constraints of the unions that a plain object cannot express, as text for the description.
    notes: Vec<String>,
}

impl<'a> Rewriter<'a> {
    /// Merges `schema` with its `$ref`, `allOf`, `anyOf` and `oneOf`. `outer` lists the schemas that
    /// are already being merged, in order to detect a cycle.
    fn arguments(&mut self, schema: &'a Value, outer: &[&'a Value]) -> Arguments {
        self.merged += 1;
        let is_cycle = outer.iter().any(|it| std::ptr::eq(*it, schema));
        if is_cycle || outer.len() > MAX_MERGE_DEPTH || self.merged > MAX_MERGED {
            return Arguments::default();
        }
        let outer = [outer, &[schema]].concat();
        let mut all = Arguments {
            properties: self.properties(&schema["properties"]),
            required: required(schema),
            notes: Vec::new(),
        };
        let target = self.resolve(text(&schema["$ref"]));
        for part in target.into_iter().chain(items(&schema["allOf"])) {
            let part = self.arguments(part, &outer);
            merge(&mut all.properties, part.properties, "allOf");
            all.required.extend(part.required);
            all.notes.extend(part.notes);
        }
        for union in UNIONS {
            let branches = items(&schema[union]).iter().filter(|it| !allows_nothing(it));
            let branches = Vec::from_iter(branches.map(|it| self.arguments(it, &outer)));
            all.add_alternatives(branches);
        }
        all
    }

    fn rewrite(&mut self, schema: &'a Value) -> Value {
        let mut new = Object::new();
        let types = types(schema);
        match types[..] {
            [] => {}
            [one] => _ = new.insert("type".into(), one.into()),
            _ => _ = new.insert("type".into(), json!(types)),
        }
        for (key, value) in schema.as_object().into_iter().flatten() {
            new.extend(self.keyword(key, value).map(|value| (key.clone(), value)));
        }
        if types.contains(&"array") && !new.contains_key("items") {
            // A tuple, in the notation of either draft, becomes a list of any of its members.
            let tuple = [&schema["prefixItems"], &schema["items"]].map(items);
            let members = Vec::from_iter(tuple.into_iter().flatten().map(|it| self.rewrite(it)));
            if !members.is_empty() {
                add_note(&mut new, "A tuple: its items have the listed schemas, in order.");
            }
            let any = if members.is_empty() { json!({}) } else { json!({"anyOf": members}) };
            new.insert("items".into(), any);
        }
        if types.contains(&"object") {
            new.entry("properties").or_insert(json!({}));
        }
        if schema.get("patternProperties").is_some() {
            new.shift_remove("additionalProperties");
        }
        set_required(&mut new, required(schema));
        if !items(&schema["enum"]).is_empty() && !is_string_enum(&schema["enum"]) {
            add_note(&mut new, &format!("Must be one of {}", schema["enum"]));
        }
        // A pattern becomes a note, because providers refuse different parts of the syntax, such
        // as lookaround and `\p{L}`.
        if let Some(pattern) = schema["pattern"].as_str() {
            add_note(&mut new, &format!("Must match the regular expression {pattern}"));
        }
        new.into()
    }

    /// The rewritten value of a keyword, or `None` if the keyword must be dropped.
    fn keyword(&mut self, key: &str, value: &'a Value) -> Option<Value> {
        let is_kept = match key {
            "properties" if value.is_object() => return Some(self.properties(value).into()),
            "items" | "additionalProperties" if value.is_object() => {
                return Some(self.rewrite(value));
            }
            "anyOf" | "oneOf" | "allOf" => {
                let branches = items(value).iter().filter(|it| !allows_nothing(it));
                let branches = Vec::from_iter(branches.map(|it| self.rewrite(it)));
                return (!branches.is_empty()).then(|| branches.into());
            }
            "$ref" => return self.reference(text(value)),
            "title" | "description" | "format" => value.is_string(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "multipleOf" => value.as_f64().is_some_and(|it| it > 0.0),
            "minLength" | "maxLength" | "minItems" | "maxItems" => value.is_u64(),
            "additionalProperties" | "uniqueItems" => value.is_boolean(),
            "enum" => is_string_enum(value),
            "examples" => !items(value).is_empty(),
            "const" | "default" => !value.is_null(),
            _ => false,
        };
        is_kept.then(|| value.clone())
    }

    fn properties(&mut self, properties: &'a Value) -> Object {
        let all = properties.as_object().into_iter().flatten();
        let usable = all.filter(|(_, property)| !allows_nothing(property));
        usable.map(|(name, property)| (name.clone(), self.rewrite(property))).collect()
    }

    fn resolve(&self, reference: &str) -> Option<&'a Value> {
        self.root.pointer(reference.strip_prefix('#')?).filter(|target| target.is_object())
    }

    /// Rewrites a reference to point into the new `$defs`, because the rewriting may remove the
    /// target's old location. A dangling or external reference is dropped.
    fn reference(&mut self, reference: &str) -> Option<Value> {
        let target = self.resolve(reference)?;
        let known = self.referenced.iter().position(|(it, _)| std::ptr::eq(*it, target));
        let at = known.unwrap_or_else(|| {
            let last = reference.rsplit('/').next().unwrap_or_default();
            let mut name = sanitize(last, "");
            while name.is_empty() || self.referenced.iter().any(|(_, taken)| *taken == name) {
                name += &self.referenced.len().to_string();
            }
            self.referenced.push((target, name));
            self.referenced.len() - 1
        });
        Some(format!("#/$defs/{}", self.referenced[at].1).into())
    }

    /// The new `$defs`: every referenced schema, including those that other definitions refer to.
    fn definitions(mut self) -> Object {
        let mut definitions = Object::new();
        while let Some((target, name)) = self.referenced.get(definitions.len()).cloned() {
            definitions.insert(name, self.rewrite(target));
        }
        definitions
    }
}

impl Arguments {
    /// Offers the properties of every branch, and requires those that every branch requires.
    fn add_alternatives(&mut self, branches: Vec<Self>) {
        let sets = Vec::from_iter(branches.iter().map(|branch| branch.required.clone()));
        let shared = sets.iter().cloned().reduce(|a, b| &a & &b).unwrap_or_default();
        if sets.iter().any(|set| *set != shared) {
            self.notes
                .push(format!("Give all the arguments of one of these sets: {}", json!(sets)));
        }
        self.required.extend(shared);
        let mut alternatives = Object::new();
        for branch in branches {
            merge(&mut alternatives, branch.properties, "anyOf");
        }
        merge(&mut self.properties, alternatives, "allOf");
    }
}

/// Gemini accepts an `enum` only if all its values are non-empty strings.
fn is_string_enum(values: &Value) -> bool {
    !items(values).is_empty() && items(values).iter().all(|value| !text(value).is_empty())
}

/// Adds properties. Different schemas for one name are combined under the keyword `combiner`.
fn merge(properties: &mut Object, more: Object, combiner: &str) {
    for (name, schema) in more {
        let known = properties.entry(name).or_insert_with(|| schema.clone());
        let mut parts = match known.as_object().filter(|it| it.len() == 1) {
            Some(only) if only.contains_key(combiner) => items(&only[combiner]).to_vec(),
            _ => vec![known.clone()],
        };
        if *known != schema && !parts.contains(&schema) {
            parts.push(schema);
            *known = json!({combiner: parts});
        }
    }
}

/// The types that a schema allows, by their standard names. Hand-written schemas also use capitals
/// and Python's names. The list is empty if any name is unknown.
fn types(schema: &Value) -> Vec<&'static str> {
    let mut types = Vec::new();
    let given = std::iter::once(&schema["type"]).chain(items(&schema["type"]));
    for name in given.filter_map(Value::as_str) {
        let valid = match name.to_ascii_lowercase().as_str() {
            "object" | "dict" => "object",
            "array" | "list" => "array",
            "string" | "str" => "string",
            "integer" | "int" => "integer",
            "number" | "float" => "number",
            "boolean" | "bool" => "boolean",
            "null" => "null",
            _ => return Vec::new(),
        };
        if !types.contains(&valid) {
            types.push(valid);
        }
    }
    types
}

/// The required names, including those of properties that say `"required": true` as in draft 3.
fn required(schema: &Value) -> BTreeSet<String> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let marked = properties.filter(|(_, it)| it["required"] == true).map(|(name, _)| &**name);
    let listed = items(&schema["required"]).iter().filter_map(Value::as_str);
    listed.chain(marked).map(str::to_owned).collect()
}

/// Sets `required`, and adds a property for each required name that has none, as Gemini demands.
fn set_required(schema: &mut Object, names: BTreeSet<String>) {
    if names.is_empty() {
        return;
    }
    let properties = schema.entry("properties").or_insert(json!({}));
    for name in &names {
        if properties.get(name).is_none() {
            properties[name] = json!({});
        }
    }
    schema.insert("required".into(), json!(names));
}

/// Zod writes an optional value as a union with `{"not": {}}`.
fn allows_nothing(schema: &Value) -> bool {
    *schema == false || schema["not"] == json!({})
}

fn add_note(schema: &mut Object, note: &str) {
    let description = schema.entry("description").or_insert("".into());
    *description = format!("{}\n{note}", text(description)).trim_start().into();
}

#[cfg(test)]
mod tests;
