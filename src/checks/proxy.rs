//! Whether the cluster's own traffic would be sent to an HTTP proxy.

use std::net::IpAddr;

use ipnet::IpNet;

use super::phrasing::{Seen, listed};
use crate::cluster::{Cluster, Role};
use crate::finding::{Finding, Id, Severity};
use crate::probe::Evidence;

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let addresses = cluster.hosts.iter().filter_map(|host| Some(evidence.address(host)?.to_string()));
    let ranges = [cluster.network.pods, cluster.network.services].map(|range| range.to_string());
    let own: Vec<String> = cluster.api.name.iter().cloned().chain(ranges).chain(addresses).collect();
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(&cluster.hosts) {
        for proxy in &facts.machine.proxies {
            let (severity, matters) = match proxy.source.as_str() {
                "systemd" => (Severity::Error, host.is_node() || host.has(Role::Etcd)),
                _ => (Severity::Warning, host.has(Role::Master)),
            };
            let proxied =
                listed(own.iter().filter(|target| !proxy.no_proxy.iter().any(|exception| exempts(exception, target))));
            if matters && !proxied.is_empty() {
                let message =
                    format!("HTTPS_PROXY in {} would send the cluster's own traffic to the proxy", proxy.source);
                let finding = Finding::new(severity, Id::HostProxy, message);
                findings.push(finding.seen(&host.name, format!("NO_PROXY lacks {proxied}")));
            }
        }
    }
    findings
}

/// As Go's net/http reads NO_PROXY.
fn exempts(exception: &str, target: &str) -> bool {
    let net = |text: &str| text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok();
    let domain = exception.trim_start_matches('*');
    match net(target) {
        _ if exception == "*" => true,
        Some(target) => net(exception).is_some_and(|range| range.contains(&target)),
        None => target == domain || target.ends_with(&format!(".{}", domain.trim_start_matches('.'))),
    }
}
