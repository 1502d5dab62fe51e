//! What every host remembers of the cluster that it belongs to.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use super::Role;

/// Version 1 has no `name`, `endpoint`, `former_names` or `fixed`, and no member's `id` or `roles`.
pub const VERSION: u32 = 2;

/// The first file written on a host, so that everything after it is known to be ours.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    /// The SHA-256 of the cluster's first CA certificate. It tells two of our clusters apart.
    pub cluster_id: String,
    /// The cluster's name.
    #[serde(default)]
    pub name: Option<String>,
    pub pods: Ipv4Net,
    pub services: Ipv4Net,
    pub node_prefix: u8,
    pub domain: String,
    /// The other settings that cannot change, by their inventory keys.
    #[serde(default)]
    pub fixed: BTreeMap<String, String>,
    #[serde(default)]
    pub endpoint: Option<Endpoint>,
    /// Earlier names of the endpoint. They stay in the API's certificate, for the kubeconfigs that still have them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former_names: BTreeSet<String>,
    /// The version that was last asked for.
    #[serde(default)]
    pub kubernetes: String,
    /// The name that this host has in the cluster.
    pub host: String,
    /// Masters and etcd members list every host; any other host lists itself.
    pub members: BTreeMap<String, Member>,
}

/// Where the API is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// The name or address that nodes connect to.
    pub name: String,
    pub port: u16,
    /// The port that the API servers listen on.
    pub master_port: u16,
}

/// A host's place in the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub address: Ipv4Addr,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_subnet: Option<Ipv4Net>,
    /// Given when the host joins, and kept through a new name or address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// A master that runs etcd has that role too. Empty where they are not known.
    #[serde(default)]
    pub roles: BTreeSet<Role>,
}

impl Member {
    pub fn at(address: Ipv4Addr) -> Self {
        Self { address, pod_subnet: None, id: None, roles: BTreeSet::new() }
    }
}

/// What the masters and the members remember of etcd, once it has had a quorum.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EtcdRecord {
    pub version: u32,
    /// etcd's own, in hexadecimal.
    pub cluster_id: String,
    /// When the restore that this cluster id comes from began, in Unix seconds, or 0.
    pub restored: i64,
    /// Peer URLs by member name.
    pub members: BTreeMap<String, String>,
}
