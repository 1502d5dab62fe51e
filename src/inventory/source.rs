//! The flags that say where the inventory is.

use std::path::PathBuf;

pub(super) const SETTINGS_VARIABLE: &str = "INSTALLER_SETTINGS";

/// What the command line says about the inventory.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Source {
    /// The inventory: TOML, or Ansible's INI or YAML, or a directory of those
    #[arg(short, long, value_name = "FILE")]
    pub inventory: PathBuf,
    /// A TOML file whose settings override the inventory's. It can be repeated, and the last one wins
    #[arg(long, env = SETTINGS_VARIABLE, value_name = "FILE")]
    pub settings: Vec<PathBuf>,
    /// An offline bundle to take binaries and images from, or a directory with one for each version
    #[arg(long, env = "INSTALLER_BUNDLE", value_name = "FILE")]
    pub bundle: Option<PathBuf>,
    /// Extra Ansible variables, which override the inventory's: NAME=VALUE, YAML or JSON, or @FILE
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
