//! Collects what the INI and YAML readers find, and warns of what Ansible accepts but nobody means.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

use super::data::Data;
use super::limits;
use super::model::{ALL, Group, Host, Inventory, UNGROUPED, Variable, reachable};
use super::pattern::{self, Mistake};
use crate::finding::{Finding, Id, Location};
use crate::inventory::draft::excerpt;

pub struct Builder {
    pub inventory: Inventory,
    pub findings: Vec<Finding>,
    assignments: usize,
    /// By variable, its place in `findings`.
    conflicts: HashMap<String, usize>,
}

pub fn syntax_error(message: impl Into<String>, at: &Location, fix: impl Into<String>) -> Box<Finding> {
    Finding::error(Id::InventorySyntax, message).at(at.clone()).fix(fix).into()
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

impl Builder {
    pub fn new() -> Self {
        let mut inventory = Inventory::default();
        inventory.groups.insert("all".to_owned(), Group { children: [UNGROUPED].into(), ..Group::default() });
        inventory.groups.insert("ungrouped".to_owned(), Group::default());
        Self { inventory, findings: Vec::new(), assignments: 0, conflicts: HashMap::new() }
    }

    pub fn warn(&mut self, id: Id, message: impl Into<String>, at: &Location, fix: impl Into<String>) {
        self.findings.push(Finding::warning(id, message).at(at.clone()).fix(fix));
    }

    pub fn group(&mut self, name: &str, at: &Location) -> Result<usize, Box<Finding>> {
        let entry = self.inventory.groups.entry(name.to_owned());
        let index = entry.index();
        entry.or_insert_with(|| Group { at: at.clone(), ..Group::default() });
        if index >= limits::GROUPS {
            return Err(limits::exceeded(format!("there are more than {} groups", limits::GROUPS), at.clone()));
        }
        Ok(index)
    }

    pub fn add_child(&mut self, parent: usize, child: usize) {
        self.inventory.groups[parent].children.insert(child);
    }

    pub fn add_hosts(
        &mut self,
        group: usize,
        pattern: &str,
        variables: &[(String, Variable)],
        at: &Location,
    ) -> Result<(), Box<Finding>> {
        let too_many = || limits::exceeded(format!("there are more than {} hosts", limits::HOSTS), at.clone());
        let (names, port) = pattern::expand(pattern).map_err(|mistake| match mistake {
            Mistake::Syntax(why) => syntax_error(why, at, "Write it as in `node[01:10].example.com` or `node[a:f]`."),
            Mistake::TooMany => too_many(),
        })?;
        if names.is_empty() {
            let message = format!("`{}` stands for no host: its range runs backwards", excerpt(pattern));
            self.warn(Id::InventoryEmptyRange, message, at, "Put the smaller number first.");
        }
        self.assignments += names.len() * (1 + variables.len());
        if self.assignments > limits::ASSIGNMENTS {
            let what = format!("host lines make more than {} assignments", limits::ASSIGNMENTS);
            return Err(limits::exceeded(what, at.clone()));
        }
        for name in names {
            // Ansible gives the variables of a host that is named like a group to that group.
            let namesake = self.inventory.groups.get_index_of(&name);
            let host = self.host(name, port, at);
            if host >= limits::HOSTS {
                return Err(too_many());
            }
            self.inventory.groups[group].hosts.insert(host);
            for (name, variable) in variables {
                match namesake {
                    Some(group) => self.set_for_group(group, name, variable.clone()),
                    None => self.set_for_host(host, name, variable),
                }
            }
        }
        Ok(())
    }

    fn host(&mut self, name: String, port: Option<i64>, at: &Location) -> usize {
        let port = port.filter(|port| *port != 0).map(Data::Int);
        if let Some((index, _, host)) = self.inventory.hosts.get_full(&name) {
            if port.is_some() && port.as_ref() != host.scope.inline.get("ansible_port").map(|port| &port.value) {
                let message = "Ansible ignores this port, because the host was named before";
                self.warn(Id::InventoryConflict, message, at, "Give the port where the host is first named.");
            }
            return index;
        }
        let port =
            port.map(|value| ("ansible_port".to_owned(), Variable { value, at: at.clone().into(), from_vault: false }));
        let mut host = Host { at: at.clone(), ..Host::default() };
        host.scope.inline.extend(port);
        self.inventory.hosts.insert_full(name, host).0
    }

    fn set_for_host(&mut self, host: usize, name: &str, variable: &Variable) {
        let earlier = self.inventory.hosts[host].scope.inline.insert(name.to_owned(), variable.clone());
        self.note_conflict(name, earlier, variable, Some(host));
    }

    /// One finding for each variable. Values are never shown: either may be a secret.
    fn note_conflict(&mut self, name: &str, earlier: Option<Variable>, later: &Variable, host: Option<usize>) {
        let Some(earlier) = earlier.filter(|earlier| earlier.value != later.value && is_variable_name(name)) else {
            return;
        };
        let index = *self.conflicts.entry(name.to_owned()).or_insert(self.findings.len());
        if index == self.findings.len() {
            let message = format!("`{}` gets another value here, and the earlier one is lost", excerpt(name));
            let fix = "Set it once. Ansible keeps the last value, whichever section it is in.";
            self.warn(Id::InventoryConflict, message, &later.at, fix);
        }
        let finding = &mut self.findings[index];
        finding.hosts.extend(host.map(|host| self.inventory.host_name(host).to_owned()));
        finding.evidence.push(format!("{} is replaced by line {}", earlier.at, later.at.line));
        if let [.., before, last] = finding.evidence.as_slice()
            && before == last
        {
            finding.evidence.pop();
        }
    }

    pub fn set_for_group(&mut self, group: usize, name: &str, variable: Variable) {
        let group = &mut self.inventory.groups[group];
        if name == "ansible_group_priority" {
            group.priority = variable.value.as_int();
        } else {
            let earlier = group.scope.inline.insert(name.to_owned(), variable.clone());
            self.note_conflict(name, earlier, &variable, None);
        }
    }

    /// Puts every group under `all`, and gives each host its groups in order of precedence.
    pub fn settle(&mut self) -> Result<(), Box<Finding>> {
        let inventory = &mut self.inventory;
        let mut parents = vec![Vec::new(); inventory.groups.len()];
        for (parent, group) in inventory.groups.values().enumerate() {
            group.children.iter().for_each(|child| parents[*child].push(parent));
        }
        for (group, parents) in parents.iter_mut().enumerate().skip(1).filter(|(_, parents)| parents.is_empty()) {
            parents.push(ALL);
            inventory.groups[ALL].children.insert(group);
        }
        let depths = depths(inventory, &parents)?;

        let mut direct = vec![Vec::new(); inventory.hosts.len()];
        for (index, group) in inventory.groups.values().enumerate().skip(UNGROUPED + 1) {
            group.hosts.iter().for_each(|host| direct[*host].push(index));
        }
        inventory.groups[UNGROUPED].hosts.retain(|host| direct[*host].is_empty());
        let mut lineages: HashMap<Vec<usize>, Arc<[usize]>> = HashMap::new();
        for (host, mut groups) in direct.into_iter().enumerate() {
            if groups.is_empty() {
                inventory.groups[UNGROUPED].hosts.insert(host);
                groups.push(UNGROUPED);
            }
            let lineage = lineages.entry(groups).or_insert_with_key(|groups| {
                let lineage = reachable(groups, |group| &parents[group]);
                let rank = |group: usize| {
                    (depths[group], inventory.groups[group].priority.unwrap_or(1), inventory.group_name(group))
                };
                lineage.sorted_by(|a, b| rank(*a).cmp(&rank(*b))).collect()
            });
            inventory.hosts[host].groups = lineage.clone();
        }
        Ok(())
    }
}

/// Each group's longest distance from `all`.
fn depths(inventory: &Inventory, parents: &[Vec<usize>]) -> Result<Vec<usize>, Box<Finding>> {
    let mut waiting: Vec<usize> = parents.iter().map(Vec::len).collect();
    let mut depths = vec![0; parents.len()];
    let mut ready = Vec::from_iter((waiting[ALL] == 0).then_some(ALL));
    while let Some(parent) = ready.pop() {
        let group = &inventory.groups[parent];
        if depths[parent] > limits::NESTING {
            let what = format!("groups are nested more than {} deep", limits::NESTING);
            return Err(limits::exceeded(what, group.at.clone()));
        }
        for &child in &group.children {
            depths[child] = depths[child].max(depths[parent] + 1);
            waiting[child] -= 1;
            ready.extend((waiting[child] == 0).then_some(child));
        }
    }
    let Some(mut group) = waiting.iter().position(|count| *count > 0) else { return Ok(depths) };
    // Going up through groups that still wait ends inside the cycle.
    let mut seen = IndexSet::new();
    while seen.insert(group) {
        group = parents[group].iter().copied().find(|parent| waiting[*parent] > 0).unwrap_or(group);
    }
    let cycle = seen.iter().skip_while(|member| **member != group).map(|member| inventory.group_name(*member));
    let message = format!("these groups contain one another: {}", crate::text::list(cycle, 10));
    Err(syntax_error(message, &inventory.groups[group].at, "Take one of them out of the other's children."))
}
