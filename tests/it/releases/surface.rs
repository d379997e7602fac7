//! The public surface (tools, routes, commands, settings and error codes) may only grow.
//!
//! Each part of the surface is read from a running binary, as a map from an item's name to its
//! description. The same code reads a release to record it, and the new binary to compare it.

mod command_line;
mod config;
mod errors;
mod growth;
mod routes;
mod tools;
mod variables;

use std::path::Path;

use super::{Release, items, members, setup_for};
use crate::support::*;

pub const FILE: &str = "surface.json";
const PARTS: [&str; 7] =
    ["tools", "unlisted tools", "routes", "errors", "commands", "config", "variables"];
/// Sample values for settings that accept only strings of a certain form.
const SPECIAL_STRINGS: [&str; 3] = ["127.0.0.1", "http://127.0.0.1/", "12h"];

/// Reads one part of the surface. `known` is the same part as recorded from a release. It supplies
/// names to try, so that finding them does not depend on the wording of help and error messages.
async fn read(part: &str, setup: Setup, known: &Value) -> Value {
    match part {
        "tools" => tools::listed(setup).await,
        "unlisted tools" => tools::unlisted(setup).await,
        "routes" => routes::read(setup).await,
        "errors" => errors::read(setup).await,
        "commands" => command_line::read(&setup, known).await,
        "config" => config::read(&setup, known).await,
        "variables" => variables::read(setup).await,
        _ => panic!("the surface has no part {part:?}"),
    }
}

pub async fn record(program: &Path) -> Value {
    let mut surface = json!({});
    for part in PARTS {
        surface[part] = read(part, setup_for(program), &Value::Null).await;
    }
    surface
}

async fn assert_only_grows(part: &str) {
    for release in Release::all() {
        let released = &release.load(FILE)[part];
        assert!(members(released).next().is_some(), "the recording has no {part}");
        let breaks = growth::breaks(released, &read(part, Setup::new(), released).await);
        assert!(breaks.is_empty(), "this breaks programs written for the release: {breaks:#?}");
    }
}

/// Removes the descriptions from a schema, since they may be reworded.
fn without_descriptions(schema: &Value) -> Value {
    if !schema.is_object() {
        return schema.clone();
    }
    // Keep an argument that is itself named `description`. Its value is a schema, not a string.
    let kept = members(schema).filter(|(key, value)| *key != "description" || !value.is_string());
    kept.map(|(key, value)| (key.clone(), without_descriptions(value))).collect()
}

/// The values to try, without duplicates, for a setting that accepts only certain strings.
fn candidates<'a>(found: impl Iterator<Item = &'a str>, known: &'a Value) -> Vec<&'a str> {
    let known = items(&known["enum"]).iter().filter_map(Value::as_str);
    let mut words: Vec<_> = found.chain(known).chain(SPECIAL_STRINGS).collect();
    words.sort_unstable();
    words.dedup();
    words
}

#[tokio::test]
async fn listed_tools_only_grow() {
    assert_only_grows("tools").await;
}

#[tokio::test]
async fn unlisted_tools_only_grow() {
    assert_only_grows("unlisted tools").await;
}

#[tokio::test]
async fn routes_only_grow() {
    assert_only_grows("routes").await;
}

#[tokio::test]
async fn errors_keep_their_codes_and_statuses() {
    assert_only_grows("errors").await;
}

#[tokio::test]
async fn commands_and_flags_only_grow() {
    assert_only_grows("commands").await;
}

#[tokio::test]
async fn config_keys_only_grow() {
    assert_only_grows("config").await;
}

#[tokio::test]
async fn environment_variables_only_grow() {
    assert_only_grows("variables").await;
}
