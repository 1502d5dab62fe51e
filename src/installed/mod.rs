//! The cluster as its hosts hold it, and what an inventory would change about it. Nothing here touches a host.

mod etcd;
pub mod settings;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use etcd::Etcd;

use crate::cluster::record::{Endpoint, Member, Record};
use crate::cluster::{Cluster, Host, Role};
use crate::probe::{Facts, Survey};
use crate::text::commonest;

/// Empty where nothing is installed.
#[derive(Debug, Default)]
pub struct Installed {
    pub id: Option<String>,
    pub name: Option<String>,
    pub endpoint: Option<Endpoint>,
    /// The hosts that were read and belong to the cluster, by their names in the inventory.
    pub hosts: BTreeMap<String, InstalledHost>,
    /// The hosts that were read and have no record.
    pub blank: BTreeSet<String>,
    /// The hosts that could not be read. They are neither blank nor gone.
    pub unread: BTreeSet<String>,
    /// Every host that the masters and the etcd members list, whether or not the inventory does.
    pub listed: BTreeMap<String, Member>,
    pub etcd: Etcd,
}

#[derive(Debug)]
pub struct InstalledHost {
    pub record: Record,
    /// Those in its record, and those whose services or keys it holds.
    pub roles: BTreeSet<Role>,
}

impl InstalledHost {
    /// What it records of itself.
    pub fn member(&self) -> Option<&Member> {
        self.record.members.get(&self.record.host)
    }
}

impl Installed {
    /// `meant` is the id of the cluster to look for where no master has a record.
    pub fn read(cluster: &Cluster, survey: &Survey, meant: Option<&str>) -> Self {
        let read = || survey.iter().filter_map(|(name, facts)| Some((name, facts.as_ref().ok()?)));
        let id = id_of_masters(cluster, survey).or(meant.map(str::to_owned));
        let ours: Vec<(&String, &Facts, &Record)> = read()
            .filter_map(|(name, facts)| Some((name, facts, facts.record.as_ref()?)))
            .filter(|(.., record)| Some(&record.cluster_id) == id.as_ref())
            .collect();
        let host = |(name, facts, record): &(&String, &Facts, &Record)| {
            let mut roles = facts.roles_present();
            roles.extend(record.members.get(&record.host).into_iter().flat_map(|member| &member.roles));
            ((*name).clone(), InstalledHost { record: (*record).clone(), roles })
        };
        let hosts: BTreeMap<String, InstalledHost> = ours.iter().map(host).collect();
        let with = |role: Role| hosts.values().filter(move |host| host.roles.contains(&role)).map(|host| &host.record);
        let names = |records: Vec<&Record>| commonest(&Vec::from_iter(records.iter().filter_map(|it| it.name.clone())));
        Self {
            name: names(with(Role::Master).collect()).or_else(|| names(ours.iter().map(|ours| ours.2).collect())),
            endpoint: commonest(&Vec::from_iter(with(Role::Master).filter_map(|record| record.endpoint.clone()))),
            blank: read().filter(|(_, facts)| !facts.is_managed()).map(|(name, _)| name.clone()).collect(),
            unread: survey.iter().filter(|(_, facts)| facts.is_err()).map(|(name, _)| name.clone()).collect(),
            listed: with(Role::Etcd).chain(with(Role::Master)).flat_map(|record| record.members.clone()).collect(),
            etcd: Etcd::read(ours.iter().map(|(name, facts, _)| (*name, &facts.state))),
            id: id.filter(|_| !hosts.is_empty()),
            hosts,
        }
    }

    /// The roles that a host of the inventory has now. The masters speak for one that could not be read.
    pub fn roles_of(&self, host: &str) -> Option<&BTreeSet<Role>> {
        let listed = || self.listed.get(host).filter(|_| self.unread.contains(host)).map(|member| &member.roles);
        self.hosts.get(host).map(|host| &host.roles).or_else(listed).filter(|roles| !roles.is_empty())
    }

    pub fn has_role(&self, host: &str, role: Role) -> bool {
        self.roles_of(host).is_some_and(|roles| roles.contains(&role))
    }
}

/// A run that was cut short before it stored its CA leaves a record that stands for nothing, so masters with a
/// CA come first.
pub fn id_of_masters(cluster: &Cluster, survey: &Survey) -> Option<String> {
    let masters = || cluster.masters().into_iter().filter_map(|host| survey.get(&host.name)?.as_ref().ok());
    commonest_id(masters().filter(|facts| facts.certificates.contains_key("ca.crt")))
        .or_else(|| commonest_id(masters()))
}

/// The cluster that most of these hosts belong to.
pub fn commonest_id<'a>(hosts: impl Iterator<Item = &'a Facts>) -> Option<String> {
    commonest(&Vec::from_iter(hosts.filter_map(|facts| Some(facts.record.as_ref()?.cluster_id.clone()))))
}

/// The roles that the inventory gives a host, with etcd for a master that is a member.
pub fn desired_roles(cluster: &Cluster, host: &Host) -> BTreeSet<Role> {
    host.roles.iter().copied().chain(cluster.is_etcd_member(host).then_some(Role::Etcd)).collect()
}
