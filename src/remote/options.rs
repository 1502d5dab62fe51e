//! What the command line says about connecting.

use std::path::PathBuf;

use super::prompt::Prompter;

/// What the command line says about connecting.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConnectOptions {
    /// Trust and record the key of a host that is not yet in known_hosts (a changed key is still refused)
    #[arg(long)]
    pub accept_new_host_keys: bool,
    /// Read this file instead of ~/.ssh/config, as `ssh -F` does [env: INSTALLER_SSH_CONFIG]
    #[arg(long, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    /// Work on this machine directly, without SSH, where the inventory marks a host as local
    #[arg(long)]
    pub allow_local: bool,
    /// Asks about host keys, passphrases and passwords. Without one, nothing is asked.
    #[arg(skip)]
    pub prompter: Option<Prompter>,
}
