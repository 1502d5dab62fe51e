//! What every source of artifacts gives.

use std::path::PathBuf;

use anyhow::Result;

use super::Wanted;
use crate::host::{Delivery, Origin};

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

/// A binary or an image archive as hosts know it. This machine need not have it.
#[derive(Clone, Debug)]
pub struct Artifact {
    pub wanted: Wanted,
    pub sha256: String,
    pub size: u64,
    pub origin: Option<Origin>,
}

impl Artifact {
    pub fn delivery<'a>(&'a self, program: Option<&'a str>) -> Delivery<'a> {
        Delivery { sha256: &self.sha256, size: self.size, program }
    }
}

/// An image for the nodes.
#[derive(Clone, Debug)]
pub struct NodeImage {
    pub reference: String,
    /// Without one, the hosts pull the reference.
    pub archive: Option<Artifact>,
}

/// Receives a line of progress.
pub type Progress = std::sync::Arc<dyn Fn(String) + Send + Sync>;

pub(super) struct Fetched {
    pub reference: Option<String>,
    pub blob: Option<Blob>,
}

pub fn show_size(bytes: u64) -> String {
    if bytes < 1_000_000 { format!("{} kB", bytes.div_ceil(1000)) } else { format!("{:.1} MB", bytes as f64 / 1e6) }
}

/// Hashing and copying stay off the threads that serve the SSH connections.
pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
