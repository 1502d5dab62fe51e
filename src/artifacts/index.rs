//! The table of contents of a bundle or a mirror.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use semver::Version;
use serde::{Deserialize, Serialize};

use super::Wanted;
use super::digest::Content;
use crate::cluster::{Arch, Components};
use crate::text::list;

pub const FILE: &str = "index.json";
/// The index's own checksum, as `sha256sum` writes it.
pub const CHECKSUM_FILE: &str = "index.json.sha256";
pub const MAX_BYTES: u64 = 16 << 20;
const FORMAT: &str = "installer-bundle";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Index {
    format: String,
    version: u32,
    pub kubernetes: String,
    #[serde(default = "unstated_components")]
    pub components: Components,
    /// What the site's own package repositories must supply.
    pub os_packages: BTreeSet<String>,
    pub artifacts: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Binary,
    Image,
    /// One that a later release added. It is passed over.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arch: Option<Arch>,
    /// An image's name in the container runtime.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// An image without content is pulled by the hosts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
}

/// What `installer bundle` packed before an index named them.
fn unstated_components() -> Components {
    Components { etcd: Version::new(3, 5, 29), containerd: Version::new(1, 7, 34) }
}

impl Index {
    pub fn new(kubernetes: &str, components: Components) -> Self {
        let (format, kubernetes) = (FORMAT.to_owned(), kubernetes.to_owned());
        Self { format, version: VERSION, kubernetes, components, os_packages: BTreeSet::new(), artifacts: Vec::new() }
    }

    pub fn parse(json: &[u8], checksum_file: &[u8]) -> Result<Self> {
        let actual = crate::digest::sha256_hex(json);
        ensure!(checksum_file.starts_with(actual.as_bytes()), "{FILE} is damaged: it does not match {CHECKSUM_FILE}");
        let value: serde_json::Value = serde_json::from_slice(json).with_context(|| format!("{FILE} is not JSON"))?;
        ensure!(value["format"] == FORMAT, "{FILE} was not written by `installer bundle`");
        let version = &value["version"];
        ensure!(version == VERSION, "it has format version {version}, and this installer reads version {VERSION}");
        serde_json::from_value(value).with_context(|| format!("{FILE} is not valid"))
    }

    pub fn must_be_for(&self, kubernetes: &str, components: &Components) -> Result<()> {
        ensure!(
            self.kubernetes == kubernetes,
            "it is for Kubernetes {}, and {kubernetes} is needed; make another with `installer bundle` and that \
             `kubernetes.version`. For an upgrade through several versions, give `--bundle` a directory with all of them",
            self.kubernetes
        );
        ensure!(self.components == *components, "it changed, or did not answer, when the run began; run it again");
        Ok(())
    }

    pub fn find(&self, wanted: &Wanted) -> Result<&Entry> {
        let (kind, name, arch) = match wanted {
            Wanted::Binary(name, arch) => (Kind::Binary, name, *arch),
            Wanted::Image(name, arch) => (Kind::Image, name, *arch),
        };
        let fits = |entry: &&Entry| entry.kind == kind && entry.name == *name && entry.arch == Some(arch);
        if let Some(entry) = self.artifacts.iter().find(fits) {
            return Ok(entry);
        }
        let held: BTreeSet<_> = self.artifacts.iter().filter_map(|entry| entry.arch).map(Arch::as_str).collect();
        let arch = arch.as_str();
        if !held.is_empty() && !held.contains(arch) {
            let held = list(held, 9);
            bail!("it is for {held} hosts, not {arch}; make another with `installer bundle --arch {arch}`");
        }
        bail!("it has no {wanted}; make another for this inventory with `installer bundle`")
    }
}
