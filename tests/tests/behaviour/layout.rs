//! What Cargo cannot enforce of the layout: the order of the core's floors, and its one hidden module.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{Item, UseTree};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const FLOORS: [&str; 11] = [
    "api",
    "acker grouping state time",
    "engine/protocol",
    "engine/status",
    "engine/task",
    "engine/operators",
    "engine/worker",
    "engine/ledger",
    "engine/coordinator",
    "engine/monitor",
    "drivers",
];

/// By module, such as `engine/task/ports`: the modules that it imports from.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then_some(path)),
    }
}

/// The whole path of each name that `tree` imports into `module`.
fn paths(tree: &UseTree, module: &[String]) -> Vec<Vec<String>> {
    let with = |name: &syn::Ident| [module, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) if path.ident == "crate" => paths(&path.tree, &[]),
        UseTree::Path(path) if path.ident == "self" => paths(&path.tree, module),
        UseTree::Path(path) if path.ident == "super" => {
            paths(&path.tree, &module[..module.len() - 1])
        }
        UseTree::Path(path) => paths(&path.tree, &with(&path.ident)),
        UseTree::Name(name) => vec![with(&name.ident)],
        UseTree::Group(group) => group.items.iter().flat_map(|it| paths(it, module)).collect(),
        UseTree::Rename(_) | UseTree::Glob(_) => vec![module.into()],
    }
}

fn used(file: &Path, module: &[String]) -> Vec<Vec<String>> {
    let items = syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items;
    let trees =
        items.iter().filter_map(|item| if let Item::Use(it) = item { Some(it) } else { None });
    trees.flat_map(|it| paths(&it.tree, module)).collect()
}

fn core_imports() -> Imports {
    let source = Path::new(ROOT).join("runtime/core/src");
    let modules = sources(source.clone()).into_iter().map(|file| {
        let path = file.strip_prefix(&source).unwrap().with_extension("");
        (path.to_str().unwrap().trim_end_matches("/mod").to_owned(), file)
    });
    let modules: BTreeMap<_, _> =
        modules.filter(|(name, _)| name != "lib" && !name.ends_with("tests")).collect();
    let exports = used(&source.join("lib.rs"), &[]);
    let module_of = |mut path: Vec<String>| {
        if let Some(export) = exports.iter().find(|export| export.last() == path.first()) {
            path.clone_from(export);
        }
        let mut prefixes = (1..=path.len()).rev().map(|len| path[..len].join("/"));
        let found = prefixes.find(|prefix| modules.contains_key(prefix));
        found.unwrap_or_else(|| panic!("import {path:?} from the module that has it"))
    };
    let imports = modules.iter().map(|(name, file)| {
        let paths = used(file, &Vec::from_iter(name.split('/').map(String::from)));
        (name.clone(), paths.into_iter().map(module_of).filter(|other| other != name).collect())
    });
    imports.collect()
}

/// The modules that lie on a circle, or between two.
fn circles(mut imports: Imports) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|name, others| {
            others.iter().any(|other| before.contains_key(other))
                && before.values().any(|others| others.contains(name))
        });
        if imports.len() == before.len() {
            return imports.into_keys().collect();
        }
    }
}

#[test]
fn nothing_imports_from_a_floor_above() {
    let floor = |module: &str| {
        let holds = |floor: &&str| floor.split(' ').any(|name| module.starts_with(name));
        FLOORS.iter().position(holds).unwrap_or_else(|| panic!("give {module} a floor"))
    };
    let imports = core_imports();
    assert!(imports["engine/task/ports"].contains("engine/protocol"));
    for (module, others) in imports.iter().filter(|(module, _)| *module != "engine") {
        for other in others {
            assert!(floor(other) <= floor(module), "{module} imports {other}");
        }
    }
}

#[test]
fn no_modules_above_the_api_import_each_other_in_a_circle() {
    let mut imports = core_imports();
    imports.retain(|module, _| !module.starts_with("api"));
    assert_eq!(circles(imports.clone()), [""; 0]);
    imports.entry("engine/protocol/plan".into()).or_default().insert("engine/task/ports".into());
    assert!(circles(imports).contains(&"engine/protocol/job".into()));
}

#[test]
fn connectors_and_the_dashboard_use_the_public_api_alone() {
    let crates = fs::read_dir(Path::new(ROOT).join("connectors")).unwrap();
    let crates =
        crates.map(|entry| entry.unwrap().path()).chain([Path::new(ROOT).join("dashboard")]);
    let files = Vec::from_iter(crates.flat_map(|folder| sources(folder.join("src"))));
    assert!(files.len() > 50);
    for file in files {
        let text = fs::read_to_string(&file).unwrap();
        assert!(!text.contains("internal::") && !text.contains("__private"), "{}", file.display());
    }
}
