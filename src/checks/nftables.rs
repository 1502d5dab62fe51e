//! Whether a node is new enough for kube-proxy's nftables mode. The installer's own rules need less.

use super::phrasing::Seen;
use super::system::numbers;
use crate::cluster::Cluster;
use crate::finding::{Finding, Id};
use crate::probe::Evidence;

/// kube-proxy goes by these numbers alone, so a vendor's backports do not help.
const OLDEST_KERNEL: &[u32] = &[5, 13];
const OLDEST_NFT: &[u32] = &[1, 0, 1];

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    if cluster.kubernetes.kube_proxy.get("mode").is_some_and(|mode| mode != "nftables") {
        return findings;
    }
    for (host, facts) in evidence.read(cluster.nodes()) {
        let machine = &facts.machine;
        if numbers(&machine.kernel).as_slice() < OLDEST_KERNEL {
            let fix = "Set `kubernetes.kube_proxy.mode = \"iptables\"` in the inventory, or boot a newer kernel.";
            let finding = Finding::error(Id::HostKernel, "kube-proxy's nftables mode needs Linux 5.13").fix(fix);
            findings.push(finding.seen(&host.name, format!("Linux {}", machine.kernel)));
        }
        let installed = machine.nft.as_ref().map(|version| (version, "is installed"));
        let offered = || Some((evidence.hosts.get(&host.name)?.offered_nft.as_ref()?, "would be installed"));
        let nft = installed.or_else(offered);
        if let Some((version, state)) = nft.filter(|(version, _)| numbers(version).as_slice() < OLDEST_NFT) {
            let finding = Finding::error(Id::HostNftables, "kube-proxy's nftables mode needs nft 1.0.1");
            findings.push(finding.seen(&host.name, format!("nftables {version} {state}")));
        }
    }
    findings
}
