//! Settings for running the cluster over the years.

use std::num::{NonZeroU8, NonZeroU16};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hosted::S3;

/// The site's own CA for Kubernetes, in place of one that the installer makes. It is read at the first install, and by `rotate ca`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OwnCa {
    /// A PEM file with the CA's certificate. It may be an intermediate.
    pub certificate: Option<PathBuf>,
    /// A PEM file with its unencrypted key.
    pub key: Option<PathBuf>,
}

/// The snapshots that each etcd member takes of itself.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Snapshots {
    /// The hours between two snapshots. They are counted from midnight, so more than 24 means daily.
    pub every_hours: NonZeroU8,
    /// How many are kept.
    pub keep: NonZeroU16,
}

impl Default for Snapshots {
    fn default() -> Self {
        Self { every_hours: const { NonZeroU8::new(6).unwrap() }, keep: const { NonZeroU16::new(8).unwrap() } }
    }
}

/// Encrypted backups that the masters take by themselves. They are on once `directory` or `s3` is set.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Backups {
    /// The age or SSH public keys that they are encrypted to. Any one of the private keys restores.
    pub recipients: Vec<String>,
    /// A directory on every master, where a share from outside the cluster is mounted. It is not created.
    pub directory: Option<String>,
    /// A bucket, in place of `directory`.
    pub s3: Option<S3>,
    /// The hours between two backups. They are counted from midnight, so more than 24 means daily.
    pub every_hours: NonZeroU8,
    /// How many are kept.
    pub keep: NonZeroU16,
}

impl Default for Backups {
    fn default() -> Self {
        let (every_hours, keep) = (Snapshots::default().every_hours, const { NonZeroU16::new(56).unwrap() });
        Self { recipients: Vec::new(), directory: None, s3: None, every_hours, keep }
    }
}

impl Backups {
    pub fn are_scheduled(&self) -> bool {
        self.directory.is_some() || self.s3.is_some()
    }
}
