//! Memory, swap and disk space.

use super::phrasing::{Seen, listed, unchecked};
use crate::cluster::{Cluster, Host, Role, paths};
use crate::finding::{Finding, Id, Severity};
use crate::probe::facts::Disk;
use crate::probe::{Evidence, Facts};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(&cluster.hosts) {
        let is_member = cluster.is_etcd_member(host);
        if !host.is_node() && !is_member {
            continue;
        }
        let (kind, least) = if host.has(Role::Master) { ("A master", 1700) } else { ("A node or etcd member", 900) };
        if facts.machine.memory < least * MIB {
            let finding = Finding::error(Id::HostMemory, format!("{kind} needs {least} MiB of memory"));
            findings.push(finding.seen(&host.name, format!("has {} MiB", facts.machine.memory / MIB)));
        }
        if cluster.kubelet_for(host).get("failSwapOn").is_none_or(|fail| fail != false) {
            findings.extend(swap(host, facts));
        }
        if facts.machine.disks.is_empty() {
            findings.push(unchecked(Id::HostDisk, &host.name, "`df` did not answer"));
        }
        let needs = |disk: &Disk| match disk.directory.as_str() {
            paths::BIN_DIR => GIB,
            "/var/lib/containerd" if host.is_node() => 2 * GIB,
            paths::ETCD_DATA_DIR if is_member => 2 * GIB,
            _ => 0,
        };
        for disk in &facts.machine.disks {
            let needed = facts.machine.disks.iter().filter(|other| other.mount == disk.mount).map(needs).sum();
            let severity = if facts.is_managed() { Severity::Warning } else { Severity::Error };
            let shortages = shortages(cluster, host, disk, if facts.is_managed() { GIB.min(needed) } else { needed });
            let finding = Finding::new(severity, Id::HostDisk, Id::HostDisk.title());
            findings.extend(shortages.into_iter().map(|line| finding.clone().seen(&host.name, line)));
        }
    }
    findings
}

fn swap(host: &Host, facts: &Facts) -> Option<Finding> {
    let machine = &facts.machine;
    let now = machine.swap_now.iter().map(|device| format!("{device} is in use"));
    let signs = listed(now.chain(machine.swap_at_boot.iter().map(|device| format!("{device} is in /etc/fstab"))));
    let finding = match machine.swap_used > machine.memory_available {
        true => Finding::error(Id::HostSwap, "Swap cannot be turned off: more is swapped out than memory has room for"),
        false => Finding::info(Id::HostSwap, "Swap is on, now or at boot; the install turns it off"),
    };
    (host.is_node() && !signs.is_empty()).then(|| finding.seen(&host.name, signs))
}

fn shortages(cluster: &Cluster, host: &Host, disk: &Disk, needed: u64) -> Vec<String> {
    let gib = |bytes: u64| format!("{:.1} GiB", bytes as f64 / GIB as f64);
    let (mount, free) = (&disk.mount, gib(disk.free));
    let mut lines =
        Vec::from_iter((disk.free < needed).then(|| format!("{mount} has {free} free and needs {}", gib(needed))));
    let (signal, percent) = match disk.directory.as_str() {
        "/var/lib/kubelet" if host.is_node() => ("nodefs", "10%"),
        "/var/lib/containerd" if host.is_node() => ("imagefs", "15%"),
        _ => return lines,
    };
    // A kubelet that is given any limit of its own takes none of its defaults, unless it is told to merge them.
    let kubelet = cluster.kubelet_for(host);
    let merges = kubelet.get("mergeDefaultEvictionSettings").is_some_and(|merge| merge == true);
    let limit = |name: &str, default: &'static str| match kubelet.get("evictionHard") {
        Some(limits) => limits[format!("{signal}.{name}")].as_str().unwrap_or(if merges { default } else { "0" }),
        None => default,
    };
    let (space, inodes) = (limit("available", percent), limit("inodesFree", "5%"));
    if (disk.free as f64) < amount(space, disk.size) {
        lines.push(format!("{mount} has {free} free of {}, and the kubelet evicts below {space}", gib(disk.size)));
    }
    if disk.inodes > 0 && (disk.free_inodes as f64) < amount(inodes, disk.inodes) {
        let (free, all) = (disk.free_inodes, disk.inodes);
        lines.push(format!("{mount} has {free} free inodes of {all}, and the kubelet evicts below {inodes}"));
    }
    lines
}

/// A percentage of `total`, or a Kubernetes quantity.
fn amount(limit: &str, total: u64) -> f64 {
    let units = [
        ("%", total as f64 / 100.0),
        ("Ki", 1024.0),
        ("Mi", MIB as f64),
        ("Gi", GIB as f64),
        ("k", 1e3),
        ("M", 1e6),
        ("G", 1e9),
        ("", 1.0),
    ];
    let amount = units.iter().find_map(|(unit, size)| Some(limit.strip_suffix(unit)?.parse::<f64>().ok()? * size));
    // 100% switches a limit off.
    amount.filter(|_| limit != "100%").unwrap_or(0.0)
}
