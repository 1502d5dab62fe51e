//! Whether everything that the install needs can be had.

use super::phrasing::listed;
use crate::cluster::Cluster;
use crate::finding::{Finding, Id};
use crate::probe::Evidence;

pub(super) fn check(_: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let packages = evidence.hosts.iter().filter_map(|(host, probed)| {
        let message = format!("The package manager cannot get {}", listed(&probed.missing_packages));
        let complaints = probed.package_complaints.as_ref()?;
        let finding = Finding::error(Id::ArtifactUnavailable, message).on([host]).evidence(complaints);
        Some(finding.fix("Check the host's repositories and the inventory's `proxy`, or install the packages by hand."))
    });
    evidence.unavailable.iter().cloned().chain(packages).collect()
}
