//! The names that lead into the cluster: the API's and the apps wildcard.

use std::net::IpAddr;

use super::host_names::is_deaf;
use super::phrasing::{Seen, listed};
use crate::cluster::{Cluster, Host, Role};
use crate::finding::{Finding, Id, Severity};
use crate::probe::balancer::wrong_host;
use crate::probe::paths::{Path, Purpose};
use crate::probe::tcp::Reach;
use crate::probe::{Evidence, Facts, Firewall, listener_behind};

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    let public = cluster.api.public_name.as_ref().filter(|name| Some(*name) != cluster.api.name.as_ref());
    for (host, facts) in evidence.read(cluster.nodes()) {
        if !evidence.hosts.contains_key(&host.name) || is_deaf(cluster, evidence, host) {
            continue;
        }
        for (setting, name) in [("api.name", cluster.api.name.as_ref()), ("api.public_name", public)] {
            let Some(name) = name else { continue };
            let found = api_name(cluster, evidence, (host, facts), name, setting == "api.public_name");
            findings.extend(found.into_iter().map(|finding| finding.at(cluster.origins.of(setting))));
        }
        let found = apps(cluster, evidence, host, facts).into_iter();
        findings.extend(found.map(|finding| finding.at(cluster.origins.of("apps.domain"))));
    }
    findings
}

fn api_name(cluster: &Cluster, evidence: &Evidence, node: (&Host, &Facts), name: &str, public: bool) -> Vec<Finding> {
    let (host, facts) = node;
    let what = format!("The {}API name {name}", if public { "public " } else { "" });
    let described =
        |host: &Host| evidence.address(host).map_or(host.name.clone(), |at| format!("{at} ({})", host.name));
    let right = match cluster.api.virtual_address {
        Some(shared) => format!("the virtual address {shared}"),
        None if cluster.balancers().is_empty() && cluster.masters().len() > 1 => "your balancer".to_owned(),
        None => listed(entrances(cluster).into_iter().map(described)),
    };
    let fix = format!("Point {name} at {right}, and at nothing else.");
    let system = evidence.resolve(&host.name, name);
    if system.is_empty() && public && !evidence.public_name_here.is_empty() {
        let message = format!("{what} resolves on this machine but not on the hosts, so it was not checked further");
        return vec![Finding::info(Id::DnsApiName, message)];
    }
    if system.is_empty() {
        let finding = Finding::error(Id::DnsApiName, format!("{what} does not resolve")).on([&host.name]);
        let line = format!("neither /etc/hosts nor a name server ({}) has it", listed(&facts.resolver.servers));
        return vec![finding.evidence([line]).fix(fix)];
    }
    let served = evidence.hosts[&host.name].names.served_to(facts, name);
    let judge = |address: &IpAddr| {
        let source = match served.contains(address) {
            true => format!("a name server answers {address}"),
            false => format!("{} makes it {address} without asking a name server", host.name),
        };
        let finding = match wrong_host(cluster, evidence, *address) {
            Some(wrong) => {
                let kind = if wrong.has(Role::Master) { "the master " } else { "" };
                let message = format!("{what} points at {kind}{}, not at the balancer", wrong.name);
                Finding::error(Id::DnsApiName, message).on([&wrong.name]).evidence([source])
            }
            None if cluster.api.virtual_address.is_some_and(|shared| shared != *address)
                && cluster.balancers().iter().any(|balancer| evidence.owns(balancer, *address)) =>
            {
                Finding::warning(Id::DnsApiName, format!("{what} points at one balancer, so it would not fail over"))
                    .seen(&host.name, format!("{source} {address}"))
            }
            None => {
                let purpose = if public { Purpose::PublicEndpoint } else { Purpose::Endpoint };
                astray(cluster, evidence, dialled(evidence, purpose, host, *address)?, &what)?
            }
        };
        Some(finding.fix(&fix))
    };
    system.union(&served).filter_map(judge).collect()
}

/// The hosts of ours at which the API's name may point.
fn entrances(cluster: &Cluster) -> Vec<&Host> {
    if cluster.balancers().is_empty() { cluster.masters() } else { cluster.balancers() }
}

fn dialled<'a>(evidence: &'a Evidence, purpose: Purpose, from: &Host, address: IpAddr) -> Option<&'a Path> {
    let mut paths = evidence.paths.iter().filter(|path| path.purpose == purpose && path.from == from.name);
    paths.find(|path| path.target.host == address.to_string())
}

/// Judges an address that the inventory does not explain by where it led.
fn astray(cluster: &Cluster, evidence: &Evidence, path: &Path, what: &str) -> Option<Finding> {
    let public = path.purpose == Purpose::PublicEndpoint;
    if evidence.balancer.is_some() && !public {
        // The balancer's own checks judge it.
        return None;
    }
    // keepalived has yet to bring up the virtual address, so only an answer from it is a fault.
    let is_virtual = cluster.api.virtual_address.is_some_and(|shared| shared.to_string() == path.target.host);
    if is_virtual && !path.reach.connected() {
        return None;
    }
    let entrances = entrances(cluster);
    let is_installed = entrances.iter().any(|host| evidence.facts(&host.name).is_some_and(Facts::is_managed));
    let outcome = match (listener_behind(&path.reach), &path.reach) {
        (Some(answered), _) if entrances.iter().any(|host| host.name == answered) => return None,
        (Some(answered), _) => format!("{answered} answered"),
        (None, Reach::Open(_)) if is_installed => return None,
        (None, Reach::Open(_)) => "something else answered".to_owned(),
        (None, reach) => reach.to_string(),
    };
    let in_doubt = |host: &&Host| {
        let unserved = |facts: &Facts| facts.is_managed() && evidence.serving_masters(cluster).is_empty();
        evidence.facts(&host.name).is_none_or(|facts| facts.firewall != Firewall::None || unserved(facts))
    };
    let (severity, verdict) = if entrances.iter().any(in_doubt) {
        (Severity::Warning, "and it cannot be checked yet whether that is the balancer")
    } else if public && listener_behind(&path.reach).is_none() {
        // Many NAT gateways do not turn traffic back to where it came from.
        (Severity::Warning, "which does not reach the balancer from inside")
    } else {
        (Severity::Error, "which does not reach the balancer")
    };
    let finding = Finding::new(severity, Id::DnsApiName, format!("{what} points at {}, {verdict}", path.target.host));
    Some(finding.seen(&path.from, format!("dialled {}: {outcome}", path.target)))
}

fn apps(cluster: &Cluster, evidence: &Evidence, host: &Host, facts: &Facts) -> Vec<Finding> {
    let Some(domain) = &cluster.apps.domain else { return Vec::new() };
    let name = format!("{}.{domain}", evidence.unused_label);
    let answers = evidence.hosts[&host.name].names.served_to(facts, &name);
    let warning = |message: String| Finding::warning(Id::DnsAppsWildcard, message);
    if answers.is_empty() {
        let finding = warning(format!("There is no wildcard record *.{domain}"));
        return vec![finding.on([&host.name]).evidence([format!("{name} does not resolve")])];
    }
    let has_infra = cluster.hosts.iter().any(|host| host.has(Role::Infra));
    let routes =
        |host: &Host| host.has(Role::LoadBalancer) || if has_infra { host.has(Role::Infra) } else { host.is_node() };
    let judge = |address: IpAddr| match cluster.hosts.iter().find(|host| evidence.owns(host, address)) {
        Some(owner) if routes(owner) => None,
        Some(owner) => {
            let message = format!("*.{domain} points at {}, which is neither an infra node nor a balancer", owner.name);
            Some(warning(message).on([&owner.name]).evidence([format!("{name} resolves to {address}")]))
        }
        None => {
            let is_unanswered = |path: &&Path| matches!(path.reach, Reach::TimedOut | Reach::Failed(_));
            let path = dialled(evidence, Purpose::Apps, host, address).filter(is_unanswered)?;
            let message = format!("*.{domain} points at {address}, which is none of the hosts and does not answer");
            Some(warning(message).seen(&host.name, format!("dialled {}: {}", path.target, path.reach)))
        }
    };
    answers.into_iter().filter_map(judge).collect()
}
