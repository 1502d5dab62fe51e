//! Finding and removing the lab's cgroups. They, not a list that a crash could cut short, say what is running.

use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::wait_until;

/// The cgroups with this name in every hierarchy. They lie under the cgroup of whoever started each host.
pub fn find(name: &str) -> Vec<PathBuf> {
    let (mut found, mut unread) = (Vec::new(), vec![PathBuf::from("/sys/fs/cgroup")]);
    while let Some(folder) = unread.pop() {
        if folder.ends_with(name) {
            found.push(folder);
        } else {
            unread.extend(children(&folder));
        }
    }
    found
}

/// Kills every process in these cgroups and below them, and removes them.
pub fn destroy(cgroups: &[PathBuf]) -> Result<()> {
    let remove_all = || cgroups.iter().filter(|cgroup| !try_remove(cgroup)).count() == 0;
    wait_until("the lab's processes to end", || Ok(remove_all()))
}

fn try_remove(cgroup: &Path) -> bool {
    let pids = std::fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
    // A process outside our pid namespace shows as 0, which to `kill` means our own group.
    for pid in pids.lines().filter_map(|pid| pid.parse().ok()).filter(|pid| *pid > 0) {
        let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
    }
    // On cgroup v1 a frozen process does not even die.
    let freezer = cgroup.join("freezer.state");
    if freezer.exists() {
        let _ = std::fs::write(freezer, "THAWED");
    }
    for child in children(cgroup) {
        try_remove(&child);
    }
    std::fs::remove_dir(cgroup).is_ok() || !cgroup.exists()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect()
}
