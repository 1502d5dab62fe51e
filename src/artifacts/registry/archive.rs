//! Writes an image as an OCI archive, which `ctr images import` reads.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};

use anyhow::Result;
use serde_json::json;

use crate::artifacts::Blob;
use crate::artifacts::digest::Sha256;
use crate::artifacts::writer::append;
use crate::cluster::Arch;

/// One platform's image, with every digest verified.
pub struct Pulled {
    pub manifest: Vec<u8>,
    pub media_type: String,
    /// The configuration and the layers.
    pub blobs: Vec<Blob>,
}

pub fn write(image: &Pulled, reference: &str, arch: Arch, to: impl Write) -> Result<()> {
    let digest = Sha256::of(&image.manifest);
    let index = json!({
        "schemaVersion": 2,
        "manifests": [{
            "mediaType": image.media_type,
            "digest": format!("sha256:{digest}"),
            "size": image.manifest.len(),
            "platform": { "os": "linux", "architecture": arch },
            "annotations": { "io.containerd.image.name": reference },
        }],
    });
    let mut tar = tar::Builder::new(BufWriter::with_capacity(1 << 20, to));
    for (name, document) in [
        ("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#.as_slice()),
        ("index.json", index.to_string().as_bytes()),
        (&digest.blob_path(), &image.manifest),
    ] {
        append(&mut tar, name, document.len() as u64, document)?;
    }
    let mut seen = BTreeSet::new();
    for blob in image.blobs.iter().filter(|blob| seen.insert(&blob.sha256)) {
        append(&mut tar, &format!("blobs/sha256/{}", blob.sha256), blob.size, fs_err::File::open(&blob.path)?)?;
    }
    Ok(tar.into_inner()?.flush()?)
}
