//! The facts about the whole cluster that many ops need, worked out once.

use std::collections::{BTreeSet, HashMap};
use std::net::Ipv4Addr;

use anyhow::Result;

use super::Layout;
use crate::cluster::{Cluster, Host, VXLAN_OVERHEAD};
use crate::probe::{Facts, Survey};

pub struct Topology {
    /// The names and addresses of the masters and of the etcd members, sorted.
    pub masters: Vec<(String, Ipv4Addr)>,
    pub etcd: Vec<(String, Ipv4Addr)>,
    /// The name or address that nodes connect to.
    pub endpoint: String,
    /// The ports that API servers may be listening on, the inventory's first.
    pub master_ports: Vec<u16>,
    /// The nodes that this run acts on, sorted. Each tries its pod network against the others.
    pub ring: Vec<String>,
    pub node_count: usize,
    pub has_workers: bool,
    /// The dead workers, whose steps are passed over.
    pub left_out: BTreeSet<String>,
    pub pod_mtu: u32,
    pub(super) host_index: HashMap<String, usize>,
}

impl Topology {
    pub fn new(cluster: &Cluster, survey: &Survey, layout: &Layout, left_out: BTreeSet<String>) -> Result<Self> {
        let mut former_ports: BTreeSet<u16> = survey.values().flatten().filter_map(Facts::api_server_port).collect();
        former_ports.remove(&cluster.master_port());
        let addressed = |hosts: Vec<&Host>| -> Result<Vec<_>> {
            hosts.into_iter().map(|host| Ok((host.name.clone(), layout.member(&host.name)?.address))).collect()
        };
        let ring: Vec<String> = cluster.nodes().into_iter().map(|node| node.name.clone()).collect();
        let smallest_mtu =
            ring.iter().filter_map(|node| Some(survey.get(node)?.as_ref().ok()?.mtu)).filter(|mtu| *mtu > 0).min();
        Ok(Self {
            masters: addressed(cluster.masters())?,
            etcd: addressed(cluster.etcd())?,
            endpoint: layout.endpoint(cluster)?.name,
            master_ports: [cluster.master_port()].into_iter().chain(former_ports).collect(),
            node_count: ring.len(),
            has_workers: cluster.hosts.iter().any(Host::is_worker),
            pod_mtu: cluster.network.mtu.unwrap_or(smallest_mtu.unwrap_or(1500).saturating_sub(VXLAN_OVERHEAD)),
            host_index: cluster.hosts.iter().enumerate().map(|(index, host)| (host.name.clone(), index)).collect(),
            ring,
            left_out,
        })
    }
}
