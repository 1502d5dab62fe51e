//! A host that reboots only shuts down, as a container has no firmware. One process for each lab boots it again.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Lab;
use super::host::Host;
use super::name::LABS;
use super::waiting::{lock, wait_until};

const PID_FILE: &str = "reboots.pid";
const COMMAND: &str = "watch-reboots";

pub(super) fn start_watching(lab: &Lab) -> Result<()> {
    let mut watcher = Command::new(std::env::current_exe()?);
    watcher.args(["lab", "--name", lab.name(), COMMAND]).current_dir("/").process_group(0);
    let watcher = watcher.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    Ok(fs::write(lab.path(PID_FILE), watcher.id().to_string())?)
}

pub(super) fn stop_watching(lab: &Lab) -> Result<()> {
    let Some(pid) = fs::read_to_string(lab.path(PID_FILE)).ok().and_then(|text| text.parse().ok()) else {
        return Ok(());
    };
    // After a reboot of the machine, the number may be another program's.
    let (words, own) = (format!("/proc/{pid}/cmdline"), format!("\0{}\0{COMMAND}\0", lab.name()));
    wait_until("the lab's watcher to end", || {
        let runs = fs::read_to_string(&words).is_ok_and(|words| words.ends_with(&own));
        Ok(!runs || kill(Pid::from_raw(pid), Signal::SIGKILL).is_err())
    })
}

impl Lab {
    /// Returns when the lab is no longer up.
    pub fn watch_reboots(&self) -> Result<()> {
        let topology = lock(LABS.as_ref()).and_then(|_lock| self.topology())?;
        let hosts = Host::all(self, &topology);
        while self.is_up() {
            for host in hosts.iter().filter(|host| host.awaits_boot()) {
                let _lock = lock(LABS.as_ref())?;
                if host.awaits_boot() {
                    // A host that does not boot stays off, and `lab start` says why.
                    let _ = host.start();
                }
            }
            std::thread::sleep(Duration::from_millis(250));
        }
        Ok(())
    }
}
