//! Reads variables for the cluster's hosts, and writes settings that remember where they came from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::losses::{Cause, Concern};
use super::members::{Flavour, Member};
use super::topics::Topic;
use crate::finding::{Finding, Id, Location};
use crate::inventory::ansible::data::{Data, Entry};
use crate::inventory::ansible::jinja::Renderer;
use crate::inventory::ansible::model::{Inventory, Variable};
use crate::inventory::draft::{Draft, child};
use crate::inventory::schema::{self, Kind, Schema};

/// A variable's rendered value.
#[derive(Clone)]
pub struct Found {
    pub name: &'static str,
    pub value: Data,
    pub at: Arc<Location>,
}

impl Found {
    /// Empty where the value is no scalar.
    pub fn text(&self) -> String {
        self.value.as_text().unwrap_or_default()
    }

    /// One entry of the value, on its own line where a YAML file gives that.
    pub fn entry(&self, entry: &Entry) -> Self {
        let at = match (entry.line, self.at.line) {
            (0, _) | (_, 0) => self.at.clone(),
            (line, _) => Arc::new(Location { file: self.at.file.clone(), line }),
        };
        Self { name: self.name, value: entry.value.clone(), at }
    }
}

/// The items of a list, or of text with commas, or of a list of such texts.
pub fn words(data: &Data) -> Option<Vec<String>> {
    let items = data.as_list()?.iter().map(Data::as_list).collect::<Option<Vec<_>>>()?;
    items.iter().flatten().map(Data::as_text).collect()
}

/// A host, and the definition of a variable that it gets.
pub type Definition<'a> = (usize, &'a Variable);

pub struct Reader<'a> {
    pub renderer: &'a Arc<Renderer>,
    pub inventory: &'a Inventory,
    pub flavour: Flavour,
    pub members: &'a [Member],
    /// By variable, the hosts that define it for themselves. Every name that is defined at all has an entry.
    definers: HashMap<&'a str, Vec<usize>>,
    /// A host for each combination of groups, masters first.
    samples: Vec<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(renderer: &'a Arc<Renderer>, flavour: Flavour, members: &'a [Member]) -> Self {
        let inventory = &renderer.inventory;
        let mut definers: HashMap<&str, Vec<usize>> =
            inventory.definitions().map(|(name, _)| (name.as_str(), Vec::new())).collect();
        let (masters, others): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.is_master());
        let (mut samples, mut seen) = (Vec::new(), HashSet::new());
        for &index in masters.into_iter().chain(others).flat_map(|member| &member.hosts) {
            let host = &inventory.hosts[index];
            samples.extend(seen.insert(Arc::as_ptr(&host.groups)).then_some(index));
            for name in host.scope.inline.keys().chain(host.scope.files.keys()) {
                definers.entry(name).or_default().push(index);
            }
        }
        Self { renderer, inventory, flavour, members, definers, samples }
    }

    /// The definitions that hosts of the cluster get, unrendered, with the first master's first.
    pub fn definitions(&self, name: &str) -> impl Iterator<Item = Definition<'a>> {
        let hosts = self.definers.get(name).into_iter().flat_map(|own| self.samples.iter().chain(own));
        hosts.filter_map(move |host| Some((*host, self.inventory.variable(*host, name)?)))
    }

    /// The definition of the first of `hosts` that gets one.
    pub fn definition_for(&self, hosts: &[usize], name: &str) -> Option<Definition<'a>> {
        self.definers.get(name)?;
        hosts.iter().find_map(|host| Some((*host, self.inventory.variable(*host, name)?)))
    }

    /// The first of `names` that has a value. An empty value is as good as none.
    pub fn for_hosts(&self, hosts: &[usize], names: &'static str, path: &str, out: &mut Output) -> Option<Found> {
        names.split_whitespace().find_map(|name| self.render(name, self.definition_for(hosts, name)?, path, out))
    }

    /// A setting that the cluster has only one of. As in openshift-ansible, the first master's value counts.
    pub fn for_cluster(&self, names: &'static str, path: &str, out: &mut Output) -> Option<Found> {
        names.split_whitespace().find_map(|name| {
            let (host, variable) = self.definitions(name).next()?;
            if let Some((other, differing)) = self.definitions(name).find(|(_, other)| other.value != variable.value) {
                let message = format!(
                    "`{name}` is one setting for the whole cluster, so this value is overridden by the one at {}",
                    variable.at
                );
                let finding = Finding::warning(Id::InventoryConflict, message).on([self.inventory.host_name(other)]);
                out.report(finding.fix("Set it once, for all hosts."), &differing.at);
            }
            self.render(name, (host, variable), path, out)
        })
    }

    /// A setting of the cluster that it can be installed without. One that cannot be rendered, as it may need
    /// Ansible's facts, is left out under `topic`.
    pub fn optional(&self, name: &'static str, topic: Topic, concern: Concern, out: &mut Output) -> Option<Found> {
        let (host, variable) = self.definitions(name).next()?;
        if self.renderer.render(host, name, variable).is_ok() {
            return self.for_cluster(name, name, out);
        }
        out.leave_out(name, topic, Some(concern));
        None
    }

    /// The variable that asks for an OpenShift release, its text, and where.
    pub fn openshift_release(&self) -> Option<(&'static str, String, &Location)> {
        let names = ["openshift_release", "openshift_version", "openshift_image_tag", "openshift_pkg_version"];
        names.into_iter().find_map(|name| {
            let (_, variable) = self.definitions(name).next()?;
            Some((name, variable.value.as_text()?, &*variable.at))
        })
    }

    /// Such as 9 for 3.9, as defaults changed. Origin 1.5 is 3.5. Where the inventory does not say, it is
    /// the last release that could have read it: node groups are required since 3.10.
    pub fn openshift_minor(&self) -> u32 {
        let last = if self.definers.contains_key("openshift_node_group_name") { 11 } else { 9 };
        let minor = |text: String| text.split(['.', '-']).filter(|part| !part.is_empty()).nth(1)?.parse().ok();
        self.openshift_release().and_then(|(_, text, _)| minor(text)).unwrap_or(last)
    }

    fn render(&self, name: &'static str, (host, variable): Definition, path: &str, out: &mut Output) -> Option<Found> {
        match self.renderer.render(host, name, variable) {
            Ok(value) => (!value.is_empty()).then(|| Found { name, value, at: variable.at.clone() }),
            Err(finding) => {
                out.draft.problems.findings.push(*finding);
                out.draft.problems.mark_replaced(path);
                None
            }
        }
    }
}

pub struct Output {
    pub draft: Draft,
    /// Variables that the table has as translated, but whose value cannot be: what is left out, and what is at stake.
    pub left_out: HashMap<&'static str, (Topic, Option<Concern>)>,
    /// The parts of variables and the defaults that are left out, by key.
    pub causes: IndexMap<String, Cause>,
    /// The hosts that the default node selector keeps pods off, if it could be read.
    pub reserved_hosts: Option<Vec<usize>>,
}

impl Output {
    pub fn new(draft: Draft) -> Self {
        Self { draft, left_out: HashMap::new(), causes: IndexMap::new(), reserved_hosts: None }
    }

    pub fn report(&mut self, finding: Finding, at: &Location) {
        self.draft.problems.findings.push(finding.at(at.clone()));
    }

    pub fn leave_out(&mut self, name: &'static str, topic: Topic, concern: Option<Concern>) {
        self.left_out.insert(name, (topic, concern));
    }

    pub fn lose(&mut self, cause: Cause) {
        self.causes.entry(cause.key()).or_insert(cause);
    }

    /// Consent is remembered by `part`, so where that is needed it is a name in the user's value, or never reworded.
    pub fn lose_part(&mut self, of: &Found, part: &str, topic: Topic, concern: Concern) {
        self.lose(Cause { part: Some(part.to_owned()), ..Cause::written(of.name, &of.at, topic, concern) });
    }

    /// Null where nothing is set.
    pub fn get(&self, path: &str) -> &Value {
        let mut keys = path.split('.');
        let first = keys.next().and_then(|key| self.draft.settings.get(key)).unwrap_or(&Value::Null);
        keys.fold(first, |value, key| &value[key])
    }

    pub fn unusable(&mut self, found: &Found, expected: &str) {
        let finding = Finding::error(Id::InventoryValue, format!("`{}` is not {expected}", found.name));
        let fix = "Correct the value. On a host's line, a list or dictionary needs quotes around it.";
        self.report(finding.fix(fix), &found.at);
    }

    /// The place of a setting, which is made if it is not there.
    pub fn slot<'k>(&mut self, keys: impl IntoIterator<Item = &'k str>) -> &mut Value {
        let mut keys = keys.into_iter();
        let first = self.draft.settings.entry(keys.next().unwrap_or_default()).or_insert(Value::Null);
        keys.fold(first, |value, key| match (key.parse::<usize>(), value) {
            (Ok(index), Value::Array(items)) => &mut items[index],
            (_, value) => &mut value[key],
        })
    }

    pub fn set(&mut self, path: &str, value: impl Into<Value>, from: &Found) {
        *self.slot(path.split('.')) = value.into();
        self.draft.problems.name_variable(path, from.name, &from.at);
    }

    /// Adds to a list, once.
    pub fn push(&mut self, path: &str, item: impl Into<Value>, from: &Found) {
        let (list, item) = (self.slot(path.split('.')), item.into());
        let mut items = if let Value::Array(items) = list.take() { items } else { Vec::new() };
        let (index, is_new) = (items.len(), !items.contains(&item));
        items.extend(is_new.then_some(item));
        *list = items.into();
        if is_new {
            self.draft.problems.name_variable(&child(path, index), from.name, &from.at);
        }
    }

    /// Moves what these hosts agree on in their `section`, except for the keys in `own`, to the table at `path`.
    pub fn share(&mut self, among: &[usize], section: &str, own: &[&str], path: &str) {
        let (Some(Value::Array(hosts)), [first, ..]) = (self.draft.settings.get_mut("hosts"), among) else { return };
        let mut shared = hosts[*first][section].as_object().cloned().unwrap_or_default();
        shared.retain(|key, _| !own.contains(&key.as_str()));
        shared.retain(|key, value| among.iter().all(|host| hosts[*host][section][key] == *value));
        for table in hosts.iter_mut().filter_map(|host| host.get_mut(section)?.as_object_mut()) {
            table.retain(|key, _| !shared.contains_key(key));
        }
        for (key, value) in shared {
            self.draft.problems.copy_origin(&format!("hosts.{first}.{section}.{key}"), &child(path, &key));
            self.slot(path.split('.'))[key] = value;
        }
    }

    /// Gives the value the type that the schema wants at `path`.
    pub fn set_typed(&mut self, path: &str, found: &Found) {
        let schema = path.split('.').try_fold(schema::root(), Schema::below);
        match schema.map_or(Err("a setting"), |schema| typed(&found.value, schema)) {
            // Proxies are often given as `host:port`.
            Ok(Value::String(url)) if path.starts_with("proxy.http") && !url.contains("://") => {
                self.set(path, format!("http://{url}"), found);
            }
            Ok(value) => self.set(path, value, found),
            Err(expected) => {
                self.unusable(found, expected);
                self.draft.problems.mark_replaced(path);
            }
        }
    }
}

/// The error says what was expected.
fn typed(data: &Data, schema: Schema) -> Result<Value, &'static str> {
    match schema.kind() {
        Kind::Text | Kind::Address | Kind::Choice(_) => data.as_text().map(Value::from).ok_or("text"),
        Kind::Integer { .. } => data.as_int().map(Value::from).ok_or("a whole number"),
        Kind::Boolean => data.as_bool().map(Value::from).ok_or("true or false"),
        Kind::List(of) => {
            data.as_list().ok_or("a list")?.iter().map(|item| typed(item, of).or(Err("a plain list"))).collect()
        }
        Kind::Map(of) => {
            let entry = |value: &Data| if *value == Data::Null { Ok("".into()) } else { typed(value, of) };
            let map = data.as_map().ok_or("a dictionary")?;
            let pairs =
                map.iter().map(|(key, item)| Ok((key.clone(), entry(&item.value).or(Err("a plain dictionary"))?)));
            pairs.collect::<Result<Map<_, _>, _>>().map(Value::Object)
        }
        Kind::Table | Kind::Any => Ok(data.as_int().map_or_else(|| data.to_json(), Value::from)),
    }
}
