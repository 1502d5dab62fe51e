//! Hosts that belong to another cluster, or still hold pieces of one.

use super::phrasing::{Seen, listed};
use crate::cluster::{Cluster, Host, NfsDaemon, Role, paths};
use crate::finding::{Finding, Id, Severity};
use crate::probe::facts::Protocol;
use crate::probe::{Evidence, Facts};

pub(super) const ID: Id = Id::HostForeignCluster;

const OPENSHIFT: &[&str] = &["origin-node", "origin-master", "atomic-openshift-node", "atomic-openshift-master"];
const KUBERNETES: &[&str] = &[
    "kubelet",
    "kube-apiserver",
    "k3s",
    "k3s-agent",
    "rke2-server",
    "rke2-agent",
    "k0scontroller",
    "k0sworker",
    "snap.microk8s.daemon-kubelite",
];
const MEMBERSHIP: &[&str] =
    &["/etc/rancher/", "/etc/kubernetes/admin.conf", "/etc/kubernetes/kubelet.conf", "/etc/kubernetes/manifests/"];

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let ours = cluster_id(cluster, evidence);
    let judge = |(host, facts): (&Host, &Facts)| match foreign(host, facts, ours.as_deref()) {
        Some(finding) => vec![finding],
        None if facts.is_managed() => servers_of_the_site(cluster, host, facts),
        None => [leftovers(host, facts), servers_of_the_site(cluster, host, facts)].concat(),
    };
    evidence.read(&cluster.hosts).into_iter().flat_map(judge).collect()
}

/// The cluster that the masters belong to. It is empty where all were read and none belongs to one.
pub(super) fn cluster_id(cluster: &Cluster, evidence: &Evidence) -> Option<String> {
    let masters = evidence.read(cluster.masters());
    crate::installed::id_of_masters(cluster, &evidence.survey)
        .or_else(|| evidence.meant_cluster.clone())
        .or_else(|| (masters.len() == cluster.masters().len()).then(String::new))
}

/// Whether the host is some other cluster's, so that what else is on it needs no findings of its own.
pub(super) fn is_foreign(host: &Host, facts: &Facts, ours: Option<&str>) -> bool {
    foreign(host, facts, ours).is_some()
}

fn foreign(host: &Host, facts: &Facts, ours: Option<&str>) -> Option<Finding> {
    let found = |message: &str, signs: String| Some(Finding::error(ID, message).seen(&host.name, signs));
    let signs = |units: &[&str], files: &[&str]| {
        let running = facts.active_units.iter().filter(|unit| units.contains(&unit.trim_end_matches("-api")));
        let present = facts.traces.iter().filter(|path| files.iter().any(|start| path.starts_with(start)));
        listed(running.map(|unit| format!("{unit} is running")).chain(present.map(|path| format!("{path} exists"))))
    };
    let (openshift, kubernetes) = (signs(OPENSHIFT, &["/etc/origin/"]), signs(KUBERNETES, MEMBERSHIP));
    if !openshift.is_empty() {
        return found("OpenShift 3 is installed here, and it cannot be migrated in place", openshift);
    }
    if let Some(reason) = &facts.unreadable_record {
        let message = "The record that says which cluster this host belongs to is damaged, or from a newer installer";
        return found(message, format!("{}: {reason}", paths::RECORD));
    }
    let Some(record) = &facts.record else {
        return found("Kubernetes from another tool is installed here", kubernetes.clone())
            .filter(|_| !kubernetes.is_empty());
    };
    // A run that was cut short before it stored its CA leaves a record that stands for nothing.
    let in_use = ["etcd", "haproxy"].iter().any(|unit| facts.active_units.contains(*unit)) || !kubernetes.is_empty();
    let short = |id: &str| id.chars().take(12).collect::<String>();
    let masters = match ours.filter(|ours| in_use && *ours != record.cluster_id)? {
        "" => "the inventory's masters belong to none".to_owned(),
        ours => format!("the masters to {}", short(ours)),
    };
    let signs = format!("it belongs to cluster {} as {}, and {masters}", short(&record.cluster_id), record.host);
    found("This installer has put another cluster here", signs)
}

fn leftovers(host: &Host, facts: &Facts) -> Vec<Finding> {
    if !host.is_node() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    let mut add = |severity, signs: Vec<&String>, message: &str, fix: &str| {
        let finding = Finding::new(severity, Id::HostLeftovers, message).fix(fix);
        findings.extend((!signs.is_empty()).then(|| finding.seen(&host.name, listed(signs))));
    };
    let running = |units: &[&str]| facts.active_units.iter().filter(|unit| units.contains(&unit.as_str())).collect();
    let files =
        |parts: &[&str]| facts.traces.iter().filter(|path| parts.iter().any(|part| path.contains(part))).collect();
    add(
        Severity::Error,
        running(&["docker", "containerd", "crio", "cri-docker"]),
        "Another container runtime is running, and the install would replace it or conflict with it",
        "Move its containers elsewhere, then run `systemctl disable --now UNIT` and remove its package.",
    );
    add(
        Severity::Error,
        files(&["/etc/cni/net.d/", "kubelet.service.d/", "/var/lib/kubelet/pki/"]),
        "Files of an earlier cluster would override the pod network or the kubelet's settings",
        "Move them away.",
    );
    add(
        Severity::Warning,
        files(&["/var/lib/kubelet/config.yaml", "/containerd", "/etc/docker/"]),
        "The install will overwrite an earlier runtime's or cluster's files, or those it relies on",
        "Remove that software, or copy the files elsewhere if you need them.",
    );
    findings
}

/// The install would replace their configuration. As their packages come, they serve nothing.
fn servers_of_the_site(cluster: &Cluster, host: &Host, facts: &Facts) -> Vec<Finding> {
    let mut sockets = facts.network.sockets.iter().flatten();
    let has_haproxy =
        sockets.any(|socket| socket.protocol == Protocol::Tcp && socket.unit.as_deref() == Some("haproxy"));
    let is_balancer = host.has(Role::LoadBalancer);
    let has_address = is_balancer && cluster.api.virtual_address.is_some();
    // Ganesha's package starts it, so on a host of ours it may just have been installed.
    let has_ganesha = cluster.serves_nfs(host) && cluster.nfs.daemon == NfsDaemon::Ganesha && !facts.is_managed();
    let servers = [
        ("haproxy", is_balancer && has_haproxy, "take the role `load-balancer` away and set `api.name`"),
        ("keepalived", has_address, "take `api.virtual_address` out and set `api.name`"),
        ("nfs-ganesha", has_ganesha, "give each of `nfs.volumes` a `server`"),
    ];
    let judge = |(unit, is_wanted, instead): (&str, bool, &str)| {
        let message = format!("The site's own {unit} runs, and its configuration would be replaced");
        let finding = Finding::error(Id::HostLeftovers, message).seen(&host.name, format!("{unit}.service is active"));
        (is_wanted && facts.active_units.contains(unit) && !facts.has_own_unit(unit))
            .then(|| finding.fix(format!("Stop it if it is no longer needed. To keep it, {instead}.")))
    };
    servers.into_iter().filter_map(judge).collect()
}
