//! Parses a crate into its modules, the names that each declares and the paths that each mentions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, ImplItem, Item, Type, UseTree, Visibility};

/// An index into [`Crate::modules`].
pub type ModuleId = usize;
pub const ROOT: ModuleId = 0;

pub struct Crate {
    pub modules: Vec<Module>,
    pub mentions: Vec<Mention>,
}

#[derive(Default)]
pub struct Module {
    pub parent: ModuleId,
    /// The top-level module that contains this one. For the root, the name of its file.
    pub top_level: String,
    pub children: BTreeMap<String, ModuleId>,
    pub names: BTreeMap<String, Declared<Binding>>,
    pub globs: Vec<Declared<Vec<String>>>,
    /// Capitalised words in the module's macro calls. They may name types that the macros define.
    pub macro_words: BTreeSet<String>,
}

pub struct Declared<T> {
    pub public: bool,
    pub value: T,
}

pub enum Binding {
    Definition,
    Import(Vec<String>),
}

/// A path as it is written in the source.
pub struct Mention {
    pub module: ModuleId,
    pub path: Vec<String>,
    pub kind: Kind,
    /// `file:line`
    pub location: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Import,
    Inline,
    /// The type of an `impl` block that has no trait.
    InherentImpl,
}

type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<String>;

impl Crate {
    pub fn parse(root: &Path, read: ReadFile) -> Self {
        let top_level = root.file_name().unwrap().to_string_lossy().into_owned();
        let modules = vec![Module { top_level, ..Module::default() }];
        let mut parsed = Self { modules, mentions: Vec::new() };
        let folder = root.parent().unwrap().to_owned();
        Parser { parsed: &mut parsed, read, module: ROOT, file: root.to_owned(), folder }.file();
        parsed
    }
}

/// Reads one module.
struct Parser<'a> {
    parsed: &'a mut Crate,
    read: ReadFile<'a>,
    module: ModuleId,
    file: PathBuf,
    /// Where the files of the module's children are.
    folder: PathBuf,
}

impl Parser<'_> {
    fn file(&mut self) {
        let name = self.file.display();
        let text = (self.read)(&self.file).unwrap_or_else(|| panic!("cannot read {name}"));
        let file = syn::parse_file(&text)
            .unwrap_or_else(|error| panic!("{name}:{}: {error}", error.span().start().line));
        if !is_test_only(&file.attrs) {
            self.visit_file(&file);
        }
    }

    fn current(&mut self) -> &mut Module {
        &mut self.parsed.modules[self.module]
    }

    fn mention(&mut self, path: Vec<String>, kind: Kind, span: Span) {
        let location = format!("{}:{}", self.file.display(), span.start().line);
        self.parsed.mentions.push(Mention { module: self.module, path, kind, location });
    }

    fn mention_path(&mut self, path: &syn::Path, kind: Kind) {
        if let (None, Some(first)) = (&path.leading_colon, path.segments.first()) {
            let names = path.segments.iter().map(|segment| segment.ident.to_string());
            self.mention(names.collect(), kind, first.ident.span());
        }
    }

    /// A name that is declared inside a function is treated as declared in its module.
    fn declare(&mut self, name: String, visibility: &Visibility, value: Binding) {
        let public = is_public(visibility);
        self.current().names.entry(name).or_insert(Declared { public, value });
    }

    fn import(&mut self, prefix: &[String], tree: &UseTree, visibility: &Visibility) {
        let join = |name: &Ident| match prefix {
            [_, ..] if name == "self" => prefix.to_vec(),
            _ => [prefix, &[name.to_string()]].concat(),
        };
        let (name, alias) = match tree {
            UseTree::Name(tree) => (&tree.ident, None),
            UseTree::Rename(tree) => (&tree.ident, Some(tree.rename.to_string())),
            UseTree::Path(tree) => return self.import(&join(&tree.ident), &tree.tree, visibility),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(prefix, tree, visibility));
            }
            UseTree::Glob(glob) => {
                let public = is_public(visibility);
                self.current().globs.push(Declared { public, value: prefix.to_vec() });
                return self.mention(prefix.to_vec(), Kind::Import, glob.star_token.span);
            }
        };
        let path = join(name);
        let alias = alias.unwrap_or_else(|| path[path.len() - 1].clone());
        self.declare(alias, visibility, Binding::Import(path.clone()));
        self.mention(path, Kind::Import, name.span());
    }

    /// Finds the paths in the arguments of a macro or an attribute, which `syn` does not parse.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is = |token: &TokenTree, c| matches!(token, TokenTree::Punct(p) if p.as_char() == c);
        let mut rest = &tokens[..];
        while let [token, after @ ..] = rest {
            rest = after;
            match (token, rest) {
                (TokenTree::Group(group), _) => self.scan(group.stream()),
                (TokenTree::Ident(first), _) => {
                    let mut path = vec![first.to_string()];
                    while let [a, b, TokenTree::Ident(name), after @ ..] = rest
                        && is(a, ':')
                        && is(b, ':')
                    {
                        path.push(name.to_string());
                        rest = after;
                    }
                    self.mention(path, Kind::Inline, first.span());
                }
                // A path may follow `..`, but the name after one dot is a field or a method.
                (_, [TokenTree::Ident(_), after @ ..]) if is(token, '.') => rest = after,
                (_, [next, after @ ..]) if is(token, '.') && is(next, '.') => rest = after,
                _ => {}
            }
        }
    }
}

impl Visit<'_> for Parser<'_> {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, definition) = match item {
            Item::Const(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Enum(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Fn(item) => (&item.attrs, Some((&item.sig.ident, &item.vis))),
            Item::Static(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Struct(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Trait(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Type(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Union(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Impl(item) => (&item.attrs, None),
            Item::Macro(item) => (&item.attrs, None),
            Item::Mod(item) => (&item.attrs, None),
            Item::Use(item) => (&item.attrs, None),
            _ => return visit::visit_item(self, item),
        };
        if is_test_only(attributes) {
            return;
        }
        if let Some((name, visibility)) = definition {
            self.declare(name.to_string(), visibility, Binding::Definition);
        }
        visit::visit_item(self, item);
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_test_only(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let (name, parent, module) =
            (item.ident.to_string(), self.module, self.parsed.modules.len());
        let top_level =
            if parent == ROOT { name.clone() } else { self.current().top_level.clone() };
        let folder = self.folder.join(name.trim_start_matches("r#"));
        self.current().children.insert(name, module);
        self.parsed.modules.push(Module { parent, top_level, ..Module::default() });

        let file = match (&item.content, folder.with_extension("rs")) {
            (Some(_), _) => self.file.clone(),
            (None, file) if (self.read)(&folder.join("mod.rs")).is_none() => file,
            (None, _) => folder.join("mod.rs"),
        };
        let mut child = Parser { parsed: self.parsed, read: self.read, module, file, folder };
        match &item.content {
            Some((_, items)) => items.iter().for_each(|item| child.visit_item(item)),
            None => child.file(),
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        // A leading `::` names another crate, so the path must match nothing in this one.
        let prefix = Vec::from_iter(item.leading_colon.as_ref().map(|_| "::".to_owned()));
        self.import(&prefix, &item.tree, &item.vis);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let (None, Type::Path(implemented)) = (&item.trait_, &*item.self_ty) {
            self.mention_path(&implemented.path, Kind::InherentImpl);
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        let first = self.parsed.mentions.len();
        visit::visit_item_macro(self, item);
        let Crate { modules, mentions } = &mut *self.parsed;
        let words = mentions[first..].iter().map(|mention| mention.path[0].clone());
        let capitalised = words.filter(|word| word.starts_with(char::is_uppercase));
        modules[self.module].macro_words.extend(capitalised);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention_path(path, Kind::Inline);
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.mention_path(&call.path, Kind::Inline);
        self.scan(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.scan(list.tokens.clone());
        // Serde takes paths as strings, as in `#[serde(with = "crate::time")]`.
        for token in list.tokens.clone() {
            let text = token.to_string();
            if text.starts_with('"') && text.contains("::") {
                let path = text.trim_matches('"').split("::").map(str::to_owned);
                self.mention(path.collect(), Kind::Inline, token.span());
            }
        }
    }
}

fn is_public(visibility: &Visibility) -> bool {
    !matches!(visibility, Visibility::Inherited)
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}
