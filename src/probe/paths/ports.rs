//! The ports that the cluster listens on, host by host.

use std::net::IpAddr;

use crate::cluster::{
    AddOn, CONTROLLER_MANAGER_PORT, Cluster, ETCD_CLIENT_PORT, ETCD_PEER_PORT, Host, KUBE_PROXY_HEALTH_PORT,
    KUBE_PROXY_METRICS_PORT, KUBELET_HEALTH_PORT, KUBELET_PORT, NetworkProvider, ROUTER_PORTS, Role, SCHEDULER_PORT,
    VXLAN_PORT,
};
use crate::probe::facts::{Protocol, Socket};
use crate::probe::listener::Listener;
use crate::probe::{Facts, is_listener};

#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub protocol: Protocol,
    pub number: u16,
    /// The unit that will listen on it.
    pub unit: &'static str,
    /// Whether other hosts dial it.
    pub public: bool,
}

pub fn ports(cluster: &Cluster, host: &Host) -> Vec<Port> {
    let mut ports = Vec::new();
    let mut tcp = |unit, public: &[u16], local: &[u16]| {
        let port =
            |number: &u16| Port { protocol: Protocol::Tcp, number: *number, unit, public: public.contains(number) };
        ports.extend(public.iter().chain(local).map(port));
    };
    if cluster.is_etcd_member(host) {
        tcp("etcd", &[ETCD_CLIENT_PORT, ETCD_PEER_PORT], &[]);
    }
    if host.has(Role::LoadBalancer) {
        tcp("haproxy", &[cluster.api.port], &[]);
    }
    if host.has(Role::Master) {
        tcp("kube-apiserver", &[cluster.master_port()], &[]);
        tcp("kube-controller-manager", &[], &[CONTROLLER_MANAGER_PORT]);
        tcp("kube-scheduler", &[], &[SCHEDULER_PORT]);
    }
    if host.has(Role::Infra) && cluster.has(AddOn::ROUTER) {
        // A pod, not a unit, and no other host depends on it.
        tcp("traefik", &[], &ROUTER_PORTS);
    }
    if host.is_node() {
        tcp("kubelet", &[KUBELET_PORT], &[KUBELET_HEALTH_PORT]);
        tcp("kube-proxy", &[], &[KUBE_PROXY_METRICS_PORT, KUBE_PROXY_HEALTH_PORT]);
        if cluster.network.provider == NetworkProvider::Vxlan {
            ports.push(Port { protocol: Protocol::Udp, number: VXLAN_PORT, unit: "pod-network", public: true });
        }
    }
    ports
}

pub(in crate::probe) fn holders(facts: &Facts, protocol: Protocol, number: u16) -> impl Iterator<Item = &Socket> {
    facts.network.listening(protocol, number).filter(|socket| !is_listener(socket))
}

impl Port {
    /// The sockets on it, other than a preflight's.
    pub fn holders(self, facts: &Facts) -> impl Iterator<Item = &Socket> {
        holders(facts, self.protocol, self.number)
    }

    /// A socket that is not ours and would keep our unit from listening.
    pub fn stranger(self, facts: &Facts) -> Option<&Socket> {
        let ours = |socket: &Socket| match &socket.unit {
            Some(unit) => crate::cluster::paths::UNITS.contains(&unit.as_str()),
            // VXLAN's socket is the kernel's.
            None => socket.process.as_ref().is_none_or(|(name, _)| self.unit.starts_with(name.as_str())),
        };
        // etcd binds two addresses, and the others bind all or loopback.
        let in_the_way = |address: IpAddr| {
            self.unit != "etcd" || address.is_loopback() || facts.address.map(IpAddr::V4) == Some(address)
        };
        self.holders(facts)
            .find(|socket| !(facts.is_managed() && ours(socket)) && socket.address.is_none_or(in_the_way))
    }
}

/// Stands in on each public port that is free. A unit of ours that is only stopped may start at any
/// moment, so its port is left alone.
pub(in crate::probe) fn listener(cluster: &Cluster, host: &Host, facts: &Facts) -> Listener {
    let mut free = ports(cluster, host);
    free.retain(|port| port.public && port.holders(facts).next().is_none() && !facts.has_own_unit(port.unit));
    free.retain(|_| cluster.hosts.len() > 1 || cluster.api.name.is_some());
    let numbers = |protocol| free.iter().filter(move |port| port.protocol == protocol).map(|port| port.number);
    Listener::new(numbers(Protocol::Tcp).collect(), numbers(Protocol::Udp).next())
}
