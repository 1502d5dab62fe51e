//! What the cluster will ask of a node, and `verify` would only find missing after the install.

use super::host_names::is_deaf;
use super::phrasing::{Seen, listed};
use crate::cluster::{Cluster, Host};
use crate::finding::{Finding, Id, Severity};
use crate::probe::{Evidence, Facts};

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(cluster.nodes()) {
        // A running node must not be kept from its repairs, renewals and restores.
        let severity = if facts.has_own_unit("kubelet") { Severity::Warning } else { Severity::Error };
        let finding = |id: Id| Finding::new(severity, id.clone(), id.title());
        for contrary in &facts.machine.contrary_sysctls {
            let line = format!("{}:{} sets {} to 0", contrary.file, contrary.line, contrary.key);
            findings.push(finding(Id::HostSysctl).seen(&host.name, line));
        }
        if facts.machine.lacks_nfs_client && cluster.mounts_nfs(host) {
            let seen = format!("Linux {} has no NFS client", facts.machine.kernel);
            findings.push(finding(Id::StorageNoNfsClient).seen(&host.name, seen).at(cluster.origins.of("nfs.volumes")));
        }
        findings.extend(outside_names(cluster, evidence, host, facts).map(|found| Finding { severity, ..found }));
    }
    findings
}

/// It has the proof's id, so that a site without DNS skips both at once.
fn outside_names(cluster: &Cluster, evidence: &Evidence, host: &Host, facts: &Facts) -> Option<Finding> {
    let (names, servers) = (&evidence.hosts.get(&host.name)?.names, facts.pod_resolver.upstream());
    let failures = servers.iter().map(|server| Some(format!("{server}: {}", names.failure_of(*server)?)));
    let failures = failures.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
    let fix = format!(
        "Put a working name server in {}. If the site has no DNS, add \"verify.outside-dns\" to `checks.skip`.",
        facts.pod_resolv_conf
    );
    let finding = Finding::error(Id::VerifyOutsideDns, "Pods would resolve no name outside the cluster").fix(fix);
    (!is_deaf(cluster, evidence, host)).then(|| finding.seen(&host.name, listed(failures)))
}
