//! The inventory as Jinja sees it: variables, `hostvars` and `groups`, worked out when they are asked for.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, Value};

use super::Renderer;
use super::renderer::UNDEFINED;
use crate::inventory::ansible::data::Data;
use crate::inventory::ansible::model::{ALL, Variable};

/// A float whose spelling would be lost goes in as text, so that `v{{ 3.10 }}` is not `v3.1`.
fn to_value(data: &Data) -> Value {
    match data {
        Data::Null => ().into(),
        Data::Bool(flag) => (*flag).into(),
        Data::Int(number) => (*number).into(),
        Data::Float(number, spelling) if format!("{number:?}") == **spelling => (*number).into(),
        Data::Float(_, text) | Data::Text(text) | Data::Unsafe(text) | Data::Vault(text) => text.into(),
        Data::List(items) => items.iter().map(to_value).collect(),
        Data::Map(map) => Value::from_pairs(map.iter().map(|(key, entry)| (key, to_value(&entry.value)))),
    }
}

#[derive(Debug)]
pub(super) enum Subject {
    Host(usize),
    Hosts,
    Groups,
}

/// A dictionary whose values are worked out when Jinja asks for them.
struct View {
    renderer: Arc<Renderer>,
    subject: Subject,
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.subject.fmt(f)
    }
}

impl Object for View {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (renderer, key) = (&self.renderer, key.as_str()?);
        match self.subject {
            Subject::Host(host) => renderer.reference(host, key),
            Subject::Hosts => Some(renderer.view(Subject::Host(renderer.inventory.hosts.get_index_of(key)?))),
            Subject::Groups => renderer.members(key),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let inventory = &self.renderer.inventory;
        match self.subject {
            Subject::Host(_) => Enumerator::NonEnumerable,
            Subject::Hosts => Enumerator::Values(inventory.hosts.keys().map(Value::from).collect()),
            Subject::Groups => Enumerator::Values(inventory.groups.keys().map(Value::from).collect()),
        }
    }
}

impl Renderer {
    pub(super) fn view(self: &Arc<Self>, subject: Subject) -> Value {
        Value::from_object(View { renderer: self.clone(), subject })
    }

    fn members(&self, group: &str) -> Option<Value> {
        let inventory = &self.inventory;
        inventory.groups.get(group)?;
        let names = || inventory.members(group).into_iter().map(|host| inventory.host_name(host)).collect();
        Some(self.progress().members.entry(group.to_owned()).or_insert_with(names).clone())
    }

    fn reference(self: &Arc<Self>, host: usize, name: &str) -> Option<Value> {
        let inventory = &self.inventory;
        let host_name = inventory.host_name(host);
        Some(match name {
            "inventory_hostname" => host_name.into(),
            "inventory_hostname_short" => host_name.split('.').next().into(),
            "inventory_dir" => inventory.directory.to_string_lossy().into(),
            "groups" => self.view(Subject::Groups),
            "hostvars" => self.view(Subject::Hosts),
            "group_names" => {
                let groups = inventory.hosts[host].groups.iter().filter(|group| **group != ALL);
                let names: std::collections::BTreeSet<&str> =
                    groups.map(|group| inventory.group_name(*group)).collect();
                names.into_iter().collect()
            }
            "lookup" => return None,
            _ => match inventory.variable(host, name) {
                Some(variable) => return self.referenced_variable(host, name, variable),
                None if name == "ansible_host" => host_name.into(),
                None => {
                    self.progress().missing = Some(name.to_owned());
                    return None;
                }
            },
        })
    }

    fn referenced_variable(self: &Arc<Self>, host: usize, name: &str, variable: &Variable) -> Option<Value> {
        let result = self.render(host, name, variable);
        let mut progress = self.progress();
        progress.referenced.insert(name.to_owned());
        match result {
            Ok(data) => {
                progress.steps += data.weight() as u64 / 64;
                return Some(to_value(&data));
            }
            // `default` may still catch it. The message holds the name that is really missing.
            Err(finding) if finding.id == UNDEFINED => {
                progress.missing = finding.message.rsplit('`').nth(1).map(Into::into)
            }
            Err(finding) => drop(progress.failure.get_or_insert(finding)),
        }
        None
    }
}
