//! Artifacts as they go to hosts: described without a download where a mirror has them, and compressed for the way.

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::read::GzEncoder;

use super::blob::blocking;
use super::digest::Sha256;
use super::{Artifact, Artifacts, Blob, NodeImage, Wanted};
use crate::cluster::Arch;

impl Artifacts {
    pub async fn program(&self, name: &str, arch: Arch) -> Result<Artifact> {
        let artifact = self.describe(Wanted::Binary(name.to_owned(), arch)).await?;
        artifact.with_context(|| format!("the index gives {name} no content"))
    }

    pub async fn node_image(&self, name: &str, arch: Arch) -> Result<NodeImage> {
        let archive = self.describe(Wanted::Image(name.to_owned(), arch)).await?;
        Ok(NodeImage { reference: self.reference(name, arch).await?, archive })
    }

    /// As gzip, which every host can unpack. It is kept in the cache.
    pub async fn compressed(&self, artifact: &Artifact) -> Result<Blob> {
        let key = format!("gzip of {}", artifact.sha256);
        let claim = self.cache.claim(&key).await?;
        if let Some(blob) = self.cache.named(&key) {
            return Ok(blob);
        }
        let plain = self.fetch(&artifact.wanted).await?.blob.context("the index has changed during the run")?;
        let cache = self.cache.clone();
        blocking(move || {
            let gzip = GzEncoder::new(fs_err::File::open(plain.path)?, Compression::default());
            let blob = cache.store(&claim, gzip, None)?;
            cache.set_note(&key, &blob.sha256).map(|()| blob)
        })
        .await
    }

    /// What [`prefetch`](Self::prefetch) would download from the mirror, unless a host checks it there instead.
    pub async fn unchecked_on_mirror(&self, wanted: &[Wanted]) -> Vec<Artifact> {
        let mut unchecked = Vec::new();
        for wanted in self.with_workload_images(wanted).await {
            unchecked.extend(self.only_on_mirror(&wanted).await.filter(|it| self.cache.note(&checked(it)).is_none()));
        }
        unchecked
    }

    /// A host has downloaded it and found its checksum right.
    pub fn note_checked(&self, artifact: &Artifact) -> Result<()> {
        self.cache.set_note(&checked(artifact), "")
    }

    /// Whether a host has checked it on the mirror, which still has it.
    pub(super) async fn can_stay_on_mirror(&self, wanted: &Wanted) -> bool {
        let (Some(packed), Some(artifact)) = (&self.packed, self.only_on_mirror(wanted).await) else { return false };
        self.cache.note(&checked(&artifact)).is_some() && self.if_cached(packed.still_has(&artifact)).await.is_ok()
    }

    async fn only_on_mirror(&self, wanted: &Wanted) -> Option<Artifact> {
        let artifact = self.if_cached(self.packed.as_ref()?.on_mirror(wanted)).await.ok()??;
        self.cache.get(&Sha256::try_from(artifact.sha256.clone()).ok()?).is_none().then_some(artifact)
    }

    async fn describe(&self, wanted: Wanted) -> Result<Option<Artifact>> {
        let origin = match (&self.packed, &wanted) {
            (Some(packed), _) => match self.if_cached(packed.on_mirror(&wanted)).await? {
                Some(artifact) => return Ok(Some(artifact)),
                None => None,
            },
            (None, Wanted::Binary(name, arch)) => self.publishers.origin(name, *arch)?,
            (None, Wanted::Image(..)) => None,
        };
        let blob = self.fetch(&wanted).await?.blob;
        Ok(blob.map(|Blob { sha256, size, .. }| Artifact { wanted, sha256, size, origin }))
    }
}

fn checked(artifact: &Artifact) -> String {
    format!("checked by a host at {}", artifact.origin.as_ref().map_or("", |origin| &origin.url))
}
