//! The validated, typed goal. Its shape is the TOML inventory's, and its doc comments are the schema's.

mod access;
mod add_ons;
mod address_range;
mod catalog;
mod host;
mod hosted;
mod kubernetes;
mod lifecycle;
mod logins;
mod network;
mod nfs;
mod origins;
pub mod paths;
pub mod record;
mod releases;
mod site;
mod taint;
mod team;
pub mod versions;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use access::*;
pub use add_ons::*;
pub use address_range::AddressRange;
pub use catalog::*;
pub use host::*;
pub use hosted::*;
pub use kubernetes::*;
pub use lifecycle::*;
pub use logins::*;
pub use network::*;
pub use nfs::*;
pub use origins::Origins;
pub use releases::{Components, Release, Releases, RemovedApi};
pub use site::*;
pub use taint::Taint;
pub use team::*;

/// The inventory format that this release reads.
pub const FORMAT_VERSION: u32 = 1;

/// An inventory for `installer`: the hosts, and the cluster to install on them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cluster {
    /// The version of this file's format.
    pub version: u32,
    /// Names the cluster in kubeconfigs and in the state directory. The default is the inventory's file name.
    pub name: String,
    pub kubernetes: Kubernetes,
    pub api: Api,
    pub network: Network,
    pub apps: Apps,
    /// How to log in, for every host that does not say otherwise.
    pub ssh: Ssh,
    pub hosts: Vec<Host>,
    pub hosted: Hosted,
    pub access: Access,
    pub teams: Vec<Team>,
    pub nfs: Nfs,
    pub catalog: Catalog,
    pub artifacts: ArtifactSources,
    /// Mirrors and credentials, by the registry's name (such as `docker.io`).
    pub registries: std::collections::BTreeMap<String, Registry>,
    pub proxy: Proxy,
    pub ca: OwnCa,
    pub snapshots: Snapshots,
    pub backups: Backups,
    pub checks: Checks,
    pub site: Site,
    #[serde(skip)]
    pub origins: Origins,
    #[serde(skip)]
    pub releases: Releases,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            name: String::new(),
            kubernetes: Kubernetes::default(),
            api: Api::default(),
            network: Network::default(),
            apps: Apps::default(),
            ssh: Ssh::default(),
            hosts: Vec::new(),
            hosted: Hosted::default(),
            access: Access::default(),
            teams: Vec::new(),
            nfs: Nfs::default(),
            catalog: Catalog::default(),
            artifacts: ArtifactSources::default(),
            registries: Default::default(),
            proxy: Proxy::default(),
            ca: OwnCa::default(),
            snapshots: Snapshots::default(),
            backups: Backups::default(),
            checks: Checks::default(),
            site: Site::default(),
            origins: Origins::default(),
            releases: Releases::built_in().clone(),
        }
    }
}

impl Cluster {
    pub fn host(&self, name: &str) -> Option<&Host> {
        self.hosts.iter().find(|host| host.name == name)
    }

    /// The hosts with a role, by name, so that nothing depends on the inventory's order.
    pub fn with_role(&self, role: Role) -> Vec<&Host> {
        self.sorted(|host| host.has(role))
    }

    pub fn masters(&self) -> Vec<&Host> {
        self.with_role(Role::Master)
    }

    /// The etcd members: the hosts with that role, or else the masters.
    pub fn etcd(&self) -> Vec<&Host> {
        let own = self.with_role(Role::Etcd);
        if own.is_empty() { self.masters() } else { own }
    }

    pub fn is_etcd_member(&self, host: &Host) -> bool {
        host.has(Role::Etcd) || (host.has(Role::Master) && !self.hosts.iter().any(|other| other.has(Role::Etcd)))
    }

    /// Whether the host may serve binaries and images to others.
    pub fn shares_artifacts(&self, host: &Host) -> bool {
        self.artifacts.host_to_host != Some(false) && (host.is_node() || self.is_etcd_member(host))
    }

    pub fn etcd_data_dir(&self) -> &str {
        self.kubernetes.etcd_flags.get("data-dir").map_or(paths::ETCD_DATA_DIR, String::as_str)
    }

    pub fn etcd_wal_dir(&self) -> String {
        let own = self.kubernetes.etcd_flags.get("wal-dir").cloned();
        own.unwrap_or_else(|| format!("{}/member/wal", self.etcd_data_dir()))
    }

    pub fn balancers(&self) -> Vec<&Host> {
        self.with_role(Role::LoadBalancer)
    }

    /// Every host that runs a kubelet, masters included.
    pub fn nodes(&self) -> Vec<&Host> {
        self.sorted(Host::is_node)
    }

    /// The masters and the etcd members: the hosts that hold the cluster's identity.
    pub fn control_plane(&self) -> Vec<&Host> {
        self.sorted(|host| host.has(Role::Master) || host.has(Role::Etcd))
    }

    /// The port that each API server listens on.
    pub fn master_port(&self) -> u16 {
        let shares_a_host = || self.hosts.iter().any(|host| host.has(Role::Master) && host.has(Role::LoadBalancer));
        self.api.master_port.unwrap_or_else(|| match self.api.port {
            port if !shares_a_host() => port,
            6443 => 6444,
            _ => 6443,
        })
    }

    /// The host whose address is the API endpoint when the inventory gives the API no name.
    pub fn endpoint_host(&self) -> Option<&Host> {
        self.balancers().first().copied().or_else(|| self.masters().first().copied())
    }

    /// Whether each node reaches the masters through a balancer of its own.
    pub fn has_local_balancers(&self) -> bool {
        let has_none = || self.api.name.is_none() && self.balancers().is_empty() && self.masters().len() > 1;
        self.api.local_balancers.unwrap_or_else(has_none)
    }

    /// With the taint that keeps ordinary pods off an infra node while the other nodes have room.
    pub fn taints_of<'a>(&self, host: &'a Host, has_workers: bool) -> Vec<Taint<'a>> {
        let mut taints = host.node_taints(has_workers);
        let is_only_infra = host.has(Role::Infra) && !host.has(Role::Node) && host.schedulable.is_none();
        let infra = Taint { key: INFRA_LABEL, value: "", effect: "PreferNoSchedule" };
        let is_written = taints.iter().any(|taint| (taint.key, taint.effect) == (infra.key, infra.effect));
        if is_only_infra && !is_written && self.hosts.iter().any(|other| other.has(Role::Node)) {
            taints.push(infra);
        }
        taints
    }

    /// A host's login settings, with the cluster's filled in where it has none.
    pub fn ssh_for(&self, host: &Host) -> Ssh {
        host.ssh.clone().or(&self.ssh)
    }

    /// The inventory's kubelet fields for a host: its own, laid over the cluster's.
    pub fn kubelet_for(&self, host: &Host) -> serde_json::Map<String, serde_json::Value> {
        match overlay(self.kubernetes.kubelet.clone().into(), &host.kubelet) {
            serde_json::Value::Object(fields) => fields,
            _ => unreachable!("a table laid over a table is a table"),
        }
    }

    /// Every secret in the inventory, for redaction: each value of that type, and the logins in any URL.
    pub fn secrets(&self) -> Vec<crate::secret::Secret> {
        let (json, mut secrets) = crate::secret::find_in(self);
        site::add_secrets_of_urls(&json, &mut secrets);
        secrets
    }

    /// Whether the host serves etcd or NFS, its pods would be taken for it by a host that does, or every host filters.
    pub fn filters_ports(&self, host: &Host) -> bool {
        let has_exports = || self.hosts.iter().any(|host| self.serves_nfs(host));
        let is_everywhere = self.network.firewall || self.network.exposes_metrics();
        is_everywhere
            || host.has(Role::Master)
            || host.has(Role::Etcd)
            || self.serves_nfs(host)
            || (host.is_node() && has_exports())
    }

    fn sorted(&self, wanted: impl Fn(&Host) -> bool) -> Vec<&Host> {
        let mut hosts: Vec<&Host> = self.hosts.iter().filter(|host| wanted(host)).collect();
        hosts.sort_by(|a, b| a.name.cmp(&b.name));
        hosts
    }
}
