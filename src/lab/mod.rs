//! Throw-away replicas of an inventory's hosts, sealed off on one Linux machine. See `docs/lab.md`.
//!
//! A lab is a hub and its hosts, each a runc container that boots systemd. Its mounts and namespaces
//! belong to those containers alone, so ending the processes in its cgroups removes them all.
//! Everything here blocks.

#![cfg(target_os = "linux")]

mod cgroup;
mod command;
mod demo;
mod disk;
mod dns;
mod host;
mod hub;
mod images;
mod machine;
mod name;
mod namespace;
mod prerequisites;
mod reboots;
mod refusal;
mod seat;
mod session;
mod settings;
mod spec;
mod topology;
mod up;
mod waiting;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::process::CommandExt;

use anyhow::{Result, anyhow, bail};
use fs_err as fs;
use serde::{Deserialize, Serialize};

use crate::finding::Id;
use crate::text::{list, suggest};
use host::Host;
use name::LABS;
use refusal::refuse;
use waiting::lock;

pub use dns::Records;
pub use images::Materials;
pub use name::Lab;
pub use session::Session;
pub use topology::Topology;

const STATE_FILE: &str = "lab.json";
const STATE_VERSION: u32 = 1;
const HOSTS_AT_ONCE: usize = 16;

/// Written once the lab is whole: a directory without it is what a crash left.
#[derive(Serialize, Deserialize)]
struct State {
    version: u32,
    topology: Topology,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Stop,
    Start,
    Reboot,
}

impl Lab {
    pub fn is_up(&self) -> bool {
        self.path(STATE_FILE).exists() && hub::machine(self).pid().is_some()
    }

    pub fn topology(&self) -> Result<Topology> {
        if !self.is_up() {
            let others = std::fs::read_dir(LABS).into_iter().flatten().flatten();
            let others = others.filter_map(|entry| entry.file_name().into_string().ok());
            let others: Vec<String> = others.filter(|name| Self { name: name.clone() }.is_up()).collect();
            let mut fix = format!("Bring it up with `{} -i INVENTORY`.", self.command_line("up"));
            if !others.is_empty() {
                fix += &format!(" Or use --name with a lab that is up: {}.", list(others, 10));
            }
            return Err(refuse(Id::LabNotUp, format!("The lab `{}` is not up.", self.name), fix));
        }
        match serde_json::from_str(&fs::read_to_string(self.path(STATE_FILE))?) {
            Ok(State { version: STATE_VERSION, topology }) => Ok(topology),
            _ => bail!("another release made this lab; remove it with `{}`", self.command_line("down")),
        }
    }

    fn save(&self, topology: &Topology) -> Result<()> {
        let state = State { version: STATE_VERSION, topology: topology.clone() };
        let fresh = self.path("lab.json.new");
        fs::write(&fresh, serde_json::to_string_pretty(&state)?)?;
        Ok(fs::rename(fresh, self.path(STATE_FILE))?)
    }

    /// Removes all of it, however far `up` came. Returns whether there was anything.
    pub fn down(&self) -> Result<bool> {
        let _lock = lock(LABS.as_ref())?;
        self.remove()
    }

    fn remove(&self) -> Result<bool> {
        let (directory, cgroups) = (self.path(""), cgroup::find(&self.cgroup()));
        let existed = directory.exists() || !cgroups.is_empty();
        let _ = fs::remove_file(self.path(STATE_FILE));
        reboots::stop_watching(self)?;
        seat::vacate(self)?;
        let killed = cgroup::destroy(&cgroups)?;
        if directory.exists() {
            fs::remove_dir_all(directory)?;
        }
        cgroup::wait_until_reaped(&killed);
        Ok(existed)
    }

    /// Applies to the named hosts, or to all when none is named. Returns their full names.
    pub fn power(&self, action: Power, names: &[String]) -> Result<Vec<String>> {
        let _lock = lock(LABS.as_ref())?;
        let topology = self.topology()?;
        let wanted = names.iter().map(|name| full_name(&topology, name)).collect::<Result<Vec<_>>>()?;
        let mut hosts = Host::all(self, &topology);
        hosts.retain(|host| wanted.is_empty() || wanted.contains(&host.replica.name.as_str()));
        if action != Power::Start {
            each_at_once(&hosts, Host::stop)?;
        }
        if action != Power::Stop {
            each_at_once(&hosts, Host::start)?;
        }
        Ok(hosts.iter().map(|host| host.replica.name.clone()).collect())
    }

    /// Returns when the lab's name server gives the new answers.
    pub fn edit_records(&self, edit: impl FnOnce(&mut Records) -> Result<()>) -> Result<()> {
        let _lock = lock(LABS.as_ref())?;
        let mut topology = self.topology()?;
        edit(&mut topology.records)?;
        hub::publish_records(self, &topology)?;
        self.save(&topology)
    }

    /// Replaces this process with a command in the seat, or on a host. Returns only the reason why it could not.
    pub fn exec(&self, host: Option<&str>, program: &OsString, arguments: &[OsString]) -> Result<std::io::Error> {
        let topology = self.topology()?;
        let Some(name) = host else {
            return Ok(seat::enter(self, program)?.args(arguments).exec());
        };
        let name = full_name(&topology, name)?;
        let hosts = Host::all(self, &topology);
        let Some(host) = hosts.iter().find(|host| host.replica.name == name && host.machine.pid().is_some()) else {
            let fix = format!("Start it with `{} {name}`.", self.command_line("start"));
            return Err(refuse(Id::LabHost, format!("{name} is stopped."), fix));
        };
        let terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        // Through the shell, a missing program gives the usual message and status.
        let mut command = host.machine.command(&["/bin/sh", "-c", r#"exec "$@""#, name], terminal);
        Ok(command.arg(program).args(arguments).exec())
    }
}

/// The inventory's name for a host that is given by that name, its first label or its address.
fn full_name<'a>(topology: &'a Topology, given: &str) -> Result<&'a str> {
    let lower = given.to_ascii_lowercase();
    if let Some(host) = topology.hosts.iter().find(|host| host.name == lower) {
        return Ok(&host.name);
    }
    let is_meant = |host: &&topology::Replica| {
        host.ssh_names.contains(&lower) || host.hostname.split('.').next() == Some(lower.as_str())
    };
    let meant: Vec<&str> = topology.hosts.iter().filter(is_meant).map(|host| host.name.as_str()).collect();
    match meant[..] {
        [name] => Ok(name),
        [] => {
            let names = topology.hosts.iter().map(|host| host.name.as_str());
            Err(refuse(Id::LabHost, format!("The lab has no host `{given}`."), suggest(given, names)))
        }
        _ => {
            let fix = format!("Use one of: {}.", meant.join(", "));
            Err(refuse(Id::LabHost, format!("`{given}` fits several hosts."), fix))
        }
    }
}

/// Hundreds of hosts that boot together starve each other until their units time out.
fn each_at_once<'a>(hosts: &[Host<'a>], work: fn(&Host<'a>) -> Result<()>) -> Result<()> {
    hosts.chunks(HOSTS_AT_ONCE).try_for_each(|batch| {
        std::thread::scope(|scope| {
            let threads: Vec<_> = batch.iter().map(|host| scope.spawn(move || work(host))).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread of the lab panicked"))?)
        })
    })
}
