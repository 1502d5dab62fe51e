//! Writes an offline bundle. The same contents give the same bytes.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::digest::{Content, Sha256};
use super::index::{Entry, Index, Kind};
use super::{digest, index};
use crate::cluster::{Arch, Components};

/// Its methods block. The files that are added must stay until [`write`](Self::write).
pub struct BundleWriter {
    index: Index,
    files: BTreeMap<Sha256, (PathBuf, u64)>,
}

impl BundleWriter {
    pub fn new(kubernetes: &str, components: Components) -> Self {
        Self { index: Index::new(kubernetes, components), files: BTreeMap::new() }
    }

    pub fn add_binary(&mut self, name: &str, arch: Arch, file: &Path) -> Result<()> {
        let content = self.add_file(file)?;
        self.add(Kind::Binary, name, arch, None, Some(content));
        Ok(())
    }

    /// `archive` is for `ctr images import`, and gives the image the name `reference`.
    pub fn add_image(&mut self, name: &str, arch: Arch, reference: &str, archive: &Path) -> Result<()> {
        let content = self.add_file(archive)?;
        self.add(Kind::Image, name, arch, Some(reference), Some(content));
        Ok(())
    }

    /// An image that the hosts pull.
    pub fn add_image_reference(&mut self, name: &str, arch: Arch, reference: &str) {
        self.add(Kind::Image, name, arch, Some(reference), None);
    }

    pub fn add_os_packages(&mut self, names: impl IntoIterator<Item = impl Into<String>>) {
        self.index.os_packages.extend(names.into_iter().map(Into::into));
    }

    fn add_file(&mut self, file: &Path) -> Result<Content> {
        let content = digest::measure(fs_err::File::open(file)?)?;
        self.files.insert(content.sha256.clone(), (file.to_owned(), content.size));
        Ok(content)
    }

    fn add(&mut self, kind: Kind, name: &str, arch: Arch, reference: Option<&str>, content: Option<Content>) {
        let (name, arch, reference) = (name.to_owned(), Some(arch), reference.map(str::to_owned));
        self.index.artifacts.retain(|old| (old.kind, &old.name, old.arch) != (kind, &name, arch));
        self.index.artifacts.push(Entry { kind, name, arch, reference, content });
    }

    /// Replaces `path` only once the whole bundle is on the disk.
    pub fn write(mut self, path: &Path) -> Result<()> {
        self.index.artifacts.sort_by(|a, b| (&a.name, a.arch).cmp(&(&b.name, b.arch)));
        let directory = crate::store::directory_of(path);
        let failed = || format!("{} cannot be written", path.display());
        let readable = std::fs::Permissions::from_mode(0o644);
        let draft = tempfile::Builder::new().permissions(readable).tempfile_in(directory).with_context(failed)?;
        self.write_members(draft.as_file()).with_context(failed)?;
        draft.as_file().sync_all().with_context(failed)?;
        draft.persist(path).with_context(failed)?;
        Ok(())
    }

    fn write_members(&self, to: impl Write) -> Result<()> {
        let mut tar = tar::Builder::new(BufWriter::with_capacity(1 << 20, to));
        let json = serde_json::to_string_pretty(&self.index)? + "\n";
        let checksum = format!("{}  {}\n", Sha256::of(&json), index::FILE);
        append(&mut tar, index::FILE, json.len() as u64, json.as_bytes())?;
        append(&mut tar, index::CHECKSUM_FILE, checksum.len() as u64, checksum.as_bytes())?;
        for (sha256, (path, size)) in &self.files {
            let file = fs_err::File::open(path)?;
            ensure!(file.metadata()?.len() == *size, "{} changed meanwhile", path.display());
            append(&mut tar, &sha256.blob_path(), *size, file)?;
        }
        Ok(tar.into_inner()?.flush()?)
    }
}

/// Adds a plain file with no owner and no date.
pub(super) fn append(tar: &mut tar::Builder<impl Write>, name: &str, size: u64, data: impl Read) -> Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    Ok(tar.append_data(&mut header, name, data)?)
}
