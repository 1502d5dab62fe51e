//! What the installer has put on a host, and the ways of taking it off again.

use std::collections::BTreeSet;

use anyhow::Result;

use super::call::{Call, words};
use super::client::HostClient;
use super::edit::Edit;
use crate::cluster::paths::{ADMIN_KUBECONFIG, RECORD, STATE_DIR};
use crate::text::{count, list};

#[derive(Debug, Default)]
pub struct Ledger {
    /// Whether the host belongs to a cluster.
    pub has_record: bool,
    /// The units that were started, services without `.service`.
    pub services: BTreeSet<String>,
    pub files: BTreeSet<String>,
    pub packages: BTreeSet<String>,
    /// Those that were made for the files.
    pub directories: BTreeSet<String>,
    /// Lines of bash from `on_reset`, the first recorded first.
    pub undo: Vec<String>,
    /// root's `.kube`, if its kubeconfig is our link.
    pub kube_directory: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Removal {
    /// Stops and disables a unit, and lets it finish its work.
    Unit(String),
    /// Kills and disables units.
    Units(Vec<String>),
    Containers,
    /// With these network devices.
    PodNetworking(&'static [&'static str]),
    NftTable(&'static str),
    /// What is in it. The directory itself stays if it is a mount point or a link.
    Directory(String),
    /// The same, if the program has gone with its package.
    DirectoryOf(&'static str, &'static str),
    /// Leaves a directory for `reset` to delete.
    DirectoryAtReset(&'static str),
    /// A file in the ledger. What it replaced is put back.
    File(String),
    /// The ledger's entry for a file.
    Entry(String),
    /// The installer's own notes.
    Paths(Vec<String>),
    /// Those of these directories that are empty, in this order.
    EmptyDirectories(Vec<String>),
    RootKubeconfig(String),
    Undo(Vec<String>),
    Packages(Vec<String>),
    /// Lets systemd see the removed units, and reloads those of the site's that got their configuration back.
    Reload(Vec<String>),
    /// If it runs.
    Restart(&'static str),
    Record,
}

impl Removal {
    /// Mere bookkeeping has none.
    pub fn summary(&self) -> Option<String> {
        Some(match self {
            Self::Unit(unit) => format!("stop and disable {unit}"),
            Self::Units(units) => format!("stop and disable {}", units.join(", ")),
            Self::Containers => "stop the containers".to_owned(),
            Self::PodNetworking(_) => "delete the pod network's devices and rules".to_owned(),
            Self::NftTable(table) => format!("delete the nftables table {table}"),
            Self::Directory(path) => format!("delete everything in {path}"),
            Self::DirectoryOf(_, path) => format!("delete everything in {path}"),
            Self::File(path) => format!("remove {path}, or put back the file that it replaced"),
            Self::RootKubeconfig(directory) => format!("remove the link {directory}/config"),
            // Their arguments could hold a site's secret.
            Self::Undo(lines) => {
                let programs: BTreeSet<&str> = lines.iter().filter_map(|line| line.split(' ').next()).collect();
                format!("undo {} made with {}", count(lines.len(), "change"), list(programs, 8))
            }
            Self::Packages(names) => format!("remove the packages {}", names.join(" ")),
            Self::Reload(units) if !units.is_empty() => {
                format!("reload {} with the site's configuration", units.join(", "))
            }
            Self::Record => format!("remove the ledger and {RECORD}"),
            _ => return None,
        })
    }
}

impl HostClient {
    pub async fn ledger(&self) -> Result<Ledger> {
        let reply = self.run(Call::new("read the ledger").script(include_str!("sh/ledger.sh"))).await?;
        let lines = |section| reply.get(section).lines().filter(|line| !line.is_empty()).map(str::to_owned);
        Ok(Ledger {
            has_record: reply.find("record").is_some(),
            services: lines("services").collect(),
            files: lines("files").collect(),
            packages: lines("packages").collect(),
            directories: lines("folders").collect(),
            undo: reply.find("undo").unwrap_or_default().lines().map(str::to_owned).collect(),
            kube_directory: (reply.get("kubeconfig") == ADMIN_KUBECONFIG)
                .then(|| format!("{}/.kube", reply.get("home"))),
        })
    }
}

impl Edit {
    pub fn remove(self, removals: &[Removal]) -> Self {
        removals.iter().fold(Self(self.0.library(include_str!("sh/removal.sh"))), Self::remove_one)
    }

    fn attempt(self, command: &[&str], arguments: impl IntoIterator<Item = impl ToString>) -> Self {
        Self(self.0.attempt([words(command), words(arguments)].concat()))
    }

    fn remove_one(self, removal: &Removal) -> Self {
        match removal {
            Removal::Unit(unit) => self.disable([unit]).stop(unit),
            Removal::Units(units) => self.disable(units).kill(units),
            // Through systemd, as `ctr tasks delete` can wait for ever. The shims are in containerd's own unit.
            Removal::Containers => self
                .kill(["cri-containerd-*.scope", "kubepods.slice"])
                .attempt(&["systemctl", "kill", "-s", "KILL"], ["containerd"]),
            Removal::PodNetworking(devices) => {
                let delete = |edit: Self, device| edit.attempt(&["ip", "link", "delete"], [device]);
                devices.iter().fold(self.command(["remove_pod_networking"]), delete)
            }
            Removal::NftTable(table) => self.attempt(&["nft", "delete", "table"], table.split(' ')),
            Removal::Directory(path) => self.command(["empty_directory", path]),
            Removal::DirectoryOf(program, path) => self.command(["unless_installed", program, "empty_directory", path]),
            Removal::DirectoryAtReset(path) => self.command(["on_reset", "empty_directory", path]),
            Removal::File(path) => self.command(["restore_file", path]),
            // The entry first: without its original, it would say that the file is ours alone.
            Removal::Entry(path) => {
                self.delete(["files", "originals"].map(|kind| format!("{STATE_DIR}/{kind}/{}", path.replace('/', "%"))))
            }
            Removal::Record => self.delete([RECORD]),
            Removal::Restart(unit) => self.attempt(&["systemctl", "try-restart", "--"], [unit]),
            Removal::Paths(paths) => self.delete(paths),
            Removal::EmptyDirectories(paths) => self.attempt(&["rmdir", "--"], paths),
            Removal::RootKubeconfig(directory) => self
                .delete(["config", "cache"].map(|name| format!("{directory}/{name}")))
                .attempt(&["rmdir", "--"], [directory]),
            Removal::Undo(lines) => Self(self.0.set_list("undo", lines.iter().rev())).command(["run_undo"]),
            Removal::Packages(names) => self.command([words(["remove_packages"]), names.clone()].concat()),
            Removal::Reload(units) => {
                let reload = |edit: Self, unit| edit.attempt(&["systemctl", "try-reload-or-restart", "--"], [unit]);
                let ours = ["kube*", "etcd*", "containerd", "pod-network*", "port-filter"];
                units
                    .iter()
                    .fold(self.command(["systemctl", "daemon-reload"]), reload)
                    .attempt(&["systemctl", "reset-failed"], ours)
            }
        }
    }
}
