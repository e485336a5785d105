//! Each module of the runtime imports only from its own floor and those below.

use std::{collections::BTreeMap, fs, path::Path};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../runtime/src");
const FLOORS: [&str; 5] = [
    "bolt error held key metrics names partitioned semantics sink source spout time unwind",
    "acker channel closures files grouping reactor state store terminal window",
    "engine",
    "drivers",
    "cli dashboard describe run testing wiring __private prelude",
];

fn floor(module: &str) -> Option<usize> {
    FLOORS.iter().position(|floor| floor.split(' ').any(|name| name == module))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The code without its comments and its tests.
fn code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    let text = text.split("mod tests {").next().unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The first segment of each path that follows a `crate::`.
fn imports(code: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1) {
        found.extend(words(rest).next());
        let mut depth = 0;
        for (at, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            if depth == 0 {
                break;
            }
            let starts_item = character == ',' && !rest[at + 1..].trim_start().starts_with('}');
            found.extend(words(&rest[at..]).next().filter(|_| depth == 1 && starts_item));
        }
    }
    found
}

fn check(path: &Path, own: usize, exports: &BTreeMap<&str, &str>, faults: &mut Vec<String>) {
    if path.is_dir() && !path.ends_with("tests") {
        for entry in fs::read_dir(path).unwrap() {
            check(&entry.unwrap().path(), own, exports, faults);
        }
    } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
        for name in imports(&code(path)) {
            let module = if floor(name).is_some() { Some(&name) } else { exports.get(name) };
            if module.and_then(|module| floor(module)).is_none_or(|other| other > own) {
                faults.push(format!("{} imports {name}", path.display()));
            }
        }
    }
}

#[test]
fn nothing_imports_from_a_floor_above() {
    let root = code(&Path::new(SOURCE).join("lib.rs"));
    let mut exports = BTreeMap::new();
    for export in root.split("pub mod prelude").next().unwrap().split("pub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        let module = names.next().unwrap();
        exports.extend(names.map(|name| (name, module)));
    }
    let mut faults = Vec::new();
    for entry in fs::read_dir(SOURCE).unwrap() {
        let path = entry.unwrap().path();
        match path.file_stem().and_then(|name| name.to_str()).unwrap() {
            "lib" | "topology" => {}
            name => check(&path, floor(name).expect("give it a floor"), &exports, &mut faults),
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn imports_are_found_in_groups_and_in_paths() {
    let code = "use crate::{A, b::{C, D}, e::F,}; fn g() { crate::h::i(j, k) }";
    assert_eq!(imports(code), ["A", "b", "e", "h"]);
}
