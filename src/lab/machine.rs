//! One container that boots systemd from an overlay disk: a host, or the hub.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use fs_err as fs;

use super::command::{program, run, run_with_input, tethered};
use super::namespace::{overlay, with_private_mounts};
use super::waiting::wait_until;
use super::{Lab, cgroup, spec};
use crate::text::last_lines;

/// The most that the kernel takes.
const HOSTNAME_MAX: usize = 64;

pub struct Machine<'a> {
    lab: &'a Lab,
    /// Names its directory, its cgroup and its end of the cable in the hub.
    id: String,
    /// Names it in messages.
    name: &'a str,
}

pub struct Hardware<'a> {
    pub hostname: &'a str,
    /// The disk's read-only layers, topmost first.
    pub layers: Vec<PathBuf>,
    pub binds: Vec<(PathBuf, &'a str)>,
}

impl<'a> Machine<'a> {
    pub fn new(lab: &'a Lab, id: String, name: &'a str) -> Self {
        Self { lab, id, name }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.lab.path(&self.id).join(name)
    }

    fn cgroup(&self) -> String {
        format!("{}/{}", self.lab.cgroup(), self.id)
    }

    /// Its first process, while it runs.
    pub fn pid(&self) -> Option<u32> {
        let pid: u32 = std::fs::read_to_string(self.path("pid")).ok()?.trim().parse().ok()?;
        let (cgroups, own) = (std::fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?, self.cgroup());
        let is_ours = cgroups.lines().any(|line| line.ends_with(&own) || line.contains(&format!("{own}/")));
        // A zombie keeps its cgroup, but has no namespaces.
        (is_ours && Path::new(&format!("/proc/{pid}/ns/net")).exists()).then_some(pid)
    }

    pub fn running_pid(&self) -> Result<u32> {
        self.pid().with_context(|| format!("{} is not running", self.name))
    }

    fn runc(&self, mut runc: Command, verb: &str) -> Command {
        runc.env_remove("NOTIFY_SOCKET").env_remove("LISTEN_FDS").arg("--root").arg(self.path("runc")).arg(verb);
        runc
    }

    /// Makes its namespaces, ready for [`start`](Self::start). `furnish` writes to a new disk, given its root.
    pub fn create(&self, hardware: &Hardware, furnish: impl FnOnce(&Path) -> Result<()> + Send) -> Result<()> {
        let (root, upper, work) = (self.path("root"), self.path("disk"), self.path("work"));
        let is_new = !upper.exists();
        for stale in [&work, &self.path("runc")] {
            let _ = fs::remove_dir_all(stale);
        }
        for directory in [&root, &upper, &work].into_iter().chain(hardware.binds.iter().map(|(directory, _)| directory))
        {
            fs::create_dir_all(directory)?;
        }
        let hostname = match hardware.hostname {
            name if name.len() > HOSTNAME_MAX => name.split('.').next().unwrap_or(name),
            name => name,
        };
        let config = spec::config(&root, hostname, &self.cgroup(), &hardware.binds)?;
        fs::write(self.path("config.json"), config.to_string())?;
        // The overlay is mounted only in the container, so it cannot be left behind.
        with_private_mounts(|| {
            overlay(&hardware.layers, &upper, &work, &root)?;
            if is_new {
                fs::write(root.join("etc/hostname"), format!("{hostname}\n"))?;
                furnish(&root)?;
            }
            // The container inherits these, so a pipe would never close.
            let log = fs::File::create(self.path("console.log"))?.into_file();
            let mut runc = self.runc(tethered("runc"), "create");
            runc.arg("--bundle").arg(self.path("")).arg("--pid-file").arg(self.path("pid")).arg(&self.id);
            if !runc.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).status()?.success() {
                bail!("could not create {}:\n{}", self.name, self.console());
            }
            Ok(())
        })
    }

    pub fn start(&self) -> Result<()> {
        run(self.runc(tethered("runc"), "start").arg(&self.id), &format!("start {}", self.name))
    }

    /// Kills it at once, as a power cut would.
    pub fn kill(&self) -> Result<()> {
        let cgroups: Vec<PathBuf> = cgroup::find(&self.lab.cgroup()).iter().map(|lab| lab.join(&self.id)).collect();
        // The kernel then ends the rest, before systemd can notice and restart any.
        if let Some(pid) = self.pid() {
            let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.cast_signed()), nix::sys::signal::SIGKILL);
        }
        cgroup::destroy(&cgroups).map(drop)
    }

    /// Runs lines of `ip -batch` in its network namespace.
    pub fn ip(&self, lines: &str) -> Result<()> {
        let mut command = program("nsenter");
        command.arg(format!("--net=/proc/{}/ns/net", self.running_pid()?));
        command.arg(program("ip").get_program()).args(["-batch", "-"]);
        run_with_input(&mut command, lines, &format!("set up the network of {}", self.name))
    }

    /// A command that runs in it as root.
    pub fn command(&self, arguments: &[impl AsRef<OsStr>], terminal: bool) -> Command {
        let mut runc = self.runc(program("runc"), "exec");
        if terminal {
            let term = std::env::var("TERM").unwrap_or_else(|_| "xterm".to_owned());
            runc.args(["--tty", "--env", &format!("TERM={term}")]);
        }
        runc.args(["--cwd", "/root", &self.id]).args(arguments);
        runc
    }

    /// Reads the kernel's table instead of connecting, which sshd would count against the seat.
    pub fn wait_for_listeners(&self, ports: &[u16]) -> Result<()> {
        let listening = wait_until(&format!("{} to listen on {ports:?}", self.name), || {
            let Some(pid) = self.pid() else { bail!("{} stopped while booting", self.name) };
            let table = std::fs::read_to_string(format!("/proc/{pid}/net/tcp")).unwrap_or_default();
            Ok(ports.iter().all(|port| table.contains(&format!(":{port:04X} 00000000:0000 0A"))))
        });
        listening.map_err(|error| anyhow!("{error}:\n{}", [self.console(), self.boot_report()].join("\n").trim()))
    }

    /// A lab that fails to come up is removed, and its journals with it.
    fn boot_report(&self) -> String {
        let script = include_str!("scripts/boot-report.sh");
        let output = self.command(&["timeout", "10", "bash", "-c", script], false).stdin(Stdio::null()).output();
        output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
    }

    fn console(&self) -> String {
        last_lines(&std::fs::read_to_string(self.path("console.log")).unwrap_or_default(), 15)
    }
}
