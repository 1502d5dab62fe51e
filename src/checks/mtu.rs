//! Whether full-sized packets get from host to host.

use super::phrasing::Seen;
use super::ports::blame;
use crate::cluster::{Cluster, NetworkProvider, VXLAN_OVERHEAD};
use crate::finding::{Finding, Id};
use crate::installed::commonest;
use crate::probe::Evidence;
use crate::probe::paths::Path;

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::from_iter(black_hole(evidence));
    let nodes = evidence.read(cluster.nodes());
    let mtus: Vec<u32> = nodes.iter().map(|(_, facts)| facts.mtu).collect();
    let (Some(usual), Some(&least)) = (commonest(&mtus), mtus.iter().min()) else { return findings };
    let room = least.saturating_sub(VXLAN_OVERHEAD);
    let tunnelled = cluster.network.provider == NetworkProvider::Vxlan;
    for (host, facts) in &nodes {
        let finding = match cluster.network.mtu.filter(|_| tunnelled) {
            Some(set) if set + VXLAN_OVERHEAD > facts.mtu => {
                let message = format!("`network.mtu` is {set}, but the nodes' interfaces leave room for {room}");
                let fix = "Lower `network.mtu`, or leave it out.";
                Finding::error(Id::NetMtu, message).fix(fix).at(cluster.origins.of("network.mtu"))
            }
            set if facts.mtu != usual => {
                let effect =
                    if tunnelled && set.is_none() { format!(", so every pod's will be {room}") } else { String::new() };
                Finding::warning(Id::NetMtu, format!("Some nodes' MTU is not the others' {usual}{effect}"))
            }
            _ => continue,
        };
        findings.push(finding.seen(&host.name, format!("MTU {}", facts.mtu)));
    }
    findings
}

fn black_hole(evidence: &Evidence) -> Option<Finding> {
    let lossy = evidence.paths.iter().filter_map(|path| Some((path, path.to.as_deref()?, path.largest_packet?)));
    let lossy: Vec<(&Path, &str, u32)> = lossy.collect();
    let largest = lossy.iter().map(|(.., largest)| *largest).min()?;
    let line = |(path, to, largest): &(&Path, &str, u32)| {
        format!("{} -> {to}: {} bytes are lost, {largest} arrive", path.from, path.packet())
    };
    let message = format!("Packets as large as the interfaces allow are lost; {largest} bytes get through");
    let fix = format!("Raise the MTU of the switch, bridge or tunnel between them, or lower the hosts' to {largest}.");
    let hosts = blame(lossy.iter().map(|(path, to, _)| (path.from.as_str(), *to)));
    Some(Finding::error(Id::NetMtu, message).on(hosts).evidence(lossy.iter().map(line)).fix(fix))
}
