//! What each role needs.

use std::collections::BTreeSet;
use std::fmt;

use crate::cluster::{AddOn, AddOnImage, Arch, Cluster, Host, NfsDaemon, Role};

/// For every host that runs a kubelet.
pub const NODE_BINARIES: &[&str] = &["containerd", "containerd-shim-runc-v2", "ctr", "runc", "kubelet", "kube-proxy"];
/// For every host that runs a kubelet, in the CNI directory.
pub const CNI_BINARIES: &[&str] = &["bridge", "host-local", "portmap", "loopback"];
pub const MASTER_BINARIES: &[&str] = &["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];
pub const ETCD_BINARIES: &[&str] = &["etcd", "etcdctl", "etcdutl"];
/// For every host that runs a kubelet.
pub const IMAGES: &[&str] = &["pause", "coredns", "probe"];
/// OLM's manifests. They are fetched as binaries are, and are the same for every architecture.
pub const OLM_MANIFESTS: &[&str] = &["olm-crds.yaml", "olm.yaml"];

/// One thing that an install needs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wanted {
    /// By its file name, such as `kubelet`, `containerd-shim-runc-v2` or `host-local`.
    Binary(String, Arch),
    /// By a name in the table of versions, such as `pause`, or by its reference for a service's.
    Image(String, Arch),
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Binary(name, arch) => write!(f, "{name} ({})", arch.as_str()),
            Self::Image(name, arch) => write!(f, "image {name} ({})", arch.as_str()),
        }
    }
}

/// Everything that the cluster needs, once each. A host whose architecture is unknown adds nothing.
pub fn wanted(cluster: &Cluster, arch_of: impl Fn(&Host) -> Option<Arch>) -> Vec<Wanted> {
    let mut all = BTreeSet::new();
    let mut add = |hosts: Vec<&Host>, names: &[&str], kind: fn(String, Arch) -> Wanted| {
        for arch in hosts.into_iter().filter_map(&arch_of).collect::<BTreeSet<_>>() {
            all.extend(names.iter().map(|name| kind((*name).to_owned(), arch)));
        }
    };
    add(cluster.nodes(), NODE_BINARIES, Wanted::Binary);
    add(cluster.nodes(), CNI_BINARIES, Wanted::Binary);
    add(cluster.nodes(), IMAGES, Wanted::Image);
    add(cluster.masters(), MASTER_BINARIES, Wanted::Binary);
    add(cluster.etcd(), ETCD_BINARIES, Wanted::Binary);
    if cluster.backups.are_scheduled() {
        add(cluster.masters(), &["etcdctl"], Wanted::Binary);
    }
    if cluster.catalog.has_charts() {
        add(cluster.masters(), &["helm"], Wanted::Binary);
    }
    if cluster.catalog.has_olm() && cluster.catalog.olm.manifests.is_empty() {
        add(cluster.masters(), OLM_MANIFESTS, Wanted::Binary);
    }
    all.extend(add_on_images(cluster, arch_of));
    all.retain(|wanted| !matches!(wanted, Wanted::Binary(name, _) if !is_needed(cluster, name)));
    all.into_iter().collect()
}

/// Whether the cluster's release has a use for a binary of its hosts' roles.
pub fn is_needed(cluster: &Cluster, binary: &str) -> bool {
    binary != "etcdutl" || cluster.release().needs_etcdutl()
}

/// The architectures that run pods.
pub fn node_architectures(wanted: &[Wanted]) -> BTreeSet<Arch> {
    wanted.iter().filter_map(|wanted| if let Wanted::Image(_, arch) = wanted { Some(*arch) } else { None }).collect()
}

/// What a host takes from its distribution. The names are Debian's.
pub fn os_packages(cluster: &Cluster, host: &Host) -> Vec<&'static str> {
    let mut packages = Vec::new();
    if host.has(Role::LoadBalancer) || (host.is_node() && cluster.has_local_balancers()) {
        packages.push("haproxy");
    }
    if host.has(Role::LoadBalancer) {
        packages.extend(cluster.api.virtual_address.map(|_| "keepalived"));
    }
    if host.is_node() {
        packages.extend(["iptables", "nftables"]);
    } else if cluster.filters_ports(host) {
        packages.push("nftables");
    }
    if host.has(Role::Master) && cluster.backups.are_scheduled() {
        packages.extend(["age", "tar"].into_iter().chain(cluster.backups.s3.as_ref().map(|_| "rclone")));
    }
    if cluster.mounts_nfs(host) {
        packages.push("nfs-common");
    }
    match cluster.nfs.daemon {
        _ if !cluster.serves_nfs(host) => {}
        NfsDaemon::Kernel => packages.push("nfs-kernel-server"),
        NfsDaemon::Ganesha => packages.extend(["nfs-ganesha", "nfs-ganesha-vfs"]),
    }
    packages
}

pub fn add_on_images(cluster: &Cluster, arch_of: impl Fn(&Host) -> Option<Arch>) -> Vec<Wanted> {
    let images = AddOn::all().filter(|add_on| cluster.has(*add_on)).flat_map(|add_on| add_on.images);
    let for_its_nodes = |image: &'static AddOnImage| {
        let arches: BTreeSet<Arch> = cluster.nodes_with(image).into_iter().filter_map(&arch_of).collect();
        arches.into_iter().map(|arch| Wanted::Image(image.name.to_owned(), arch))
    };
    images.filter(|image| cluster.hosted.own_image(image).is_none()).flat_map(for_its_nodes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_architecture_gets_only_what_its_hosts_run() {
        let host = |name: &str, role| Host { name: name.to_owned(), roles: vec![role], ..Host::default() };
        let hosts = vec![host("m", Role::Master), host("n", Role::Node), host("lb", Role::LoadBalancer)];
        let cluster = Cluster { hosts, ..Cluster::default() };
        let all = wanted(&cluster, |host| Some(if host.name == "m" { Arch::Amd64 } else { Arch::Arm64 }));
        let has = |name: &str, arch| all.contains(&Wanted::Binary(name.to_owned(), arch));
        assert!(has("etcd", Arch::Amd64) && has("kubelet", Arch::Amd64) && has("kubelet", Arch::Arm64));
        assert!(!has("etcd", Arch::Arm64) && !has("kube-apiserver", Arch::Arm64));
        assert_eq!(wanted(&cluster, |host| (host.name == "lb").then_some(Arch::Amd64)), []);
        assert_eq!(os_packages(&cluster, &cluster.hosts[2]), ["haproxy"]);
    }
}
