//! What the installer has left on a host: its records, and the traces of what has run there.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::cluster::{Host, Role, paths};
use crate::cluster::record::{Endpoint, EtcdRecord, Record, self};
use crate::digest::sha256_hex;
use crate::host::Reply;
use super::Facts;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// A digest of the machine id and the firmware's UUID. Cloned machines can share it.
    pub machine: String,
    /// The services that the installer has ever started.
    pub started: BTreeSet<String>,
    /// Whether etcd's write-ahead log is there. Without one, etcd takes its data directory for empty.
    pub has_etcd_data: bool,
    /// Whether the host has seen etcd with a quorum.
    pub knows_etcd: bool,
    pub etcd: Option<EtcdRecord>,
    /// When the latest restore that its etcd data comes from began, or 0.
    pub restored: i64,
    /// When the latest restore that stopped its control plane began, or 0.
    #[serde(default)]
    pub stopped: i64,
    /// The endpoint's ports that its kubelet and kube-proxy connect to.
    #[serde(default)]
    pub endpoint_ports: BTreeSet<u16>,
}

impl State {
    pub(super) fn parse(reply: &Reply) -> Self {
        let files = || reply.get("state").lines();
        let etcd = reply.find("etcd-record");
        let latest = |stamp| files().filter_map(|file| file.strip_prefix(stamp)?.parse().ok()).max().unwrap_or(0);
        Self {
            machine: sha256_hex(reply.get("machine")),
            started: files().filter_map(|file| file.strip_prefix("services/")).map(str::to_owned).collect(),
            has_etcd_data: reply.find("etcd-data").is_some(),
            knows_etcd: etcd.is_some() || files().any(|file| file == "etcd-served"),
            etcd: etcd.and_then(|text| serde_json::from_str(text).ok()),
            restored: latest("restored-"),
            stopped: latest("stopped-"),
            endpoint_ports: ["kubelet", "kube-proxy"].iter().filter_map(|it| Some(server(reply, it)?.1)).collect(),
        }
    }

    /// When the latest restore that the host has taken part in, or joined after, began.
    pub fn generation(&self) -> i64 {
        self.restored.max(self.etcd.as_ref().map_or(0, |record| record.restored))
    }
}

/// The name and port in one of the host's kubeconfigs.
fn server(reply: &Reply, kubeconfig: &str) -> Option<(String, u16)> {
    let (name, port) = reply.get(&format!("server {kubeconfig}")).rsplit_once(':')?;
    Some((name.to_owned(), port.parse().ok()?))
}

pub(super) fn read_record(text: &str) -> Result<Record, String> {
    let record: Record = serde_json::from_str(text).map_err(|error| error.to_string())?;
    match record.version {
        1..=record::VERSION => Ok(record),
        other => Err(format!("it has format {other}, and this installer reads up to {}", record::VERSION)),
    }
}

impl Facts {
    /// The roles whose services or keys are on the host, whatever its record says. Any kubelet counts as `Node`.
    pub fn roles_present(&self) -> BTreeSet<Role> {
        let has_ca_key = self.is_managed() && self.traces.contains(&format!("{}/ca.key", paths::PKI_DIR));
        let signs = [
            (Role::Master, self.has_own_unit("kube-apiserver") || has_ca_key),
            (Role::Etcd, self.has_own_unit("etcd")),
            (Role::LoadBalancer, self.has_own_unit("haproxy")),
            (Role::Node, self.has_own_unit("kubelet")),
            (Role::Nfs, ["nfs-server", "nfs-ganesha"].iter().any(|unit| self.state.started.contains(*unit))),
        ];
        signs.into_iter().filter_map(|(role, present)| present.then_some(role)).collect()
    }

    /// The port on which its API server listens now, which may not be the inventory's yet.
    pub fn api_server_port(&self) -> Option<u16> {
        let mut sockets = self.network.sockets.iter().flatten();
        sockets.find(|socket| socket.unit.as_deref() == Some("kube-apiserver")).map(|socket| socket.port)
    }

    /// Completes a record of version 1 from the host's files. What they do not tell stays unknown.
    pub(super) fn migrate_record(&mut self, host: &Host, reply: &Reply) {
        let (mut roles, has_vxlan) = (self.roles_present(), self.has_own_unit("pod-network"));
        let Some(record) = self.record.as_mut().filter(|record| record.version == 1) else { return };
        record.version = record::VERSION;
        // No file tells these apart, or says whether they are still meant.
        roles.remove(&Role::Node);
        roles.extend(host.roles.iter().filter(|role| matches!(role, Role::Infra | Role::Node | Role::Nfs)));
        if let Some(member) = record.members.get_mut(&record.host) {
            member.roles = roles;
        }
        if has_vxlan || self.state.started.contains("kubelet") {
            record.fixed.insert("network.provider".to_owned(), if has_vxlan { "vxlan" } else { "none" }.to_owned());
        }
        let servers = server(reply, "admin").zip(server(reply, "scheduler"));
        record.endpoint = servers.map(|((name, port), (_, master_port))| Endpoint { name, port, master_port });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Cluster;

    const VERSION_1: &str = include_str!("../../../tests/fixtures/record-v1.json");

    fn read(record: &str, more: &str) -> Facts {
        let host = Host { name: "m1.lab.test".into(), roles: vec![Role::Node], ..Host::default() };
        Facts::parse(&Cluster::default(), &host, &Reply::of(&format!("\x1erecord\n{record}{}", more.replace('|', "\x1e"))))
    }

    #[test]
    fn a_record_of_version_1_is_completed_from_the_host_and_not_from_the_inventory() {
        let units = ["kube-apiserver", "etcd", "kubelet", "pod-network"];
        let units = units.map(|unit| format!("/etc/systemd/system/{unit}.service\n")).concat();
        let more = format!("|traces\n{units}|server admin\napi.lab.test:8443\n|server scheduler\n198.18.0.11:6443\n");
        let record = read(VERSION_1, &more).record.unwrap();
        let own = &record.members["m1.lab.test"];
        assert_eq!((record.version, &own.roles), (2, &[Role::Master, Role::Etcd, Role::Node].into()));
        assert_eq!(own.pod_subnet.unwrap().to_string(), "10.128.0.0/23");
        assert_eq!(record.endpoint, Some(Endpoint { name: "api.lab.test".into(), port: 8443, master_port: 6443 }));
        assert_eq!((record.name, record.fixed["network.provider"].as_str()), (None, "vxlan"));
        let bare = read(VERSION_1, "").record.unwrap();
        assert_eq!((bare.endpoint, bare.fixed.len()), (None, 0));
    }

    #[test]
    fn a_newer_record_is_not_taken_for_ours_or_for_none() {
        let facts = read(&VERSION_1.replace("\"version\": 1", "\"version\": 3"), "");
        assert!(facts.record.is_none() && facts.is_managed());
    }

    #[test]
    fn a_damaged_etcd_record_still_says_that_etcd_exists() {
        let state = read(VERSION_1, "|etcd-record\n{|state\nrestored-5\nrestored-12\nservices/etcd\n").state;
        assert_eq!((state.knows_etcd, state.etcd, state.restored, state.has_etcd_data), (true, None, 12, false));
    }
}
