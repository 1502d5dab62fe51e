//! Settings for running the cluster over the years.

use std::num::{NonZeroU8, NonZeroU16};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The site's own CA for Kubernetes, in place of one that the installer makes. It is read at the first install.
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
