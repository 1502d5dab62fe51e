//! Requests that are tried again, and downloads that carry on where they stopped.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::header::{CONTENT_RANGE, RANGE, RETRY_AFTER};
use reqwest::{Certificate, Client, RequestBuilder, Response, StatusCode, Url};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use super::blob::blocking;
use super::cache::Cache;
use super::digest::Sha256;
use super::{Blob, Progress, digest, show_size};
use crate::sync::lock;

/// The waits between tries. A try that brings a download further starts them afresh.
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1500)];
const LONGEST_RETRY_AFTER: u64 = 30;
const REQUESTS_PER_SERVER: usize = 4;
const REPORT_EVERY: Duration = Duration::from_secs(2);
/// For a file whose size nobody has stated.
const LARGEST_FILE: u64 = 2 << 30;

pub struct Http {
    client: Client,
    progress: Progress,
    servers: Mutex<HashMap<String, Arc<Server>>>,
}

struct Server {
    slots: Semaphore,
    /// Spares every other file the same wait.
    unreachable: OnceLock<String>,
}

/// A file to download.
#[derive(Clone, Copy)]
pub struct Download<'a> {
    /// Names it in progress lines.
    pub label: &'a str,
    pub sha256: &'a Sha256,
    pub size: Option<u64>,
}

/// An answer other than success.
#[derive(Debug, thiserror::Error)]
#[error("{url} answers {status}")]
pub struct Refused {
    url: String,
    pub status: StatusCode,
    pub headers: reqwest::header::HeaderMap,
}

/// A URL without its password and its query, which may hold a signature.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The URL, unless it holds a login or a token. Those stay on this machine.
pub fn for_hosts(url: &Url) -> Option<String> {
    (url.username().is_empty() && url.password().is_none() && url.query().is_none()).then(|| shown(url))
}

/// A setting's URL with a path added. The error does not quote it, as it may hold a password.
pub fn join(base: &str, path: &str) -> Result<Url> {
    let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.context("its URL is not valid: it must start with http:// or https://")?;
    url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
    Ok(url)
}

impl Http {
    /// Trusts the system's CAs, and those in the file `ca`.
    pub fn new(ca: Option<&Path>, progress: Progress) -> Result<Self> {
        let mut extra = Vec::new();
        if let Some(file) = ca {
            extra = Certificate::from_pem_bundle(&crate::store::read_bytes(file)?).unwrap_or_default();
            anyhow::ensure!(!extra.is_empty(), "{} holds no PEM certificate", file.display());
        }
        let builder = || {
            Client::builder()
                .user_agent(concat!("installer/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(Duration::from_secs(10))
                .read_timeout(Duration::from_secs(30))
        };
        // A machine without any CA can still use plain HTTP.
        let client =
            builder().tls_certs_merge(extra.clone()).build().or_else(|_| builder().tls_certs_only(extra).build())?;
        Ok(Self { client, progress, servers: Mutex::default() })
    }

    pub fn get(&self, url: Url) -> RequestBuilder {
        self.client.get(url)
    }

    pub async fn size_of(&self, url: &str) -> Result<u64> {
        let response = send(self.client.head(url)).await?;
        Ok(response.headers().get(reqwest::header::CONTENT_LENGTH).context("no size is given")?.to_str()?.parse()?)
    }

    /// A small document, whole.
    pub async fn read(&self, request: RequestBuilder, most: u64) -> Result<Vec<u8>> {
        let attempt = || async {
            let (mut response, mut body) = (send(again(&request)?).await?, Vec::new());
            while let Some(chunk) = response.chunk().await? {
                body.extend_from_slice(&chunk);
                anyhow::ensure!(body.len() as u64 <= most, "{} is larger than expected", shown(response.url()));
            }
            Ok(body)
        };
        self.persevere(&request, || 0, attempt).await
    }

    /// Brings a file into the cache, unless it is there.
    pub async fn download(&self, cache: &Cache, request: RequestBuilder, file: Download<'_>) -> Result<Blob> {
        if let Some(blob) = cache.get(file.sha256) {
            return Ok(blob);
        }
        let claim = cache.claim(file.sha256.as_str()).await?;
        if let Some(blob) = cache.recover(file.sha256).await? {
            return Ok(blob);
        }
        let mut is_second_try = false;
        loop {
            let attempt = || self.append(&request, &claim.partial, file.label, file.size);
            self.persevere(&request, || length(&claim.partial), attempt).await?;
            let partial = claim.partial.clone();
            let actual = blocking(move || Ok(digest::measure(fs_err::File::open(partial)?)?)).await?;
            let Err(mismatch) = actual.sha256.must_be(file.sha256) else {
                (self.progress)(format!("downloaded {} ({})", file.label, show_size(actual.size)));
                let cache = cache.clone();
                return blocking(move || cache.admit(&claim.partial, &actual.sha256)).await;
            };
            fs_err::remove_file(&claim.partial)?;
            // The fault may lie in what an earlier run left, so start once more from nothing.
            if std::mem::replace(&mut is_second_try, true) {
                bail!("{} is damaged or was replaced: {mismatch}", shown(again(&request)?.build()?.url()));
            }
        }
    }

    /// A file whose checksum is not known, into an empty one.
    pub async fn save(&self, request: RequestBuilder, file: &Path, label: &str, size: u64) -> Result<()> {
        self.persevere(&request, || length(file), || self.append(&request, file, label, Some(size))).await
    }

    /// Asks for what `partial` lacks and adds it.
    async fn append(&self, request: &RequestBuilder, partial: &Path, label: &str, size: Option<u64>) -> Result<()> {
        let had = length(partial);
        let request = if had == 0 { again(request)? } else { again(request)?.header(RANGE, format!("bytes={had}-")) };
        let mut response = match send(request).await {
            Err(error) if status(&error) == Some(StatusCode::RANGE_NOT_SATISFIABLE) && had > 0 => return Ok(()),
            other => other?,
        };
        let range = response.headers().get(CONTENT_RANGE).and_then(|range| range.to_str().ok());
        let resumes = range.is_some_and(|range| range.starts_with(&format!("bytes {had}-")));
        let mut have = if resumes { had } else { 0 };
        let mut out =
            tokio::fs::File::from_std(fs_err::File::options().create(true).append(true).open(partial)?.into());
        out.set_len(have).await?;
        let total = size.or(response.content_length().map(|rest| have.saturating_add(rest)));
        let mut reported = Instant::now();
        let copied = async {
            // Anything longer cannot match its checksum, and must not fill the disk.
            while have <= size.unwrap_or(LARGEST_FILE)
                && let Some(chunk) = response.chunk().await?
            {
                out.write_all(&chunk).await.with_context(|| format!("{} cannot be written", partial.display()))?;
                have += chunk.len() as u64;
                if reported.elapsed() >= REPORT_EVERY {
                    reported = Instant::now();
                    let of = total.map(|total| format!(" of {}", show_size(total))).unwrap_or_default();
                    (self.progress)(format!("downloading {label}: {}{of}", show_size(have)));
                }
            }
            anyhow::Ok(())
        };
        let copied = copied.await;
        out.flush().await.with_context(|| format!("{} cannot be written", partial.display()))?;
        copied
    }

    async fn persevere<T, F: Future<Output = Result<T>>>(
        &self,
        request: &RequestBuilder,
        position: impl Fn() -> u64,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let url = again(request)?.build()?.url().clone();
        let server = self.server(&url);
        let _slot = server.slots.acquire().await?;
        let (mut pauses, mut furthest) = (PAUSES.iter(), position());
        loop {
            if let Some(reason) = server.unreachable.get() {
                bail!("{reason}");
            }
            let error = match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if position() > furthest {
                (pauses, furthest) = (PAUSES.iter(), position());
            }
            let Some(asked) = worth_retrying(&error) else { return Err(error) };
            let Some(pause) = pauses.next() else { return Err(explain(error, &url, &server)) };
            tokio::time::sleep(asked.max(*pause)).await;
        }
    }

    fn server(&self, url: &Url) -> Arc<Server> {
        let new = || Arc::new(Server { slots: Semaphore::new(REQUESTS_PER_SERVER), unreachable: OnceLock::new() });
        lock(&self.servers).entry(url.origin().ascii_serialization()).or_insert_with(new).clone()
    }
}

pub fn status(error: &anyhow::Error) -> Option<StatusCode> {
    error.downcast_ref::<Refused>().map(|refused| refused.status)
}

fn again(request: &RequestBuilder) -> Result<RequestBuilder> {
    request.try_clone().context("the request is not valid")
}

fn length(file: &Path) -> u64 {
    std::fs::metadata(file).map_or(0, |file| file.len())
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    Err(Refused { url: shown(response.url()), status: response.status(), headers: response.headers().clone() }.into())
}

/// How long the server asks us to wait, or `None` for a failure that would only repeat.
fn worth_retrying(error: &anyhow::Error) -> Option<Duration> {
    let Some(Refused { status, headers, .. }) = error.downcast_ref() else {
        return error.is::<reqwest::Error>().then_some(Duration::ZERO);
    };
    let asked = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0);
    let passing = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
    passing.then(|| Duration::from_secs(asked.min(LONGEST_RETRY_AFTER)))
}

/// The library's own message is a chain of layers that quotes the whole URL.
fn explain(error: anyhow::Error, url: &Url, server: &Server) -> anyhow::Error {
    let Some(failure) = error.downcast_ref::<reqwest::Error>() else { return error };
    let cause = error.root_cause();
    if !failure.is_connect() {
        return anyhow!("{} broke off: {cause}", shown(url));
    }
    let origin = failure.url().unwrap_or(url).origin().ascii_serialization();
    anyhow!("{}", server.unreachable.get_or_init(|| format!("{origin} cannot be reached from this machine: {cause}")))
}
