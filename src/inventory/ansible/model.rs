//! Ansible's groups, hosts and variables, and which definition of a variable a host gets.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::data::Data;
use crate::finding::Location;

pub const ALL: usize = 0;
pub const UNGROUPED: usize = 1;

#[derive(Clone, Debug)]
pub struct Variable {
    pub value: Data,
    pub at: Arc<Location>,
    /// Its whole file is encrypted.
    pub from_vault: bool,
}

pub type Variables = IndexMap<String, Variable>;

/// What is set for one host or group.
#[derive(Default)]
pub struct Scope {
    pub inline: Variables,
    /// From `group_vars` or `host_vars`.
    pub files: Variables,
}

#[derive(Default)]
pub struct Group {
    pub at: Location,
    pub hosts: IndexSet<usize>,
    pub children: IndexSet<usize>,
    pub priority: Option<i64>,
    pub scope: Scope,
}

#[derive(Default)]
pub struct Host {
    pub at: Location,
    /// Its groups and all of theirs, from the weakest (`all`) to the strongest.
    pub groups: Arc<[usize]>,
    pub scope: Scope,
}

/// Groups and hosts are known by their index, which is the order of their first mention.
#[derive(Default)]
pub struct Inventory {
    pub groups: IndexMap<String, Group>,
    pub hosts: IndexMap<String, Host>,
    pub extra: Variables,
    pub directory: PathBuf,
}

impl Inventory {
    pub fn host_name(&self, host: usize) -> &str {
        self.hosts.get_index(host).map_or("", |(name, _)| name)
    }

    pub fn group_name(&self, group: usize) -> &str {
        self.groups.get_index(group).map_or("", |(name, _)| name)
    }

    /// A host's variables in Ansible's order of precedence, weakest first.
    pub fn layers(&self, host: usize) -> impl DoubleEndedIterator<Item = &Variables> {
        let host = &self.hosts[host];
        let scopes = || host.groups.iter().map(|group| &self.groups[*group].scope);
        let own = [&host.scope.inline, &host.scope.files, &self.extra];
        scopes().map(|scope| &scope.inline).chain(scopes().map(|scope| &scope.files)).chain(own)
    }

    pub fn variable(&self, host: usize, name: &str) -> Option<&Variable> {
        self.layers(host).rev().find_map(|variables| variables.get(name))
    }

    /// Every definition, whether or not a host gets it.
    pub fn definitions(&self) -> impl Iterator<Item = (&String, &Variable)> {
        let scopes = self.groups.values().map(|group| &group.scope).chain(self.hosts.values().map(|host| &host.scope));
        scopes.flat_map(|scope| [&scope.inline, &scope.files]).chain([&self.extra]).flatten()
    }

    /// A group and those below it, nearest first.
    pub fn with_descendants(&self, group: usize) -> IndexSet<usize> {
        reachable(&[group], |group| &self.groups[group].children)
    }

    /// The hosts of a group and of those below it. A group that does not exist has none.
    pub fn members(&self, group: &str) -> IndexSet<usize> {
        let groups = self.groups.get_index_of(group).map(|group| self.with_descendants(group)).unwrap_or_default();
        groups.into_iter().flat_map(|group| &self.groups[group].hosts).copied().collect()
    }
}

/// The groups in `from` and all that `links` leads to from them, nearest first.
pub fn reachable<'a, L: IntoIterator<Item = &'a usize>>(from: &[usize], links: impl Fn(usize) -> L) -> IndexSet<usize> {
    let mut groups: IndexSet<usize> = from.iter().copied().collect();
    let mut next = 0;
    while let Some(&group) = groups.get_index(next) {
        groups.extend(links(group).into_iter().copied());
        next += 1;
    }
    groups
}
