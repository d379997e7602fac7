//! Checks that imports go one way between the top-level modules of every crate.
//!
//! `source` parses a crate, `resolve` finds the module that a path refers to, and `graph` turns
//! those paths into dependencies and checks them. Code under `#[cfg(test)]` is left out, because a
//! test may need any part of its crate to build a fixture.

mod examples;
mod graph;
mod resolve;
mod source;

use std::fs;
use std::path::{Path, PathBuf};

use crate::graph::Graph;
use crate::source::Crate;

/// From the top down. A layer may use those after it, and all other modules are below the last.
const HOST_LAYERS: &[&str] = &["runtime", "tools", "turn", "call", "policy", "session"];

fn graph_of(root: &Path) -> Graph {
    Graph::of(&Crate::parse(root, &|file| fs::read_to_string(file).ok()))
}

/// The `lib.rs` and `main.rs` files of the Cargo workspace in the current folder.
fn crate_roots() -> Vec<PathBuf> {
    let members = fs::read_dir("crates").expect("run this at the top of the repository");
    let mut roots: Vec<_> = members
        .map(|member| member.unwrap().path())
        .chain([PathBuf::new()])
        .flat_map(|package| [package.join("src/lib.rs"), package.join("src/main.rs")])
        .filter(|root| root.exists())
        .collect();
    roots.sort();
    roots
}

#[test]
fn no_crate_has_a_cycle_between_its_top_level_modules() {
    let cycles: Vec<_> = crate_roots().iter().flat_map(|root| graph_of(root).cycles()).collect();
    assert!(cycles.is_empty(), "\n{}", cycles.join("\n"));
}

#[test]
fn no_layer_of_the_host_uses_a_higher_one() {
    let violations = graph_of(Path::new("crates/host/src/lib.rs")).order_violations(HOST_LAYERS);
    let order = HOST_LAYERS.join(" > ");
    assert!(violations.is_empty(), "the order is {order} > the rest\n{}", violations.join("\n"));
}
