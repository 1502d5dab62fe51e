//! The ports that the cluster listens on, host by host.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::cluster::paths::FIREWALL_MARK;
use crate::cluster::{
    ARTIFACT_PORT, AddOn, CONTROLLER_MANAGER_PORT, Cluster, ETCD_CLIENT_PORT, ETCD_PEER_PORT, Host,
    KUBE_PROXY_HEALTH_PORT, KUBE_PROXY_METRICS_PORT, KUBELET_HEALTH_PORT, KUBELET_PORT, LOCAL_BALANCER_PORT,
    NETWORK_POLICY_HEALTH_PORT, NFS_PORT, NetworkProvider, ROUTER_PORTS, Role, SCHEDULER_PORT, SPEAKER_GOSSIP_PORT,
    SPEAKER_HEALTH_PORT, VXLAN_PORT, metrics_ports,
};
use crate::probe::facts::{Protocol, Socket};
use crate::probe::listener::Listener;
use crate::probe::{Facts, Firewall, Survey, is_listener};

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
    for (unit, port) in metrics_listeners(cluster, host) {
        let is_listed =
            [CONTROLLER_MANAGER_PORT, SCHEDULER_PORT, KUBE_PROXY_METRICS_PORT, metrics_ports::SPEAKER].contains(&port);
        tcp(unit, &[], &Vec::from_iter((!is_listed).then_some(port)));
    }
    if host.is_node() {
        tcp("kubelet", &[KUBELET_PORT], &[KUBELET_HEALTH_PORT]);
        tcp("kube-proxy", &[], &[KUBE_PROXY_METRICS_PORT, KUBE_PROXY_HEALTH_PORT]);
        if cluster.has_local_balancers() {
            tcp("local-balancer", &[], &[LOCAL_BALANCER_PORT]);
        }
        if cluster.has(AddOn::NETWORK_POLICY) {
            tcp("kube-router", &[], &[NETWORK_POLICY_HEALTH_PORT]);
        }
        if cluster.has(AddOn::METALLB) {
            tcp("speaker", &[], &[SPEAKER_GOSSIP_PORT, SPEAKER_HEALTH_PORT, metrics_ports::SPEAKER]);
        }
        if cluster.network.provider == NetworkProvider::Vxlan {
            ports.push(Port { protocol: Protocol::Udp, number: VXLAN_PORT, unit: "pod-network", public: true });
        }
    }
    ports
}

/// What serves `network.metrics_clients`, and nobody else, on which port.
pub fn metrics_listeners(cluster: &Cluster, host: &Host) -> Vec<(&'static str, u16)> {
    let (is_master, is_node) = (host.has(Role::Master), host.is_node());
    let all = [
        (cluster.is_etcd_member(host), "etcd", metrics_ports::ETCD),
        (host.has(Role::LoadBalancer), "haproxy", metrics_ports::HAPROXY),
        (is_master, "kube-controller-manager", CONTROLLER_MANAGER_PORT),
        (is_master, "kube-scheduler", SCHEDULER_PORT),
        (is_node, "kube-proxy", KUBE_PROXY_METRICS_PORT),
        (is_node, "containerd", metrics_ports::CONTAINERD),
        (is_node && cluster.has(AddOn::NETWORK_POLICY), "kube-router", metrics_ports::NETWORK_POLICY),
        (is_node && cluster.has(AddOn::METALLB), "speaker", metrics_ports::SPEAKER),
        (host.has(Role::Infra) && cluster.has(AddOn::ROUTER), "traefik", metrics_ports::ROUTER),
    ];
    let served = all.into_iter().filter(|(runs, ..)| *runs && cluster.network.exposes_metrics());
    served.map(|(_, unit, port)| (unit, port)).collect()
}

/// The ports that other hosts, or users, connect to on this one, each as `PORT/PROTOCOL`.
pub fn open_ports(cluster: &Cluster, host: &Host) -> Vec<String> {
    let public = ports(cluster, host).into_iter().filter(|port| port.public);
    let public = public.map(|port| (port.number, if port.protocol == Protocol::Udp { "udp" } else { "tcp" }));
    let router = ROUTER_PORTS[..2].iter().filter(|_| host.has(Role::Infra) && cluster.has(AddOn::ROUTER));
    let metrics = metrics_listeners(cluster, host).into_iter().map(|(_, port)| port);
    let served = [(cluster.serves_nfs(host), NFS_PORT), (cluster.shares_artifacts(host), ARTIFACT_PORT)];
    let served = served.into_iter().filter_map(|(serves, port)| serves.then_some(port));
    let others = router.copied().chain(served).chain(metrics).map(|port| (port, "tcp"));
    let gossip = ["tcp", "udp"].into_iter().filter(|_| host.is_node() && cluster.has(AddOn::METALLB));
    let all = public.chain(others).chain(gossip.map(|protocol| (SPEAKER_GOSSIP_PORT, protocol)));
    all.map(|(port, protocol)| format!("{port}/{protocol}")).collect()
}

/// What `network.firewall` leaves open: those, the site's, and every port that may be the way in over SSH.
pub fn firewall_ports(cluster: &Cluster, host: &Host, facts: &Facts) -> Vec<String> {
    let is_ssh = |socket: &&Socket| {
        let mut names = socket.unit.iter().chain(socket.process.as_ref().map(|(name, _)| name));
        socket.is_outward() && names.any(|name| ["ssh", "sshd", "dropbear"].contains(&name.trim_end_matches(".socket")))
    };
    let listening = facts.network.sockets.iter().flatten().filter(is_ssh).map(|socket| socket.port);
    let ssh: BTreeSet<u16> =
        listening.chain(cluster.ssh_for(host).port).chain(facts.network.ssh_port).chain([22]).collect();
    // kube-proxy answers balancers' health checks there.
    let node_ports =
        cluster.kubernetes.api_server_flags.get("service-node-port-range").map_or("30000-32767", String::as_str);
    let node_ports = host.is_node().then(|| format!("{node_ports}/tcp"));
    let more = ssh.iter().map(|port| format!("{port}/tcp")).chain(node_ports).chain(cluster.network.open_ports.clone());
    open_ports(cluster, host).into_iter().chain(more).collect()
}

/// One that the inventory only implies is not turned on in a cluster that was installed without it.
pub fn has_firewall(cluster: &Cluster, survey: &Survey, facts: &Facts) -> bool {
    let all = || survey.values().flatten();
    let is_meant = || {
        cluster.origins.has("network.firewall")
            || !all().any(|facts| facts.has_own_unit("kube-apiserver"))
            || all().any(|facts| facts.traces.contains(FIREWALL_MARK))
    };
    cluster.network.firewall && facts.firewall == Firewall::None && is_meant()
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
