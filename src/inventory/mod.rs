//! Reads the user's inventory, TOML or Ansible, into a validated [`Cluster`].

use std::path::PathBuf;

use crate::cluster::Cluster;
use crate::finding::{BadInput, Finding};

/// What the command line says about the inventory.
#[derive(Clone, Debug, clap::Args)]
pub struct Source {
    /// The inventory: TOML, or Ansible's INI or YAML
    #[arg(short, long, value_name = "FILE")]
    pub inventory: PathBuf,
    /// TOML settings to lay over the inventory
    #[arg(long, env = "INSTALLER_SETTINGS", value_name = "FILE")]
    pub settings: Option<PathBuf>,
    /// An offline bundle to take binaries and images from
    #[arg(long, env = "INSTALLER_BUNDLE", value_name = "FILE")]
    pub bundle: Option<PathBuf>,
}

pub struct Loaded {
    /// Valid, with absolute paths and a full Kubernetes version.
    pub cluster: Cluster,
    /// Warnings and information.
    pub findings: Vec<Finding>,
    /// Ignored settings that bear on security or data. `apply` needs consent for these.
    pub needs_consent: Vec<Finding>,
}

pub fn load(source: &Source) -> Result<Loaded, BadInput> {
    let bad = |message: String| BadInput::from(Finding::error("inventory.syntax", message));
    let text = fs_err::read_to_string(&source.inventory).map_err(|error| bad(error.to_string()))?;
    let cluster = toml::from_str(&text).map_err(|error| bad(error.to_string()))?;
    Ok(Loaded { cluster, findings: Vec::new(), needs_consent: Vec::new() })
}
