//! Reads `.tar.gz`, `.tar` and `.gz` files that other people made. They are checked whole before any part is believed.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek};
use std::path::{Component, Path};

use flate2::read::MultiGzDecoder;

use super::intake::{Intake, refusal};
use crate::diagnose::observations;

pub(super) const MOST_BYTES: u64 = 1 << 30;
const MOST_ENTRIES: usize = 50_000;
/// A long name is held in memory whole.
const LONGEST_NAME: u64 = 64 << 10;
const GZIP: &[u8] = b"\x1f\x8b";

fn too_large() -> io::Error {
    refusal(format!("it unpacks to more than the limit of {} GiB", MOST_BYTES >> 30))
}

/// Tells an archive from text by its first 512 bytes.
pub(super) fn is_packed(name: &str, start: &[u8]) -> io::Result<bool> {
    let others: [&[u8]; 4] = [b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9"];
    if start.starts_with(GZIP) || is_tar(start) {
        Ok(true)
    } else if name.ends_with(".gz") || name.ends_with(".tgz") {
        Err(refusal("it is damaged: it does not begin as gzip does"))
    } else if others.iter().any(|magic| start.starts_with(magic)) {
        Err(io::Error::new(ErrorKind::Unsupported, "only tar and gzip are unpacked"))
    } else {
        Ok(false)
    }
}

fn is_tar(start: &[u8]) -> bool {
    // The checksum counts its own field as spaces.
    let counted = |(at, byte): (usize, &u8)| if (148..156).contains(&at) { 32 } else { u32::from(*byte) };
    let adds_up = |sum: u32| sum == start.iter().enumerate().map(counted).sum::<u32>();
    start.get(257..262) == Some(b"ustar")
        || (start.len() == 512 && tar::Header::from_byte_slice(start).cksum().is_ok_and(adds_up))
}

pub(super) fn read(file: File, name: &str, intake: &mut Intake) -> io::Result<()> {
    let result = (|| {
        let mut start = Vec::new();
        unpacked(&file)?.take(512).read_to_end(&mut start)?;
        if !is_tar(&start) {
            if name.ends_with(".tar.gz") || name.ends_with(".tgz") {
                return Err(refusal("it is damaged: there is no tar archive inside"));
            }
            io::copy(&mut unpacked(&file)?, &mut io::sink())?;
            return intake.file(name, &mut unpacked(&file)?);
        }
        check_sizes(unpacked(&file)?)?;
        // Packed again by hand, a bundle may have its manifest anywhere.
        for wants_manifest in [true, false] {
            for entry in tar::Archive::new(unpacked(&file)?).entries()? {
                let mut entry = entry?;
                let path = checked_path(&entry)?;
                if entry.header().entry_type().is_file() && path.ends_with(observations::FILE) == wants_manifest {
                    intake.file(&format!("{name}/{path}"), &mut entry)?;
                }
            }
        }
        Ok(())
    })();
    result.map_err(|error| {
        if error.kind() == ErrorKind::InvalidData { error } else { refusal(format!("it is damaged: {error}")) }
    })
}

fn unpacked(mut file: &File) -> io::Result<impl Read> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(2).read_to_end(&mut start)?;
    file.rewind()?;
    let plain: Box<dyn Read + '_> = if start == GZIP { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    Ok(Limited(BufReader::with_capacity(1 << 16, plain).take(MOST_BYTES + 1)))
}

/// Reads to the very end, where gzip's checksum is.
fn check_sizes(stream: impl Read) -> io::Result<()> {
    let mut archive = tar::Archive::new(stream);
    let mut total = 0_u64;
    for (index, entry) in archive.entries()?.raw(true).enumerate() {
        let entry = entry?;
        let (kind, size) = (entry.header().entry_type(), entry.size());
        total = total.saturating_add(size);
        if total > MOST_BYTES {
            return Err(too_large());
        } else if index >= MOST_ENTRIES {
            return Err(refusal(format!("it holds more than the limit of {MOST_ENTRIES} files")));
        } else if kind.is_gnu_sparse() {
            return Err(refusal("it holds a sparse file, which can unpack to any size"));
        } else if !kind.is_file() && size > LONGEST_NAME {
            return Err(refusal("it is damaged: a file's name is too long"));
        }
    }
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

fn checked_path(entry: &tar::Entry<impl Read>) -> io::Result<String> {
    let leaves = |path: &Path| !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let path = entry.path()?;
    if leaves(&path) {
        return Err(refusal(format!("the path {} leaves the bundle's directory", path.display())));
    }
    match entry.link_name()?.filter(|target| leaves(target)) {
        Some(target) => {
            Err(refusal(format!("the link {} leaves the bundle's directory, for {}", path.display(), target.display())))
        }
        None => Ok(path.to_string_lossy().into_owned()),
    }
}

/// Fails, and does not merely end, past the limit.
struct Limited<R>(io::Take<R>);

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        if self.0.limit() == 0 { Err(too_large()) } else { Ok(length) }
    }
}
