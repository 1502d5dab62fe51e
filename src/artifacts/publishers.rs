//! Takes binaries from their publishers' releases.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::sync::OnceCell;

use super::blob::blocking;
use super::cache::{Cache, Claim};
use super::digest::Sha256;
use super::http::{self, Download, Http};
use super::layout::{self, Asset, Members, Site};
use super::{Blob, Progress};
use crate::cluster::{Arch, Cluster};
use crate::host::Origin;

const LARGEST_BINARY: u64 = 1 << 30;

pub struct Publishers {
    pub cluster: Cluster,
    progress: Progress,
    http: OnceCell<Http>,
}

impl Publishers {
    pub fn new(cluster: &Cluster, progress: Progress) -> Self {
        let (kubernetes, artifacts) = (cluster.kubernetes.clone(), cluster.artifacts.clone());
        let cluster = Cluster { kubernetes, artifacts, releases: cluster.releases.clone(), ..Cluster::default() };
        Self { cluster, progress, http: OnceCell::new() }
    }

    /// The published file that holds a binary, its path on its server, and its URL.
    fn locate(&self, name: &str, arch: Arch) -> Result<(Asset, String, reqwest::Url)> {
        let (asset, sources) = (layout::asset(name, arch, &self.cluster)?, &self.cluster.artifacts);
        let (setting, configured, usual) = match asset.site {
            Site::Kubernetes => ("kubernetes_url", &sources.kubernetes_url, "https://dl.k8s.io"),
            Site::Helm => ("helm_url", &sources.helm_url, "https://get.helm.sh"),
            Site::GitHub => ("github_url", &sources.github_url, "https://github.com"),
        };
        let path = format!("{}{}", asset.directory, asset.file);
        let url = http::join(configured.as_deref().unwrap_or(usual), &path)
            .with_context(|| format!("artifacts.{setting}"))?;
        Ok((asset, path, url))
    }

    /// Where a host can download a binary, unless that takes a login.
    pub fn origin(&self, name: &str, arch: Arch) -> Result<Option<Origin>> {
        let (asset, _, url) = self.locate(name, arch)?;
        let member = asset.archive.map(|members| Path::new(&members.directory).join(name).display().to_string());
        Ok(http::for_hosts(&url).map(|url| Origin { url, member }))
    }

    pub async fn binary(&self, cache: &Cache, name: &str, arch: Arch) -> Result<Blob> {
        let ((asset, path, url), sources) = (self.locate(name, arch)?, &self.cluster.artifacts);
        let pinned = sources.checksums.get(&path).or(self.cluster.releases.checksums.get(&path));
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
        let sha256 = match (pinned, asset.checksum_ending) {
            (Some(pinned), _) => pinned,
            (None, Some(ending)) => published_checksum(http, url.clone(), ending).await?,
            (None, None) => bail!("no checksum is known for it: add \"{path}\" to `[checksums]` in `site.releases`"),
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

async fn published_checksum(http: &Http, mut url: reqwest::Url, ending: &str) -> Result<Sha256> {
    url.set_path(&format!("{}{ending}", url.path()));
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
