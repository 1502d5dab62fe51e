//! Everything that preflight saw. The checks read nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

use super::balancer::Balancer;
use super::facts::Protocol;
use super::names::Names;
use super::paths::{Datagram, Path};
use super::workloads::Workloads;
use super::{Facts, Firewall, Survey, etcd};
use crate::cluster::{Cluster, Host};
use crate::finding::{Finding, Id};

pub const EVIDENCE_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub version: u32,
    /// The operator's clock, in seconds since 1970.
    pub now: i64,
    /// The label that stands for "any name" in the search for wildcards.
    pub unused_label: String,
    pub survey: Survey,
    pub hosts: BTreeMap<String, Probed>,
    pub paths: Vec<Path>,
    pub datagrams: Vec<Datagram>,
    /// What was seen through the user's own balancer.
    pub balancer: Option<Balancer>,
    /// What the public API name is to the operator's machine. It is asked only where no host knows the name.
    pub public_name_here: BTreeSet<IpAddr>,
    /// The binaries and images that cannot be had, as their source puts it.
    pub unavailable: Vec<Finding>,
    pub workloads: Workloads,
    pub gaps: Vec<Gap>,
    /// The cluster that is meant where the masters cannot say, such as a backup's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meant_cluster: Option<String>,
    /// The record in the backup that is being restored.
    #[serde(default)]
    pub backup: Option<crate::cluster::record::Record>,
}

/// What one host answered beyond its facts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Probed {
    /// The least and the most seconds by which its clock can be ahead of the operator's.
    pub clock_ahead: Option<(f64, f64)>,
    pub names: Names,
    pub etcd: Option<Result<etcd::Status, String>>,
    pub synced_writes: Option<Result<etcd::SyncedWrites, String>>,
    pub missing_packages: Vec<String>,
    /// What the package manager said, where it could not get them.
    pub package_complaints: Option<Vec<String>>,
    /// The version of nftables in its repositories, where that is one of the missing packages.
    pub offered_nft: Option<String>,
}

/// A check that could not be made on a host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub id: Id,
    pub host: String,
    pub reason: String,
}

impl Evidence {
    pub fn facts(&self, host: &str) -> Option<&Facts> {
        self.survey.get(host)?.as_ref().ok()
    }

    /// Those of `hosts` that could be read.
    pub fn read<'a>(&'a self, hosts: impl IntoIterator<Item = &'a Host>) -> Vec<(&'a Host, &'a Facts)> {
        hosts.into_iter().filter_map(|host| Some((host, self.facts(&host.name)?))).collect()
    }

    /// Whether the host could be read, and runs a firewall manager.
    pub fn has_firewall(&self, host: &str) -> bool {
        self.facts(host).is_some_and(|facts| facts.firewall != Firewall::None)
    }

    pub fn address(&self, host: &Host) -> Option<Ipv4Addr> {
        host.address.or_else(|| self.facts(&host.name)?.address)
    }

    /// Whether the address is the host's, on any of its interfaces.
    pub fn owns(&self, host: &Host, address: IpAddr) -> bool {
        self.address(host).map(IpAddr::V4) == Some(address)
            || self.facts(&host.name).is_some_and(|facts| facts.network.find(address).is_some())
    }

    /// What a host makes of a name or address.
    pub fn resolve(&self, host: &str, name: &str) -> BTreeSet<IpAddr> {
        let looked_up = || self.hosts.get(host)?.names.system.get(name).cloned();
        name.parse().ok().map(|address| BTreeSet::from([address])).or_else(looked_up).unwrap_or_default()
    }

    /// The masters on which an API server of ours is listening.
    pub fn serving_masters<'a>(&'a self, cluster: &'a Cluster) -> Vec<(&'a Host, &'a Facts)> {
        let mut masters = self.read(cluster.masters());
        masters.retain(|(_, facts)| {
            facts.has_own_unit("kube-apiserver")
                && facts.network.listening(Protocol::Tcp, cluster.master_port()).next().is_some()
        });
        masters
    }

    pub(super) fn gap(&mut self, id: Id, host: &str, reason: impl Into<String>) {
        self.gaps.push(Gap { id, host: host.to_owned(), reason: reason.into() });
    }
}
