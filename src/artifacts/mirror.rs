//! Reads an unpacked bundle from an HTTP server.

use anyhow::Result;

use super::cache::Cache;
use super::digest::Content;
use super::http::{self, Download, Http};
use super::index::{self, Index};
use super::{Blob, Progress};

pub struct Mirror {
    http: Http,
    url: String,
}

impl Mirror {
    pub async fn open(url: &str, progress: Progress) -> Result<(Self, Index)> {
        let http = Http::new(None, progress)?;
        let json = http.read(http.get(http::join(url, index::FILE)?), index::MAX_BYTES).await?;
        let checksum = http.read(http.get(http::join(url, index::CHECKSUM_FILE)?), index::MAX_BYTES).await?;
        Ok((Self { http, url: url.to_owned() }, Index::parse(&json, &checksum)?))
    }

    pub async fn fetch(&self, cache: &Cache, label: &str, content: &Content) -> Result<Blob> {
        let request = self.http.get(http::join(&self.url, &content.sha256.blob_path())?);
        self.http.download(cache, request, Download { label, sha256: &content.sha256, size: Some(content.size) }).await
    }
}
