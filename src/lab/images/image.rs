//! Container images from ready-made layers, as OCI archives.

use std::path::Path;

use anyhow::Result;
use fs_err as fs;
use serde_json::{Value, json};

use crate::cluster::Arch;
use crate::digest::sha256_hex;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
pub const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";
/// The annotation from which containerd takes an imported image's name.
pub const NAME: &str = "io.containerd.image.name";

pub fn descriptor(media_type: &str, content: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": format!("sha256:{}", sha256_hex(content)), "size": content.len()})
}

pub fn manifest(config: Value, layers: Vec<Value>) -> Vec<u8> {
    json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers}).to_string().into_bytes()
}

/// `layers` are plain tar files, lowest first. `run` is the `config` object: entry point, user and so on.
pub fn write(archive: &Path, reference: &str, arch: Arch, layers: &[&Path], mut run: Value) -> Result<()> {
    let mut tar = tar::Builder::new(fs::File::create(archive)?);
    let mut add_blob = |media_type: &str, content: &[u8]| -> Result<Value> {
        add_file(&mut tar, &format!("blobs/sha256/{}", sha256_hex(content)), content)?;
        Ok(descriptor(media_type, content))
    };
    let layers = layers.iter().map(|layer| add_blob(LAYER, &fs::read(layer)?)).collect::<Result<Vec<_>>>()?;
    let digests: Vec<&Value> = layers.iter().map(|layer| &layer["digest"]).collect();
    run["Env"] = json!(["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]);
    let config = json!({
        "architecture": arch.as_str(),
        "os": "linux",
        "config": run,
        "rootfs": {"type": "layers", "diff_ids": digests},
    });
    let config = add_blob(CONFIG, config.to_string().as_bytes())?;
    let mut image = add_blob(MANIFEST, &manifest(config, layers))?;
    image["annotations"] = json!({NAME: reference});
    add_file(&mut tar, "index.json", json!({"schemaVersion": 2, "manifests": [image]}).to_string().as_bytes())?;
    add_file(&mut tar, "oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#)?;
    Ok(tar.finish()?)
}

fn add_file(tar: &mut tar::Builder<fs::File>, name: &str, content: &[u8]) -> Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_size(content.len() as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    Ok(tar.append_data(&mut header, name, content)?)
}
