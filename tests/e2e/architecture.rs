//! Imports point one way, only `host` reaches a host, and only `ui` prints.

use std::collections::BTreeSet;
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
    &["host"],
    &["remote", "pki", "template"],
    &["store"],
    &["cluster"],
    &["event"],
    &["digest", "finding", "secret", "sync", "text"],
];

/// Each source file's top-level module, path, and text up to its tests.
fn sources() -> Vec<(String, String, String)> {
    let files = installer::store::read_directory(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    let product = files.into_iter().filter(|(path, _)| {
        path.ends_with(".rs") && !["tests", "simulation", "fake"].iter().any(|it| path.contains(it))
    });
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

#[test]
fn only_the_host_layer_uses_the_transport() {
    let transport = Regex::new(r"\b(dyn Remote|Script::new|Connector::)|remote::[^;]*\b(Remote|Script)\b").unwrap();
    let users = sources()
        .into_iter()
        .filter(|(module, _, text)| !["host", "remote"].contains(&&**module) && transport.is_match(text));
    assert_eq!(users.map(|(_, path, _)| path).collect::<Vec<_>>(), [""; 0]);
}

/// An item is looked up where it is defined, so a `mod.rs` that only re-exports it is no part of a circle.
#[test]
fn no_two_files_import_each_other() {
    let (sources, word) = (sources(), Regex::new(r"\w+").unwrap());
    let definition =
        Regex::new(r"(?m)^(?:pub\S* )?(?:async )?(?:fn|struct|enum|const|static|type|trait) (\w+)").unwrap();
    let import = Regex::new(r"(?m)^use ((?:crate|super)[^;]*);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let module_of = |path: &str| path.trim_end_matches(".rs").trim_end_matches("/mod").to_owned();
    let parent_of = |module: &str| module.rsplit_once('/').map_or(String::new(), |(parent, _)| parent.to_owned());
    let files: Vec<(String, BTreeSet<&str>, &String)> = sources
        .iter()
        .map(|(_, path, text)| {
            (module_of(path), definition.captures_iter(text).map(|it| it.extract::<1>().1[0]).collect(), text)
        })
        .collect();
    let mut edges = BTreeSet::new();
    for (module, _, text) in &files {
        let children = files.iter().map(|file| &file.0).filter(|other| parent_of(other) == *module);
        let uses = |child: &&String| {
            let path = Regex::new(&format!(r"\b{}::", child.rsplit('/').next().unwrap())).unwrap();
            text.lines().any(|line| !line.starts_with("pub") && path.is_match(line))
        };
        edges.extend(children.filter(uses).map(|child| (module, child)));
        for found in import.captures_iter(text) {
            let (path, mut at) = (found.extract::<1>().1[0], module.clone());
            let (route, names) = path.split_once('{').or(path.rsplit_once("::")).unwrap();
            for part in word.find_iter(route).map(|it| it.as_str()) {
                at = match part {
                    "crate" => String::new(),
                    "super" => parent_of(&at),
                    name => format!("{at}/{name}").trim_start_matches('/').to_owned(),
                };
            }
            for name in word.find_iter(names).map(|it| it.as_str()) {
                let is_home = |(other, defined, _): &&(String, BTreeSet<&str>, _)| {
                    *other == format!("{at}/{name}") || (defined.contains(name) && *other == at)
                };
                let is_exporter =
                    |file: &&(String, BTreeSet<&str>, _)| parent_of(&file.0) == at && file.1.contains(name);
                edges.extend(
                    files.iter().find(is_home).or(files.iter().find(is_exporter)).map(|home| (module, &home.0)),
                );
            }
        }
    }
    assert!(edges.len() > 1000, "the imports were not understood");
    assert_eq!(
        edges.iter().filter(|(a, b)| a < b && edges.contains(&(b, a))).collect::<Vec<_>>(),
        Vec::<&(&String, &String)>::new()
    );
}
