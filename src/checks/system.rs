//! Whether a host's operating system can run the cluster.

use super::{Entry, Family, Seen, listed};
use crate::cluster::{Cluster, Host, NetworkProvider, paths, versions};
use crate::finding::Finding;
use crate::probe::{Evidence, Facts, OsFamily};

pub(super) const FAMILY: Family = Family { entries: &[OS, KERNEL, CGROUPS, NOEXEC], check };

const OS: Entry = Entry {
    id: "host.os",
    title: "The operating system is not supported",
    explanation: "Hosts need systemd, an amd64 or arm64 processor, and Debian 11, Ubuntu 22.04 or Red Hat Enterprise \
        Linux 8 or later, or a relative of these.",
    fix: "Install a supported system on the host.",
};

const KERNEL: Entry = Entry {
    id: "host.kernel",
    title: "The kernel lacks something that nodes need",
    explanation: "Nodes need overlay, br_netfilter, nf_conntrack, nf_tables and, for the built-in pod network, vxlan. \
        Each may be built in or a module, which the install loads. kube-proxy's nftables mode needs Linux 5.13.",
    fix: "Install and boot the distribution's full kernel, with its extra modules.",
};

const CGROUPS: Entry = Entry {
    id: "host.cgroups",
    title: "The kubelet cannot use the host's cgroups",
    explanation: "The cpu, cpuset, memory and pids controllers must be enabled. From Kubernetes 1.35 the kubelet also \
        refuses cgroup v1.",
    fix: "Boot with `systemd.unified_cgroup_hierarchy=1`, and without `cgroup_disable=`.",
};

const NOEXEC: Entry = Entry {
    id: "host.noexec",
    title: "Programs cannot run where they will be installed",
    explanation: "/usr/local/bin, /opt/cni/bin or /var/lib/containerd is on a file system mounted with `noexec`.",
    fix: "Remount it with `exec` and correct /etc/fstab, or give that folder a mount of its own.",
};

const OLDEST: &[(&str, u32)] =
    &[("debian", 11), ("ubuntu", 22), ("rhel", 8), ("centos", 8), ("rocky", 8), ("almalinux", 8), ("ol", 8)];
const NFTABLES_KERNEL: [u32; 2] = [5, 13];

fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(&cluster.hosts) {
        let mut error = |entry: Entry, message: &str, seen: String, fix: &str| {
            findings.push(Finding::error(entry.id, message).seen(&host.name, seen).fix(fix));
        };
        if let Some(reason) = unsupported(facts) {
            error(
                OS,
                OS.title,
                reason,
                "Use Debian 11, Ubuntu 22.04 or Red Hat Enterprise Linux 8 or later, on amd64 or arm64.",
            );
        }
        for disk in facts.machine.disks.iter().filter(|disk| disk.noexec && runs_programs(cluster, host, &disk.folder))
        {
            error(NOEXEC, NOEXEC.title, format!("{} is on {}, mounted noexec", disk.folder, disk.mount), NOEXEC.fix);
        }
        if !host.is_node() {
            continue;
        }
        let machine = &facts.machine;
        let nftables = cluster.kubernetes.kube_proxy.get("mode").is_none_or(|mode| mode == "nftables");
        let needed = |feature: &&String| *feature != "vxlan" || cluster.network.provider == NetworkProvider::Vxlan;
        let missing = listed(machine.missing_kernel_features.iter().filter(needed));
        if !missing.is_empty() {
            error(KERNEL, KERNEL.title, format!("Linux {} has no {missing}", machine.kernel), KERNEL.fix);
        }
        if nftables && numbers(&machine.kernel).as_slice() < NFTABLES_KERNEL.as_slice() {
            let fix = "Boot a newer kernel, or set `kubernetes.kube_proxy.mode = \"iptables\"`.";
            error(KERNEL, "kube-proxy's nftables mode needs Linux 5.13", format!("Linux {}", machine.kernel), fix);
        }
        let off = listed(
            ["cpu", "cpuset", "memory", "pids"]
                .iter()
                .filter(|name| !machine.cgroup_controllers.iter().any(|on| on == *name)),
        );
        if !off.is_empty() {
            error(CGROUPS, "Cgroup controllers that the kubelet needs are off", format!("no {off}"), CGROUPS.fix);
        }
        let version = &cluster.kubernetes.version;
        let allowed = cluster.kubelet_for(host).get("failCgroupV1").is_some_and(|fail| fail == false);
        if !facts.cgroup_v2 && !allowed && versions::release(version).is_none_or(|release| !release.runs_on_cgroup_v1) {
            error(
                CGROUPS,
                &format!("The kubelet of Kubernetes {version} refuses cgroup v1"),
                "cgroup v1".to_owned(),
                CGROUPS.fix,
            );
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

fn runs_programs(cluster: &Cluster, host: &Host, folder: &str) -> bool {
    match folder {
        paths::BIN_DIR => host.is_node() || cluster.is_etcd_member(host),
        paths::CNI_BIN_DIR | "/var/lib/containerd" => host.is_node(),
        _ => false,
    }
}

/// `5.14.0-70.el9` gives 5, 14 and 0.
fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect()
}
