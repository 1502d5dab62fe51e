//! The hosts' own names: whether they resolve everywhere, and what each host calls itself.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::phrasing::{Seen, listed};
use crate::cluster::{Cluster, Host};
use crate::finding::{Finding, Id, Severity};
use crate::probe::{Evidence, Facts};

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = hostnames(cluster, evidence);
    let mut deaf = BTreeSet::new();
    for (host, _) in evidence.read(&cluster.hosts) {
        let Some(probed) = evidence.hosts.get(&host.name) else { continue };
        let servers: BTreeSet<IpAddr> = probed.names.replies.iter().map(|reply| reply.server).collect();
        let failures: Vec<(IpAddr, &str)> =
            servers.iter().filter_map(|at| Some((*at, probed.names.failure_of(*at)?))).collect();
        if is_deaf(cluster, evidence, host) {
            deaf.insert(host.name.as_str());
            let why = listed(failures.iter().map(|(server, why)| format!("{server}: {why}")));
            let why = if why.is_empty() { "/etc/resolv.conf names no server" } else { &why };
            let message = "No name server answers, so the other hosts' names do not resolve";
            let finding = Finding::error(Id::DnsUnresolved, message).seen(&host.name, why);
            findings.push(finding.fix("Correct /etc/resolv.conf there, or open port 53 to the servers."));
            continue;
        }
        findings.extend(failures.into_iter().map(|(server, why)| {
            let message =
                format!("The name server {server} does not answer, so look-ups through it are slow or fail unchecked");
            let fix = "Repair it, or remove its `nameserver` line from /etc/resolv.conf.";
            Finding::warning(Id::DnsUnresolved, message).seen(&host.name, why).fix(fix)
        }));
    }
    findings.extend(cluster.hosts.iter().flat_map(|host| resolution(cluster, evidence, host, &deaf)));
    findings
}

/// Whether no name server answers a host that needs one. Every name then fails there, for that one reason.
pub(super) fn is_deaf(cluster: &Cluster, evidence: &Evidence, host: &Host) -> bool {
    let (Some(facts), Some(probed)) = (evidence.facts(&host.name), evidence.hosts.get(&host.name)) else {
        return false;
    };
    let misses =
        |other: &Host| !is_label(other) && probed.names.system.get(&other.name).is_some_and(BTreeSet::is_empty);
    facts.resolver.servers.iter().all(|server| probed.names.failure_of(*server).is_some())
        && cluster.hosts.iter().any(misses)
}

/// Whether the name only labels a host that is reached by another name or an address.
fn is_label(host: &Host) -> bool {
    host.ssh.host.is_some() || (host.address.is_some() && !host.name.contains('.'))
}

fn resolution(cluster: &Cluster, evidence: &Evidence, host: &Host, deaf: &BTreeSet<&str>) -> Vec<Finding> {
    let (name, mut findings) = (&host.name, Vec::new());
    let mut views: BTreeMap<BTreeSet<IpAddr>, Vec<&str>> = BTreeMap::new();
    let used_by_pods =
        cluster.catalog.services.iter().any(|service| service.etcd_client) && cluster.is_etcd_member(host);
    let is_label = is_label(host) && !used_by_pods;
    for (asker, probed) in evidence.hosts.iter().filter(|(asker, _)| !deaf.contains(asker.as_str())) {
        let (Some(system), Some(facts)) = (probed.names.system.get(name), evidence.facts(asker)) else { continue };
        let served = probed.names.served_to(facts, name);
        let v4 =
            |addresses: &BTreeSet<IpAddr>| addresses.iter().copied().filter(IpAddr::is_ipv4).collect::<BTreeSet<_>>();
        let is_own = |at: &IpAddr| evidence.owns(host, *at);
        // What a host makes of its own name is often local, as with Debian's 127.0.1.1.
        let is_local = |at: &IpAddr| at.is_loopback() || at.is_ipv6() || is_own(at);
        if asker == name && !system.is_empty() && system.iter().all(is_local) {
            continue;
        }
        views.entry(v4(system)).or_default().push(asker);
        let no_server_answers = facts.resolver.servers.iter().all(|server| probed.names.failure_of(*server).is_some());
        if is_label || system.is_empty() || no_server_answers {
            continue;
        }
        if served.is_empty() {
            let severity = if used_by_pods { Severity::Error } else { Severity::Info };
            let message = "Host names are only in /etc/hosts, so pods cannot resolve them";
            let finding = Finding::new(severity, Id::DnsUnresolved, message).seen(name, "no name server has it");
            findings.push(finding.fix("Add them to DNS if pods need to connect to hosts by name."));
        } else if served.is_disjoint(system) && system.iter().any(is_own) && !served.iter().any(is_own) {
            let message = format!("/etc/hosts and the name servers disagree about {name}, and pods ask the servers");
            let seen = format!("is {}, but a name server says {}", listed(v4(system)), listed(served));
            findings.push(Finding::warning(Id::DnsUnresolved, message).seen(name, seen));
        }
    }
    findings.extend(disagreement(evidence, host, &views, is_label));
    findings
}

/// `views` has the hosts that gave each answer for this host's name.
fn disagreement(
    evidence: &Evidence,
    host: &Host,
    views: &BTreeMap<BTreeSet<IpAddr>, Vec<&str>>,
    is_label: bool,
) -> Option<Finding> {
    let (name, address) = (&host.name, evidence.address(host));
    let is_right = |answer: &BTreeSet<IpAddr>| {
        !answer.is_empty() && (address.is_none() || answer.iter().all(|at| evidence.owns(host, *at)))
    };
    let wrong: Vec<(&BTreeSet<IpAddr>, &Vec<&str>)> = views.iter().filter(|(answer, _)| !is_right(answer)).collect();
    let (first, _) = wrong.first()?;
    if is_label {
        let message = "Some names in the inventory are only labels: they do not resolve to their hosts, and the cluster uses addresses";
        return Some(Finding::info(Id::DnsUnresolved, message).on([name]));
    }
    let expected = address.map_or(String::new(), |address| format!(", where {address} was expected"));
    let lines = wrong.iter().map(|(answer, askers)| match answer.is_empty() {
        true => format!("{name} does not resolve on {}", listed(*askers)),
        false => format!("{name} is {} on {}{expected}", listed(*answer), listed(*askers)),
    });
    let error = |message: &str| Finding::error(Id::DnsUnresolved, message);
    let finding = match (views.len(), first.is_empty()) {
        (1, true) => error("A host's name does not resolve").on([name]),
        // SSH went there by this very name, so the address is NAT.
        (1, false) if host.address.is_none() => {
            let message =
                "A host's name resolves to an address that is not on it, as behind NAT; the cluster uses its own";
            Finding::info(Id::DnsUnresolved, message).on([name])
        }
        (1, false) => error("A host's name resolves to an address that is not the host's").on([name]),
        _ => error("Some hosts resolve a name differently from the others")
            .on(wrong.iter().flat_map(|(_, askers)| askers.iter().copied())),
    };
    Some(finding.evidence(lines))
}

fn hostnames(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let hosts = evidence.read(&cluster.hosts);
    let mut uses: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for (_, facts) in &hosts {
        let machine = &facts.machine;
        *uses.entry((&machine.hostname, "")).or_default() += 1;
        *uses.entry((&machine.hostname, &machine.boot_id)).or_default() += usize::from(!machine.boot_id.is_empty());
    }
    let first_label = |name: &str| name.split('.').next().unwrap_or_default().to_lowercase();
    let judge = |(host, facts): (&Host, &Facts)| {
        let own = facts.machine.hostname.as_str();
        let valid =
            first_label(own) != "localhost" && own.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        let finding = if uses[&(own, facts.machine.boot_id.as_str())] > 1 && !facts.machine.boot_id.is_empty() {
            let finding =
                Finding::error(Id::DnsHostname, format!("Several hosts of the inventory are one machine, {own}"));
            return Some(finding.on([&host.name]).fix("List it once, with all its roles, or correct the addresses."));
        } else if uses[&(own, "")] > 1 {
            Finding::error(Id::DnsHostname, format!("Several hosts have the hostname {own}"))
        } else if !valid {
            Finding::warning(Id::DnsHostname, "A host's hostname is not a valid DNS name")
        } else if first_label(own) != first_label(&host.name) && host.name.parse::<IpAddr>().is_err() {
            let severity = if is_label(host) { Severity::Info } else { Severity::Warning };
            let message = "A host's hostname differs from its name in the inventory, which its Node will have";
            Finding::new(severity, Id::DnsHostname, message)
        } else {
            return None;
        };
        Some(finding.seen(&host.name, format!("calls itself {own}")))
    };
    hosts.into_iter().filter_map(judge).collect()
}
