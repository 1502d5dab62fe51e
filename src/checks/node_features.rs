//! What the cluster will ask of a node, and `verify` would only find missing after the install.

use super::host_names::is_deaf;
use super::{Entry, Family, Seen, listed};
use crate::cluster::{Cluster, Host};
use crate::finding::{Finding, Severity};
use crate::probe::{Evidence, Facts};

pub(super) const FAMILY: Family = Family { entries: &[SYSCTL, NFS_CLIENT], check };

const SYSCTL: Entry = Entry {
    id: "host.sysctl",
    title: "A sysctl file turns off what the pod network needs",
    explanation: "Nodes must forward IPv4 and pass bridged packets to the firewall. The installer's \
        /etc/sysctl.d/zz-installer.conf overrides earlier files, but one whose name sorts after it, or ufw's, turns \
        them off again at each `sysctl --system`. On a node that has joined already it is a warning.",
    fix: "Remove that line, or rename the file so that it sorts before zz-installer.conf.",
};

const NFS_CLIENT: Entry = Entry {
    id: "storage.no-nfs-client",
    title: "Nodes cannot mount NFS volumes",
    explanation: "The inventory has `nfs.volumes`, and the kernel of a node that takes pods has no NFS client, built in \
        or as a module. On a node that has joined already it is a warning, and `verify` mounts nothing there.",
    fix: "Boot a kernel that has the nfs module (on Ubuntu, install linux-modules-extra), or remove `nfs.volumes`.",
};

fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(cluster.nodes()) {
        // A running node must not be kept from its repairs, renewals and restores.
        let severity = if facts.has_own_unit("kubelet") { Severity::Warning } else { Severity::Error };
        let finding = |entry: Entry| Finding::new(severity, entry.id, entry.title).fix(entry.fix);
        for contrary in &facts.machine.contrary_sysctls {
            let line = format!("{}:{} sets {} to 0", contrary.file, contrary.line, contrary.key);
            findings.push(finding(SYSCTL).seen(&host.name, line));
        }
        if facts.machine.lacks_nfs_client && cluster.mounts_nfs(host) {
            let seen = format!("Linux {} has no NFS client", facts.machine.kernel);
            findings.push(finding(NFS_CLIENT).seen(&host.name, seen).at(cluster.origins.of("nfs.volumes")));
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
        "Put a name server that works in {}. If the site has no DNS, add \"verify.outside-dns\" to `checks.skip`.",
        facts.pod_resolv_conf
    );
    let finding = Finding::error("verify.outside-dns", "Pods would resolve no name outside the cluster").fix(fix);
    (!is_deaf(cluster, evidence, host)).then(|| finding.seen(&host.name, listed(failures)))
}
