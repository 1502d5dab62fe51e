//! The one address that each host has in the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use super::phrasing::{self, Seen, listed};
use crate::cluster::Cluster;
use crate::finding::{Finding, Id};
use crate::probe::paths::Path;
use crate::probe::{Evidence, Facts, listener_behind};

/// What VirtualBox, QEMU and Lima give every guest.
const NAT_ADDRESSES: [Ipv4Addr; 2] = [Ipv4Addr::new(10, 0, 2, 15), Ipv4Addr::new(192, 168, 5, 15)];

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut holders: BTreeMap<Ipv4Addr, usize> = BTreeMap::new();
    let mut choosers: BTreeMap<Option<Ipv4Addr>, usize> = BTreeMap::new();
    for (_, facts) in evidence.read(&cluster.hosts) {
        facts.network.v4().for_each(|(address, _)| *holders.entry(address).or_default() += 1);
        *choosers.entry(facts.address).or_default() += 1;
    }
    let (mut findings, cut_off) = (Vec::new(), cut_off(evidence));
    for (index, host) in cluster.hosts.iter().enumerate() {
        let Some(facts) = evidence.facts(&host.name) else { continue };
        let error = |message: String| {
            let location = cluster.origins.of(&format!("hosts.{index}.address"));
            Finding::error(Id::NetAddress, message).seen(&host.name, offers(facts)).at(location)
        };
        let behind_nat = |source: &Ipv4Addr| holders.get(source) > Some(&1) || NAT_ADDRESSES.contains(source);
        let nat = facts.network.default_source().filter(behind_nat);
        let why = if nat.is_some() && nat == facts.address { ": the default route is on a NAT interface" } else { "" };
        findings.push(match facts.address {
            None => error("No IPv4 address could be chosen for the cluster".to_owned()),
            Some(address) if facts.network.find(address.into()).is_none() => {
                let whose = if host.address.is_some() { "inventory's" } else { "recorded" };
                error(format!("The {whose} address {address} is on none of the host's interfaces"))
            }
            Some(address) if choosers[&facts.address] > 1 => {
                error(format!("Several hosts would use the address {address}{why}"))
            }
            Some(address) if cut_off.contains(host.name.as_str()) => {
                let lines =
                    evidence.paths.iter().filter(|path| path.to.as_ref() == Some(&host.name)).map(phrasing::line);
                error(format!("The address {address} does not reach {} from the other hosts{why}", host.name))
                    .evidence(lines)
            }
            Some(address) if nat.is_some_and(|nat| nat != address) => {
                let message =
                    "The default route is on a NAT interface, so every component is pinned to another address";
                Finding::info(Id::NetAddress, message).seen(&host.name, format!("uses {address}; {}", offers(facts)))
            }
            Some(_) => continue,
        });
    }
    findings
}

fn offers(facts: &Facts) -> String {
    let default = facts.network.default_source();
    let offer = |(address, interface)| {
        format!("{address} on {interface}{}", if Some(address) == default { " (default route)" } else { "" })
    };
    let all = listed(facts.network.v4().map(offer));
    format!("has {}", if all.is_empty() { "no IPv4 address" } else { &all })
}

/// The hosts whose address, rather than some port, is what fails: another machine answers there, or nothing does
/// while the host has a likelier address.
pub(super) fn cut_off(evidence: &Evidence) -> BTreeSet<&str> {
    let mut inbound: BTreeMap<&str, Vec<&Path>> = BTreeMap::new();
    for path in evidence.paths.iter().filter(|path| path.listening) {
        path.to.iter().for_each(|to| inbound.entry(to).or_default().push(path));
    }
    let is_cut_off = |host: &str, paths: &[&Path]| {
        let impostor = |path: &&Path| listener_behind(&path.reach).is_some_and(|answered| answered != host);
        let has_another = evidence.facts(host).is_some_and(|facts| {
            let outside_own_network = paths.iter().filter_map(|path| evidence.facts(&path.from)?.address).all(|from| {
                let own = facts.address.and_then(|address| facts.network.find(address.into()));
                own.is_some_and(|own| !own.net.contains(&std::net::IpAddr::V4(from)))
            });
            !facts.is_managed() && facts.network.v4().count() > 1 && outside_own_network
        });
        paths.iter().any(impostor) || (has_another && paths.iter().all(|path| !path.reach.connected()))
    };
    inbound.into_iter().filter(|(host, paths)| is_cut_off(host, paths)).map(|(host, _)| host).collect()
}
