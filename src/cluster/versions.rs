//! The one table of each Kubernetes version's components.

pub const DEFAULT_KUBERNETES: &str = "1.34.3";

/// What goes with one minor version of Kubernetes when it comes from the publishers' releases.
#[derive(Debug)]
pub struct Release {
    pub minor: &'static str,
    /// The patch release that is tested.
    pub kubernetes: &'static str,
    pub etcd: &'static str,
    pub containerd: &'static str,
    pub runc: &'static str,
    pub cni_plugins: &'static str,
    pub pause_image: &'static str,
    pub coredns_image: &'static str,
    pub probe_image: &'static str,
    /// Whether its kubelet starts on cgroup v1.
    pub runs_on_cgroup_v1: bool,
}

pub const RELEASES: &[Release] = &[
    Release {
        minor: "1.33",
        kubernetes: "1.33.4",
        etcd: "3.5.24",
        containerd: "1.7.29",
        runc: "1.3.3",
        cni_plugins: "1.8.0",
        pause_image: "registry.k8s.io/pause:3.10",
        coredns_image: "registry.k8s.io/coredns/coredns:v1.12.0",
        probe_image: "docker.io/library/busybox:1.37.0",
        runs_on_cgroup_v1: true,
    },
    Release {
        minor: "1.34",
        kubernetes: "1.34.3",
        etcd: "3.5.24",
        containerd: "1.7.29",
        runc: "1.3.3",
        cni_plugins: "1.8.0",
        pause_image: "registry.k8s.io/pause:3.10.1",
        coredns_image: "registry.k8s.io/coredns/coredns:v1.12.1",
        probe_image: "docker.io/library/busybox:1.37.0",
        runs_on_cgroup_v1: true,
    },
];

/// The row for a version such as `1.34` or `1.34.3`.
pub fn release(version: &str) -> Option<&'static Release> {
    RELEASES.iter().find(|release| {
        version.strip_prefix(release.minor).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    })
}
