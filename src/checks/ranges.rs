//! The pod and service ranges, against each other and the site's own addresses.

use std::net::IpAddr;

use ipnet::Ipv4Net;

use super::phrasing::Seen;
use crate::cluster::{Cluster, Host};
use crate::finding::{Finding, Id};
use crate::probe::{Evidence, Facts};

/// The cluster's DNS is the range's tenth address.
const LONGEST_SERVICE_PREFIX: u8 = 28;

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let network = &cluster.network;
    let (pods, services) = (network.pods, network.services);
    let mut findings = Vec::new();
    let mut reject = |setting, message: String, fix: &str| {
        findings.push(Finding::error(Id::NetCidrOverlap, message).fix(fix).at(cluster.origins.of(setting)));
    };
    if overlap(pods, services) {
        let message = format!("The pod range {pods} and the service range {services} overlap");
        reject("network.services", message, Id::NetCidrOverlap.fix());
    }
    let (nodes, room) =
        (cluster.nodes().len() as u64, 1u64 << network.node_prefix.saturating_sub(pods.prefix_len()).min(32));
    if nodes > room {
        let message =
            format!("The pod range {pods} holds {room} of size /{}, and there are {nodes} nodes", network.node_prefix);
        reject("network.pods", message, "Widen `network.pods`, or lengthen `network.node_prefix`.");
    }
    if services.prefix_len() > LONGEST_SERVICE_PREFIX {
        let message = format!("The service range {services} is too small for the cluster's own Services");
        reject("network.services", message, "Use a /24 or wider.");
    }
    for (host, facts) in evidence.read(&cluster.hosts) {
        for (kind, setting, range) in [("pod", "network.pods", pods), ("service", "network.services", services)] {
            let found = against_host(cluster, host, facts, kind, range).into_iter();
            findings.extend(found.map(|finding| finding.at(cluster.origins.of(setting))));
        }
    }
    findings
}

fn overlap(one: Ipv4Net, other: Ipv4Net) -> bool {
    one.contains(&other) || other.contains(&one)
}

fn against_host(cluster: &Cluster, host: &Host, facts: &Facts, kind: &str, range: Ipv4Net) -> Vec<Finding> {
    let covers = |address: &IpAddr| matches!(address, IpAddr::V4(address) if range.contains(address));
    // Whatever the pod network, its addresses and routes lie inside the installed ranges.
    let ours = |net: Ipv4Net| {
        facts.record.as_ref().is_some_and(|record| record.pods.contains(&net) || record.services.contains(&net))
    };
    let mut clashes = Vec::new();
    for (address, interface) in facts.network.v4().filter(|(address, _)| range.contains(address)) {
        if Some(address) == facts.address || (host.is_node() && !ours(address.into())) {
            clashes.push(format!("has {address} on {interface}"));
        }
    }
    let mut wider = Vec::new();
    if host.is_node() {
        // A VPN's two halves of the address space are a default route.
        let routes = facts.network.routes.iter().filter(|route| route.to.prefix_len() > 1);
        for route in routes.filter(|route| overlap(route.to, range) && !ours(route.to)) {
            let is_wider = route.via.is_some() && route.to.prefix_len() < range.prefix_len();
            let lines = if is_wider { &mut wider } else { &mut clashes };
            lines.push(format!("has a route to {} on {}", route.to, route.interface));
        }
        let servers = facts.resolver.servers.iter().chain(&facts.pod_resolver.servers);
        let outside = servers.filter(|server| covers(server) && **server != cluster.network.dns_address());
        clashes.extend(outside.map(|server| format!("uses the name server {server}")));
        clashes
            .extend(facts.network.ssh_client.filter(covers).map(|client| format!("is reached over SSH from {client}")));
    }
    let error = |line| {
        Finding::error(Id::NetCidrOverlap, format!("The {kind} range {range} covers addresses that the site uses"))
            .seen(&host.name, line)
    };
    let warning = |line| {
        let message =
            format!("The {kind} range {range} lies inside a route, and will hide that part of it from the nodes");
        Finding::warning(Id::NetCidrOverlap, message).seen(&host.name, line)
    };
    clashes.into_iter().map(error).chain(wider.into_iter().map(warning)).collect()
}
