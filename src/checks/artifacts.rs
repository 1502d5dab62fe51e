//! Whether everything that the install needs can be had.

use super::{Entry, Family, listed};
use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::probe::Evidence;

pub(super) const FAMILY: Family = Family { entries: &[UNAVAILABLE], check };

const UNAVAILABLE: Entry = Entry {
    id: "artifact.unavailable",
    title: "A binary, image or OS package cannot be had",
    explanation: "Binaries and images are fetched and verified on this machine during preflight. A host that lacks an \
        OS package downloads it into a temporary folder, without touching its own package lists.",
    fix: "Check the bundle, the mirror or this machine's way to the internet. For a package, check the host's \
        repositories and `proxy`, or install it by hand.",
};

fn check(_: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let packages = evidence.hosts.iter().filter_map(|(host, probed)| {
        let finding = Finding::error(
            UNAVAILABLE.id,
            format!("The package manager cannot get {}", listed(&probed.missing_packages)),
        );
        let finding = finding.on([host]).evidence(probed.package_complaints.as_ref()?);
        Some(finding.fix("Check the host's repositories and the inventory's `proxy`, or install the packages by hand."))
    });
    evidence.unavailable.iter().cloned().chain(packages).collect()
}
