//! Reads an offline bundle: a plain tar file with the index first and then `blobs/sha256/<checksum>`.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::blob::blocking;
use super::cache::{Cache, fingerprint};
use super::digest::Content;
use super::index::Index;
use super::{Blob, digest, index};

pub struct Bundle {
    path: PathBuf,
    fingerprint: String,
    /// Where each member starts.
    offsets: HashMap<String, u64>,
}

const COPY_AGAIN: &str = "copy it again, or make another with `installer bundle`";

/// Whether a file begins as a bundle does, whole or not.
pub fn looks_like_bundle(path: &Path) -> bool {
    starts_with(path, index::FILE.as_bytes())
}

fn starts_with(path: &Path, magic: &[u8]) -> bool {
    let mut start = vec![0; magic.len()];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == magic
}

impl Bundle {
    /// Reads the headers alone, which is enough to notice a file that was cut short. Blocks.
    pub fn open(path: &Path) -> Result<(Self, Index)> {
        let metadata = std::fs::metadata(path).context("it cannot be opened")?;
        ensure!(metadata.is_file(), "it is not a file; name the file that `installer bundle` wrote");
        let file = std::fs::File::open(path).context("it cannot be opened")?;
        ensure!(!starts_with(path, &[0x1f, 0x8b]), "it is compressed; run `gunzip` on it first");
        ensure!(looks_like_bundle(path), "it is not a file that `installer bundle` wrote");

        let (mut offsets, mut small, mut end) = (HashMap::new(), HashMap::new(), 0);
        for member in tar::Archive::new(file).entries_with_seek()? {
            // The library's own message would quote the damaged bytes.
            let Ok(member) = member else { bail!("it is damaged or cut short after byte {end}; {COPY_AGAIN}") };
            let name = member.path()?.to_string_lossy().into_owned();
            end = member.raw_file_position().saturating_add(member.size());
            ensure!(end <= metadata.len(), "it is cut short at {} bytes; {COPY_AGAIN}", metadata.len());
            offsets.insert(name.clone(), member.raw_file_position());
            if name == index::FILE || name == index::CHECKSUM_FILE {
                member.take(index::MAX_BYTES).read_to_end(small.entry(name).or_default())?;
            }
        }
        let (Some(json), Some(checksum)) = (small.get(index::FILE), small.get(index::CHECKSUM_FILE)) else {
            bail!("its index is missing or cut short; {COPY_AGAIN}")
        };
        let index = Index::parse(json, checksum)?;
        let mut contents = index.artifacts.iter().filter_map(|entry| entry.content.as_ref());
        let whole = contents.all(|content| offsets.contains_key(&content.sha256.blob_path()));
        // A tar file ends with two empty blocks.
        let has_ending = end.next_multiple_of(512) + 1024 <= metadata.len();
        ensure!(whole && has_ending, "it is cut short at {} bytes; {COPY_AGAIN}", metadata.len());
        Ok((Self { path: path.to_owned(), fingerprint: fingerprint(&metadata), offsets }, index))
    }

    /// Each member of a given file is checked once, cached or not: a bundle that works on this machine then works on
    /// the next one too.
    pub async fn fetch(&self, cache: &Cache, name: &str, content: &Content) -> Result<Blob> {
        let checked = format!("{} in {}", content.sha256, self.path.display());
        let ready = || cache.get(&content.sha256).filter(|_| cache.note(&checked).as_ref() == Some(&self.fingerprint));
        if let Some(blob) = ready() {
            return Ok(blob);
        }
        let claim = cache.claim(content.sha256.as_str()).await?;
        if let Some(blob) = ready() {
            return Ok(blob);
        }
        let mut file = fs_err::File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offsets[&content.sha256.blob_path()]))?;
        let (member, expected, store) = (file.take(content.size), content.sha256.clone(), cache.clone());
        let fetched = blocking(move || match store.get(&expected) {
            Some(blob) => digest::measure(member)?.sha256.must_be(&expected).map(|()| blob),
            None => store.store(&claim, member, Some(&expected)),
        });
        match fetched.await {
            Ok(blob) => cache.set_note(&checked, &self.fingerprint).map(|()| blob),
            Err(error) if error.is::<std::io::Error>() => Err(error),
            Err(error) => bail!("{name} is damaged: {error}; {COPY_AGAIN}"),
        }
    }
}
