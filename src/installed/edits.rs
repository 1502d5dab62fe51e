//! How an inventory differs from the cluster that runs.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use super::{Installed, desired_roles, settings};
use crate::cluster::record::{Endpoint, Record};
use crate::cluster::{Cluster, Host, Role};

/// An edit that other hosts, or stored data, depend on. Any other is for the steps to converge on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    ClusterRenamed {
        from: String,
    },
    /// A setting that cannot change, or that nobody has classified.
    Fixed {
        key: String,
        from: String,
        to: String,
    },
    EndpointMoved {
        from: Endpoint,
        to: Endpoint,
    },
    HostAdded {
        host: String,
    },
    /// A new host has the address of one that the cluster still counts.
    AddressTaken {
        host: String,
        from: String,
    },
    HostGone {
        host: String,
    },
    HostRenamed {
        host: String,
        from: String,
    },
    HostReaddressed {
        host: String,
        from: Ipv4Addr,
        to: Ipv4Addr,
    },
    RoleGained {
        host: String,
        role: Role,
    },
    RoleLost {
        host: String,
        role: Role,
    },
}

impl Installed {
    /// None until etcd has started: nothing depends on the settings yet, and a first attempt may well need an edit.
    pub fn edits(&self, cluster: &Cluster) -> Vec<Edit> {
        if !self.etcd.started {
            return Vec::new();
        }
        let renamed = self.name.clone().filter(|name| *name != cluster.name && cluster.origins.has("name"));
        let mut edits = Vec::from_iter(renamed.map(|from| Edit::ClusterRenamed { from }));
        let desired = settings::desired(cluster);
        for edit in self.hosts.values().flat_map(|host| fixed_edits(&host.record, &desired)) {
            if !edits.contains(&edit) {
                edits.push(edit);
            }
        }
        let endpoints = self.endpoint.clone().zip(self.desired_endpoint(cluster));
        edits.extend(endpoints.filter(|(from, to)| from != to).map(|(from, to)| Edit::EndpointMoved { from, to }));
        let known: BTreeSet<&String> = self.hosts.values().map(|host| &host.record.host).collect();
        let names: BTreeSet<&String> = cluster.hosts.iter().map(|host| &host.name).collect();
        let ids: BTreeSet<&String> = self.hosts.values().filter_map(|host| host.member()?.id.as_ref()).collect();
        let gone = self.listed.iter().filter(|(name, member)| {
            !names.contains(name) && !known.contains(name) && member.id.as_ref().is_none_or(|id| !ids.contains(id))
        });
        let gone: BTreeMap<Ipv4Addr, &String> = gone.map(|(name, member)| (member.address, name)).collect();
        edits.extend(cluster.hosts.iter().flat_map(|host| self.edits_of(cluster, host, &gone)));
        edits.extend(gone.values().map(|host| Edit::HostGone { host: (*host).clone() }));
        edits
    }

    fn desired_endpoint(&self, cluster: &Cluster) -> Option<Endpoint> {
        let of_host = || {
            let host = cluster.endpoint_host()?;
            Some(host.address.or(self.addresses.get(&host.name).copied())?.to_string())
        };
        let name = cluster.api.name.clone().or_else(of_host)?;
        Some(Endpoint { name, port: cluster.api.port, master_port: cluster.master_port() })
    }

    fn edits_of(&self, cluster: &Cluster, wanted: &Host, gone: &BTreeMap<Ipv4Addr, &String>) -> Vec<Edit> {
        let (host, installed) = (|| wanted.name.clone(), self.hosts.get(&wanted.name));
        let address = wanted.address.or(self.addresses.get(&wanted.name).copied());
        let taken = address.and_then(|address| gone.get(&address));
        let mut edits = Vec::from_iter(taken.map(|from| Edit::AddressTaken { host: host(), from: (*from).clone() }));
        let Some(member) = installed.map_or(self.listed.get(&wanted.name), |host| host.member()) else {
            edits.push(Edit::HostAdded { host: host() });
            return edits;
        };
        if let Some(from) = installed.map(|host| host.record.host.clone()).filter(|from| *from != wanted.name) {
            edits.push(Edit::HostRenamed { host: host(), from });
        }
        if let Some(to) = address.filter(|address| *address != member.address) {
            edits.push(Edit::HostReaddressed { host: host(), from: member.address, to });
        }
        if let Some(had) = self.roles_of(&wanted.name) {
            let has = desired_roles(cluster, wanted);
            edits.extend(has.difference(had).map(|role| Edit::RoleGained { host: host(), role: *role }));
            edits.extend(had.difference(&has).map(|role| Edit::RoleLost { host: host(), role: *role }));
        }
        edits
    }
}

/// A record of version 1 lacks most fixed settings. No record lacks an unclassified one that was set.
pub(super) fn fixed_edits(record: &Record, desired: &BTreeMap<String, String>) -> Vec<Edit> {
    let recorded = settings::recorded(record);
    let keys: BTreeSet<&String> = recorded.keys().chain(desired.keys()).collect();
    let edit = |key: &String| {
        let is_known = recorded.contains_key(key) || (record.name.is_some() && settings::class_of(key).is_none());
        let [from, to] = [&recorded, desired].map(|values| values.get(key).cloned().unwrap_or_default());
        (is_known && from != to).then(|| Edit::Fixed { key: key.clone(), from, to })
    };
    keys.into_iter().filter_map(edit).collect()
}
