//! The dependencies between a crate's top-level modules, and the rules that they must follow.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::resolve::{Target, resolve};
use crate::source::{Crate, Kind, Mention, ROOT};

/// For each top-level module, the modules that it uses, each with the first place where it does.
/// The items that `lib.rs` or `main.rs` defines count as one more module.
pub struct Graph(BTreeMap<String, BTreeMap<String, String>>);

impl Graph {
    pub fn of(parsed: &Crate) -> Self {
        let names = parsed.modules.iter().map(|module| module.top_level.clone());
        let mut graph = Self(names.map(|name| (name, BTreeMap::new())).collect());
        for mention in &parsed.mentions {
            let from = &parsed.modules[mention.module].top_level;
            let (location, path) = (&mention.location, mention.path.join("::"));
            if let Some(to) = module_used(parsed, mention) {
                graph.add(from, to, format!("{location}: {path}"));
            }
            // The type's module gains methods that live elsewhere, and can call them with no import.
            if mention.kind == Kind::InherentImpl
                && let Target::ItemIn(owner) = resolve(parsed, mention.module, &mention.path)
            {
                let owner = &parsed.modules[owner].top_level;
                graph.add(owner, from, format!("{location}: impl {path}"));
                graph.add(from, owner, format!("{location}: impl {path}"));
            }
        }
        graph
    }

    fn add(&mut self, from: &str, to: &str, evidence: String) {
        if from != to {
            self.0.get_mut(from).unwrap().entry(to.to_owned()).or_insert(evidence);
        }
    }

    fn describe(&self, from: &str, to: &str) -> String {
        format!("  {from} -> {to} at {}", self.0[from][to])
    }

    /// Describes the shortest cycle through each module that is in one.
    pub fn cycles(&self) -> Vec<String> {
        let cycles: BTreeSet<_> = self.0.keys().filter_map(|name| self.cycle_from(name)).collect();
        let describe = |cycle: &Vec<&str>| {
            let edges: Vec<_> = cycle.windows(2).map(|e| self.describe(e[0], e[1])).collect();
            format!("cycle: {}\n{}", cycle.join(" -> "), edges.join("\n"))
        };
        cycles.iter().map(describe).collect()
    }

    /// A breadth-first search. The result starts and ends at the cycle's first name in sort order,
    /// so that one cycle looks the same from each of its modules.
    fn cycle_from<'a>(&'a self, start: &'a str) -> Option<Vec<&'a str>> {
        let mut seen = BTreeSet::new();
        let mut queue = VecDeque::from([vec![start]]);
        while let Some(mut path) = queue.pop_front() {
            for next in self.0[path[path.len() - 1]].keys() {
                if next == start {
                    let first = (0..path.len()).min_by_key(|&index| path[index])?;
                    path.rotate_left(first);
                    path.push(path[0]);
                    return Some(path);
                }
                if seen.insert(next) {
                    queue.push_back([&path[..], &[next.as_str()]].concat());
                }
            }
        }
        None
    }

    /// Describes each use of a higher layer. `layers` runs from the top down, and every other module
    /// is below the last. If a layer is missing, only that is reported, since the list is stale.
    pub fn order_violations(&self, layers: &[&str]) -> Vec<String> {
        if let Some(missing) = layers.iter().find(|layer| !self.0.contains_key(**layer)) {
            return vec![format!("  there is no module `{missing}`")];
        }
        let depth = |name: &str| layers.iter().position(|l| *l == name).unwrap_or(layers.len());
        let edges = self.0.iter().flat_map(|(from, used)| used.keys().map(move |to| (from, to)));
        let upward = edges.filter(|(from, to)| depth(to) < depth(from));
        upward.map(|(from, to)| self.describe(from, to)).collect()
    }
}

/// The first other top-level module that a path leads into.
fn module_used<'a>(parsed: &'a Crate, mention: &Mention) -> Option<&'a str> {
    let Mention { module: scope, path, kind, .. } = mention;
    // The root may re-export anything. It depends only on what its own items use.
    if *scope == ROOT && *kind == Kind::Import {
        return None;
    }
    let targets = (1..=path.len()).map(|length| resolve(parsed, *scope, &path[..length]));
    targets
        .filter_map(|target| match target {
            Target::OtherCrate | Target::Module(ROOT) => None,
            // A lone word in an expression is a variable, even if a module has the same name.
            Target::Module(_) if path.len() == 1 && *kind != Kind::Import => None,
            Target::Module(id) | Target::ItemIn(id) => Some(parsed.modules[id].top_level.as_str()),
        })
        .find(|name| *name != parsed.modules[*scope].top_level)
}
