//! Tests of the checker itself, on small crates in memory.

use std::path::Path;

use crate::graph::Graph;
use crate::source::Crate;

/// The first file is the crate's root.
fn graph(files: &[(&str, &str)]) -> Graph {
    let read = |path: &Path| {
        files.iter().find(|(name, _)| Path::new(name) == path).map(|(_, text)| (*text).to_owned())
    };
    Graph::of(&Crate::parse(Path::new(files[0].0), &read))
}

/// The first line of each cycle, in a crate where `high` already uses `low`.
fn cycles_with(root: &str, low: &str) -> Vec<String> {
    let high = "use crate::low::Low; use std::fmt::Error;
        pub struct High; pub fn run() {} id!(Generated); struct Hidden;";
    let (root, low) = (format!("mod high; mod low; {root}"), format!("pub struct Low; {low}"));
    let cycles = graph(&[("lib.rs", &root), ("high.rs", high), ("low.rs", &low)]).cycles();
    cycles.iter().map(|cycle| cycle.lines().next().unwrap().to_owned()).collect()
}

#[test]
fn every_way_of_using_a_module_closes_a_cycle() {
    for (root, low) in [
        ("", "use crate::high::High;"),
        ("", "use crate::high;"),
        ("", "use crate::{low::Low as Same, high::{self as other}};"),
        ("", "use crate::high::*;"),
        ("", "use super::high::High;"),
        ("", "fn f() { use crate::high::run; }"),
        ("", "fn f() { crate::high::run() }"),
        ("", "fn f(_: Vec<super::high::High>) {}"),
        ("", "mod inner { fn f() { super::super::high::run() } }"),
        ("", "impl Clone for crate::high::High {}"),
        ("", "fn f() { println!(\"{:?}\", [(crate::high::run())]) }"),
        ("", "fn f() { vec![0..crate::high::run()] }"),
        ("", "macro_rules! m { () => { $crate::high::run() } }"),
        ("", "struct S(#[serde(default = \"crate::high::run\")] u8);"),
        ("", "struct S(#[arg(value_parser = crate::high::run)] u8);"),
        ("", "#[cfg(not(test))] use crate::high::High;"),
        ("pub use high::High;", "use crate::High;"),
        ("use self::high::High as Renamed;", "fn f(_: super::Renamed) {}"),
        ("pub use high::*;", "use crate::High;"),
        ("pub use high::*;", "use crate::Generated;"),
        ("pub use high::High;", "use crate::*; fn f(_: High) {}"),
        ("pub use high::*; pub use low::*;", "use super::*; fn f() { assert!(run()) }"),
        ("", "use crate::*; fn f() { high::run() }"),
    ] {
        assert_eq!(cycles_with(root, low), ["cycle: high -> low -> high"], "{root} | {low}");
    }
}

#[test]
fn what_only_looks_like_a_dependency_closes_no_cycle() {
    for (root, low) in [
        ("pub use high::High; pub use low::Low;", ""),
        ("", "/// See [`crate::high::High`].\nconst TEXT: &str = \"crate::high::High\";"),
        ("", "#[cfg(test)] mod tests { use crate::high::High; }"),
        ("", "#[cfg(test)] mod tests;"),
        ("", "impl Low { #[cfg(test)] fn f() { crate::high::run() } }"),
        ("", "use high::Thing; fn f() { ::high::run() }"),
        ("", "mod high {} mod inner { use super::high; }"),
        ("pub use high::High;", "use crate::*;"),
        ("pub use high::High;", "use crate::*; struct High; fn f(_: High) {}"),
        ("pub use high::run;", "use crate::*; fn f(high: Low) { assert!(high.run(), high) }"),
        ("pub use high::*;", "use crate::*; fn f<Hidden>(_: Hidden) {}"),
        ("pub use std::io::Error; fn f() { high::run() }", "use crate::Error;"),
    ] {
        assert_eq!(cycles_with(root, low), [""; 0], "{root} | {low}");
    }
}

#[test]
fn the_items_of_the_root_file_are_a_module() {
    for root in ["pub struct Error(high::High);", "use high::High; pub struct Error(High);"] {
        let cycles = cycles_with(root, "use crate::Error;");
        assert_eq!(cycles, ["cycle: high -> low -> lib.rs -> high"], "{root}");
    }
    assert_eq!(cycles_with("pub struct Error;", "use crate::Error;"), [""; 0]);
}

#[test]
fn an_inherent_impl_of_another_modules_type_is_a_cycle() {
    let cycles = |b: &str| {
        let root = "mod a { pub struct A<T>(T); mod inner { impl super::A<u8> {} } }
            mod b; use a::A;";
        graph(&[("main.rs", root), ("b.rs", b)]).cycles()
    };
    assert_eq!(
        cycles("use crate::A;\nimpl<T> A<T> {}"),
        ["cycle: a -> b -> a\n  a -> b at b.rs:2: impl A\n  b -> a at b.rs:1: crate::A"]
    );
    assert_eq!(cycles("use crate::A; mod inner { use super::*; impl A<()> {} }").len(), 1);
    assert_eq!(cycles("use crate::A; impl Clone for A<()> {}"), [""; 0]);
}

#[test]
fn a_cycle_is_reported_once_with_a_file_and_line_for_each_edge() {
    let graph = graph(&[
        ("src/lib.rs", "mod a; mod b; mod c; mod outside { use crate::a; }"),
        ("src/a.rs", "mod inner;"),
        ("src/a/inner.rs", "\nuse crate::b::B;"),
        ("src/b/mod.rs", "use crate::{\n\n    c::C,\n};"),
        ("src/c.rs", "fn f() { crate::a::f() }"),
    ]);
    let expected = "cycle: a -> b -> c -> a
  a -> b at src/a/inner.rs:2: crate::b::B
  b -> c at src/b/mod.rs:3: crate::c::C
  c -> a at src/c.rs:1: crate::a::f";
    assert_eq!(graph.cycles(), [expected]);
}

#[test]
fn a_layer_may_use_only_those_below_it() {
    for (root, expected) in [
        ("mod top { use crate::{mid, x}; } mod mid { use crate::x; } mod x {}", None),
        ("mod top {} mod mid {} mod x { use crate::y; } mod y {}", None),
        ("mod top {} mod mid { use crate::top; }", Some("  mid -> top at lib.rs:1: crate::top")),
        (
            "mod top {} mod mid {} mod x { use crate::mid; }",
            Some("  x -> mid at lib.rs:1: crate::mid"),
        ),
        ("mod top {}", Some("  there is no module `mid`")),
    ] {
        let violations = graph(&[("lib.rs", root)]).order_violations(&["top", "mid"]);
        assert_eq!(violations, expected.as_slice(), "{root}");
    }
}
