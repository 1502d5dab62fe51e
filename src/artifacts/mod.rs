//! Binaries and images: fetched once, verified, and kept in a content-addressed cache.

pub mod add_ons;
mod blob;
mod bucket;
mod bundle;
mod cache;
mod digest;
mod for_hosts;
mod http;
mod index;
mod layout;
mod packed;
mod publishers;
mod registry;
mod wanted;
mod workloads;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::cluster::{Arch, Cluster};
use crate::finding::{Finding, Id};
use crate::sync::lock;
use blob::Fetched;
use cache::Cache;
use packed::Packed;
use publishers::Publishers;
use registry::Registries;

pub use blob::{Artifact, Blob, Image, NodeImage, Progress, show_size};
pub use bucket::Bucket;
pub use bundle::looks_like_bundle;
pub use packed::Offer;
pub use registry::{Endpoint, Reference, endpoints};
pub use wanted::*;
pub use workloads::{Workload, workloads};
pub use writer::BundleWriter;

/// How long [`Artifacts::without_downloads`] waits for a mirror's index.
const INDEX_TIMEOUT: Duration = Duration::from_secs(3);

/// What [`Artifacts::without_downloads`] gives in place of a download.
#[derive(Debug, thiserror::Error)]
#[error("the binaries and images are not in this machine's cache; `installer preflight` downloads them")]
pub struct NotCached;

pub struct Artifacts {
    cache: Cache,
    /// Where there is one, it is the only source: a closed site never waits for the internet.
    packed: Option<Packed>,
    publishers: Publishers,
    registries: Registries,
    /// Why each thing could not be had, so that no host waits for it again in this run.
    failures: Mutex<BTreeMap<Wanted, String>>,
}

impl Artifacts {
    /// Reads nothing yet.
    pub fn new(cluster: &Cluster, progress: Progress) -> Self {
        Self::with_cache(cluster, &crate::store::cache_dir(), progress)
    }

    pub fn with_cache(cluster: &Cluster, cache_dir: &Path, progress: Progress) -> Self {
        Self {
            cache: Cache::new(cache_dir),
            packed: Packed::of(cluster, progress.clone()),
            publishers: Publishers::new(cluster, progress.clone()),
            registries: Registries::new(&cluster.registries, progress),
            failures: Mutex::default(),
        }
    }

    /// Only what the cache holds already.
    pub fn without_downloads(cluster: &Cluster) -> Self {
        let mut artifacts = Self::new(cluster, std::sync::Arc::new(drop));
        artifacts.cache.is_frozen = true;
        artifacts
    }

    /// The releases that the bundle or mirror holds. One that cannot be read is reported when it is needed.
    pub async fn offers(&self) -> Vec<Offer> {
        let Some(packed) = &self.packed else { return Vec::new() };
        self.if_cached(packed.offers()).await.unwrap_or_default()
    }

    /// Brings everything into the cache, with the source's [workload images](Self::workload_images), but what a host has
    /// checked on the mirror. Returns what could not be had, each with the reason.
    pub async fn prefetch(&self, wanted: &[Wanted]) -> Vec<(Wanted, String)> {
        let fetches = self.with_workload_images(wanted).await.into_iter().map(|wanted| async move {
            if self.can_stay_on_mirror(&wanted).await {
                return None;
            }
            let error = self.fetch(&wanted).await.err()?;
            Some((wanted, format!("{error:#}")))
        });
        futures::future::join_all(fetches).await.into_iter().flatten().collect()
    }

    async fn with_workload_images(&self, wanted: &[Wanted]) -> BTreeSet<Wanted> {
        let mut all: BTreeSet<Wanted> = wanted.iter().cloned().collect();
        for arch in node_architectures(wanted) {
            // An index that cannot be read is reported with everything else.
            let names = self.workload_image_names(arch).await.unwrap_or_default();
            all.extend(names.into_iter().map(|name| Wanted::Image(name, arch)));
        }
        all
    }

    pub async fn binary(&self, name: &str, arch: Arch) -> Result<Blob> {
        let fetched = self.fetch(&Wanted::Binary(name.to_owned(), arch)).await?;
        fetched.blob.with_context(|| format!("the index gives {name} no content"))
    }

    pub async fn image(&self, name: &str, arch: Arch) -> Result<Image> {
        let Fetched { reference, blob } = self.fetch(&Wanted::Image(name.to_owned(), arch)).await?;
        let reference = reference.with_context(|| format!("the index gives {name} no reference"))?;
        Ok(Image { reference, archive: blob })
    }

    /// The reference of one of the installer's images, without its content.
    pub async fn reference(&self, name: &str, arch: Arch) -> Result<String> {
        let reference = match &self.packed {
            Some(packed) => self.if_cached(packed.reference(&Wanted::Image(name.to_owned(), arch))).await?,
            None => self.publishers.cluster.image(name).map(|(reference, _)| reference.to_owned()),
        };
        reference.with_context(|| format!("no image is known as {name}"))
    }

    /// The images that a bundle or mirror carries for the services, which every node imports.
    pub async fn workload_image_names(&self, arch: Arch) -> Result<Vec<String>> {
        let Some(packed) = &self.packed else { return Ok(Vec::new()) };
        self.if_cached(packed.workload_images(arch)).await
    }

    pub async fn workload_images(&self, arch: Arch) -> Result<Vec<Image>> {
        let names = self.workload_image_names(arch).await?;
        futures::future::try_join_all(names.iter().map(|name| self.image(name, arch))).await
    }

    /// Pulls an image from its registry, whatever the source of the rest.
    pub async fn pull(&self, image: &Reference, arch: Arch) -> Result<Blob> {
        self.registries.pull(&self.cache, image, &image.to_string(), arch).await
    }

    async fn fetch(&self, wanted: &Wanted) -> Result<Fetched> {
        if self.cache.is_frozen {
            return self.if_cached(self.ask_source(wanted)).await;
        }
        let failures = || lock(&self.failures);
        if let Some(reason) = failures().get(wanted) {
            bail!("{reason}");
        }
        self.ask_source(wanted).await.inspect_err(|error| drop(failures().insert(wanted.clone(), format!("{error:#}"))))
    }

    /// Without downloads, a source that fails is no fault: it is not needed.
    async fn if_cached<T>(&self, ask: impl Future<Output = Result<T>>) -> Result<T> {
        if !self.cache.is_frozen {
            return ask.await;
        }
        Ok(tokio::time::timeout(INDEX_TIMEOUT, ask).await.ok().and_then(Result::ok).ok_or(NotCached)?)
    }

    async fn ask_source(&self, wanted: &Wanted) -> Result<Fetched> {
        if let Some(packed) = &self.packed {
            return packed.fetch(&self.cache, wanted).await;
        }
        Ok(match wanted {
            Wanted::Binary(name, arch) => {
                Fetched { reference: None, blob: Some(self.publishers.binary(&self.cache, name, *arch).await?) }
            }
            Wanted::Image(name, arch) => {
                let image = self.publishers.cluster.image(name);
                let (reference, digest) = image.with_context(|| format!("no image is known as {name}"))?;
                let pinned = digest.map_or(reference.to_owned(), |digest| format!("{reference}@sha256:{digest}"));
                let blob = self.registries.pull_once(&self.cache, &pinned.parse()?, reference, *arch).await?;
                Fetched { reference: Some(reference.to_owned()), blob: Some(blob) }
            }
        })
    }
}

/// One finding for each reason in [`Artifacts::prefetch`]'s answer.
pub fn unavailable(failures: &[(Wanted, String)]) -> Vec<Finding> {
    let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (wanted, reason) in failures {
        by_reason.entry(reason).or_default().push(wanted.to_string());
    }
    let finding = |(reason, names): (&str, Vec<String>)| {
        Finding::error(Id::ArtifactUnavailable, format!("Could not download {}", crate::text::list(names, 3)))
            .evidence([reason])
            .fix("Check the URL, or use `--bundle FILE` or `artifacts.mirror`. Behind a proxy, set HTTPS_PROXY.")
    };
    by_reason.into_iter().map(finding).collect()
}
