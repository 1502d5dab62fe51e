//! The one table of each Kubernetes version's components.

use semver::Version;

use super::{AddOn, Arch};

pub const DEFAULT_KUBERNETES: &str = "1.34.3";
pub const HELM: &str = "4.2.0";
pub const OLM: &str = "0.46.0";

/// What goes with one minor version of Kubernetes when it comes from the publishers' releases.
#[derive(Debug)]
pub struct Release {
    pub minor: &'static str,
    /// The patch release that is tested.
    pub kubernetes: &'static str,
    /// The file in `inventory/components/tables` that its components' settings are checked against.
    pub settings_table: &'static str,
    pub etcd: Component,
    pub containerd: Component,
    pub runc: Component,
    pub cni_plugins: Component,
    pub pause_image: &'static str,
    pub coredns_image: &'static str,
    pub probe_image: &'static str,
    /// Whether its kubelet starts on cgroup v1.
    pub runs_on_cgroup_v1: bool,
}

impl Release {
    /// The reference of `pause`, `coredns`, `probe` or an add-on's image.
    pub fn image(&self, name: &str) -> Option<&'static str> {
        match name {
            "pause" => Some(self.pause_image),
            "coredns" => Some(self.coredns_image),
            "probe" => Some(self.probe_image),
            _ => AddOn::named(name).map(|add_on| add_on.image),
        }
    }
}

/// A release of another project, with the SHA-256 checksum of its download for each architecture.
#[derive(Debug)]
pub struct Component {
    pub version: &'static str,
    amd64: &'static str,
    arm64: &'static str,
}

impl Component {
    pub fn sha256(&self, arch: Arch) -> &'static str {
        match arch {
            Arch::Amd64 => self.amd64,
            Arch::Arm64 => self.arm64,
        }
    }
}

// The checksums are the publishers', as Kubespray's checksums.yml records them.
const ETCD: Component = Component {
    version: "3.5.29",
    amd64: "7692f812db0bfeee3a731c45046864cf729e552bad82ce7cb5b507053d033267",
    arm64: "10817d916de91fdab373947977682e083f0a1ac7f37650c1b690c2a746e4c269",
};
const CONTAINERD: Component = Component {
    version: "1.7.34",
    amd64: "8e244782bbbbe39b2213b961f0939974e88b33f68bed13c6b51f8b4c4ab8ca47",
    arm64: "4aa54ecace7a22bc9e5dccbf06de7a0d8ad79db02fb04b348191802c8880cbc7",
};
const RUNC: Component = Component {
    version: "1.3.6",
    amd64: "3f3921dbbee7723e9868f97e88e51ffc910206e3ba55646e74d93d24ea76023c",
    arm64: "6be27a061ef89bb14c6cb495405bba80f46cea213b8f79378a6086b1bac6b747",
};
const CNI_PLUGINS: Component = Component {
    version: "1.8.0",
    amd64: "ab3bda535f9d90766cccc90d3dddb5482003dd744d7f22bcf98186bf8eea8be6",
    arm64: "57ce466fc3b79db1f19b8f4c63e07a1112306efa53c94fe810a2150dd9e07ddb",
};

pub const RELEASES: &[Release] = &[
    Release {
        minor: "1.33",
        kubernetes: "1.33.4",
        settings_table: "kubernetes-1.33",
        etcd: ETCD,
        containerd: CONTAINERD,
        runc: RUNC,
        cni_plugins: CNI_PLUGINS,
        pause_image: "registry.k8s.io/pause:3.10",
        coredns_image: "registry.k8s.io/coredns/coredns:v1.12.0",
        probe_image: "docker.io/library/busybox:1.37.0",
        runs_on_cgroup_v1: true,
    },
    Release {
        minor: "1.34",
        kubernetes: "1.34.3",
        settings_table: "kubernetes-1.34",
        etcd: ETCD,
        containerd: CONTAINERD,
        runc: RUNC,
        cni_plugins: CNI_PLUGINS,
        pause_image: "registry.k8s.io/pause:3.10.1",
        coredns_image: "registry.k8s.io/coredns/coredns:v1.12.1",
        probe_image: "docker.io/library/busybox:1.37.0",
        runs_on_cgroup_v1: true,
    },
];

/// The row for a version such as `1.34` or `1.34.3`.
pub fn release(version: &str) -> Option<&'static Release> {
    let minor = Version::parse(version).map_or(version.to_owned(), |it| format!("{}.{}", it.major, it.minor));
    RELEASES.iter().find(|release| release.minor == minor)
}

/// What a component reports, such as `v1.34.3+build`, as an inventory would name it.
pub fn plain(reported: &str) -> String {
    let version = Version::parse(reported.trim_start_matches('v'));
    version.map_or(reported.to_owned(), |it| Version::new(it.major, it.minor, it.patch).to_string())
}
