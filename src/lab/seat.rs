//! The control seat: the caller's files, in the lab's network, with the lab's resolver, SSH files and settings.

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use fs_err as fs;
use nix::sched::{CloneFlags, setns};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};

use super::command::{program, run};
use super::disk::HOSTS_FILE;
use super::namespace::{bind, unshare_mounts};
use super::topology::Topology;
use super::waiting::wait_until;
use super::{Lab, hub};

/// Each of these would lead out of the lab, or to the real cluster's credentials.
const REMOVED_VARIABLES: &[&str] = &[
    "INSTALLER_SSH_CONFIG",
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "LOCALDOMAIN",
    "RES_OPTIONS",
    "HOSTALIASES",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
];
/// Files in the seat's directory, and the machine's files that they cover.
const COVERED: &[(&str, &str)] = &[
    ("resolv.conf", "/etc/resolv.conf"),
    ("hosts", "/etc/hosts"),
    ("nsswitch.conf", "/etc/nsswitch.conf"),
    ("ssh_config", "/etc/ssh/ssh_config"),
    ("nscd", "/run/nscd"),
];

pub fn key(lab: &Lab) -> PathBuf {
    lab.path("seat/ssh/id_ed25519")
}

pub fn generate_key(file: &Path) -> Result<()> {
    run(program("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f"]).arg(file), "make an SSH key")
}

pub fn resolv_conf(server: Ipv4Addr, search: Option<&str>) -> String {
    format!("nameserver {server}\n{}", search.map(|domain| format!("search {domain}\n")).unwrap_or_default())
}

pub fn furnish(lab: &Lab, topology: &Topology, settings: &str) -> Result<()> {
    let seat = lab.path("seat");
    for directory in ["ssh", "bin", "state", "nscd"] {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(seat.join(directory))?;
    }
    generate_key(&key(lab))?;
    let search = topology.hosts.iter().find_map(|host| host.domain());
    fs::write(seat.join("resolv.conf"), resolv_conf(topology.hub, search))?;
    fs::write(seat.join("hosts"), HOSTS_FILE)?;
    fs::write(seat.join("ssh_config"), "")?;
    // systemd-resolved and mDNS answer over sockets that no network namespace cuts off.
    let switch = std::fs::read_to_string("/etc/nsswitch.conf").unwrap_or_default();
    let others = switch.lines().filter(|line| !line.trim_start().starts_with("hosts:"));
    fs::write(seat.join("nsswitch.conf"), others.chain(["hosts: files dns\n"]).collect::<Vec<_>>().join("\n"))?;
    Ok(fs::write(seat.join("settings.toml"), settings)?)
}

/// Moves the calling thread into the seat for good, and returns a command with the seat's environment.
pub fn enter(lab: &Lab, executable: &OsString) -> Result<Command> {
    let seat = lab.path("seat");
    let network = fs::File::open(format!("/proc/{}/ns/net", hub::machine(lab).running_pid()?))?;
    // OpenSSH takes the home directory from passwd, and other programs take it from HOME.
    let passwd_home = User::from_uid(Uid::effective())?.context("this user has no entry in /etc/passwd")?.dir;
    if !passwd_home.join(".ssh").exists() {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(passwd_home.join(".ssh"))?;
    }
    link_installer(&seat.join("bin"))?;

    setns(&network, CloneFlags::CLONE_NEWNET).context("could not enter the lab's network")?;
    unshare_mounts()?;
    let homes = [Some(passwd_home), std::env::home_dir()].into_iter().flatten();
    let covered = COVERED.iter().map(|(name, target)| (*name, PathBuf::from(target)));
    for (name, target) in covered.chain(homes.map(|home| ("ssh", home.join(".ssh")))) {
        if target.exists() {
            bind(&seat.join(name), &target)?;
        }
    }

    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = [seat.join("bin"), lab.path("release/bin")].into_iter().chain(std::env::split_paths(&inherited));
    let mut command = Command::new(executable);
    for variable in REMOVED_VARIABLES {
        command.env_remove(variable);
    }
    command
        .env("PATH", std::env::join_paths(path)?)
        .env("INSTALLER_LAB", &lab.name)
        .env("INSTALLER_STATE_DIR", seat.join("state"))
        .env("INSTALLER_SETTINGS", seat.join("settings.toml"))
        .env("INSTALLER_BUNDLE", lab.path("release/bundle.tar").canonicalize()?)
        .env("KUBECONFIG", kubeconfig(lab))
        .env("KUBECACHEDIR", seat.join("kube-cache"));
    Ok(command)
}

pub fn kubeconfig(lab: &Lab) -> PathBuf {
    lab.path("seat/kubeconfig")
}

/// Makes `installer` in the seat mean this binary.
fn link_installer(directory: &Path) -> Result<()> {
    let (binary, link) = (std::env::current_exe()?, directory.join("installer"));
    if fs::read_link(&link).ok().as_ref() != Some(&binary) {
        let fresh = directory.join(format!(".installer-{}", std::process::id()));
        fs::os::unix::fs::symlink(binary, &fresh)?;
        fs::rename(fresh, link)?;
    }
    Ok(())
}

/// Ends what is still running in the seat, which would keep the lab's network alive. Where this
/// command was itself typed in the seat, it and its ancestors are spared.
pub fn vacate(lab: &Lab) -> Result<()> {
    let network = |pid: u32| std::fs::metadata(format!("/proc/{pid}/ns/net")).ok().map(|file| (file.dev(), file.ino()));
    let Some(hub) = hub::machine(lab).pid() else { return Ok(()) };
    let Some(seat) = network(hub) else { return Ok(()) };
    let mut spared: Vec<u32> = std::iter::successors(Some(std::process::id()), |pid| parent(*pid)).collect();
    // While the hub's first process lives, no other namespace can get this one's number.
    spared.push(hub);
    let pid_namespace = |pid: u32| std::fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
    wait_until("the seat's processes to end", || {
        let pids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
        let seated = pids.filter(|pid| network(*pid) == Some(seat) && !spared.contains(pid));
        let guests = seated.filter(|pid| pid_namespace(*pid) != pid_namespace(hub));
        Ok(guests.filter(|pid| kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL).is_ok()).count() == 0)
    })
}

fn parent(pid: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
}
