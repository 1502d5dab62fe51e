//! `installer lab`.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;

use super::globals::{Exit, Globals};
use crate::inventory::Source;

const EXAMPLES: &str = "\
Examples:
  installer lab demo
  installer lab up -i site.toml
  installer lab exec -- installer apply -i site.toml
  installer lab exec --host master1 -- journalctl -u etcd
  installer lab dns set '*.lab.test' 198.18.0.21
  installer lab down

The lab needs Linux and root.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Which lab, where there are several
    #[arg(long, global = true, env = "INSTALLER_LAB", default_value = "default")]
    name: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Bring up eight hosts and install a highly available cluster on them
    Demo {
        /// Pull no image from its publisher, and leave out the add-ons that the lab cannot build
        #[arg(long)]
        no_pull: bool,
    },
    /// Bring up bare, sealed-off replicas of an inventory's hosts
    Up {
        #[command(flatten)]
        source: Source,
        /// An image archive for the lab's registry; may be repeated
        #[arg(long, value_name = "FILE")]
        image: Vec<PathBuf>,
        /// A directory of programs, such as kubelet or etcd, to use in place of the lab's
        #[arg(long, value_name = "DIRECTORY", conflicts_with = "bundle")]
        binaries: Option<PathBuf>,
        /// The hosts' operating system
        #[arg(long, default_value = "debian-13", value_parser = ["debian-13", "debian-12"])]
        os: String,
        /// Pull no image from its publisher. The lab builds those that it can, and leaves out the other add-ons
        #[arg(long)]
        no_pull: bool,
    },
    /// Remove the lab and everything in it
    Down,
    /// List the lab's hosts and DNS records
    Status,
    /// Run a command on the lab's control machine, or on a host
    Exec {
        /// Run it as root on this host, without SSH
        #[arg(long)]
        host: Option<String>,
        /// The command and its arguments [default: bash]
        #[arg(trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Change the lab's DNS records
    #[command(subcommand)]
    Dns(Dns),
    /// Cut hosts' power
    Stop(Hosts),
    /// Boot stopped hosts from their disks
    Start(Hosts),
    /// Cut hosts' power, then boot them
    Reboot(Hosts),
    /// Boot each host that has shut down for a reboot. `up` starts this
    #[command(hide = true)]
    WatchReboots,
}

#[derive(Debug, clap::Subcommand)]
enum Dns {
    /// Add or replace a record
    Set {
        /// A name, or a wildcard such as '*.apps.lab.test'
        #[arg(value_name = "NAME")]
        record: String,
        /// IPv4 or IPv6
        #[arg(required = true, value_name = "ADDRESS")]
        addresses: Vec<IpAddr>,
    },
    /// Remove a record
    Rm {
        #[arg(value_name = "NAME")]
        record: String,
    },
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
struct Hosts {
    /// Full names, short names or addresses
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// Every host
    #[arg(long)]
    all: bool,
}

#[cfg(not(target_os = "linux"))]
pub async fn run(_args: Args, _globals: &Globals) -> Result<Exit> {
    use crate::finding::{BadInput, Finding, Id};

    let finding = Finding::error(Id::LabPrerequisite, "The lab runs on Linux only.");
    Err(BadInput::from(finding.fix("Run it in a Linux virtual machine.")).into())
}

#[cfg(target_os = "linux")]
pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    use crate::lab::{Lab, Materials, Power, Session};

    let session = Session { lab: Lab::named(&args.name)?, printer: globals.printer() };
    let act = move || {
        match args.command {
            Command::Demo { no_pull } => return session.demo(&Materials { no_pull, ..Materials::default() }).map(Exit),
            Command::Exec { host, command } => return session.exec(host.as_deref(), &command).map(Exit),
            Command::Up { source, image, binaries, os, no_pull } => {
                let (bundle, on_debian_12) = (source.bundle.clone(), os == "debian-12");
                session.up(&source, &Materials { images: image, binaries, bundle, on_debian_12, no_pull })
            }
            Command::WatchReboots => session.lab.watch_reboots(),
            Command::Down => session.down(),
            Command::Status => session.status(),
            Command::Dns(Dns::Set { record, addresses }) => session.set_record(&record, &addresses),
            Command::Dns(Dns::Rm { record }) => session.remove_record(&record),
            Command::Stop(Hosts { hosts, .. }) => session.power(Power::Stop, &hosts),
            Command::Start(Hosts { hosts, .. }) => session.power(Power::Start, &hosts),
            Command::Reboot(Hosts { hosts, .. }) => session.power(Power::Reboot, &hosts),
        }
        .map(|()| Exit::DONE)
    };
    tokio::task::block_in_place(act)
}
