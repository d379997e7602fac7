//! The tool reference in `docs/tools.md`, generated from the table.

use serde_json::Value;
use wharfd_protocol::Object;

use super::{Table, schema};

pub fn reference(table: &Table) -> String {
    let mut page = String::new();
    for tool in table.tools() {
        page += &format!("### `{}`\n\n{}\n\n", tool.name, tool.description);
        page += "| Argument | Type | Meaning |\n|---|---|---|\n";
        for (name, property) in schema::properties(&tool.input_schema) {
            let meaning = property["description"].as_str().unwrap_or_default().replace('*', "\\*");
            page += &format!(
                "| {} | {} | {meaning} |\n",
                label(&tool.input_schema, name),
                kind(property)
            );
        }
        page += &format!("\nResult: {}.\n\n", fields(&tool.output_schema));
    }
    page.trim_end().to_owned() + "\n"
}

fn label(schema: &Object, name: &str) -> String {
    format!("`{name}{}`", if schema::is_required(schema, name) { "" } else { "?" })
}

fn kind(property: &Value) -> String {
    match (&property["enum"], property["type"].as_str().unwrap_or_default()) {
        (Value::Array(values), _) => {
            let values = values.iter().filter_map(Value::as_str).map(|value| format!("`{value}`"));
            values.collect::<Vec<_>>().join(", ")
        }
        (_, "array") => format!("list of {}s", kind(&property["items"])),
        (_, kind) => kind.to_owned(),
    }
}

fn fields(schema: &Object) -> String {
    let field = |(name, property): (&String, &Value)| {
        let inner = property.get("items").unwrap_or(property).as_object().map(fields);
        let list = if property["type"] == "array" { " list" } else { "" };
        match inner.filter(|inner| !inner.is_empty()) {
            Some(inner) => format!("{}{list} ({inner})", label(schema, name)),
            None => format!("{}{list}", label(schema, name)),
        }
    };
    schema::properties(schema).map(field).collect::<Vec<_>>().join(", ")
}
