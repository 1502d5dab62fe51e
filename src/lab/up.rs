//! Bringing a lab up.

use std::collections::BTreeSet;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use fs_err as fs;
use nix::sys::stat::{Mode, umask};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::host::Host;
use super::images::{Images, Materials, registry};
use super::name::LABS;
use super::refusal::refuse;
use super::waiting::lock;
use super::{Lab, Topology, each_at_once, hub, images, prerequisites, reboots, seat, settings};
use crate::artifacts::Progress;
use crate::cluster::Cluster;
use crate::finding::Id;

/// The registries that the lab's own images belong to.
const MIRRORED: [&str; 2] = ["docker.io", "registry.k8s.io"];

impl Lab {
    /// Returns when every host takes logins. A failure or Ctrl-C leaves nothing behind.
    pub fn up(&self, cluster: &Cluster, materials: &Materials, progress: &Progress) -> Result<Topology> {
        let topology = Topology::of(cluster)?;
        self.must_be_down()?;
        // The hosts' files must be readable by their users, whatever the caller's habit.
        umask(Mode::from_bits_truncate(0o022));
        prerequisites::modules()?;
        prerequisites::install(&**progress)?;
        let built = images::provide(cluster, materials, progress)?;
        if let Some(advice) = prerequisites::inotify_advice(topology.hosts.len()) {
            progress(advice);
        }

        let _lock = lock(LABS.as_ref())?;
        self.must_be_down()?;
        if self.remove()? {
            progress(format!("Removed the remains of an earlier lab `{}`", self.name));
        }
        let on_interrupt = tokio::spawn(self.clone().remove_on_interrupt(signal(SignalKind::interrupt())?));
        let assembled =
            self.assemble(cluster, &topology, &built, &materials.images).inspect_err(|_| drop(self.remove()));
        on_interrupt.abort();
        assembled.map(|()| topology)
    }

    /// Becomes `lab down`, which stops the threads that are booting hosts and frees the lock.
    async fn remove_on_interrupt(self, mut interrupts: Signal) -> std::io::Result<()> {
        interrupts.recv().await;
        let script = r#""$0" lab down --name "$1" >&2; exit 130"#;
        Err(Command::new("sh").args(["-c", script]).arg(std::env::current_exe()?).arg(self.name).exec())
    }

    fn must_be_down(&self) -> Result<()> {
        if !self.is_up() {
            return Ok(());
        }
        let fix = format!("Remove it with `{}`, or give the new one another --name.", self.command_line("down"));
        Err(refuse(Id::LabAlreadyUp, format!("The lab `{}` is already up.", self.name), fix))
    }

    fn assemble(&self, cluster: &Cluster, topology: &Topology, built: &Images, images: &[PathBuf]) -> Result<()> {
        // It will hold keys, and the hosts' set-uid programs.
        std::fs::DirBuilder::new().mode(0o700).create(self.path(""))?;
        fs::os::unix::fs::symlink(&built.base, self.path("base"))?;
        fs::os::unix::fs::symlink(&built.release, self.path("release"))?;

        let registries = self.import(images)?;
        seat::furnish(
            self,
            topology,
            &settings::render(cluster, topology.hub, &registries, &seat::key(self), &built.left_out)?,
        )?;
        hub::boot(self, topology)?;
        let hosts = Host::all(self, topology);
        each_at_once(&hosts, Host::start)?;
        hub::wait(self, topology)?;
        let known_hosts = hosts.iter().map(Host::known_host).collect::<Result<String>>()?;
        fs::write(seat::key(self).with_file_name("known_hosts"), known_hosts)?;
        reboots::start_watching(self)?;
        self.save(topology)
    }

    /// Returns every registry that the lab then stands in for.
    fn import(&self, images: &[PathBuf]) -> Result<BTreeSet<String>> {
        fs::create_dir(self.path("images"))?;
        let mut registries = BTreeSet::from(MIRRORED.map(str::to_owned));
        for archive in images {
            let references =
                registry::import(archive, &self.path("images")).map_err(|error| images::unusable(archive, &error))?;
            registries.extend(references.into_iter().map(|reference| reference.registry));
        }
        Ok(registries)
    }
}
