//! The flags of every command that connects to the hosts.

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};

use super::globals::Globals;
use crate::cluster::Cluster;
use crate::gather::Redactor;
use crate::host::Fleet;
use crate::inventory::{self, Source};
use crate::remote::{ConnectOptions, Prompter};
use crate::ui::{log, prompt};

#[derive(Debug, clap::Args)]
pub struct Site {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub options: ConnectOptions,
}

impl Site {
    /// Reads the inventory. Its warnings are left to the commands that act on it.
    pub fn open(&self) -> Result<(Cluster, Fleet)> {
        let cluster = inventory::load(&self.source)?.cluster;
        let fleet = self.fleet(&cluster);
        Ok((cluster, fleet))
    }

    /// It asks about host keys and passwords where there is a terminal.
    pub fn fleet(&self, cluster: &Cluster) -> Fleet {
        log::redact_with(Redactor::new(cluster));
        allow_open_files(cluster.hosts.len());
        let prompter =
            prompt::is_possible().then(|| Prompter::new(|question| prompt::ask(&question.text, question.secret)));
        Fleet::new(cluster, &ConnectOptions { prompter, ..self.options.clone() })
    }

    /// `installer COMMAND` for the same site. What the environment supplies is left out.
    pub fn command_line(&self, command: &str, globals: &Globals) -> String {
        let (source, options) = (&self.source, &self.options);
        let mut words: Vec<String> =
            vec!["installer".into(), command.into(), "-i".into(), source.inventory.display().to_string()];
        let mut paths = vec![
            ("--bundle", "INSTALLER_BUNDLE", source.bundle.as_ref()),
            ("--state-dir", "INSTALLER_STATE_DIR", globals.state_dir.as_ref()),
            ("--ssh-config", "INSTALLER_SSH_CONFIG", options.ssh_config.as_ref()),
        ];
        let vault_files = source.vault_password_file.iter();
        paths.extend(vault_files.map(|file| ("--vault-password-file", "ANSIBLE_VAULT_PASSWORD_FILE", Some(file))));
        for (flag, variable, path) in paths {
            let supplied = std::env::var_os(variable);
            if let Some(path) = path.filter(|path| supplied.as_deref() != Some(path.as_os_str())) {
                words.extend([flag.to_owned(), path.display().to_string()]);
            }
        }
        // The environment's file comes first by itself, and must be named anywhere else.
        let standing = std::env::var_os("INSTALLER_SETTINGS");
        let is_standing = |at: usize| at == 0 && standing.as_deref() == Some(source.settings[0].as_os_str());
        for (_, file) in source.settings.iter().enumerate().filter(|(at, _)| !is_standing(*at)) {
            words.extend(["--settings".to_owned(), file.display().to_string()]);
        }
        for vars in &source.extra_vars {
            // Values given on the command line may be secret, and this line is journalled.
            words.extend(["-e".to_owned(), if vars.starts_with('@') { vars.clone() } else { "AS-BEFORE".to_owned() }]);
        }
        words.extend(options.allow_local.then(|| "--allow-local".to_owned()));
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }
}

/// Each host takes a socket, and pipes while `ssh -G` or its ProxyCommand runs. The usual limit is 256 or 1,024.
fn allow_open_files(hosts: usize) {
    const PER_HOST: usize = 8;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let wanted = (256 + hosts * PER_HOST) as rlim_t;
        // Where it cannot be raised, the connections that fail say so.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, wanted.min(hard).max(soft), hard);
    }
}
