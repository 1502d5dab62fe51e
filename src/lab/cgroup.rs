//! Finding and removing the lab's cgroups. They, not a list that a crash could cut short, say what is running.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::waiting::wait_until;

/// The cgroups with this name in every hierarchy. They lie under the cgroup of whoever started each host.
pub fn find(name: &str) -> Vec<PathBuf> {
    let (mut found, mut unread) = (Vec::new(), vec![PathBuf::from("/sys/fs/cgroup")]);
    while let Some(directory) = unread.pop() {
        if directory.ends_with(name) {
            found.push(directory);
        } else {
            unread.extend(children(&directory));
        }
    }
    found
}

/// Kills every process in these cgroups and below them, and removes them. Returns the processes.
pub fn destroy(cgroups: &[PathBuf]) -> Result<BTreeSet<i32>> {
    let mut killed = BTreeSet::new();
    wait_until("the lab's processes to end", || {
        Ok(cgroups.iter().filter(|cgroup| !try_remove(cgroup, &mut killed)).count() == 0)
    })?;
    Ok(killed)
}

/// Dead processes stay listed until the machine's init collects them. In a container it may never do so.
pub fn wait_until_reaped(pids: &BTreeSet<i32>) {
    let give_up = Instant::now() + Duration::from_secs(3);
    while Instant::now() < give_up && pids.iter().any(|pid| kill(Pid::from_raw(*pid), None).is_ok()) {
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn try_remove(cgroup: &Path, killed: &mut BTreeSet<i32>) -> bool {
    let pids = std::fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
    // A process outside our pid namespace shows as 0, which to `kill` means our own group.
    for pid in pids.lines().filter_map(|pid| pid.parse().ok()).filter(|pid| *pid > 0) {
        let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
        killed.insert(pid);
    }
    // On cgroup v1 a frozen process does not even die.
    let freezer = cgroup.join("freezer.state");
    if freezer.exists() {
        let _ = std::fs::write(freezer, "THAWED");
    }
    for child in children(cgroup) {
        try_remove(&child, killed);
    }
    std::fs::remove_dir(cgroup).is_ok() || !cgroup.exists()
}

fn children(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect()
}
