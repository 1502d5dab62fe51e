//! Whether a host's operating system can run the cluster.

use super::phrasing::{Seen, listed};
use crate::cluster::{Cluster, Host, NetworkProvider, paths};
use crate::finding::{Finding, Id};
use crate::probe::{Evidence, Facts, OsFamily};

const OLDEST: &[(&str, u32)] =
    &[("debian", 11), ("ubuntu", 22), ("rhel", 8), ("centos", 8), ("rocky", 8), ("almalinux", 8), ("ol", 8)];

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let titled = |id: Id| Finding::error(id.clone(), id.title());
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(&cluster.hosts) {
        let mut add = |finding: Finding, seen: String| findings.push(finding.seen(&host.name, seen));
        let machine = &facts.machine;
        if let Some(reason) = unsupported(facts) {
            let fix = "Use Debian 11, Ubuntu 22.04 or Red Hat Enterprise Linux 8 or later, on amd64 or arm64.";
            add(titled(Id::HostOs).fix(fix), reason);
        }
        for disk in machine.disks.iter().filter(|disk| disk.noexec && runs_programs(cluster, host, &disk.directory)) {
            add(titled(Id::HostNoexec), format!("{} is on {}, mounted noexec", disk.directory, disk.mount));
        }
        if !host.is_node() {
            continue;
        }
        let needed = |feature: &&String| *feature != "vxlan" || cluster.network.provider == NetworkProvider::Vxlan;
        let is_not_installed_later = |feature: &&String| facts.package_with(feature).is_none();
        let missing = listed(machine.missing_kernel_features.iter().filter(needed).filter(is_not_installed_later));
        if !missing.is_empty() {
            add(titled(Id::HostKernel), format!("Linux {} has no {missing}", machine.kernel));
        }
        let is_on = |name: &str| machine.cgroup_controllers.iter().any(|on| on == name);
        let off = listed(["cpu", "cpuset", "memory", "pids"].into_iter().filter(|name| !is_on(name)));
        if !off.is_empty() {
            let message = "Cgroup controllers that the kubelet needs are off";
            add(Finding::error(Id::HostCgroups, message), format!("no {off}"));
        }
        let version = &cluster.kubernetes.version;
        let allowed = cluster.kubelet_for(host).get("failCgroupV1").is_some_and(|fail| fail == false);
        if !facts.cgroup_v2 && !allowed && !cluster.release().runs_on_cgroup_v1 {
            let message = format!("The kubelet of Kubernetes {version} refuses cgroup v1");
            add(Finding::error(Id::HostCgroups, message), "cgroup v1".to_owned());
        }
    }
    findings
}

fn unsupported(facts: &Facts) -> Option<String> {
    let machine = &facts.machine;
    let oldest = OLDEST.iter().find(|(id, _)| *id == facts.os_id).map(|(_, oldest)| oldest);
    let too_old = numbers(&machine.os_version).first().zip(oldest).is_some_and(|(major, oldest)| major < oldest);
    match () {
        () if facts.arch.is_none() => Some(format!("its processor is {}", machine.processor)),
        () if !machine.systemd => Some("systemd is not running".to_owned()),
        () if facts.os_family == OsFamily::Other || too_old => Some(format!("it runs \"{}\"", machine.os_name)),
        () => None,
    }
}

fn runs_programs(cluster: &Cluster, host: &Host, directory: &str) -> bool {
    match directory {
        paths::BIN_DIR => host.is_node() || cluster.is_etcd_member(host),
        paths::CNI_BIN_DIR | "/var/lib/containerd" => host.is_node(),
        _ => false,
    }
}

/// `5.14.0-70.el9` gives 5, 14 and 0.
pub(super) fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect()
}
