//! What every host remembers of the cluster that it belongs to.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The first file written on a host, so that everything after it is known to be ours.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    /// The SHA-256 of the cluster's CA certificate. It tells two of our clusters apart.
    pub cluster_id: String,
    pub pods: Ipv4Net,
    pub services: Ipv4Net,
    pub node_prefix: u8,
    pub domain: String,
    /// The version that was last asked for.
    #[serde(default)]
    pub kubernetes: String,
    /// The name that this host has in the cluster.
    pub host: String,
    /// Masters and etcd members list every host; any other host lists itself.
    pub members: BTreeMap<String, Member>,
}

/// What is chosen once for a host and then kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub address: Ipv4Addr,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_subnet: Option<Ipv4Net>,
}
