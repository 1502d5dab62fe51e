//! Pulls images over the OCI distribution protocol.

mod archive;
mod endpoint;
mod reference;
mod session;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::blob::blocking;
use super::cache::Cache;
use super::digest::Sha256;
use super::http::{Download, Http};
use super::{Blob, Progress, digest};
use crate::cluster::{Arch, Registry};
use crate::sync::lock;
use archive::Pulled;
use reference::{Version, parse_digest};
use session::Session;

pub use endpoint::{Endpoint, endpoints};
pub use reference::Reference;

/// An image manifest, or an index of them. Docker's and OCI's have the same shape.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    media_type: Option<String>,
    manifests: Vec<Descriptor>,
    config: Option<Descriptor>,
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    size: u64,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

impl Platform {
    fn is(&self, arch: Arch) -> bool {
        self.os == "linux" && self.architecture == arch.as_str()
    }
}

pub struct Registries {
    settings: BTreeMap<String, Registry>,
    progress: Progress,
    /// By the CA that each trusts.
    clients: Mutex<HashMap<Option<PathBuf>, Arc<Http>>>,
}

impl Registries {
    pub fn new(settings: &BTreeMap<String, Registry>, progress: Progress) -> Self {
        Self { settings: settings.clone(), progress, clients: Mutex::default() }
    }

    /// The image as an archive, in which it is called `name`. The registry is asked, as a tag may have moved.
    pub async fn pull(&self, cache: &Cache, image: &Reference, name: &str, arch: Arch) -> Result<Blob> {
        self.archive(cache, image, name, arch, true).await
    }

    /// For one that never changes, so that a warm cache needs no network.
    pub async fn pull_once(&self, cache: &Cache, image: &Reference, name: &str, arch: Arch) -> Result<Blob> {
        self.archive(cache, image, name, arch, false).await
    }

    async fn archive(&self, cache: &Cache, image: &Reference, name: &str, arch: Arch, may_move: bool) -> Result<Blob> {
        let key = format!("image {image} as {name} for {}", arch.as_str());
        let known = || cache.named(&key).filter(|_| !may_move);
        if let Some(blob) = known() {
            return Ok(blob);
        }
        let claim = cache.claim(&key).await?;
        if let Some(blob) = known() {
            return Ok(blob);
        }
        let pulled = self.pull_from_any(cache, image, arch).await?;
        let (cache, reference) = (cache.clone(), name.to_owned());
        blocking(move || {
            archive::write(&pulled, &reference, arch, fs_err::File::create(&claim.partial)?)?;
            let blob = cache.admit(&claim.partial, &digest::measure(fs_err::File::open(&claim.partial)?)?.sha256)?;
            cache.set_note(&key, &blob.sha256).map(|()| blob)
        })
        .await
    }

    async fn pull_from_any(&self, cache: &Cache, image: &Reference, arch: Arch) -> Result<Pulled> {
        let mut failures = Vec::new();
        for endpoint in endpoints(&self.settings, &image.registry)? {
            let http = self.client(&endpoint)?;
            match pull(Session::new(&http, &endpoint, image), cache, image, arch).await {
                Ok(pulled) => return Ok(pulled),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        bail!("{}", failures.join("; then "))
    }

    fn client(&self, endpoint: &Endpoint) -> Result<Arc<Http>> {
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&endpoint.ca) {
            return Ok(client.clone());
        }
        let client = Arc::new(Http::new(endpoint.ca.as_deref(), self.progress.clone())?);
        clients.insert(endpoint.ca.clone(), client.clone());
        Ok(client)
    }
}

async fn pull(mut session: Session<'_>, cache: &Cache, image: &Reference, arch: Arch) -> Result<Pulled> {
    let no_build = || format!("{image} is not built for linux/{}", arch.as_str());
    let (mut bytes, mut manifest) = read_manifest(&mut session, image, &image.version).await?;
    if !manifest.manifests.is_empty() {
        let fits = |entry: &&Descriptor| entry.platform.as_ref().is_some_and(|platform| platform.is(arch));
        let digest = parse_digest(&manifest.manifests.iter().find(fits).with_context(no_build)?.digest)?;
        (bytes, manifest) = read_manifest(&mut session, image, &Version::Digest(digest)).await?;
    }
    let config = manifest.config.with_context(|| format!("{image} is not an OCI or Docker version 2 image"))?;
    ensure!(config.size <= 16 << 20, "the configuration of {image} is too large");
    let (mut blobs, parts) = (Vec::<Blob>::new(), manifest.layers.len() + 1);
    for (number, part) in std::iter::once(config).chain(manifest.layers).enumerate() {
        let label = format!("{} for {}, part {} of {parts}", image.repository, arch.as_str(), number + 1);
        let file = Download { label: &label, sha256: &parse_digest(&part.digest)?, size: Some(part.size) };
        blobs.push(session.blob(cache, file).await?);
        if number == 0 {
            // An image without an index names its platform only here.
            let platform = serde_json::from_slice::<Platform>(&tokio::fs::read(&blobs[0].path).await?);
            ensure!(platform.is_ok_and(|platform| platform.is(arch)), no_build());
        }
    }
    let media_type = manifest.media_type.unwrap_or_else(|| "application/vnd.oci.image.manifest.v1+json".to_owned());
    Ok(Pulled { manifest: bytes, media_type, blobs })
}

async fn read_manifest(session: &mut Session<'_>, image: &Reference, version: &Version) -> Result<(Vec<u8>, Manifest)> {
    let bytes = session.manifest(&version.to_string()).await?;
    if let Version::Digest(expected) = version {
        Sha256::of(&bytes).must_be(expected).with_context(|| format!("the manifest of {image} is damaged"))?;
    }
    let manifest = serde_json::from_slice(&bytes).with_context(|| format!("the manifest of {image} is not valid"))?;
    Ok((bytes, manifest))
}
