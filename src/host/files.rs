//! Reading and writing a host's files.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::call::{Call, words};
use super::client::HostClient;
use super::edit::{Edit, unguarded};
use super::host_state::{HostFile, HostState, Query};
use crate::cluster::paths::PKI_DIR;
use crate::secret::Secret;

/// A larger file is hashed on its host, unless its text is asked for.
const MOST_BYTES: usize = 256 << 10;
const CHUNK_MIB: usize = 32;

impl HostClient {
    /// The last few hundred lines of a file that have the text.
    pub async fn last_matches(&self, file: &str, text: &str) -> Result<String> {
        let call = Call::new("search a log").set("file", file).set("text", text).script(include_str!("sh/matches.sh"));
        Ok(self.run(call).await?.text().to_owned())
    }

    /// It may come from the read that the host's steps share.
    pub async fn state(&self, query: Query<'_>) -> Result<Arc<HostState>> {
        // A failure may lie in another step's file. If it is this one's too, its own read says so.
        let shared = self.state.current(async { self.read_state(&query, true).await.ok() }).await;
        match shared.filter(|shared| shared.answers(&query)) {
            Some(shared) => Ok(shared),
            None => self.read_state(&query, false).await.map(Arc::new),
        }
    }

    async fn read_state(&self, query: &Query<'_>, whole: bool) -> Result<HostState> {
        let call = Call::new("read files and units").set("most", MOST_BYTES).set("whole", whole);
        let call =
            call.set_list("texts", query.texts).set_list("digested", query.digested).set_list("units", query.units);
        let reply = self.run(call.script(include_str!("sh/state.sh"))).await?;
        HostState::parse(&reply).with_context(|| format!("files on {} changed while they were read", self.name()))
    }

    /// Those that exist, as they are at this moment.
    pub async fn read_files(&self, paths: &[String]) -> Result<BTreeMap<String, HostFile>> {
        Ok(self.read_state(&Query { texts: paths, ..Query::default() }, false).await?.texts(paths))
    }

    /// The named files below the PKI directory that exist and are not empty, by those names.
    pub async fn read_pki(&self, names: &[&str]) -> Result<BTreeMap<String, Secret>> {
        let paths: Vec<String> = names.iter().map(|name| format!("{PKI_DIR}/{name}")).collect();
        let mut files = self.read_files(&paths).await?;
        let found = names.iter().zip(&paths).filter_map(|(name, path)| Some(((*name).to_owned(), files.remove(path)?)));
        Ok(found.filter(|(_, file)| !file.text.is_empty()).map(|(name, file)| (name, Secret::new(file.text))).collect())
    }

    /// What matches a pattern in its directory, by path, with its age by the host's own clock.
    pub async fn list(&self, places: &[(&str, &str)]) -> Result<BTreeMap<String, Duration>> {
        let call = Call::new("list files").set_list("directories", places.iter().map(|place| place.0));
        let call = call.set_list("patterns", places.iter().map(|place| place.1));
        let reply = self.run(call.script(include_str!("sh/list.sh"))).await?;
        let file = |line: &str| {
            let ((time, path), now) = (line.split_once(' ')?, reply.get("now").parse::<i64>().ok()?);
            Some((path.to_owned(), Duration::from_secs((now - time.parse::<i64>().ok()?).max(0) as u64)))
        };
        reply.get("files").lines().map(file).collect::<Option<_>>().context("the host's list of files is unreadable")
    }

    pub async fn exists(&self, path: &str) -> Result<bool> {
        Ok(!self.list(&[path.rsplit_once('/').unwrap_or_default()]).await?.is_empty())
    }

    pub async fn download(&self, path: &str) -> Result<tempfile::NamedTempFile> {
        let mut file = tempfile::NamedTempFile::new()?;
        for chunk in 0.. {
            let (from, skip, count) =
                (format!("if={path}"), format!("skip={}", chunk * CHUNK_MIB), format!("count={CHUNK_MIB}"));
            let call = Call::new("download a file").section("bytes").timeout(Duration::from_secs(600));
            let reply = self.run(call.command(["dd", &from, "bs=1M", &skip, &count, "status=none"])).await?;
            let bytes = reply.bytes("bytes").context("the host sent nothing")?;
            file.write_all(bytes)?;
            if bytes.len() < CHUNK_MIB << 20 {
                break;
            }
        }
        Ok(file)
    }

    /// For a note that is kept after the run has released its lock.
    pub async fn write_without_lock(&self, path: &str, text: &str) -> Result<()> {
        self.run(Edit(unguarded("write a file")).write([(path, text, 0o644)]).0).await.map(drop)
    }
}

impl Edit {
    /// Paths, texts and modes. All are written out before any replaces an old file.
    pub fn write<'a>(self, files: impl IntoIterator<Item = (&'a str, &'a str, u32)>) -> Self {
        let (paths, texts, modes): (Vec<_>, Vec<_>, Vec<u32>) = files.into_iter().collect();
        let call = self.0.set_list("texts", texts).set_list("modes", modes.iter().map(|mode| format!("{mode:o}")));
        Self(call.command([vec!["write_files"], paths].concat()))
    }

    pub fn touch(self, path: &str) -> Self {
        self.command(["touch", "--", path])
    }

    /// With all that is in them.
    pub fn delete(self, paths: impl IntoIterator<Item = impl ToString>) -> Self {
        self.command([words(["rm", "-rf", "--"]), words(paths)].concat())
    }

    /// Moves `path`, if it exists. What is at `to` already gets a number.
    pub fn set_aside(self, path: &str, to: &str) -> Self {
        self.command(["set_aside", path, to])
    }

    /// A copy that exists is kept.
    pub fn copy_once(self, path: &str, to: &str) -> Self {
        self.command(["copy_once", path, to])
    }

    pub fn private_directory(self, path: &str) -> Self {
        self.command(["mkdir", "-p", "--", path]).command(["chmod", "700", "--", path])
    }

    pub fn sync(self, path: &str) -> Self {
        self.command(["sync", "--", path])
    }
}
