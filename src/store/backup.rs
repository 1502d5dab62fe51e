//! The backup file: an etcd snapshot, the PKI and the cluster's record.
//!
//! It is a gzipped tar of `manifest.json` and `etcd.db`, optionally inside [`super::sealed`] encryption.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::sealed;
use crate::cluster::record::Record;
use crate::secret::Secret;

/// Version 1 differs only in the version of its record.
const VERSION: u32 = 2;
const MOST_MANIFEST_BYTES: u64 = 16 << 20;
/// Twice etcd's largest advised database.
const MOST_SNAPSHOT_BYTES: u64 = 16 << 30;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    time: String,
    record: Record,
    /// By name below the PKI folder.
    pki: BTreeMap<String, String>,
}

pub struct Backup {
    pub time: String,
    pub record: Record,
    pub pki: BTreeMap<String, Secret>,
    /// Private to the operator, and gone when this is dropped.
    pub snapshot: NamedTempFile,
}

impl Backup {
    /// The file appears only once it has been read back and verified.
    pub fn write(&self, path: &Path, passphrase: Option<&Secret>) -> Result<()> {
        let folder = super::folder_of(path);
        let pki = self.pki.iter().map(|(name, text)| (name.clone(), text.expose().to_owned())).collect();
        let manifest = serde_json::to_vec_pretty(&Manifest {
            version: VERSION,
            time: self.time.clone(),
            record: self.record.clone(),
            pki,
        })?;
        let mut plain = NamedTempFile::new_in(if passphrase.is_some() { std::env::temp_dir() } else { folder.into() })?;
        let mut archive =
            tar::Builder::new(flate2::write::GzEncoder::new(plain.as_file(), flate2::Compression::fast()));
        let mut add = |name: &str, size: u64, bytes: &mut dyn Read| {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            header.set_mode(0o600);
            archive.append_data(&mut header, name, bytes)
        };
        add("manifest.json", manifest.len() as u64, &mut &manifest[..])?;
        add("etcd.db", self.snapshot.as_file().metadata()?.len(), &mut self.snapshot.reopen()?)?;
        archive.into_inner()?.finish()?;
        if let Some(passphrase) = passphrase {
            let mut encrypted = NamedTempFile::new_in(folder)?;
            sealed::seal(&mut plain.reopen()?, &mut encrypted, passphrase)?;
            plain = encrypted;
        }
        plain.as_file().sync_all()?;
        Self::read(plain.path(), passphrase).context("what was written does not read back")?;
        plain.persist_noclobber(path).map_err(|error| error.error)?;
        Ok(())
    }

    pub fn read(path: &Path, passphrase: Option<&Secret>) -> Result<Self> {
        let mut file = BufReader::new(std::fs::File::open(path)?);
        if file.fill_buf()?.starts_with(sealed::MAGIC) {
            let mut plain = tempfile::tempfile()?;
            sealed::open(&mut file, &mut plain, passphrase.context("it is encrypted, and no passphrase was given")?)?;
            plain.rewind()?;
            file = BufReader::new(plain);
        }
        let mut archive = tar::Archive::new(flate2::bufread::GzDecoder::new(file));
        let mut entries = archive.entries()?;
        let mut next = |name: &str, most: u64| {
            let entry = entries.next().context("it ends early")?.context("it is damaged, or no backup")?;
            ensure!(
                entry.path_bytes() == name.as_bytes() && entry.size() <= most,
                "it is no backup: {name} is not where it belongs"
            );
            Ok(entry)
        };
        let manifest: serde_json::Value = serde_json::from_reader(next("manifest.json", MOST_MANIFEST_BYTES)?)?;
        if !(1..=VERSION).any(|version| manifest["version"] == version) {
            bail!("it has format {}, and this installer reads up to {VERSION}", manifest["version"]);
        }
        let Manifest { time, record, pki, .. } = serde_json::from_value(manifest)?;
        let mut snapshot = NamedTempFile::new()?;
        std::io::copy(&mut next("etcd.db", MOST_SNAPSHOT_BYTES)?, &mut snapshot).context("it is damaged")?;
        // gzip's checksum, which covers the manifest, comes last.
        std::io::copy(&mut archive.into_inner().take(1 << 20), &mut std::io::sink()).context("it is damaged")?;
        verify_snapshot(snapshot.reopen()?)?;
        Ok(Self {
            time,
            record,
            snapshot,
            pki: pki.into_iter().map(|(name, text)| (name, Secret::new(text))).collect(),
        })
    }
}

/// Whether a file is an etcd database, as a snapshot is, and not a backup.
pub fn is_snapshot(path: &Path) -> bool {
    const BOLT_MAGIC: [u8; 4] = 0xED0C_DAED_u32.to_le_bytes();
    let mut start = [0; 20];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start[16..] == BOLT_MAGIC
}

/// etcd ends a snapshot with the SHA-256 of what comes before.
pub fn verify_snapshot(file: std::fs::File) -> Result<()> {
    let size = file.metadata()?.len().checked_sub(32).context("its etcd snapshot is empty")?;
    let (mut body, mut hash) = (BufReader::new(file).take(size), digest::Context::new(&digest::SHA256));
    while let bytes @ [_, ..] = body.fill_buf()? {
        hash.update(bytes);
        let read = bytes.len();
        body.consume(read);
    }
    let mut trailer = [0; 32];
    body.into_inner().read_exact(&mut trailer)?;
    ensure!(hash.finish().as_ref() == trailer, "its etcd snapshot does not match its checksum");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn backup(intact: bool) -> Backup {
        let (mut snapshot, database) = (NamedTempFile::new().unwrap(), b"database".repeat(200));
        snapshot.write_all(&database).unwrap();
        snapshot.write_all(digest::digest(&digest::SHA256, if intact { &database } else { b"" }).as_ref()).unwrap();
        let record = r#"{"version":1,"cluster_id":"c","pods":"10.128.0.0/14","services":"172.30.0.0/16",
            "node_prefix":23,"domain":"cluster.local","host":"m","members":{},"kubernetes":"1.34.3"}"#;
        let pki = [("ca.key".to_owned(), Secret::new("the key"))].into();
        Backup { time: "then".into(), record: serde_json::from_str(record).unwrap(), pki, snapshot }
    }

    #[test]
    fn reads_back_only_with_its_passphrase() {
        let folder = tempfile::tempdir().unwrap();
        let (path, passphrase) = (folder.path().join("b"), Secret::new("open sesame"));
        backup(true).write(&path, Some(&passphrase)).unwrap();
        assert_eq!(Backup::read(&path, Some(&passphrase)).unwrap().pki["ca.key"].expose(), "the key");
        assert!(Backup::read(&path, None).err().unwrap().to_string().contains("encrypted"));
        assert!(
            Backup::read(&path, Some(&Secret::new("no"))).err().unwrap().to_string().contains("passphrase is wrong")
        );
    }

    #[test]
    fn any_cut_is_refused_and_a_bad_snapshot_is_never_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("b");
        assert!(backup(false).write(&path, None).is_err() && !path.exists());
        backup(true).write(&path, None).unwrap();
        let whole = std::fs::read(&path).unwrap();
        for cut in 0..whole.len() {
            std::fs::write(&path, &whole[..cut]).unwrap();
            assert!(Backup::read(&path, None).is_err(), "cut at {cut}");
        }
    }
}
