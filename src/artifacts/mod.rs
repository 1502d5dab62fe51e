//! Binaries and images: fetched once, verified, and kept in a content-addressed cache.

mod bundle;
mod cache;
mod digest;
mod index;
mod wanted;
mod writer;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use tokio::sync::OnceCell;

use crate::cluster::{Arch, Cluster};
use bundle::Bundle;
use cache::Cache;
use index::Index;
pub use wanted::*;
pub use writer::BundleWriter;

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

pub struct Artifacts {
    cache: Cache,
    kubernetes: String,
    path: Option<PathBuf>,
    opened: OnceCell<(Bundle, Index)>,
}

impl Artifacts {
    /// Reads nothing yet.
    pub fn new(cluster: &Cluster, _progress: Progress) -> Self {
        Self {
            cache: Cache::new(&crate::store::cache_dir()),
            kubernetes: cluster.kubernetes.version.clone(),
            path: cluster.artifacts.bundle.clone(),
            opened: OnceCell::new(),
        }
    }

    /// Brings everything into the cache. Returns what could not be had, each with the reason.
    pub async fn prefetch(&self, wanted: &[Wanted]) -> Vec<(Wanted, String)> {
        let fetches = wanted.iter().map(|wanted| async move {
            self.fetch(wanted).await.err().map(|error| (wanted.clone(), format!("{error:#}")))
        });
        futures::future::join_all(fetches).await.into_iter().flatten().collect()
    }

    pub async fn binary(&self, name: &str, arch: Arch) -> Result<Blob> {
        self.fetch(&Wanted::Binary(name.to_owned(), arch)).await?.1.ok_or_else(|| anyhow!("{name} has no content"))
    }

    pub async fn image(&self, name: &str, arch: Arch) -> Result<Image> {
        let (reference, archive) = self.fetch(&Wanted::Image(name.to_owned(), arch)).await?;
        Ok(Image { reference: reference.ok_or_else(|| anyhow!("{name} has no reference"))?, archive })
    }

    async fn fetch(&self, wanted: &Wanted) -> Result<(Option<String>, Option<Blob>)> {
        let path = self.path.as_ref().context("no bundle was given")?;
        let fetched = async {
            let file = path.clone();
            let (bundle, index) = self.opened.get_or_try_init(|| blocking(move || Bundle::open(&file))).await?;
            index.must_be_for(&self.kubernetes)?;
            let entry = index.find(wanted)?;
            let blob = match &entry.content {
                Some(content) => Some(bundle.fetch(&self.cache, &entry.name, content).await?),
                None => None,
            };
            anyhow::Ok((entry.reference.clone(), blob))
        };
        fetched.await.with_context(|| format!("the bundle {}", path.display()))
    }
}

/// Hashing and copying stay off the threads that serve the SSH connections.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
