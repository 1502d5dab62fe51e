//! Reads the user's inventory, TOML or Ansible, into a validated [`Cluster`].
//!
//! Every reader gives a [`Draft`]: the settings as JSON, and where each was written. The draft is
//! held against the schema of [`Cluster`], deserialised and validated, and all mistakes are reported together.

mod draft;
mod file;
mod paths;
pub mod schema;
mod shape;
#[cfg(test)]
mod tests;
mod toml_reader;
mod validate;

use std::path::PathBuf;

use crate::cluster::Cluster;
use crate::finding::{BadInput, Finding};
use draft::Draft;
use file::TextFile;

/// What the command line says about the inventory.
#[derive(Clone, Debug, Default, clap::Args)]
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
    /// Ansible variables that beat the inventory's: NAME=VALUE, YAML or JSON, or @FILE
    #[arg(short, long, value_name = "VARS")]
    pub extra_vars: Vec<String>,
    /// A file whose text is an ansible-vault password, or a program that prints it
    #[arg(long, alias = "vault-pass-file", env = "ANSIBLE_VAULT_PASSWORD_FILE", value_name = "FILE")]
    pub vault_password_file: Vec<PathBuf>,
}

impl Source {
    /// An inventory with nothing laid over it.
    pub fn new(inventory: impl Into<PathBuf>) -> Self {
        Self { inventory: inventory.into(), ..Self::default() }
    }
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
    let file = TextFile::read(&source.inventory)?;
    let mut draft = Draft::new(file.at(0));
    toml_reader::lay_over(&mut draft, &file)?;
    finish(draft, source)
}

fn finish(mut draft: Draft, source: &Source) -> Result<Loaded, BadInput> {
    if let Some(settings) = &source.settings {
        toml_reader::lay_over(&mut draft, &TextFile::read(settings)?)?;
    }
    shape::check_format_version(&draft)?;
    let (mut cluster, mut problems) = shape::conform(draft)?;
    if cluster.name.is_empty() {
        cluster.name = paths::cluster_name(&source.inventory);
    }
    paths::resolve(&mut cluster, source.bundle.as_deref());
    validate::run(&mut cluster, &mut problems);
    let findings = problems.into_result()?;
    Ok(Loaded { cluster, findings, needs_consent: Vec::new() })
}
