//! Takes binaries from their publishers' releases.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::sync::OnceCell;

use super::cache::{Cache, Claim};
use super::digest::Sha256;
use super::http::{self, Download, Http};
use super::layout::{self, Asset, Members, Site};
use super::{Blob, Progress, blocking};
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
        let (setting, base) = match asset.site {
            Site::Kubernetes => {
                ("kubernetes_url", self.sources.kubernetes_url.as_deref().unwrap_or("https://dl.k8s.io"))
            }
            Site::GitHub => ("github_url", self.sources.github_url.as_deref().unwrap_or("https://github.com")),
        };
        let path = format!("{}/{}", asset.folder, asset.file);
        let url = http::join(base, &path).with_context(|| format!("artifacts.{setting}"))?;
        let pinned = self.sources.checksums.get(&path).map(String::as_str).or(asset.pinned);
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
        let sha256 = match pinned {
            Some(pinned) => pinned,
            None => published_checksum(http, http::join(base, &format!("{path}.sha256"))?).await?,
        };
        let label = label(&asset, arch);
        let file = http.download(cache, http.get(url), Download { label: &label, sha256: &sha256, size: None }).await?;
        let Some(members) = asset.archive else {
            return cache.set_note(&key, &file.sha256).map(|()| file);
        };
        let store = cache.clone();
        blocking(move || unpack(&store, &claim, &file.path, &members, &source))
            .await
            .with_context(|| format!("{label} cannot be unpacked"))?;
        cache.named(&key).with_context(|| format!("{label} holds no file {name}"))
    }
}

fn label(asset: &Asset, arch: Arch) -> String {
    match asset.site {
        Site::Kubernetes => format!("{} for {}", asset.file, arch.as_str()),
        Site::GitHub => asset.file.clone(),
    }
}

async fn published_checksum(http: &Http, url: reqwest::Url) -> Result<Sha256> {
    let body = http.read(http.get(url.clone()), 1 << 20).await?;
    let word = String::from_utf8_lossy(&body).split_whitespace().next().unwrap_or_default().to_owned();
    Sha256::try_from(word).with_context(|| format!("{} gave something else, such as a proxy's page", http::shown(&url)))
}

/// Stores the plain files that are expected, by checksum. No path in the archive is ever used on the disk.
fn unpack(cache: &Cache, claim: &Claim, archive: &Path, members: &Members, source: &str) -> Result<()> {
    let mut tar = tar::Archive::new(flate2::read::MultiGzDecoder::new(fs_err::File::open(archive)?));
    for member in tar.entries()? {
        let member = member?;
        let path: PathBuf = member.path()?.components().filter(|part| *part != Component::CurDir).collect();
        let name = members.names.iter().find(|name| path == Path::new(&members.folder).join(name));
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
