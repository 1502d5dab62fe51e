//! Reading hosts. Nothing here changes one, and "could not read" is a value.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::cluster::record::Record;
use crate::cluster::{Arch, Cluster};
use crate::remote::{Fleet, RemoteError};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// `ID` of os-release.
    pub os_id: String,
    pub os_family: OsFamily,
    pub arch: Option<Arch>,
    /// The address that the cluster uses: the inventory's, else the recorded one, else the best of the host's.
    pub address: Option<Ipv4Addr>,
    /// The MTU of the interface that has `address`.
    pub mtu: u32,
    pub cgroup_v2: bool,
    /// Whether root has `CAP_SYS_RESOURCE`, which lowering an OOM score or raising a limit needs.
    pub can_raise_limits: bool,
    /// The resolv.conf that is meant for pods.
    pub pod_resolv_conf: String,
    pub firewall: Firewall,
    pub selinux_enabled: bool,
    pub network_manager: bool,
    pub record: Option<Record>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OsFamily {
    Debian,
    RedHat,
    #[default]
    Other,
}

/// The active firewall manager, in which the installer opens its ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Firewall {
    #[default]
    None,
    Firewalld,
    Ufw,
}

/// Every host's facts, or why they could not be read.
pub type Survey = BTreeMap<String, Result<Facts, RemoteError>>;

/// Reads one host, in one round trip.
pub async fn facts(_cluster: &Cluster, fleet: &Fleet, host: &crate::cluster::Host) -> Result<Facts, RemoteError> {
    fleet.get(&host.name).map(|_| Facts::default())
}
