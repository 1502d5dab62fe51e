//! The cluster as its hosts hold it, and what an inventory would change about it. Nothing here touches a host.

mod edits;
mod etcd;
mod etcd_members;
mod majority;
mod retirement;
pub mod settings;
#[cfg(test)]
pub(crate) mod tests;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use crate::cluster::record::{Endpoint, Member, Record};
use crate::cluster::{Cluster, Host, Role};
use crate::probe::{Facts, Survey};
use crate::remote::ErrorKind;

pub use edits::Edit;
pub use etcd::Etcd;
pub use majority::commonest;
pub use retirement::Retirement;
pub use verdicts::{DESTROYS, fixed_settings_of_backup};

/// Empty where nothing is installed.
#[derive(Debug, Default)]
pub struct Installed {
    pub id: Option<String>,
    pub name: Option<String>,
    pub endpoint: Option<Endpoint>,
    pub former_names: BTreeSet<String>,
    /// The hosts that were read and belong to the cluster, by their names in the inventory.
    pub hosts: BTreeMap<String, InstalledHost>,
    /// The address that each host that was read would use.
    pub addresses: BTreeMap<String, Ipv4Addr>,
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
    /// Only the latter. Any kubelet counts as `Node`.
    pub present: BTreeSet<Role>,
    pub has_local_balancer: bool,
    pub has_port_filter: bool,
    pub has_backups: bool,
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
            let present = facts.roles_present();
            let recorded = record.members.get(&record.host).into_iter().flat_map(|member| &member.roles);
            let roles = present.iter().filter(|role| **role != Role::Node).chain(recorded).copied().collect();
            let [has_local_balancer, has_port_filter, has_backups] =
                ["local-balancer", "port-filter", "installer-backup"].map(|it| facts.has_own_unit(it));
            (
                (*name).clone(),
                InstalledHost {
                    record: (*record).clone(),
                    roles,
                    present,
                    has_local_balancer,
                    has_port_filter,
                    has_backups,
                },
            )
        };
        let hosts: BTreeMap<String, InstalledHost> = ours.iter().map(host).collect();
        let etcd = Etcd::read(ours.iter().map(|(name, facts, _)| (*name, &facts.state)));
        let current = || hosts.iter().filter(|(name, _)| !etcd.stale.contains(*name)).map(|(_, host)| host);
        let with = |role: Role| current().filter(move |host| host.roles.contains(&role)).map(|host| &host.record);
        let names = |records: Vec<&Record>| commonest(&Vec::from_iter(records.iter().filter_map(|it| it.name.clone())));
        Self {
            name: names(with(Role::Master).collect()).or_else(|| names(ours.iter().map(|ours| ours.2).collect())),
            endpoint: commonest(&Vec::from_iter(with(Role::Master).filter_map(|record| record.endpoint.clone()))),
            former_names: with(Role::Master).flat_map(|record| record.former_names.clone()).collect(),
            addresses: read().filter_map(|(name, facts)| Some((name.clone(), facts.address?))).collect(),
            unread: survey.iter().filter(|(_, facts)| facts.is_err()).map(|(name, _)| name.clone()).collect(),
            listed: with(Role::Etcd).chain(with(Role::Master)).flat_map(|record| record.members.clone()).collect(),
            id: id.filter(|_| !hosts.is_empty()),
            etcd,
            hosts,
        }
    }

    /// The workers that have joined and do not answer. A run leaves them out, and does the rest.
    pub fn dead_workers(&self, cluster: &Cluster, survey: &Survey, backup: Option<&Record>) -> BTreeSet<String> {
        let only_works = |role: &Role| matches!(role, Role::Node | Role::Infra);
        let is_dead = |host: &&Host| {
            let is_silent = survey.get(&host.name).and_then(|facts| facts.as_ref().err()).is_some_and(|error| {
                matches!(error.kind, ErrorKind::Connect | ErrorKind::Dropped | ErrorKind::Timeout)
            });
            let member = self.listed.get(&host.name).or_else(|| backup?.members.get(&host.name));
            is_silent && member.is_some_and(|member| member.roles.iter().chain(&host.roles).all(only_works))
        };
        let has_run = self.etcd.created || backup.is_some();
        cluster.hosts.iter().filter(|host| has_run && is_dead(host)).map(|host| host.name.clone()).collect()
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
