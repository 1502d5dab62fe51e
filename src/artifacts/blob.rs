//! What every source of artifacts gives.

use std::path::PathBuf;

use anyhow::Result;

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
