//! A source with an index: a bundle, or a mirror of one.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use semver::Version;
use tokio::sync::OnceCell;

use super::blob::{Fetched, blocking};
use super::bundle::Bundle;
use super::cache::Cache;
use super::http::{Download, Http};
use super::index::{Index, Kind};
use super::{Artifact, Progress, Wanted, http, index};
use crate::cluster::{Arch, Cluster, Components};
use crate::host::Origin;

/// A release that a bundle or mirror holds.
#[derive(Clone, Debug)]
pub struct Offer {
    pub kubernetes: Version,
    pub components: Components,
    pub bundle: Option<PathBuf>,
}

enum Place {
    File(PathBuf),
    Url(String),
}

enum Reader {
    Bundle(Bundle),
    /// An unpacked bundle on an HTTP server, with its URL.
    Mirror(Http, String),
}

pub struct Packed {
    place: Place,
    kubernetes: String,
    components: Components,
    progress: Progress,
    /// A failure is kept too, so that it is waited for only once.
    opened: OnceCell<Result<(Reader, Index), String>>,
}

impl Packed {
    pub fn of(cluster: &Cluster, progress: Progress) -> Option<Self> {
        let sources = &cluster.artifacts;
        let place = sources.bundle.clone().map(Place::File).or(sources.mirror.clone().map(Place::Url))?;
        let (kubernetes, components) = (cluster.kubernetes.version.clone(), cluster.release().components());
        Some(Self { place, kubernetes, components, progress, opened: OnceCell::new() })
    }

    pub async fn offers(&self) -> Result<Vec<Offer>> {
        let offer = |index: Index, bundle| {
            Some(Offer { kubernetes: index.kubernetes.parse().ok()?, components: index.components, bundle })
        };
        let path = match &self.place {
            Place::Url(_) => return Ok(Vec::from_iter(offer(self.read_index().await?.1, None))),
            Place::File(path) => path.clone(),
        };
        blocking(move || {
            let mut files = match std::fs::read_dir(&path) {
                Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
                Err(_) => vec![path],
            };
            files.sort();
            Ok(files.into_iter().filter_map(|file| offer(Bundle::open(&file).ok()?.1, Some(file))).collect())
        })
        .await
    }

    pub async fn fetch(&self, cache: &Cache, wanted: &Wanted) -> Result<Fetched> {
        let (reader, index) = self.open().await?;
        let fetched = async {
            let entry = index.find(wanted)?;
            let blob = match (&entry.content, reader) {
                (None, _) => None,
                (Some(content), Reader::Bundle(bundle)) => Some(bundle.fetch(cache, &entry.name, content).await?),
                (Some(content), Reader::Mirror(client, url)) => {
                    let request = client.get(http::join(url, &content.sha256.blob_path())?);
                    let label = wanted.to_string();
                    let file = Download { label: &label, sha256: &content.sha256, size: Some(content.size) };
                    Some(client.download(cache, request, file).await?)
                }
            };
            anyhow::Ok(Fetched { reference: entry.reference.clone(), blob })
        };
        fetched.await.with_context(|| self.name())
    }

    /// Where a host can download it, if the source is a mirror that needs no login.
    pub async fn on_mirror(&self, wanted: &Wanted) -> Result<Option<Artifact>> {
        let (Reader::Mirror(_, url), index) = self.open().await? else { return Ok(None) };
        let Some(content) = &index.find(wanted).with_context(|| self.name())?.content else { return Ok(None) };
        Ok(http::for_hosts(&http::join(url, &content.sha256.blob_path())?).map(|url| Artifact {
            wanted: wanted.clone(),
            sha256: content.sha256.to_string(),
            size: content.size,
            origin: Some(Origin { url, member: None }),
        }))
    }

    pub async fn still_has(&self, artifact: &Artifact) -> Result<()> {
        let ((Reader::Mirror(client, _), _), Some(origin)) = (self.open().await?, &artifact.origin) else {
            bail!("it is not on a mirror")
        };
        ensure!(client.size_of(&origin.url).await? == artifact.size, "its size has changed");
        Ok(())
    }

    pub async fn reference(&self, wanted: &Wanted) -> Result<Option<String>> {
        Ok(self.open().await?.1.find(wanted).with_context(|| self.name())?.reference.clone())
    }

    /// The names of the image archives that it holds besides the installer's own, whose names are single words.
    pub async fn workload_images(&self, arch: Arch) -> Result<Vec<String>> {
        let images = self.open().await?.1.artifacts.iter().filter(|entry| entry.kind == Kind::Image);
        let archives = images.filter(|image| image.arch == Some(arch) && image.content.is_some());
        Ok(archives.filter(|image| image.name.contains('/')).map(|image| image.name.clone()).collect())
    }

    async fn open(&self) -> Result<&(Reader, Index)> {
        let read = || async {
            let fits = |(reader, index): (Reader, Index)| {
                index.must_be_for(&self.kubernetes, &self.components).map(|()| (reader, index))
            };
            self.read_index().await.and_then(fits).map_err(|error| format!("{}: {error:#}", self.name()))
        };
        self.opened.get_or_init(read).await.as_ref().map_err(|reason| anyhow!("{reason}"))
    }

    async fn read_index(&self) -> Result<(Reader, Index)> {
        Ok(match &self.place {
            Place::File(path) if path.is_dir() => bail!(
                "it is a directory without a whole bundle for Kubernetes {}; make one there with `installer bundle`",
                self.kubernetes
            ),
            Place::File(path) => {
                let path = path.clone();
                let (bundle, index) = blocking(move || Bundle::open(&path)).await?;
                (Reader::Bundle(bundle), index)
            }
            Place::Url(url) => {
                let client = Http::new(None, self.progress.clone())?;
                let json = client.read(client.get(http::join(url, index::FILE)?), index::MAX_BYTES).await?;
                let checksum =
                    client.read(client.get(http::join(url, index::CHECKSUM_FILE)?), index::MAX_BYTES).await?;
                (Reader::Mirror(client, url.clone()), Index::parse(&json, &checksum)?)
            }
        })
    }

    fn name(&self) -> String {
        match &self.place {
            Place::File(path) => format!("the bundle {}", path.display()),
            Place::Url(url) => match http::join(url, "") {
                Ok(url) => format!("the mirror {}", http::shown(&url)),
                Err(_) => "the mirror".to_owned(),
            },
        }
    }
}
