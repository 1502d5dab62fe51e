//! Files named by their checksum. Nothing unverified ever has such a name.

use std::fs::{File, Metadata, TryLockError};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::blob::blocking;
use super::digest::Sha256;
use super::{Blob, digest};

#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
    /// Nothing may be added, and so nothing is downloaded.
    pub is_frozen: bool,
}

/// The sole right, among tasks and processes, to fetch one thing.
pub struct Claim {
    _lock: File,
    /// Where the holder writes. What an earlier holder left is still there.
    pub partial: PathBuf,
}

/// Differs after any write to the file, or its replacement.
pub fn fingerprint(file: &Metadata) -> String {
    let (modified, changed) = ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
    format!("{} {} {modified:?} {changed:?}", file.ino(), file.size())
}

impl Cache {
    pub fn new(directory: &Path) -> Self {
        Self { root: directory.join("artifacts/v1"), is_frozen: false }
    }

    fn path(&self, directory: &str, name: &Sha256) -> PathBuf {
        self.root.join(directory).join(name.as_str())
    }

    fn writable(&self, directory: &str, name: &Sha256) -> Result<PathBuf> {
        fs_err::create_dir_all(self.root.join(directory))
            .context("the cache cannot be written (XDG_CACHE_HOME moves it)")?;
        Ok(self.path(directory, name))
    }

    /// The file, if it is untouched since it was verified. This costs one `stat` and one small read.
    pub fn get(&self, sha256: &Sha256) -> Option<Blob> {
        let path = self.path("blobs", sha256);
        let file = std::fs::metadata(&path).ok()?;
        let untouched = self.note(&format!("verified {sha256}"))? == fingerprint(&file);
        untouched.then(|| Blob { path, sha256: sha256.to_string(), size: file.size() })
    }

    /// The file whose checksum is in a note.
    pub fn named(&self, key: &str) -> Option<Blob> {
        self.get(&self.note(key)?.try_into().ok()?)
    }

    /// The file, hashed again if it was touched, as by a copy of the cache. A damaged one is removed.
    pub async fn recover(&self, sha256: &Sha256) -> Result<Option<Blob>> {
        if let Some(blob) = self.get(sha256) {
            return Ok(Some(blob));
        }
        let (cache, sha256) = (self.clone(), sha256.clone());
        blocking(move || {
            let path = cache.path("blobs", &sha256);
            let Ok(file) = File::open(&path) else { return Ok(None) };
            if digest::measure(file)?.sha256 == sha256 {
                return cache.admit(&path, &sha256).map(Some);
            }
            let _ = std::fs::remove_file(&path);
            Ok(None)
        })
        .await
    }

    pub async fn claim(&self, key: &str) -> Result<Claim> {
        anyhow::ensure!(!self.is_frozen, "it is not in the cache");
        let name = Sha256::of(key);
        let lock: File = fs_err::File::create(self.writable("locks", &name)?)?.into();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Claim { _lock: lock, partial: self.writable("partial", &name)? }),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(20)).await,
                Err(TryLockError::Error(error)) => return Err(error).context("the cache cannot be locked"),
            }
        }
    }

    /// Stores what a reader gives, unless it differs from what is expected. Blocks.
    pub fn store(&self, claim: &Claim, from: impl Read, expected: Option<&Sha256>) -> Result<Blob> {
        let stored = (|| {
            let actual = digest::copy(from, fs_err::File::create(&claim.partial)?)?.sha256;
            expected.map_or(Ok(()), |expected| actual.must_be(expected))?;
            self.admit(&claim.partial, &actual)
        })();
        stored.inspect_err(|_| drop(std::fs::remove_file(&claim.partial)))
    }

    /// Gives a verified file its name. Blocks.
    pub fn admit(&self, from: &Path, sha256: &Sha256) -> Result<Blob> {
        let path = self.writable("blobs", sha256)?;
        let file = fs_err::File::open(from)?;
        file.set_permissions(std::fs::Permissions::from_mode(0o444))?;
        // With an old date, even a write within the same tick of the clock shows.
        file.file().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))?;
        // Otherwise a power cut could leave the note and lose the data.
        file.sync_data()?;
        fs_err::rename(from, &path)?;
        let file = file.metadata()?;
        self.set_note(&format!("verified {sha256}"), &fingerprint(&file))?;
        Ok(Blob { path, sha256: sha256.to_string(), size: file.size() })
    }

    /// A small fact that an earlier run left.
    pub fn note(&self, key: &str) -> Option<String> {
        std::fs::read_to_string(self.path("notes", &Sha256::of(key))).ok()
    }

    pub fn set_note(&self, key: &str, value: &str) -> Result<()> {
        let path = self.writable("notes", &Sha256::of(key))?;
        let draft = tempfile::NamedTempFile::new_in(self.root.join("notes"))?;
        fs_err::write(draft.path(), value)?;
        draft.persist(path)?;
        Ok(())
    }
}
