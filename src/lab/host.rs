//! A replica of one of the inventory's hosts.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use super::command::{program, run};
use super::disk::Disk;
use super::hub::{self, BRIDGE, PACKAGES_PORT};
use super::machine::{Hardware, Machine};
use super::topology::{Replica, Topology};
use super::{Lab, seat};

/// Overlay cannot sit on overlay, so these are plain directories.
const PLAIN_DIRECTORIES: [(&str, &str); 2] = [("containerd", "/var/lib/containerd"), ("kubelet", "/var/lib/kubelet")];

/// On a host's disk, from when it begins to reboot until it is booted again. A power-off leaves none.
const REBOOT_REQUEST: &str = "var/lib/lab-reboot";

pub struct Host<'a> {
    lab: &'a Lab,
    hub: Ipv4Addr,
    pub replica: &'a Replica,
    pub machine: Machine<'a>,
}

impl<'a> Host<'a> {
    pub fn all(lab: &'a Lab, topology: &'a Topology) -> Vec<Self> {
        let host = |(index, replica): (usize, &'a Replica)| Self {
            lab,
            hub: topology.hub,
            replica,
            machine: Machine::new(lab, format!("host{index}"), &replica.name),
        };
        topology.hosts.iter().enumerate().map(host).collect()
    }

    /// Returns when sshd listens. A host that is running is left alone.
    pub fn start(&self) -> Result<()> {
        if self.machine.pid().is_some() {
            return Ok(());
        }
        // It may have shut itself down, which leaves its cgroups.
        self.stop()?;
        let mut binds = PLAIN_DIRECTORIES.map(|(name, place)| (self.machine.path(name), place)).to_vec();
        let exports = self.replica.exports.iter().enumerate();
        binds.extend(exports.map(|(index, place)| (self.machine.path(&format!("export{index}")), place.as_str())));
        let hardware = Hardware { hostname: &self.replica.hostname, layers: vec![self.lab.path("base/root")], binds };
        self.machine.create(&hardware, |root| self.furnish(root))?;
        self.plug_in()?;
        self.machine.start()?;
        self.machine.wait_for_listeners(&[self.replica.ssh_port])
    }

    /// The cable goes first, so that its peers see silence and not closed connections.
    pub fn stop(&self) -> Result<()> {
        // There is no cable when the host is already off.
        let _ = hub::machine(self.lab).ip(&format!("link delete {}\n", self.machine.id()));
        self.machine.kill()?;
        let _ = fs::remove_file(self.machine.path("disk").join(REBOOT_REQUEST));
        Ok(())
    }

    /// Whether it has shut down for a reboot.
    pub fn awaits_boot(&self) -> bool {
        self.machine.path("disk").join(REBOOT_REQUEST).exists() && self.machine.pid().is_none()
    }

    /// Its line in `known_hosts`.
    pub fn known_host(&self) -> Result<String> {
        let key = fs::read_to_string(self.machine.path("disk/etc/ssh/ssh_host_ed25519_key.pub"))?;
        let pattern = |name: &String| match self.replica.ssh_port {
            22 => name.clone(),
            port => format!("[{name}]:{port}"),
        };
        Ok(format!("{} {key}", self.replica.ssh_names.iter().map(pattern).collect::<Vec<_>>().join(",")))
    }

    fn plug_in(&self) -> Result<()> {
        let (Replica { address, gateway, .. }, id) = (self.replica, self.machine.id());
        // The same at every boot, as its peers remember it.
        let mac = address.addr().octets().iter().fold("02:01".to_owned(), |mac, byte| format!("{mac}:{byte:02x}"));
        let pid = self.machine.running_pid()?;
        hub::machine(self.lab).ip(&format!(
            "link add {id} type veth peer name eth0 address {mac} netns {pid}\nlink set {id} master {BRIDGE} up\n"
        ))?;
        self.machine.ip(&format!(
            "link set lo up\nlink set eth0 up\naddress add {address} dev eth0\n\
             route add default via {gateway} dev eth0 onlink\n"
        ))
    }

    fn furnish(&self, root: &Path) -> Result<()> {
        let (disk, hub) = (Disk(root), self.hub);
        disk.prepare()?;
        disk.write("/etc/resolv.conf", &seat::resolv_conf(hub, self.replica.domain()))?;

        let unit = format!(
            "[Unit]\nDefaultDependencies=no\nBefore=shutdown.target\n\
             [Service]\nType=oneshot\nExecStart=touch /{REBOOT_REQUEST}\n"
        );
        disk.write("/etc/systemd/system/lab-reboot.service", &unit)?;
        disk.link("/etc/systemd/system/reboot.target.wants/lab-reboot.service", "../lab-reboot.service")?;

        let repository = format!("{hub}:{PACKAGES_PORT}");
        disk.write("/etc/apt/sources.list", &format!("deb [trusted=yes] http://{repository}/ ./\n"))?;
        disk.write("/etc/apt/apt.conf.d/50lab", &format!("Acquire::http::Proxy::{hub} \"DIRECT\";\n"))?;
        let index = fs::read_to_string(self.lab.path("base/hub/srv/apt/Packages"))?;
        disk.write(&format!("/var/lib/apt/lists/{repository}_._Packages"), &index)?;

        disk.write("/etc/ssh/sshd_config.d/lab.conf", &format!("Port {}\n", self.replica.ssh_port))?;
        seat::generate_key(&root.join("etc/ssh/ssh_host_ed25519_key"))?;
        disk.mask("sshd-keygen.service")?;
        // Where the lab was started from a login, changing the login id takes a capability that hosts lack.
        let pam = disk.read("/etc/pam.d/sshd")?;
        disk.write("/etc/pam.d/sshd", &pam.replace("required     pam_loginuid", "optional     pam_loginuid"))?;
        self.add_logins(&disk)
    }

    fn add_logins(&self, disk: &Disk) -> Result<()> {
        let key = fs::read_to_string(seat::key(self.lab).with_extension("pub"))?;
        disk.write_with_mode("/root/.ssh/authorized_keys", &key, 0o600)?;
        if self.replica.user == "root" {
            return Ok(());
        }
        let script = r##"set -e
            id -- "$1" 2>&1 || useradd --badname --no-user-group --password '*' -- "$1"
            usermod --home /home/"$1" --shell /bin/bash -- "$1"
            install -d -m 700 -o "$1" /home/"$1" /home/"$1"/.ssh
            install -m 600 -o "$1" /root/.ssh/authorized_keys /home/"$1"/.ssh/
            echo "#$(id -u -- "$1") ALL=(ALL:ALL) NOPASSWD: ALL" >/etc/sudoers.d/lab"##;
        let mut command = program("chroot");
        command.arg(disk.0).args(["/bin/sh", "-c", script, "sh", &self.replica.user]).env("PATH", "/usr/sbin:/usr/bin");
        run(&mut command, &format!("add the user {} to {}", self.replica.user, self.replica.name))
    }
}
