//! What a run is for, and what the operator chose for it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::rotation::{Key, Stage};
use crate::finding::Id;
use crate::secret::Secret;

/// What the operator chose for a run. `resume` keeps it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub operation: Operation,
    #[serde(flatten)]
    pub selection: Selection,
    pub skip_checks: Vec<String>,
    /// Whether what the inventory no longer names is deleted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prune: bool,
    /// The keys of the losses of an Ansible inventory that `--yes` accepted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accepted_losses: Vec<String>,
}

/// What a run is for. `began` is in Unix seconds, and lets a resumed run tell its own work from older.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Operation {
    #[default]
    Apply,
    Upgrade {
        batch: usize,
        drain_seconds: u64,
        #[serde(default)]
        began: i64,
    },
    Remove {
        host: String,
        drain_seconds: u64,
    },
    RenewCerts {
        began: i64,
    },
    Backup {
        file: PathBuf,
        #[serde(flatten)]
        protection: Protection,
    },
    Restore {
        /// Empty for the data of the member on `host`.
        file: PathBuf,
        /// Where the file is, if not on this machine.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<String>,
        passphrase_file: Option<PathBuf>,
        /// The file with the private key.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        identity: Option<PathBuf>,
        began: i64,
    },
    Reset,
    Maintain(Maintenance),
    Rotate {
        key: Key,
        /// It tells a resumed rotation that had finished from a new one.
        id: String,
        stop_after: Option<Stage>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Maintenance {
    /// The hosts note under it what has been done to them.
    pub id: String,
    /// It may hold a password, so the journal has only its mask, and a resumed run takes it from the hosts.
    pub command: Option<Secret>,
    pub reboot: bool,
    pub batch: usize,
    pub drain_seconds: u64,
    pub run_seconds: u64,
    pub reboot_seconds: u64,
}

/// What a backup is encrypted to. With nothing chosen, a passphrase is asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Protection {
    pub passphrase_file: Option<PathBuf>,
    /// Public keys.
    pub recipients: Vec<String>,
    pub recipients_file: Option<PathBuf>,
    pub unencrypted: bool,
}

impl Choices {
    /// The command that made these choices, without its inventory.
    pub fn command_line(&self) -> String {
        let Selection { from, phase, limit } = &self.selection;
        let subject = match &self.operation {
            Operation::Remove { host, .. } => Some(host.clone()),
            Operation::Backup { file, .. } | Operation::Restore { file, host: None, .. } => {
                Some(file.display().to_string())
            }
            Operation::Restore { file, host: Some(host), .. } if file.as_os_str().is_empty() => {
                Some(format!("--from-member {host}"))
            }
            Operation::Restore { file, host: Some(host), .. } => Some(format!("{} --on {host}", file.display())),
            Operation::Rotate { key, stop_after: None, .. } => Some(key.name().to_owned()),
            Operation::Rotate { key, stop_after: Some(stage), .. } => {
                Some(format!("{} --stop-after {}", key.name(), stage.name()))
            }
            Operation::Maintain(Maintenance { command, reboot, .. }) => {
                let flags = [command.as_ref().map(|_| "--run CMD"), reboot.then_some("--reboot")];
                Some(Vec::from_iter(flags.into_iter().flatten()).join(" "))
            }
            Operation::Apply | Operation::Upgrade { .. } | Operation::RenewCerts { .. } | Operation::Reset => None,
        };
        let limit = (!limit.is_empty()).then(|| limit.join(","));
        let selected = [("--from", from), ("--phase", phase), ("--limit", &limit)];
        let flags = selected.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", value.as_ref()?)));
        let flags = flags.chain(self.prune.then(|| "--prune".to_owned()));
        let flags = flags.chain(self.skip_checks.iter().map(|id| format!("--skip-check {id}")));
        let words: Vec<String> =
            [self.operation.command().to_owned()].into_iter().chain(subject).chain(flags).collect();
        words.join(" ")
    }
}

impl Operation {
    pub const COMMANDS: [&str; 9] =
        ["apply", "upgrade", "remove", "certs renew", "backup", "restore", "reset", "maintain", "rotate"];

    /// Its command, which is also its name in a playbook's `only`.
    pub fn command(&self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Upgrade { .. } => "upgrade",
            Self::Remove { .. } => "remove",
            Self::RenewCerts { .. } => "certs renew",
            Self::Backup { .. } => "backup",
            Self::Restore { .. } => "restore",
            Self::Reset => "reset",
            Self::Maintain(_) => "maintain",
            Self::Rotate { .. } => "rotate",
        }
    }

    /// The findings that it cures or can live with, and that therefore never stop it.
    pub fn repairs(&self) -> &'static [Id] {
        match self {
            Self::Apply | Self::Upgrade { .. } | Self::Remove { .. } | Self::Reset => &[],
            Self::Maintain(_) | Self::Rotate { .. } => &[],
            Self::RenewCerts { .. } => &[Id::PkiExpiry, Id::EtcdUnhealthy],
            Self::Backup { .. } => &[Id::SshConnect],
            Self::Restore { .. } => &[Id::PkiExpiry, Id::EtcdUnhealthy, Id::EtcdStaleData],
        }
    }

    /// Whether it installs anything, and so needs every check and the artifacts.
    pub fn installs(&self) -> bool {
        !matches!(self, Self::Remove { .. } | Self::Backup { .. } | Self::Reset | Self::Maintain(_))
    }

    pub fn destroys(&self) -> bool {
        matches!(self, Self::Remove { .. } | Self::Restore { .. } | Self::Reset)
    }

    pub fn departing(&self) -> Option<&str> {
        if let Self::Remove { host, .. } = self { Some(host) } else { None }
    }

    pub fn drain_timeout(&self) -> std::time::Duration {
        std::time::Duration::from_secs(match self {
            Self::Upgrade { drain_seconds, .. } | Self::Remove { drain_seconds, .. } => *drain_seconds,
            Self::Maintain(maintenance) => maintenance.drain_seconds,
            _ => 0,
        })
    }

    /// How many workers it takes out of service at once.
    pub fn batch(&self) -> usize {
        match self {
            Self::Upgrade { batch, .. } | Self::Maintain(Maintenance { batch, .. }) => *batch,
            _ => 1,
        }
    }
}

/// The part of the plan that a run may change. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub from: Option<String>,
    pub phase: Option<String>,
    pub limit: Vec<String>,
}
