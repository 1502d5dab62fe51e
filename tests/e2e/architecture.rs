//! Imports point one way, and only `ui` prints.

use std::path::Path;

use regex::Regex;

/// From the top. A module may import those on later lines.
const LAYERS: &[&[&str]] = &[
    &["main", "lib"],
    &["cli"],
    &["lab"],
    &["ui"],
    &["engine"],
    &["gather"],
    &["plan", "checks"],
    &["diagnose"],
    &["inventory", "ops"],
    &["installed"],
    &["probe"],
    &["artifacts"],
    &["playbook", "kube"],
    &["remote", "pki", "template"],
    &["store"],
    &["cluster"],
    &["event"],
    &["finding", "secret", "sync", "text"],
];

/// Each source file's top-level module, path, and text up to its tests.
fn sources() -> Vec<(String, String, String)> {
    let files = installer::store::read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    let product = files
        .into_iter()
        .filter(|(path, _)| path.ends_with(".rs") && !path.contains("tests") && !path.contains("simulation"));
    product
        .map(|(path, text)| {
            let module = path.split(['/', '.']).next().unwrap().to_owned();
            (module, path, text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned())
        })
        .collect()
}

#[test]
fn imports_point_one_way() {
    let depth = |module: &str| {
        LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module} has no layer"))
    };
    let import = Regex::new(r"\bcrate::(?:(\w+)|\{([\w, ]+)\})").unwrap();
    let mut upward = Vec::new();
    for (module, path, text) in sources() {
        for found in import.captures_iter(&text) {
            let names = found.get(1).or(found.get(2)).unwrap().as_str().split(',').map(str::trim);
            upward.extend(
                names
                    .filter(|name| *name != module && depth(name) <= depth(&module))
                    .map(|name| format!("{path}: {name}")),
            );
        }
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn only_the_ui_prints() {
    let print = Regex::new(r"\b(e?println|e?print|dbg)!\(").unwrap();
    let printing = sources().into_iter().filter(|(module, _, text)| module != "ui" && print.is_match(text));
    assert_eq!(printing.map(|(_, path, _)| path).collect::<Vec<_>>(), [""; 0]);
}
