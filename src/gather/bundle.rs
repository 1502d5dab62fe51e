//! Writes the evidence bundle.

use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use flate2::Compression;
use flate2::write::GzEncoder;

/// The one folder that a bundle unpacks into.
const ROOT: &str = "evidence";

/// The file appears whole or not at all, and only its owner can read it.
pub(super) fn write<'a>(path: &Path, files: impl Iterator<Item = (&'a str, &'a str)>) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(now);
        archive.append_data(&mut header, format!("{ROOT}/{name}"), text.as_bytes())?;
    }
    archive.into_inner()?.finish()?.persist(path)?;
    Ok(())
}
