//! Ports that a stranger holds, and ports that are filtered between hosts.

use std::collections::{BTreeMap, BTreeSet};

use super::phrasing::{Seen, line, listed, unchecked};
use super::{address, foreign};
use crate::cluster::{Cluster, VXLAN_PORT};
use crate::finding::{Finding, Id, Severity};
use crate::probe::Evidence;
use crate::probe::facts::Protocol;
use crate::probe::paths::{Path, Purpose, ports};
use crate::probe::tcp::Reach;

/// One host that cannot reach another.
struct Break<'a> {
    from: &'a str,
    to: &'a str,
    port: String,
    line: String,
}

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = strangers(cluster, evidence);
    let cut_off = address::cut_off(evidence);
    let mut breaks: BTreeMap<Option<Purpose>, Vec<Break>> = BTreeMap::new();
    let vxlan = format!("UDP {VXLAN_PORT} (the pod network)");
    for path in evidence.paths.iter().filter(|path| is_broken(path)) {
        let Some(to) = &path.to else { continue };
        let port = server(path.purpose).map_or(vxlan.clone(), |server| format!("TCP {} ({server})", path.target.port));
        breaks.entry(Some(path.purpose)).or_default().push(Break { from: &path.from, to, port, line: line(path) });
    }
    for lost in evidence.datagrams.iter().filter(|datagram| !datagram.arrived) {
        let line = format!("{} -> {}: no datagram arrived", lost.from, lost.to);
        breaks.entry(None).or_default().push(Break { from: &lost.from, to: &lost.to, port: vxlan.clone(), line });
    }
    // Ports that are blocked between the same hosts are one fault.
    let mut faults: BTreeMap<(Id, Severity, BTreeSet<&str>), Vec<Break>> = BTreeMap::new();
    for (purpose, mut breaks) in breaks {
        breaks.retain(|one| !cut_off.contains(one.to) && !cut_off.contains(one.from));
        let behind_firewall = breaks.extract_if(.., |one| evidence.has_firewall(one.to));
        findings.extend(behind_firewall.map(|one| opened_by_install(evidence, &one)));
        let (id, severity) = match purpose {
            Some(Purpose::Etcd) => (Id::EtcdUnreachable, Severity::Error),
            Some(Purpose::Balancer) => (Id::LbEndpoint, Severity::Error),
            Some(Purpose::Backend) => (Id::LbBackendMissing, Severity::Error),
            // The tunnel itself may be what the install is about to repair.
            Some(Purpose::Overlay) => (Id::NetPortBlocked, Severity::Warning),
            _ => (Id::NetPortBlocked, Severity::Error),
        };
        for group in connected_groups(breaks) {
            let hosts = blame(group.iter().map(|one| (one.from, one.to)));
            faults.entry((id.clone(), severity, hosts)).or_default().extend(group);
        }
    }
    findings.extend(faults.iter().map(|((id, severity, hosts), breaks)| blocked(id.clone(), *severity, hosts, breaks)));
    findings
}

fn server(purpose: Purpose) -> Option<&'static str> {
    match purpose {
        Purpose::Etcd => Some("etcd"),
        Purpose::Balancer => Some("the balancer"),
        Purpose::Backend | Purpose::Api => Some("the API server"),
        Purpose::Kubelet => Some("the kubelet"),
        _ => None,
    }
}

fn is_broken(path: &Path) -> bool {
    match path.reach {
        Reach::Open(_) | Reach::Silent => false,
        Reach::Refused => path.listening,
        Reach::TimedOut | Reach::Failed(_) => true,
    }
}

fn opened_by_install(evidence: &Evidence, one: &Break) -> Finding {
    let finding = match evidence.facts(one.to).is_some_and(|facts| facts.is_managed()) {
        true => Finding::warning(Id::NetPortBlocked, "Ports are closed on hosts whose firewall the installer manages")
            .fix("`installer apply` opens them there. If this stays, look for a filter between the hosts."),
        false => Finding::info(
            Id::NetPortBlocked,
            "Ports behind the hosts' own firewall could not be tried; the install opens them",
        ),
    };
    finding.seen(one.to, &one.port)
}

fn blocked(id: Id, severity: Severity, hosts: &BTreeSet<&str>, breaks: &[Break]) -> Finding {
    let ports = listed(breaks.iter().map(|one| &one.port).collect::<BTreeSet<_>>());
    let between = match Vec::from_iter(hosts)[..] {
        [host] if breaks.iter().all(|one| one.to == *host) => format!("to {host}"),
        [host] if breaks.iter().all(|one| one.from == *host) => format!("from {host}"),
        [host] => format!("to and from {host}"),
        [one, other] => format!("between {one} and {other}"),
        _ => format!("among {} hosts", hosts.len()),
    };
    let finding = Finding::new(severity, id, format!("Traffic {between} is blocked on {ports}"));
    let finding = finding.on(hosts.iter().copied()).evidence(breaks.iter().map(|one| &one.line));
    finding.fix("Allow it, in the hosts' own rules and in any firewall or security group between them.")
}

/// The host that all of several failing pairs have in common, or else every host in them.
pub(super) fn blame<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> BTreeSet<&'a str> {
    let pairs: Vec<[&str; 2]> = pairs.map(<[_; 2]>::from).collect();
    let common: BTreeSet<&str> =
        pairs.iter().take(1).flatten().copied().filter(|host| pairs.iter().all(|pair| pair.contains(host))).collect();
    if common.len() == 1 { common } else { pairs.into_iter().flatten().collect() }
}

/// Breaks that share no host are separate faults.
fn connected_groups(mut breaks: Vec<Break>) -> Vec<Vec<Break>> {
    let mut groups = Vec::new();
    while let Some(first) = breaks.first() {
        let (mut hosts, mut group) = (BTreeSet::from([first.from]), Vec::new());
        loop {
            let touching: Vec<Break> =
                breaks.extract_if(.., |one| hosts.contains(one.from) || hosts.contains(one.to)).collect();
            if touching.is_empty() {
                break;
            }
            hosts.extend(touching.iter().flat_map(|one| [one.from, one.to]));
            group.extend(touching);
        }
        groups.push(group);
    }
    groups
}

fn strangers(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let (mut findings, ours) = (Vec::new(), foreign::cluster_id(cluster, evidence));
    for (host, facts) in evidence.read(&cluster.hosts) {
        if facts.network.sockets.is_none() {
            findings.push(unchecked(Id::NetPortInUse, &host.name, "`ss` could not list the sockets"));
        }
        for port in ports(cluster, host).into_iter().filter(|_| !foreign::is_foreign(host, facts, ours.as_deref())) {
            let Some(socket) = port.stranger(facts) else { continue };
            let process = socket.process.as_ref();
            let name = process.map_or("the kernel", |(name, _)| name.as_str());
            let pid = process.map_or(String::new(), |(_, pid)| format!(" (pid {pid})"));
            let unit = socket.unit.as_ref().map_or(String::new(), |unit| format!(" of {unit}.service"));
            let port_name = format!("{} {}", if port.protocol == Protocol::Udp { "UDP" } else { "TCP" }, port.number);
            let message = format!("{port_name}, which {} needs, is already in use by {name}", port.unit);
            let finding = Finding::error(Id::NetPortInUse, message);
            let fix = match (&socket.process, port.unit) {
                (None, _) => "Delete the device that holds it: `ip -d link show type vxlan` lists them.",
                (_, "haproxy" | "kube-apiserver") => Id::NetPortInUse.fix(),
                _ => "Stop that process with `systemctl disable --now UNIT`, or move it to another port.",
            };
            findings.push(finding.seen(&host.name, format!("{name}{pid}{unit} listens on {port_name}")).fix(fix));
        }
    }
    findings
}
