//! Where each publisher puts its releases, and what is inside them.

use anyhow::{Result, bail};

use super::{CNI_BINARIES, ETCD_BINARIES, MASTER_BINARIES};
use crate::cluster::Arch;
use crate::cluster::versions::{Component, Release};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Kubernetes,
    GitHub,
}

/// One published file.
#[derive(Debug)]
pub struct Asset {
    pub site: Site,
    pub folder: String,
    pub file: String,
    /// Without one, the checksum is published beside the file as `<file>.sha256`.
    pub pinned: Option<&'static str>,
    /// Set where the file is a gzipped tar, not the binary itself.
    pub archive: Option<Members>,
}

/// The binaries in an archive.
#[derive(Clone, Debug)]
pub struct Members {
    pub folder: String,
    pub names: &'static [&'static str],
}

const CONTAINERD_BINARIES: &[&str] = &["containerd", "containerd-shim-runc-v2", "ctr"];

/// The file that holds a binary.
pub fn asset(binary: &str, arch: Arch, kubernetes: &str, release: &Release) -> Result<Asset> {
    let github = |repository: &str, component: &Component, file: String, archive| Asset {
        site: Site::GitHub,
        folder: format!("{repository}/releases/download/v{}", component.version),
        file,
        pinned: Some(component.sha256(arch)),
        archive,
    };
    let members = |folder: &str, names| Some(Members { folder: folder.to_owned(), names });
    let arch = arch.as_str();
    Ok(if MASTER_BINARIES.contains(&binary) || matches!(binary, "kubelet" | "kube-proxy") {
        let folder = format!("release/v{kubernetes}/bin/linux/{arch}");
        Asset { site: Site::Kubernetes, folder, file: binary.to_owned(), pinned: None, archive: None }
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
    } else {
        bail!("no publisher is known for {binary}")
    })
}
