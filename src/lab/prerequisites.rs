//! What the lab needs from the machine.

use std::path::Path;

use anyhow::Result;

use super::command::{find, program, run};
use super::refusal::refuse;
use crate::cluster::Arch;
use crate::finding::Id;
use crate::text::list;

/// Programs, each with its Debian and Ubuntu package.
const PROGRAMS: &[(&str, &str)] = &[
    ("runc", "runc"),
    ("mmdebstrap", "mmdebstrap"),
    ("ip", "iproute2"),
    ("ssh-keygen", "openssh-client"),
    ("nsenter", "util-linux"),
    ("setpriv", "util-linux"),
];
/// The kernel loads the others that the lab uses when they are first needed.
const MODULES: [&str; 4] = ["br_netfilter", "nf_conntrack", "nf_tables", "vxlan"];
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
/// What a host with systemd, containerd, a kubelet and a few pods uses, with room to spare.
const INOTIFY_INSTANCES_PER_HOST: usize = 32;

pub fn root() -> Result<()> {
    if nix::unistd::geteuid().is_root() {
        return Ok(());
    }
    let message = "The lab needs root, as it makes namespaces, mounts and cgroups.";
    Err(refuse(Id::LabNeedsRoot, message, "Run the same command with sudo."))
}

pub fn arch() -> Result<Arch> {
    let machine = std::env::consts::ARCH;
    Arch::from_machine(machine).ok_or_else(|| {
        refuse(Id::LabPrerequisite, format!("The lab cannot run on {machine}."), "Use an x86-64 or ARM64 machine.")
    })
}

/// Installs the missing packages where there is apt, and names them elsewhere.
pub fn install(progress: &dyn Fn(String)) -> Result<()> {
    let mut missing: Vec<&str> =
        PROGRAMS.iter().filter(|(name, _)| find(name).is_none()).map(|(_, package)| *package).collect();
    missing.extend((!Path::new(KEYRING).exists()).then_some("debian-archive-keyring"));
    missing.dedup();
    if missing.is_empty() {
        return Ok(());
    }
    let names = list(&missing, missing.len());
    if find("apt-get").is_none() {
        let message = format!("The lab needs {names}, and this machine has no apt to install them with.");
        return Err(refuse(Id::LabPrerequisite, message, "Install them, or use a Debian or Ubuntu machine."));
    }
    progress(format!("Installing what the lab needs on this machine: {names}"));
    let apt = |arguments: &[&str]| {
        let mut command = program("apt-get");
        command.env("DEBIAN_FRONTEND", "noninteractive").args(["-qq", "-o", "DPkg::Lock::Timeout=120"]).args(arguments);
        command
    };
    // One unreachable source fails the update, and need not matter: the install decides.
    let _ = run(&mut apt(&["update"]), "update the package lists");
    run(apt(&["install", "--no-install-recommends"]).args(missing), &format!("install {names}"))
}

/// Hosts share the machine's kernel and cannot load modules. The lab loads none either: `br_netfilter`
/// makes the machine's own firewall see bridged traffic.
pub fn modules() -> Result<()> {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let loadable = std::fs::read_to_string(format!("/lib/modules/{}/modules.dep", release.trim())).unwrap_or_default();
    let missing = unloaded(&loadable, |name| Path::new("/sys/module").join(name).exists());
    if missing.is_empty() {
        return Ok(());
    }
    let message =
        format!("The lab's hosts need kernel modules that are not loaded: {}.", list(&missing, missing.len()));
    let fix = format!("Run `modprobe -a {}`. They stay until the next boot.", missing.join(" "));
    Err(refuse(Id::LabPrerequisite, message, fix))
}

/// What is not in `modules.dep` is built in or absent, and preflight tells which.
fn unloaded(modules_dep: &str, is_loaded: impl Fn(&str) -> bool) -> Vec<&'static str> {
    MODULES.into_iter().filter(|name| modules_dep.contains(&format!("/{name}.ko")) && !is_loaded(name)).collect()
}

/// Advice on the one limit that all hosts share and that is often too low. The lab never raises it itself.
pub fn inotify_advice(hosts: usize) -> Option<String> {
    let limit: usize = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_instances").ok()?.trim().parse().ok()?;
    let needed = hosts * INOTIFY_INSTANCES_PER_HOST;
    (limit < needed).then(|| {
        format!(
            "This machine allows {limit} inotify instances, which {hosts} hosts may use up (\"too many open files\"). \
             To raise the limit: sysctl fs.inotify.max_user_instances={}",
            needed.max(1024)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_module_that_could_be_loaded_is_asked_for() {
        let listed = "kernel/net/bridge/br_netfilter.ko.xz: kernel/net/bridge/bridge.ko.xz\nkernel/net/vxlan.ko:\n";
        assert_eq!(unloaded(listed, |name| name == "vxlan"), ["br_netfilter"]);
    }
}
