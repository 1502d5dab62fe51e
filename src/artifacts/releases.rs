//! Takes binaries from their publishers' releases.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::sync::OnceCell;

use super::blob::blocking;
use super::cache::{Cache, Claim};
use super::digest::Sha256;
use super::http::{self, Download, Http};
use super::layout::{self, Checksum, Members, Site};
use super::{Blob, Progress};
use crate::cluster::{Arch, ArtifactSources, versions};

const LARGEST_BINARY: u64 = 1 << 30;

pub struct Releases {
    kubernetes: String,
    sources: ArtifactSources,
    progress: Progress,
    http: OnceCell<Http>,
}

impl Releases {
    pub fn new(kubernetes: &str, sources: &ArtifactSources, progress: Progress) -> Self {
        Self { kubernetes: kubernetes.to_owned(), sources: sources.clone(), progress, http: OnceCell::new() }
    }

    fn release(&self) -> Result<&'static versions::Release> {
        versions::release(&self.kubernetes).with_context(|| format!("Kubernetes {} is not supported", self.kubernetes))
    }

    /// The reference of one of the cluster's own images.
    pub fn image(&self, name: &str) -> Result<Option<&'static str>> {
        Ok(self.release()?.image(name))
    }

    pub async fn binary(&self, cache: &Cache, name: &str, arch: Arch) -> Result<Blob> {
        let asset = layout::asset(name, arch, &self.kubernetes, self.release()?)?;
        let (setting, configured, usual) = match asset.site {
            Site::Kubernetes => ("kubernetes_url", &self.sources.kubernetes_url, "https://dl.k8s.io"),
            Site::Helm => ("helm_url", &self.sources.helm_url, "https://get.helm.sh"),
            Site::GitHub => ("github_url", &self.sources.github_url, "https://github.com"),
        };
        let base = configured.as_deref().unwrap_or(usual);
        let path = format!("{}{}", asset.directory, asset.file);
        let url = http::join(base, &path).with_context(|| format!("artifacts.{setting}"))?;
        let built_in = if let Checksum::Pinned(hex) = asset.checksum { Some(hex) } else { None };
        let pinned = self.sources.checksums.get(&path).map(String::as_str).or(built_in);
        let pinned = pinned.map(|hex| Sha256::try_from(hex.to_owned())).transpose().context("artifacts.checksums")?;

        // A release never changes, so what it once gave is remembered and a warm cache needs no network.
        let source = pinned.as_ref().map_or_else(|| http::shown(&url), Sha256::to_string);
        let key = format!("{name} from {source}");
        if let Some(blob) = cache.named(&key) {
            return Ok(blob);
        }
        let claim = cache.claim(&format!("release {source}")).await?;
        if let Some(blob) = cache.named(&key) {
            return Ok(blob);
        }
        let http = self.http.get_or_try_init(|| async { Http::new(None, self.progress.clone()) }).await?;
        let sha256 = match (pinned, asset.checksum) {
            (Some(pinned), _) => pinned,
            (None, Checksum::Beside(ending)) => {
                published_checksum(http, http::join(base, &format!("{path}{ending}"))?).await?
            }
            (None, _) => {
                let (manifest, store) = (unverified_manifest(http, url).await?, cache.clone());
                let file = blocking(move || store.store(&claim, &manifest[..], None)).await?;
                return cache.set_note(&key, &file.sha256).map(|()| file);
            }
        };
        let label = match asset.site {
            Site::Kubernetes => format!("{} for {}", asset.file, arch.as_str()),
            Site::GitHub | Site::Helm => asset.file,
        };
        let file = http.download(cache, http.get(url), Download { label: &label, sha256: &sha256, size: None }).await?;
        let Some(members) = asset.archive else {
            return cache.set_note(&key, &file.sha256).map(|()| file);
        };
        let store = cache.clone();
        let unpacked = blocking(move || unpack(&store, &claim, &file.path, &members, &source)).await;
        unpacked.with_context(|| format!("{label} cannot be unpacked"))?;
        cache.named(&key).with_context(|| format!("{label} holds no file {name}"))
    }
}

async fn published_checksum(http: &Http, url: reqwest::Url) -> Result<Sha256> {
    let body = http.read(http.get(url.clone()), 1 << 20).await?;
    let word = String::from_utf8_lossy(&body).split_whitespace().next().unwrap_or_default().to_owned();
    Sha256::try_from(word).with_context(|| format!("{} gave something else, such as a proxy's page", http::shown(&url)))
}

/// With no checksum to go by, a proxy's page must at least not be kept in its place.
async fn unverified_manifest(http: &Http, url: reqwest::Url) -> Result<Vec<u8>> {
    let body = http.read(http.get(url.clone()), 32 << 20).await?;
    let objects = crate::kube::manifest::parse("", &String::from_utf8_lossy(&body)).unwrap_or_default();
    ensure!(!objects.is_empty(), "{} gave something other than Kubernetes objects", http::shown(&url));
    Ok(body)
}

/// Stores the plain files that are expected, by checksum. No path in the archive is ever used on the disk.
fn unpack(cache: &Cache, claim: &Claim, archive: &Path, members: &Members, source: &str) -> Result<()> {
    let mut tar = tar::Archive::new(flate2::read::MultiGzDecoder::new(fs_err::File::open(archive)?));
    for member in tar.entries()? {
        let member = member?;
        let path: PathBuf = member.path()?.components().filter(|part| *part != Component::CurDir).collect();
        let name = members.names.iter().find(|name| path == Path::new(&members.directory).join(name));
        if let Some(name) = name.filter(|_| member.header().entry_type().is_file()) {
            let size = member.size();
            ensure!(size <= LARGEST_BINARY, "{name} is too large to be a binary");
            let blob = cache.store(claim, member, None)?;
            ensure!(blob.size == size, "{name} is cut short");
            cache.set_note(&format!("{name} from {source}"), &blob.sha256)?;
        }
    }
    Ok(fs_err::remove_file(archive)?)
}
