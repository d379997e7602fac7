//! Reading and checking templates, so that a mistake is reported before a pod is needed.

use k8s_openapi::api::core::v1::{ConfigMap, PodSpec};
use serde_json::{Value, json};
use wharfd_config::Template;
use wharfd_protocol::Code;

use crate::manifest::typed;

const TEMPLATE_KEY: &str = "template.yaml";

/// The ConfigMap's name, and its template or the reason why that cannot be used.
pub(crate) fn from_config_map(map: ConfigMap) -> (String, wharfd_protocol::Result<Template>) {
    let name = map.metadata.name.unwrap_or_default();
    let text = map
        .data
        .unwrap_or_default()
        .remove(TEMPLATE_KEY)
        .ok_or(format!("it has no key {TEMPLATE_KEY}"));
    // The rest of the parser's message quotes the YAML, which may hold a secret.
    let first_line = |error: serde_saphyr::Error| {
        error.to_string().lines().next().unwrap_or_default().to_owned()
    };
    let template = text.and_then(|text| serde_saphyr::from_str(&text).map_err(first_line));
    let template = template.and_then(|template| check(&template).map(|()| template));
    let template = template.map_err(|why| {
        Code::Unavailable.because(format!("The ConfigMap of the template {name:?} is wrong: {why}"))
    });
    (name, template)
}

pub(crate) fn check(template: &Template) -> Result<(), String> {
    let given = Value::Object(template.spec.clone());
    let spec: PodSpec = typed(given.clone()).map_err(|why| format!("spec.{why}"))?;
    if template.image.is_none() && spec.containers.first().is_none_or(|main| main.image.is_none()) {
        return Err("it needs an image".into());
    }
    let storage = template.storage.as_deref().unwrap_or("1");
    let number = storage.trim_end_matches(char::is_alphabetic);
    let units = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "k", "M", "G", "T", "P"];
    if number.parse::<f64>().is_err() || !units.contains(&&storage[number.len()..]) {
        return Err("storage must be a size such as 10Gi".into());
    }
    // Kubernetes' types silently drop the keys that they do not know, which would hide a typo.
    unknown_key(&given, &json!(spec))
        .map_or(Ok(()), |key| Err(format!("spec{key} is not part of a pod spec")))
}

/// The path of the first value in `given` that is missing from `known`, such as `.containers[0].imag`.
fn unknown_key(given: &Value, known: &Value) -> Option<String> {
    match given {
        Value::Null => None,
        _ if known.is_null() => Some(String::new()),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(key, value)| Some(format!(".{key}{}", unknown_key(value, &known[key])?))),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(at, item)| Some(format!("[{at}]{}", unknown_key(item, &known[at])?))),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
