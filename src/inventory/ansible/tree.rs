//! Ansible's YAML inventories: groups with `hosts`, `vars` and `children`.

use std::sync::Arc;

use super::builder::{Builder, syntax_error};
use super::data::{Data, Entry, Map};
use super::model::Variable;
use super::yaml;
use crate::finding::{Finding, Id};
use crate::inventory::draft::excerpt;
use crate::inventory::file::TextFile;

pub const DYNAMIC_FIX: &str =
    "Save its hosts with `ansible-inventory -i SOURCE --list --yaml > hosts.yml`, and use that file.";

pub fn read(file: &TextFile, from_vault: bool, builder: &mut Builder) -> Result<(), Box<Finding>> {
    let Data::Map(groups) = yaml::parse(file)? else {
        let fix = "Start with `all:`, and list hosts under its `hosts:`. A playbook is not an inventory.";
        return Err(syntax_error("this YAML is not a mapping of groups", &file.at(0), fix));
    };
    if let Some(entry) = groups.get("plugin").or(groups.get("_meta")) {
        return Err(syntax_error("this belongs to a dynamic inventory", &file.at(entry.line), DYNAMIC_FIX));
    }
    let mut reader = Reader { file, from_vault, builder };
    groups.iter().try_for_each(|(name, entry)| reader.group(name, entry).map(drop))
}

pub fn variables(map: &Map, file: &TextFile, from_vault: bool) -> Vec<(String, Variable)> {
    let variable =
        |entry: &Entry| Variable { value: entry.value.clone(), at: Arc::new(file.at(entry.line)), from_vault };
    map.iter().map(|(name, entry)| (name.clone(), variable(entry))).collect()
}

struct Reader<'a> {
    file: &'a TextFile,
    from_vault: bool,
    builder: &'a mut Builder,
}

impl Reader<'_> {
    fn group(&mut self, name: &str, entry: &Entry) -> Result<Option<usize>, Box<Finding>> {
        let at = self.file.at(entry.line);
        let sections = match &entry.value {
            Data::Map(sections) => sections.clone(),
            Data::Null => Arc::default(),
            _ => {
                self.skipped(name, entry, "A group holds `hosts`, `vars` and `children`.");
                return Ok(self.builder.inventory.groups.get_index_of(name));
            }
        };
        let group = self.builder.group(name, &at)?;
        for (key, section) in sections.iter() {
            match key.as_str() {
                "hosts" => {
                    self.section(key, section).iter().try_for_each(|(name, host)| self.hosts(group, name, host))?
                }
                "vars" => {
                    for (name, variable) in variables(&self.section(key, section), self.file, self.from_vault) {
                        self.builder.set_for_group(group, &name, variable);
                    }
                }
                "children" => {
                    for (name, child) in self.section(key, section).iter() {
                        self.group(name, child)?.into_iter().for_each(|child| self.builder.add_child(group, child));
                    }
                }
                _ => self.skipped(key, section, "Indent it under the group's `hosts`, `vars` or `children`."),
            }
        }
        Ok(Some(group))
    }

    fn skipped(&mut self, key: &str, entry: &Entry, fix: &str) {
        let key = key.split('=').next().unwrap_or(key);
        let message = format!("Ansible skips `{}` here", excerpt(key));
        self.builder.warn(Id::InventorySkippedKey, message, &self.file.at(entry.line), fix);
    }

    /// A bare name stands for a mapping with that one key.
    fn section(&mut self, key: &str, section: &Entry) -> Arc<Map> {
        match &section.value {
            Data::Map(map) => map.clone(),
            Data::Null => Arc::default(),
            Data::Text(name) if !name.contains(' ') => {
                Arc::new([(name.to_string(), Entry { line: section.line, value: Data::Null })].into())
            }
            _ => {
                let fix = "Write each entry as `name:` on a line of its own, without a dash.";
                let finding = syntax_error(format!("`{key}` is not a mapping"), &self.file.at(section.line), fix);
                self.builder.findings.push(*finding);
                Arc::default()
            }
        }
    }

    fn hosts(&mut self, group: usize, pattern: &str, host: &Entry) -> Result<(), Box<Finding>> {
        let at = self.file.at(host.line);
        let variables = match &host.value {
            Data::Map(map) => variables(map, self.file, self.from_vault),
            other if other.is_empty() => Vec::new(),
            _ => {
                let fix = "Write each as `name: value` on a line of its own, indented under the host.";
                self.builder.findings.push(*syntax_error("a host's variables are not a mapping", &at, fix));
                Vec::new()
            }
        };
        self.builder.add_hosts(group, pattern, &variables, &at)
    }
}
