//! A local chart as the archive that Helm reads. The same files give the same bytes.

use std::path::Path;

use anyhow::{Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

/// Deeper than any chart, so it is reached only through a loop of links.
const DEEPEST: usize = 24;

pub fn archive(path: &Path) -> Result<Vec<u8>> {
    if !path.is_dir() {
        return Ok(crate::store::read_bytes(path)?);
    }
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    add_directory(&mut tar, path, Path::new("chart"))?;
    Ok(tar.into_inner()?.finish()?)
}

fn add_directory(tar: &mut tar::Builder<GzEncoder<Vec<u8>>>, directory: &Path, packed_as: &Path) -> Result<()> {
    ensure!(packed_as.components().count() < DEEPEST, "{} is nested too deeply", directory.display());
    let mut names = fs_err::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    names.sort();
    for name in names.iter().filter(|name| !name.as_encoded_bytes().starts_with(b".")) {
        let path = directory.join(name);
        if path.is_dir() {
            add_directory(tar, &path, &packed_as.join(name))?;
        } else if path.is_file() {
            let bytes = fs_err::read(&path)?;
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            tar.append_data(&mut header, packed_as.join(name), bytes.as_slice())?;
        }
    }
    Ok(())
}
