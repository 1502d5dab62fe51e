//! Finds and reads everything that makes up an inventory: its files, `group_vars`, `host_vars` and `-e`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::builder::{Builder, is_variable_name, syntax_error};
use super::data::Data;
use super::model::{Inventory, Variable, Variables};
use super::vault::Vault;
use super::{ini, limits, tree, vault, yaml};
use crate::finding::{BadInput, Finding, Id, Location};
use crate::inventory::Source;
use crate::inventory::draft::tidy;
use crate::inventory::file::TextFile;
use crate::inventory::paths::absolute;

const VARIABLE_EXTENSIONS: [&str; 4] = ["", ".yml", ".yaml", ".json"];
const NOT_INVENTORIES: &[&str] =
    &["~", ".pyc", ".pyo", ".swp", ".bak", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry", ".toml"];
const DEEPEST_DIRECTORY: usize = 8;

type Fallible<T> = Result<T, Box<Finding>>;

/// `file` is the inventory's text, unless that is a directory. `regroup` runs before `group_vars` are looked for.
/// Returns the warnings too.
pub fn read(
    source: &Source,
    file: Option<TextFile>,
    vault: &Vault,
    regroup: fn(&mut Inventory),
) -> Result<(Inventory, Vec<Finding>), BadInput> {
    let path = source.inventory.as_path();
    let mut builder = Builder::new();
    let directory = if file.is_some() { path.parent().unwrap_or(Path::new("")) } else { path };
    let read = match file {
        Some(file) => read_file(file, vault, &mut builder),
        None => read_directory(path, vault, &mut builder, 0),
    };
    regroup(&mut builder.inventory);
    let settled = read.and_then(|()| builder.settle());
    let Builder { mut inventory, mut findings, .. } = builder;
    findings.extend(settled.err().map(|finding| *finding));
    inventory.directory = absolute(Path::new("."), directory);
    read_variable_files(&mut inventory, directory, vault, &mut findings);
    for text in &source.extra_vars {
        match extra_variables(text, vault) {
            Ok(variables) => inventory.extra.extend(variables),
            Err(finding) => findings.push(*finding),
        }
    }
    if findings.iter().any(Finding::is_error) { Err(BadInput(tidy(findings))) } else { Ok((inventory, findings)) }
}

fn read_directory(directory: &Path, vault: &Vault, builder: &mut Builder, depth: usize) -> Fallible<()> {
    for name in names_in(directory, depth)? {
        let skipped = matches!(name.as_str(), "group_vars" | "host_vars" | "vars_plugins" | "credentials");
        let path = directory.join(&name);
        match () {
            () if skipped || NOT_INVENTORIES.iter().any(|ending| name.ends_with(ending)) => {}
            () if path.is_dir() => read_directory(&path, vault, builder, depth + 1)?,
            () if path.is_file() => read_file(TextFile::read(&path)?, vault, builder)?,
            () => {}
        }
    }
    Ok(())
}

/// INI and YAML are told apart by their first line that says something.
fn read_file(file: TextFile, vault: &Vault, builder: &mut Builder) -> Fallible<()> {
    let (file, from_vault) = decrypted(file, vault)?;
    if file.text.starts_with("#!/") {
        return Err(syntax_error("this is a program, and none is run for its hosts", &file.at(1), tree::DYNAMIC_FIX));
    }
    let mut lines = file.text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let first = lines.next().unwrap_or_default();
    let word = first.split_whitespace().next().unwrap_or_default();
    let ends_in_key = first.split(" #").next().is_some_and(|key| key.trim_end().ends_with(" :"));
    let is_yaml = match word {
        "---" => lines.next().and_then(ini::header).is_none(),
        _ => word.starts_with(['{', '%']) || word == "-" || word.ends_with(':') || ends_in_key,
    };
    if is_yaml { tree::read(&file, from_vault, builder) } else { ini::read(&file, from_vault, builder) }
}

fn decrypted(file: TextFile, vault: &Vault) -> Fallible<(TextFile, bool)> {
    if !vault::is_encrypted(&file.text) {
        return Ok((file, false));
    }
    let bytes = vault.decrypt(&file.text).map_err(|finding| finding.at(file.at(0)))?;
    Ok((TextFile::decode(file.name, &bytes)?, true))
}

/// In order, without hidden files.
fn names_in(directory: &Path, depth: usize) -> Fallible<BTreeSet<String>> {
    if depth > DEEPEST_DIRECTORY {
        let what = format!("{} lies more than {DEEPEST_DIRECTORY} directories deep", directory.display());
        return Err(limits::exceeded(what, None));
    }
    let entries = fs_err::read_dir(directory).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(|error| {
        Finding::error(Id::InventoryUnreadable, error.to_string()).fix("Check the path and its permissions.")
    })?;
    let names = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned());
    Ok(names.filter(|name| !name.starts_with('.')).collect())
}

fn read_variable_files(inventory: &mut Inventory, directory: &Path, vault: &Vault, findings: &mut Vec<Finding>) {
    // Ansible never opens the files of a group without hosts.
    let mut used = vec![false; inventory.groups.len()];
    inventory.hosts.values().flat_map(|host| host.groups.iter()).for_each(|group| used[*group] = true);
    let groups = inventory.groups.iter_mut().zip(used).filter_map(|(group, used)| used.then_some(group));
    let groups: Vec<_> = groups.map(|(name, group)| (name, &mut group.scope.files)).collect();
    let hosts: Vec<_> = inventory.hosts.iter_mut().map(|(name, host)| (name, &mut host.scope.files)).collect();
    for (directory, owners) in [(directory.join("group_vars"), groups), (directory.join("host_vars"), hosts)] {
        let present = names_in(&directory, 0).unwrap_or_else(|finding| {
            findings.extend(directory.is_dir().then_some(*finding));
            BTreeSet::new()
        });
        for (owner, variables) in owners {
            let names = VARIABLE_EXTENSIONS.map(|extension| format!("{owner}{extension}"));
            let mut paths = names.iter().filter(|name| present.contains(*name)).map(|name| directory.join(name));
            let Some(path) = paths.next() else { continue };
            findings.extend(read_variables(&path, vault, variables, 0).err().map(|finding| *finding));
            findings.extend(paths.map(|hidden| shadowed(&hidden, &path)));
        }
    }
}

fn shadowed(hidden: &Path, by: &Path) -> Finding {
    Finding::warning(Id::InventoryConflict, format!("Ansible does not read this, because {} exists", by.display()))
        .at(Location { file: hidden.display().to_string(), line: 0 })
        .fix("Merge the two.")
}

fn read_variables(path: &Path, vault: &Vault, into: &mut Variables, depth: usize) -> Fallible<()> {
    if !path.is_dir() {
        let (file, from_vault) = decrypted(TextFile::read(path)?, vault)?;
        into.extend(variables_in(&file, from_vault)?);
        return Ok(());
    }
    for name in names_in(path, depth)?.iter().filter(|name| !name.ends_with('~')) {
        let (path, extension) = (path.join(name), name.rfind('.').map_or("", |dot| &name[dot..]));
        if (path.is_file() && VARIABLE_EXTENSIONS.contains(&extension)) || (path.is_dir() && extension.is_empty()) {
            read_variables(&path, vault, into, depth + 1)?;
        }
    }
    Ok(())
}

fn variables_in(file: &TextFile, from_vault: bool) -> Fallible<Vec<(String, Variable)>> {
    let fix = "Write `name: value`, not `name=value`.";
    match yaml::parse(file)? {
        Data::Map(map) => Ok(tree::variables(&map, file, from_vault)),
        other if other.is_empty() => Ok(Vec::new()),
        _ => Err(syntax_error("this is not a YAML mapping of variables", &file.at(0), fix)),
    }
}

/// In the form `name=value` every value is text.
fn extra_variables(text: &str, vault: &Vault) -> Fallible<Vec<(String, Variable)>> {
    let file = TextFile::new("--extra-vars", text);
    if let Some(path) = text.strip_prefix('@') {
        let (file, from_vault) = decrypted(TextFile::read(Path::new(path))?, vault)?;
        return variables_in(&file, from_vault);
    }
    if text.starts_with(['{', '[']) {
        return variables_in(&file, false);
    }
    let at = Arc::new(file.at(0));
    let assignment = |word: &str| {
        let (name, value) = word.split_once('=').filter(|(name, _)| is_variable_name(name))?;
        let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        let value = Data::text(unquoted.unwrap_or(value));
        Some((name.to_owned(), Variable { value, at: at.clone(), from_vault: false }))
    };
    let variables: Option<Vec<_>> = argument_words(text).into_iter().map(assignment).collect();
    let fix = "Write NAME=VALUE, '{\"NAME\": VALUE}' or @FILE.";
    variables.ok_or_else(|| syntax_error("a word is not `name=value`", &at, fix))
}

/// Divides at spaces outside quotes and `{{ }}`.
fn argument_words(text: &str) -> Vec<&str> {
    let (mut quote, mut braces) = (None, 0_usize);
    let divides = move |c: char| {
        match (quote, c) {
            (Some(open), _) => quote = (open != c).then_some(open),
            (None, '"' | '\'') => quote = Some(c),
            (None, '{') => braces += 1,
            (None, '}') => braces = braces.saturating_sub(1),
            (None, _) => return braces == 0 && c.is_whitespace(),
        }
        false
    };
    text.split(divides).filter(|word| !word.is_empty()).collect()
}
