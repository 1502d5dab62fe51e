//! A host's own services that would break the cluster, and that the install cannot work around.

use std::ops::Range;

use super::phrasing::Seen;
use crate::cluster::Cluster;
use crate::finding::{Finding, Id, Severity};
use crate::probe::{Evidence, Facts};

/// nm-cloud-setup puts a default route into one of these for each interface.
const CLOUD_TABLES: Range<u32> = 30400..30500;

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(&cluster.hosts) {
        // A running host must not be kept from its repairs, renewals and restores.
        let is_installed = facts.has_own_unit("kubelet") || facts.has_own_unit("etcd");
        let severity = if is_installed { Severity::Warning } else { Severity::Error };
        let mut add = |id: Id, seen: &str| {
            findings.push(Finding::new(severity, id.clone(), id.title()).seen(&host.name, seen));
        };
        let runs_our_programs = host.is_node() || cluster.is_etcd_member(host);
        if runs_our_programs && facts.machine.single_file_fapolicyd && facts.active_units.contains("fapolicyd") {
            add(Id::HostFapolicyd, "fapolicyd enforces /etc/fapolicyd/fapolicyd.rules");
        }
        if let Some(rule) = cloud_rule(facts).filter(|_| host.is_node()) {
            add(Id::NetCloudRoutes, &format!("`ip rule` has \"{rule}\""));
        }
    }
    findings
}

/// A rule that hides the routes to pods. Newer versions look in the main table first, and are harmless.
fn cloud_rule(facts: &Facts) -> Option<&String> {
    let table = |rule: &str| rule.split_once(" lookup ")?.1.split(' ').next()?.parse::<u32>().ok();
    let mut earlier = facts.network.rules.iter().take_while(|rule| !rule.contains("from all lookup main"));
    earlier.find(|rule| table(rule).is_some_and(|table| CLOUD_TABLES.contains(&table)))
}
