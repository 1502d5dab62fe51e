//! The backup file: an etcd snapshot, the PKI and the cluster's record.
//!
//! It is a gzipped tar of `manifest.json` and `etcd.db`, usually inside age encryption.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::encryption::{self, Decryption, Encryption};
use super::sealed;
use crate::cluster::record::Record;
use crate::secret::Secret;

/// Version 1 differs only in the version of its record.
pub const BACKUP_FORMAT: u32 = 2;
const MOST_MANIFEST_BYTES: u64 = 16 << 20;
/// Twice etcd's largest advised database.
const MOST_SNAPSHOT_BYTES: u64 = 16 << 30;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    time: String,
    record: Record,
    /// By name below the PKI directory.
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
    pub fn write(&self, path: &Path, encryption: Option<&Encryption>) -> Result<()> {
        let file = NamedTempFile::new_in(super::directory_of(path))?;
        let decryption = match encryption {
            Some(encryption) => {
                let (encrypted, decryption) = encryption.wrap(file.as_file())?;
                self.pack(encrypted)?.finish()?;
                Some(decryption)
            }
            None => self.pack(file.as_file()).map(|_| None)?,
        };
        file.as_file().sync_all()?;
        Self::read(file.path(), decryption.as_ref()).context("what was written does not read back")?;
        file.persist_noclobber(path).map_err(|error| error.error)?;
        Ok(())
    }

    fn pack<W: Write>(&self, output: W) -> Result<W> {
        let pki = self.pki.iter().map(|(name, text)| (name.clone(), text.expose().to_owned())).collect();
        let manifest = Manifest { version: BACKUP_FORMAT, time: self.time.clone(), record: self.record.clone(), pki };
        let manifest = serde_json::to_vec_pretty(&manifest)?;
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(output, flate2::Compression::fast()));
        let mut add = |name: &str, size: u64, bytes: &mut dyn Read| {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            header.set_mode(0o600);
            archive.append_data(&mut header, name, bytes)
        };
        add("manifest.json", manifest.len() as u64, &mut &manifest[..])?;
        add("etcd.db", self.snapshot.as_file().metadata()?.len(), &mut self.snapshot.reopen()?)?;
        Ok(archive.into_inner()?.finish()?)
    }

    pub fn has_passphrase(path: &Path) -> bool {
        std::fs::File::open(path).map(BufReader::new).is_ok_and(|mut file| {
            file.fill_buf().is_ok_and(|start| start.starts_with(sealed::MAGIC)) || encryption::has_passphrase(file)
        })
    }

    pub fn read(path: &Path, decryption: Option<&Decryption>) -> Result<Self> {
        let mut file = BufReader::new(std::fs::File::open(path)?);
        let decryption = || decryption.context("it is encrypted, and neither its passphrase nor its key was given");
        match file.fill_buf()? {
            start if start.starts_with(encryption::MAGIC) => Self::unpack(decryption()?.open(file)?),
            start if start.starts_with(sealed::MAGIC) => {
                let mut plain = tempfile::tempfile()?;
                sealed::open(&mut file, &mut plain, decryption()?.passphrase()?)?;
                plain.rewind()?;
                Self::unpack(plain)
            }
            _ => Self::unpack(file),
        }
    }

    fn unpack(input: impl Read) -> Result<Self> {
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(input));
        let mut entries = archive.entries()?;
        let mut next = |name: &str, most: u64| {
            let entry = entries.next().context("it ends early")?.context("it is damaged, or is not a backup")?;
            ensure!(
                entry.path_bytes() == name.as_bytes() && entry.size() <= most,
                "it is not a backup: {name} is not where it belongs"
            );
            Ok(entry)
        };
        let manifest: serde_json::Value = serde_json::from_reader(next("manifest.json", MOST_MANIFEST_BYTES)?)?;
        if !(1..=BACKUP_FORMAT).any(|version| manifest["version"] == version) {
            bail!("it has format {}, and this installer reads up to {BACKUP_FORMAT}", manifest["version"]);
        }
        let Manifest { time, record, pki, .. } = serde_json::from_value(manifest)?;
        let mut snapshot = NamedTempFile::new()?;
        std::io::copy(&mut next("etcd.db", MOST_SNAPSHOT_BYTES)?, &mut snapshot).context("it is damaged")?;
        // gzip's checksum, which covers the manifest, comes last.
        std::io::copy(&mut archive.into_inner().take(1 << 20), &mut std::io::sink()).context("it is damaged")?;
        verify_snapshot(snapshot.reopen()?)?;
        let pki = pki.into_iter().map(|(name, text)| (name, Secret::new(text))).collect();
        Ok(Self { time, record, pki, snapshot })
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
    use age::secrecy::ExposeSecret;

    use super::*;
    use crate::store::PublicKey;

    fn backup(intact: bool) -> Backup {
        let (mut snapshot, database) = (NamedTempFile::new().unwrap(), b"database".repeat(200));
        snapshot.write_all(&database).unwrap();
        snapshot.write_all(digest::digest(&digest::SHA256, if intact { &database } else { b"" }).as_ref()).unwrap();
        let record = r#"{"version":1,"cluster_id":"c","pods":"10.128.0.0/14","services":"172.30.0.0/16",
            "node_prefix":23,"domain":"cluster.local","host":"m","members":{},"kubernetes":"1.34.3"}"#;
        let pki = [("ca.key".to_owned(), Secret::new("the key"))].into();
        Backup { time: "then".into(), record: serde_json::from_str(record).unwrap(), pki, snapshot }
    }

    fn passphrase(text: &str) -> Decryption {
        Decryption::Passphrase(Secret::new(text))
    }

    /// The CA's key, or why the file was refused.
    fn opened(path: &Path, decryption: Option<&Decryption>) -> String {
        Backup::read(path, decryption).map_or_else(|error| error.to_string(), |it| it.pki["ca.key"].expose().into())
    }

    #[test]
    fn reads_back_only_with_its_passphrase() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("b");
        backup(true).write(&path, Some(&Encryption::Passphrase(Secret::new("open sesame")))).unwrap();
        assert!(Backup::has_passphrase(&path));
        assert_eq!(opened(&path, Some(&passphrase("open sesame"))), "the key");
        assert!(opened(&path, None).contains("encrypted"));
        assert_eq!(opened(&path, Some(&passphrase("no"))), "the passphrase is wrong");
    }

    #[test]
    fn reads_back_with_any_of_its_keys_and_no_other() {
        let directory = tempfile::tempdir().unwrap();
        let (path, keys) = (directory.path().join("b"), [(); 3].map(|()| age::pq::Identity::generate()));
        let public = keys[..2].iter().map(|key| PublicKey::parse(&key.to_public().to_string()).unwrap());
        backup(true).write(&path, Some(&Encryption::PublicKeys(public.collect()))).unwrap();
        let with = |key: age::pq::Identity| {
            let file = format!("# created\r\n{} \r\n", key.to_string().expose_secret());
            opened(&path, Some(&Decryption::of_key_file(&file, || None).unwrap()))
        };
        assert_eq!(keys.map(with), ["the key", "the key", "it is not encrypted to this key"]);
        assert!(!Backup::has_passphrase(&path));
        assert!(opened(&path, Some(&passphrase("any"))).contains("public keys"));
    }

    #[test]
    fn an_encrypted_backup_of_version_1_opens() {
        let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/backup-v1.sealed"));
        assert!(Backup::has_passphrase(path));
        assert_eq!(opened(path, Some(&passphrase("open sesame"))), "the key");
        assert!(opened(path, Some(&passphrase("no"))).contains("passphrase is wrong"));
    }

    #[test]
    fn any_cut_is_refused_and_a_bad_snapshot_is_never_written() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("b");
        assert!(backup(false).write(&path, None).is_err() && !path.exists());
        backup(true).write(&path, None).unwrap();
        let whole = std::fs::read(&path).unwrap();
        for cut in 0..whole.len() {
            std::fs::write(&path, &whole[..cut]).unwrap();
            assert!(Backup::read(&path, None).is_err(), "cut at {cut}");
        }
    }
}
