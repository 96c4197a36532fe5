//! Reads which files of a crate use which others.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{Item, UseTree, Visibility, visit::Visit};

type Segments = Vec<String>;

pub struct Crate(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// What each name that a `use` brings in stands for.
    imported: BTreeMap<String, Segments>,
    /// Every path and method that it uses. A re-export is no use.
    used: BTreeSet<Segments>,
    children: Vec<String>,
}

impl Crate {
    pub fn read(root: &Path) -> Self {
        let mut modules = BTreeMap::new();
        let mut waiting = vec![(Segments::new(), root.to_owned())];
        while let Some((path, file)) = waiting.pop() {
            let mut module = Module { file: file.clone(), ..Module::default() };
            module.visit_file(&syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap());
            for child in &module.children {
                let path = [&path[..], std::slice::from_ref(child)].concat();
                let base = root.with_file_name(path.join("/"));
                let file = Some(base.with_extension("rs")).filter(|file| file.exists());
                waiting.push((path, file.unwrap_or(base.join("mod.rs"))));
            }
            modules.insert(path, module);
        }
        Self(modules)
    }

    /// Each use of a path that has one of these among its segments. `a::b` stands for both in a row.
    pub fn naming(&self, wanted: &[&str]) -> Vec<String> {
        let is_wanted = |path: &&Segments| {
            let joined = format!("::{}::", path.join("::"));
            let is_method = path[0] == ".";
            wanted.iter().any(|word| match word.strip_suffix("::") {
                Some(module) => {
                    !is_method && joined.contains(&format!("::{module}::")) && path.len() > 1
                }
                None => joined.contains(&format!("::{}::", word.trim_start_matches("::"))),
            })
        };
        let uses = self.0.values().flat_map(|module| {
            module
                .used
                .iter()
                .filter(is_wanted)
                .map(|path| format!("{}: {}", module.file.display(), path.join("::")))
        });
        uses.collect()
    }

    /// One line for each set of files that use each other.
    pub fn circles(&self) -> BTreeSet<String> {
        let uses = |(path, module): (&'_ Segments, &Module)| {
            let others = module.used.iter().filter_map(|used| self.resolve(path, used, 0));
            (path.clone(), BTreeSet::from_iter(others.filter(|other| other != path)))
        };
        let mut reach: BTreeMap<Segments, BTreeSet<Segments>> = self.0.iter().map(uses).collect();
        for middle in self.0.keys() {
            let further = reach[middle].clone();
            reach
                .values_mut()
                .filter(|all| all.contains(middle))
                .for_each(|all| all.extend(further.clone()));
        }
        let circle = |(path, all): (&Segments, &BTreeSet<Segments>)| {
            let members = all.iter().filter(|other| reach[*other].contains(path));
            Vec::from_iter(members.map(|member| self.0[member].file.display().to_string()))
                .join(" ")
        };
        reach.iter().map(circle).filter(|line| !line.is_empty()).collect()
    }

    /// The module of this crate that defines what `path` names in the module `within`.
    fn resolve(&self, within: &[String], path: &[String], depth: usize) -> Option<Segments> {
        let Some((first, rest)) = path.split_first() else { return Some(within.to_vec()) };
        let module = self.0.get(within).filter(|_| depth < 16)?;
        match first.as_str() {
            "crate" => self.resolve(&[], rest, depth + 1),
            "self" => self.resolve(within, rest, depth + 1),
            "super" => self.resolve(within.split_last()?.1, rest, depth + 1),
            // A lone name is a variable, even if a module has it too.
            _ if module.children.contains(first) && (depth > 0 || !rest.is_empty()) => {
                self.resolve(&[within, &path[..1]].concat(), rest, depth + 1)
            }
            _ if let Some(target) = module
                .imported
                .get(first)
                .filter(|target| target[0] != *first || module.children.contains(first)) =>
            {
                let is_internal = ["crate", "self", "super"].contains(&&*target[0])
                    || module.children.contains(&target[0]);
                is_internal.then(|| self.resolve(within, &[target, rest].concat(), depth + 1))?
            }
            _ => Some(within.to_vec()),
        }
    }
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &UseTree, is_re_export: bool) {
        let name = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree, is_re_export);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|item| self.import(path.clone(), item, is_re_export));
            }
            UseTree::Name(leaf) if leaf.ident == "self" => path[path.len() - 1].clone(),
            UseTree::Name(leaf) => path.push_mut(leaf.ident.to_string()).clone(),
            UseTree::Rename(leaf) => {
                path.push(leaf.ident.to_string());
                leaf.rename.to_string()
            }
            UseTree::Glob(_) => "*".into(),
        };
        self.used.extend((!is_re_export).then(|| path.clone()));
        self.imported.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let is_test = |attribute: &syn::Attribute| {
            attribute
                .meta
                .require_list()
                .is_ok_and(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
        };
        match item {
            Item::Mod(module) if module.attrs.iter().any(is_test) => {}
            Item::Mod(module) if module.content.is_none() => {
                self.children.push(module.ident.to_string())
            }
            Item::Use(import) => {
                self.import(Vec::new(), &import.tree, !matches!(import.vis, Visibility::Inherited))
            }
            _ => syn::visit::visit_item(self, item),
        }
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        self.used.insert(vec![".".into(), call.method.to_string()]);
        syn::visit::visit_expr_method_call(self, call);
    }
}
