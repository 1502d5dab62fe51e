//! Where each publisher puts its releases, and what is inside them.

use anyhow::{Result, bail};

use super::{CNI_BINARIES, ETCD_BINARIES, MASTER_BINARIES, OLM_MANIFESTS};
use crate::cluster::Arch;
use crate::cluster::versions::{Component, HELM, OLM, Release};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Kubernetes,
    GitHub,
    Helm,
}

#[derive(Clone, Copy, Debug)]
pub enum Checksum {
    Pinned(&'static str),
    /// Published under the file's name with this ending.
    Beside(&'static str),
    /// Only TLS vouches for it.
    Unpublished,
}

/// One published file.
#[derive(Debug)]
pub struct Asset {
    pub site: Site,
    /// Empty, or ends in a slash.
    pub directory: String,
    pub file: String,
    pub checksum: Checksum,
    /// Set where the file is a gzipped tar, not the binary itself.
    pub archive: Option<Members>,
}

/// The binaries in an archive.
#[derive(Clone, Debug)]
pub struct Members {
    pub directory: String,
    pub names: &'static [&'static str],
}

const CONTAINERD_BINARIES: &[&str] = &["containerd", "containerd-shim-runc-v2", "ctr"];

/// The file that holds a binary.
pub fn asset(binary: &str, arch: Arch, kubernetes: &str, release: &Release) -> Result<Asset> {
    let github = |repository: &str, component: &Component, file: String, archive| Asset {
        site: Site::GitHub,
        directory: format!("{repository}/releases/download/v{}/", component.version),
        file,
        checksum: Checksum::Pinned(component.sha256(arch)),
        archive,
    };
    let members = |directory: &str, names| Some(Members { directory: directory.to_owned(), names });
    let arch = arch.as_str();
    Ok(if MASTER_BINARIES.contains(&binary) || matches!(binary, "kubelet" | "kube-proxy") {
        let directory = format!("release/v{kubernetes}/bin/linux/{arch}/");
        let checksum = Checksum::Beside(".sha256");
        Asset { site: Site::Kubernetes, directory, file: binary.to_owned(), checksum, archive: None }
    } else if ETCD_BINARIES.contains(&binary) {
        let stem = format!("etcd-v{}-linux-{arch}", release.etcd.version);
        github("etcd-io/etcd", &release.etcd, format!("{stem}.tar.gz"), members(&stem, ETCD_BINARIES))
    } else if CONTAINERD_BINARIES.contains(&binary) {
        // The static build does not depend on the host's glibc.
        let file = format!("containerd-static-{}-linux-{arch}.tar.gz", release.containerd.version);
        github("containerd/containerd", &release.containerd, file, members("bin", CONTAINERD_BINARIES))
    } else if CNI_BINARIES.contains(&binary) {
        let file = format!("cni-plugins-linux-{arch}-v{}.tgz", release.cni_plugins.version);
        github("containernetworking/plugins", &release.cni_plugins, file, members("", CNI_BINARIES))
    } else if binary == "runc" {
        github("opencontainers/runc", &release.runc, format!("runc.{arch}"), None)
    } else if binary == "helm" {
        let (file, archive) =
            (format!("helm-v{HELM}-linux-{arch}.tar.gz"), members(&format!("linux-{arch}"), &["helm"]));
        Asset { site: Site::Helm, directory: String::new(), file, checksum: Checksum::Beside(".sha256sum"), archive }
    } else if OLM_MANIFESTS.contains(&binary) {
        let directory = format!("operator-framework/operator-lifecycle-manager/releases/download/v{OLM}/");
        let file = binary.trim_start_matches("olm-").to_owned();
        Asset { site: Site::GitHub, directory, file, checksum: Checksum::Unpublished, archive: None }
    } else {
        bail!("no publisher is known for {binary}")
    })
}
