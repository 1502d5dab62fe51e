//! Memory, swap and disk space.

use super::{Entry, Family, Seen, listed, unchecked};
use crate::cluster::{Cluster, Host, Role, paths};
use crate::finding::{Finding, Severity};
use crate::probe::facts::Disk;
use crate::probe::{Evidence, Facts};

pub(super) const FAMILY: Family = Family { entries: &[MEMORY, DISK, SWAP], check };

const MEMORY: Entry = Entry {
    id: "host.memory",
    title: "A host has too little memory",
    explanation: "A master needs 1,700 MiB, and any other node or etcd member 900 MiB.",
    fix: "Give the host more memory.",
};

const DISK: Entry = Entry {
    id: "host.disk",
    title: "A disk is too full",
    explanation: "The install needs 1 GiB for binaries, 2 GiB for images and 2 GiB for etcd, added up where they share \
        a file system. Beyond that, the kubelet evicts pods below 10% free space (15% for images) or 5% free \
        inodes, or the limits in `kubernetes.kubelet.evictionHard`. On an installed host these are warnings.",
    fix: "Free some space, or enlarge the file system.",
};

const SWAP: Entry = Entry {
    id: "host.swap",
    title: "Swap is on, now or at the next boot",
    explanation: "The kubelet does not start with swap. The install turns it off, now and at boot, so this is \
        information, unless what is swapped out would not fit in memory. `kubernetes.kubelet.failSwapOn = false` leaves \
        it on.",
    fix: "Free enough memory for `swapoff -a` to work.",
};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(&cluster.hosts) {
        let is_member = cluster.is_etcd_member(host);
        if !host.is_node() && !is_member {
            continue;
        }
        let (kind, least) = if host.has(Role::Master) { ("A master", 1700) } else { ("A node or etcd member", 900) };
        if facts.machine.memory < least * MIB {
            let finding = Finding::error(MEMORY.id, format!("{kind} needs {least} MiB of memory"));
            findings.push(finding.seen(&host.name, format!("has {} MiB", facts.machine.memory / MIB)).fix(MEMORY.fix));
        }
        if cluster.kubelet_for(host).get("failSwapOn").is_none_or(|fail| fail != false) {
            findings.extend(swap(host, facts));
        }
        if facts.machine.disks.is_empty() {
            findings.push(unchecked(DISK.id, &host.name, "`df` did not answer"));
        }
        let needs = |disk: &Disk| match disk.folder.as_str() {
            paths::BIN_DIR => GIB,
            "/var/lib/containerd" if host.is_node() => 2 * GIB,
            paths::ETCD_DATA_DIR if is_member => 2 * GIB,
            _ => 0,
        };
        for disk in &facts.machine.disks {
            let needed = facts.machine.disks.iter().filter(|other| other.mount == disk.mount).map(needs).sum();
            let severity = if facts.is_managed() { Severity::Warning } else { Severity::Error };
            let shortages = shortages(cluster, host, disk, if facts.is_managed() { GIB.min(needed) } else { needed });
            findings.extend(
                shortages
                    .into_iter()
                    .map(|line| Finding::new(severity, DISK.id, DISK.title).seen(&host.name, line).fix(DISK.fix)),
            );
        }
    }
    findings
}

fn swap(host: &Host, facts: &Facts) -> Option<Finding> {
    let machine = &facts.machine;
    let now = machine.swap_now.iter().map(|device| format!("{device} is in use"));
    let signs = listed(now.chain(machine.swap_at_boot.iter().map(|device| format!("{device} is in /etc/fstab"))));
    let finding = match machine.swap_used > machine.memory_available {
        true => Finding::error(SWAP.id, "Swap cannot be turned off: more is swapped out than memory has room for")
            .fix(SWAP.fix),
        false => Finding::info(SWAP.id, "Swap is on, now or at boot; the install turns it off"),
    };
    (host.is_node() && !signs.is_empty()).then(|| finding.seen(&host.name, signs))
}

fn shortages(cluster: &Cluster, host: &Host, disk: &Disk, needed: u64) -> Vec<String> {
    let gib = |bytes: u64| format!("{:.1} GiB", bytes as f64 / GIB as f64);
    let mut lines = Vec::from_iter(
        (disk.free < needed).then(|| format!("{} has {} free and needs {}", disk.mount, gib(disk.free), gib(needed))),
    );
    let (signal, percent) = match disk.folder.as_str() {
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
        lines.push(format!(
            "{} has {} free of {}, and the kubelet evicts below {space}",
            disk.mount,
            gib(disk.free),
            gib(disk.size)
        ));
    }
    if disk.inodes > 0 && (disk.free_inodes as f64) < amount(inodes, disk.inodes) {
        lines.push(format!(
            "{} has {} free inodes of {}, and the kubelet evicts below {inodes}",
            disk.mount, disk.free_inodes, disk.inodes
        ));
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
