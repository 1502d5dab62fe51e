//! Binaries and images: fetched once, verified, and kept in a content-addressed cache.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::cluster::{Arch, Cluster};

/// A verified file in the cache.
#[derive(Clone, Debug)]
pub struct Blob {
    pub path: PathBuf,
    pub sha256: String,
    pub size: u64,
}

#[derive(Clone, Debug)]
pub struct Image {
    pub reference: String,
    /// An archive for `ctr images import`. Without one, the hosts pull the reference.
    pub archive: Option<Blob>,
}

/// One thing that an install needs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wanted {
    /// By its file name, such as `kubelet`, `containerd-shim-runc-v2` or `host-local`.
    Binary(String, Arch),
    /// `pause`, `coredns` or `probe`.
    Image(String, Arch),
}

/// Receives a line of progress.
pub type Progress = std::sync::Arc<dyn Fn(String) + Send + Sync>;

pub struct Artifacts {}

impl Artifacts {
    /// Reads nothing yet.
    pub fn new(_cluster: &Cluster, _progress: Progress) -> Self {
        Self {}
    }

    /// Brings everything into the cache. Returns what could not be had, each with the reason.
    pub async fn prefetch(&self, _wanted: &[Wanted]) -> Vec<(Wanted, String)> {
        Vec::new()
    }

    pub async fn binary(&self, name: &str, _arch: Arch) -> Result<Blob> {
        bail!("no source has {name}")
    }

    pub async fn image(&self, name: &str, _arch: Arch) -> Result<Image> {
        bail!("no source has {name}")
    }
}
