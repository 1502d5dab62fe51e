//! What goes from a host when it is reset or gives up a role, in order. Whatever shows the next run that there is
//! work left goes last, so that a removal which is cut short is finished.

use wildmatch::WildMatch;

use crate::cluster::paths::{
    BACKUPS_TRIED, ETCD_DATA_DIR, ETCD_RECORD, LAST_BACKUP, RECORD, RUN_DIR, SNAPSHOT_DIR, STATE_DIR,
};
use crate::host::{Ledger, Removal, last_working_list, stamp_of};

const UNITS: &str = "/etc/systemd/system";
const PKI: &str = "/etc/kubernetes/pki";
const KUBELET_DIRECTORIES: [&str; 5] =
    ["/var/lib/kubelet", "/var/log/pods", "/var/log/containers", "/var/lib/cni", "/run/cni"];
const CONTAINERD_DIRECTORIES: [&str; 3] = ["/run/containerd", "/var/lib/containerd", "/opt/containerd"];
const AUDIT_LOGS: &str = "/var/log/kubernetes";
/// The daemons make these at their start, unseen by the ledger.
const MADE_AT_START: [(&str, &str); 6] = [
    ("containerd", "/etc/cni/net.d"),
    ("containerd", "/etc/cni"),
    ("kubelet", "/usr/libexec/kubernetes/kubelet-plugins/volume/exec"),
    ("kubelet", "/usr/libexec/kubernetes/kubelet-plugins/volume"),
    ("kubelet", "/usr/libexec/kubernetes/kubelet-plugins"),
    ("kubelet", "/usr/libexec/kubernetes"),
];

fn has_unit_file(ledger: &Ledger, unit: &str) -> bool {
    ledger.files.contains(&format!("{UNITS}/{unit}.service"))
}

fn ran(ledger: &Ledger, unit: &str) -> bool {
    ledger.services.contains(unit) || has_unit_file(ledger, unit)
}

/// Whether the unit came with a package that the site had installed. It gets its configuration back, and keeps running.
fn is_the_sites(ledger: &Ledger, unit: &str) -> bool {
    match unit {
        "haproxy" | "keepalived" | "nfs-ganesha" => !ledger.packages.contains(unit),
        "nfs-server" => !["nfs-kernel-server", "nfs-utils"].iter().any(|package| ledger.packages.contains(*package)),
        _ => !unit.ends_with(".timer") && !has_unit_file(ledger, unit),
    }
}

fn directories(paths: &[&str]) -> Vec<Removal> {
    paths.iter().map(|path| Removal::Directory((*path).to_owned())).collect()
}

fn network_and_pods(ledger: &Ledger) -> Vec<Removal> {
    let devices: &[&str] = if ran(ledger, "pod-network") { &["cni0", "vxlan0"] } else { &[] };
    let tables = ["ip installer", "ip kube-proxy", "ip6 kube-proxy"].map(Removal::NftTable);
    [vec![Removal::PodNetworking(devices)], tables.into(), directories(&KUBELET_DIRECTORIES)].concat()
}

pub fn everything(ledger: &Ledger) -> Vec<Removal> {
    if !ledger.has_record {
        return Vec::new();
    }
    let if_ran = |unit, removals: Vec<Removal>| if ran(ledger, unit) { removals } else { Vec::new() };
    let (sites, mut ours): (Vec<_>, Vec<_>) =
        ledger.services.iter().cloned().partition(|unit| is_the_sites(ledger, unit));
    let written =
        ledger.files.iter().filter_map(|path| path.strip_prefix(UNITS)?.strip_prefix('/')?.strip_suffix(".service"));
    ours.extend(written.filter(|unit| !ledger.services.contains(*unit) && !unit.contains('/')).map(str::to_owned));
    let made = MADE_AT_START.iter().filter(|(unit, _)| ran(ledger, unit)).map(|(_, path)| *path);
    let emptied = ledger.directories.iter().rev().map(String::as_str).chain(made).chain(["/etc/installer"]);
    [
        if_ran("kubelet", vec![Removal::Units(vec!["kubelet".to_owned()])]),
        if_ran("containerd", vec![Removal::Containers]),
        Vec::from_iter((!ours.is_empty()).then_some(Removal::Units(ours))),
        if_ran("port-filter", vec![Removal::NftTable("ip installer_ports")]),
        if_ran("kubelet", network_and_pods(ledger)),
        if_ran("containerd", directories(&CONTAINERD_DIRECTORIES)),
        if_ran("etcd", directories(&[ETCD_DATA_DIR, SNAPSHOT_DIR])),
        if_ran("kube-apiserver", directories(&[AUDIT_LOGS])),
        Vec::from_iter(ledger.kube_directory.clone().map(Removal::RootKubeconfig)),
        Vec::from_iter((!ledger.undo.is_empty()).then(|| Removal::Undo(ledger.undo.clone()))),
        ledger.files.iter().filter(|path| *path != RECORD).cloned().map(Removal::File).collect(),
        Vec::from_iter(
            (!ledger.packages.is_empty()).then(|| Removal::Packages(ledger.packages.iter().cloned().collect())),
        ),
        Vec::from_iter(
            ledger.packages.contains("haproxy").then_some(Removal::DirectoryOf("haproxy", "/var/lib/haproxy")),
        ),
        vec![
            Removal::Reload(sites),
            Removal::Paths(vec![
                STATE_DIR.into(),
                format!("{RUN_DIR}/digests"),
                format!("{RUN_DIR}/pod-network.rules"),
            ]),
            Removal::Record,
            Removal::EmptyDirectories(emptied.map(str::to_owned).collect()),
        ],
    ]
    .concat()
}

fn stop(units: &[&str]) -> Vec<Removal> {
    units.iter().map(|unit| Removal::Unit((*unit).to_owned())).collect()
}

fn forget(units: &[&str]) -> Vec<Removal> {
    let notes = |unit: &&str| [stamp_of(unit), last_working_list(unit), format!("{STATE_DIR}/last-working/{unit}")];
    vec![Removal::Paths(units.iter().flat_map(notes).collect())]
}

/// The ledger's files in a directory whose names match any of the patterns, which spaces part.
fn take_back(ledger: &Ledger, directory: &str, patterns: &str) -> Vec<Removal> {
    let patterns: Vec<WildMatch> =
        patterns.split(' ').map(|name| WildMatch::new(&format!("{directory}/{name}"))).collect();
    let files = ledger.files.iter().filter(|path| patterns.iter().any(|pattern| pattern.matches(path)));
    files.flat_map(|path| [Removal::File(path.clone()), Removal::Entry(path.clone())]).collect()
}

fn etcd_record(ledger: &Ledger, stays: bool) -> Vec<Removal> {
    if stays { Vec::new() } else { take_back(ledger, "", &ETCD_RECORD[1..]) }
}

pub fn node(ledger: &Ledger) -> Vec<Removal> {
    let services = ["kubelet", "kube-proxy", "pod-network-guard", "pod-network", "containerd"];
    [
        vec![Removal::Containers],
        stop(&services),
        network_and_pods(ledger),
        directories(&CONTAINERD_DIRECTORIES),
        take_back(ledger, "/etc/kubernetes", "kubelet* kube-proxy* pki/kubelet* pki/kube-proxy*"),
        take_back(ledger, "/etc", "cni/net.d/* containerd/* installer/pod-network*"),
        take_back(ledger, "/opt/cni/bin", "*"),
        take_back(ledger, "/usr/local/bin", "kubelet kube-proxy containerd* ctr runc"),
        take_back(ledger, UNITS, "kube-proxy.service pod-network*.service containerd.service"),
        vec![Removal::Paths(vec![format!("{RUN_DIR}/pod-network.rules")])],
        forget(&services),
        take_back(ledger, UNITS, "kubelet.service"),
    ]
    .concat()
}

pub fn master(ledger: &Ledger, is_etcd_member: bool) -> Vec<Removal> {
    let services = ["kube-controller-manager", "kube-scheduler", "kube-apiserver"];
    let settings =
        "admin.conf controller-manager.conf scheduler.conf audit-* authentication.json admission-config.yaml";
    [
        stop(&services),
        Vec::from_iter(ledger.kube_directory.clone().map(Removal::RootKubeconfig)),
        forget(&services),
        vec![Removal::Paths(vec![format!("{STATE_DIR}/accepted-losses.json")]), Removal::DirectoryAtReset(AUDIT_LOGS)],
        take_back(
            ledger,
            PKI,
            "apiserver* front-proxy* controller-manager* scheduler* admin* public* sa.* encryption* signing-ca.pem keyring.json",
        ),
        take_back(ledger, PKI, "etcd/ca.key"),
        take_back(ledger, "/etc/kubernetes", settings),
        take_back(ledger, "/usr/local/bin", "kube-apiserver kube-controller-manager kube-scheduler kubectl helm"),
        take_back(ledger, UNITS, "kube-apiserver.service kube-controller-manager.service kube-scheduler.service"),
        etcd_record(ledger, is_etcd_member),
        take_back(ledger, PKI, "ca.key"),
    ]
    .concat()
}

pub fn backups(ledger: &Ledger) -> Vec<Removal> {
    let timer = ["installer-backup.timer"];
    [
        stop(&timer),
        forget(&timer),
        vec![Removal::Paths(vec![LAST_BACKUP.into(), BACKUPS_TRIED.into()])],
        take_back(ledger, "/etc/installer", "backup*"),
        take_back(ledger, UNITS, "installer-backup.timer"),
        take_back(ledger, UNITS, "installer-backup.service"),
    ]
    .concat()
}

/// Its snapshots stay until `reset`: the new members have none yet.
pub fn etcd_member(ledger: &Ledger, data: &str, is_master: bool) -> Vec<Removal> {
    let units = ["etcd-guard", "etcd-snapshot.timer", "etcd"];
    [
        stop(&units),
        directories(&[data]),
        forget(&units),
        vec![Removal::DirectoryAtReset(SNAPSHOT_DIR)],
        take_back(ledger, PKI, "etcd/server.* etcd/peer.* etcd/healthcheck-client.*"),
        take_back(ledger, "", "etc/etcd/* usr/local/bin/etcd*"),
        take_back(ledger, UNITS, "etcd-* etcd.service.d/*"),
        etcd_record(ledger, is_master),
        take_back(ledger, UNITS, "etcd.service"),
    ]
    .concat()
}

pub fn balancer(ledger: &Ledger) -> Vec<Removal> {
    let drop_in = |unit: &str| format!("{unit}.service.d/installer.conf");
    let ours = ["keepalived", "haproxy"]
        .into_iter()
        .filter(|unit| ledger.files.contains(&format!("{UNITS}/{}", drop_in(unit))));
    let removals = |unit: &str| {
        let stopped = if is_the_sites(ledger, unit) { Vec::new() } else { stop(&[unit]) };
        let (configuration, reload) =
            (take_back(ledger, "/etc", &format!("{unit}/*")), vec![Removal::Reload(vec![unit.into()])]);
        let check = take_back(ledger, "/usr/libexec", &format!("{unit}/*"));
        [stopped, configuration, check, reload, forget(&[unit]), take_back(ledger, UNITS, &drop_in(unit))].concat()
    };
    ours.flat_map(removals).collect()
}

pub fn local_balancer(ledger: &Ledger) -> Vec<Removal> {
    let files =
        [take_back(ledger, "/etc/installer", "local-balancer*"), take_back(ledger, UNITS, "local-balancer.service")];
    [stop(&["local-balancer"]), forget(&["local-balancer"]), files.concat()].concat()
}

pub fn nfs(ledger: &Ledger) -> Vec<Removal> {
    let exports = take_back(ledger, "/etc", "exports.d/installer.exports ganesha/ganesha.conf");
    let restarts = vec![Removal::Reload(vec!["nfs-server".to_owned()]), Removal::Restart("nfs-ganesha")];
    [exports, restarts, forget(&["nfs-server", "nfs-ganesha"])].concat()
}

pub fn port_filter(ledger: &Ledger) -> Vec<Removal> {
    let files = [take_back(ledger, "/etc/installer", "port-filter*"), take_back(ledger, UNITS, "port-filter.service")];
    [stop(&["port-filter"]), forget(&["port-filter"]), files.concat()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger(services: &str, files: &str, packages: &str) -> Ledger {
        let set = |words: &str| words.split_whitespace().map(str::to_owned).collect();
        Ledger {
            has_record: true,
            services: set(services),
            files: set(files),
            packages: set(packages),
            ..Ledger::default()
        }
    }

    #[test]
    fn a_reset_deletes_only_the_data_of_what_ran_and_leaves_the_sites_own_haproxy_running() {
        let summaries = |ledger| everything(&ledger).iter().filter_map(Removal::summary).collect::<Vec<_>>();
        let files = "/etc/haproxy/haproxy.cfg /etc/installer/cluster.json";
        let restored = "remove /etc/haproxy/haproxy.cfg, or put back the file that it replaced";
        let (reloaded, last) =
            ("reload haproxy with the site's configuration", "remove the ledger and /etc/installer/cluster.json");
        assert_eq!(summaries(ledger("haproxy", files, "")), [restored, reloaded, last]);
        assert_eq!(summaries(ledger("haproxy", files, "haproxy"))[0], "stop and disable haproxy");
        let unstarted = summaries(ledger("", "/etc/systemd/system/etcd.service", ""));
        assert_eq!(unstarted[..2], ["stop and disable etcd", "delete everything in /var/lib/etcd"]);
        assert_eq!(summaries(Ledger { has_record: false, ..ledger("etcd", files, "haproxy") }), [""; 0]);
    }

    #[test]
    fn a_former_master_keeps_what_its_other_roles_need_and_loses_the_ca_key_last() {
        let files = "/etc/kubernetes/pki/ca.crt /etc/kubernetes/pki/ca.key /etc/kubernetes/pki/sa.key \
            /etc/kubernetes/pki/etcd/peer.key /etc/kubernetes/kubelet.conf /etc/installer/etcd.json";
        let gone = |is_member| {
            let file = |removal| if let Removal::File(path) = removal { Some(path) } else { None };
            master(&ledger("", files, ""), is_member).into_iter().filter_map(file).collect::<Vec<_>>()
        };
        assert_eq!(gone(true), ["/etc/kubernetes/pki/sa.key", "/etc/kubernetes/pki/ca.key"]);
        assert_eq!(
            gone(false),
            ["/etc/kubernetes/pki/sa.key", "/etc/installer/etcd.json", "/etc/kubernetes/pki/ca.key"]
        );
    }
}
