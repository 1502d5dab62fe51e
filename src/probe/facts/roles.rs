//! The roles that a host's files and services show.

use std::collections::BTreeSet;

use super::Facts;
use super::state::server;
use crate::cluster::record::{self, Endpoint};
use crate::cluster::{Host, Role, paths};
use crate::host::Reply;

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
        Facts::parse(
            &Cluster::default(),
            &host,
            &Reply::of(&format!("\x1erecord\n{record}{}", more.replace('|', "\x1e"))),
        )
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
