//! Follows a path through imports, re-exports and globs to the module that defines what it names.

use crate::source::{Binding, Crate, ModuleId, ROOT};

#[derive(Clone, Copy)]
pub enum Target {
    Module(ModuleId),
    ItemIn(ModuleId),
    OtherCrate,
}

/// What `path` means when it is written in the module `scope`.
pub fn resolve(parsed: &Crate, scope: ModuleId, path: &[String]) -> Target {
    Resolver { parsed, pending: Vec::new() }.path(scope, path)
}

struct Resolver<'a> {
    parsed: &'a Crate,
    /// The look-ups in progress. Globs may import each other, so a repeated look-up must stop.
    pending: Vec<(ModuleId, &'a str)>,
}

impl<'a> Resolver<'a> {
    fn path(&mut self, scope: ModuleId, path: &'a [String]) -> Target {
        let mut target = Target::Module(scope);
        for (index, name) in path.iter().enumerate() {
            // After an item come its variants and methods, which belong to the same module.
            let Target::Module(module) = target else { break };
            let child = self.parsed.modules[module].children.get(name);
            target = match (name.as_str(), child) {
                ("crate", _) => Target::Module(ROOT),
                ("self", _) => target,
                ("super", _) => Target::Module(self.parsed.modules[module].parent),
                // A function may share a module's name, but only the module can have a path inside.
                (_, Some(&child)) if index + 1 < path.len() => Target::Module(child),
                _ => self.name(module, name, scope).unwrap_or(match index {
                    0 => Target::OtherCrate,
                    // The crate compiles, so a macro must have defined the name.
                    _ => Target::ItemIn(module),
                }),
            };
        }
        target
    }

    /// Looks for `name` in `module`, among the names that the module `viewer` may see.
    fn name(&mut self, module: ModuleId, name: &'a str, viewer: ModuleId) -> Option<Target> {
        if self.pending.contains(&(module, name)) {
            return None;
        }
        self.pending.push((module, name));
        let found = self.search(module, name, viewer);
        self.pending.pop();
        found
    }

    fn search(&mut self, id: ModuleId, name: &'a str, viewer: ModuleId) -> Option<Target> {
        let module = &self.parsed.modules[id];
        let sees_private = self.is_within(viewer, id);
        if let Some(declared) = module.names.get(name).filter(|name| name.public || sees_private) {
            return Some(match &declared.value {
                Binding::Definition => Target::ItemIn(id),
                Binding::Import(path) => self.path(id, path),
            });
        }
        if let Some(&child) = module.children.get(name) {
            return Some(Target::Module(child));
        }
        for glob in module.globs.iter().filter(|glob| glob.public || sees_private) {
            if let Target::Module(source) = self.path(id, &glob.value)
                && let Some(target) = self.name(source, name, id)
            {
                return Some(target);
            }
        }
        module.macro_words.contains(name).then_some(Target::ItemIn(id))
    }

    fn is_within(&self, module: ModuleId, ancestor: ModuleId) -> bool {
        module == ancestor
            || (module != ROOT && self.is_within(self.parsed.modules[module].parent, ancestor))
    }
}
