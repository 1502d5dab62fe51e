//! The hub: the lab's switch, router, name server, package repository and registry. It has no way out.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use super::Lab;
use super::command::run;
use super::disk::Disk;
use super::images::registry::STORAGE;
use super::machine::{Hardware, Machine};
use super::topology::Topology;

pub const BRIDGE: &str = "lab0";
pub const PACKAGES_PORT: u16 = 3142;
pub const REGISTRY_PORT: u16 = 5000;
const DNS_PORT: u16 = 53;
/// Hosts in different subnets talk through the hub, and learn at once that the outside is unreachable.
const ROUTER_SETTINGS: &str = "net.ipv4.ip_forward = 1
net.ipv4.conf.all.send_redirects = 0
net.ipv4.conf.lab0.send_redirects = 0
net.ipv4.icmp_ratelimit = 0
";

pub fn machine(lab: &Lab) -> Machine<'_> {
    Machine::new(lab, "hub".to_owned(), "the lab's hub")
}

/// Boots it without waiting: hosts can be plugged in at once.
pub fn boot(lab: &Lab, topology: &Topology) -> Result<()> {
    let hub = machine(lab);
    let layers = ["images", "release/hub", "base/hub", "base/root"].map(|layer| lab.path(layer)).to_vec();
    write_records(lab, topology)?;
    let hardware = Hardware { hostname: "hub", layers, binds: vec![(hub.path("dns"), "/etc/lab/dns")] };
    hub.create(&hardware, |root| furnish(root, topology))?;

    // A bridge without an address of its own changes it whenever a host is plugged in.
    let mut lines = format!("link set lo up\nlink add {BRIDGE} address 02:00:00:00:00:01 up type bridge\n");
    let gateways = topology.hosts.iter().map(|host| (host.gateway, host.address.prefix_len()));
    let fronts = topology.forwards.iter().map(|forward| (*forward.listen.ip(), 32));
    for (address, length) in gateways.chain(fronts).filter(|(ip, _)| !ip.is_loopback()).collect::<BTreeSet<_>>() {
        writeln!(lines, "address add {address}/{length} dev {BRIDGE}")?;
    }
    for host in topology.hosts.iter().filter(|host| host.address.prefix_len() == 32) {
        writeln!(lines, "route add {} dev {BRIDGE} src {}", host.address, host.gateway)?;
    }
    hub.ip(&lines)?;
    hub.start()
}

pub fn wait(lab: &Lab, topology: &Topology) -> Result<()> {
    let forwarded = topology.forwards.iter().map(|forward| forward.listen.port());
    let ports: Vec<u16> = [DNS_PORT, PACKAGES_PORT, REGISTRY_PORT].into_iter().chain(forwarded).collect();
    machine(lab).wait_for_listeners(&ports)
}

/// Returns when the name server answers from the new records.
pub fn publish_records(lab: &Lab, topology: &Topology) -> Result<()> {
    write_records(lab, topology)?;
    run(&mut machine(lab).command(&["systemctl", "restart", "lab-dns"], false), "restart the lab's name server")
}

fn write_records(lab: &Lab, topology: &Topology) -> Result<()> {
    let directory = machine(lab).path("dns");
    fs::create_dir_all(&directory)?;
    Ok(fs::write(directory.join("dnsmasq.conf"), topology.records.dnsmasq_config(topology.hub))?)
}

fn furnish(root: &Path, topology: &Topology) -> Result<()> {
    let (disk, address) = (Disk(root), topology.hub);
    disk.prepare()?;
    disk.mask("ssh.service")?;
    disk.write("/etc/sysctl.d/lab.conf", ROUTER_SETTINGS)?;
    let service = |name: &str, kind: &str, command: &str| {
        let unit =
            format!("[Unit]\nStartLimitIntervalSec=0\n[Service]\nType={kind}\nExecStart={command}\nRestart=always\n");
        disk.write(&format!("/etc/systemd/system/{name}.service"), &unit)?;
        disk.link(&format!("/etc/systemd/system/multi-user.target.wants/{name}.service"), &format!("../{name}.service"))
    };
    service("lab-dns", "forking", "dnsmasq --user=nobody --group=nogroup --conf-file=/etc/lab/dns/dnsmasq.conf")?;
    service("lab-packages", "exec", &format!("busybox httpd -f -p {address}:{PACKAGES_PORT} -h /srv/apt"))?;
    let registry = serde_json::json!({
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": format!("/{STORAGE}")}},
        "http": {"addr": format!("{address}:{REGISTRY_PORT}")},
    });
    disk.write("/etc/lab/registry.yml", &registry.to_string())?;
    service("lab-registry", "exec", "docker-registry serve /etc/lab/registry.yml")?;
    if !topology.forwards.is_empty() {
        disk.write("/etc/lab/haproxy.cfg", &haproxy_config(topology)?)?;
        service("lab-forwards", "exec", "haproxy -db -f /etc/lab/haproxy.cfg")?;
    }
    Ok(())
}

/// There are no health checks to wait for: a connection that one target refuses goes to the next.
fn haproxy_config(topology: &Topology) -> Result<String> {
    let mut config = "global\n  maxconn 2000\ndefaults\n  mode tcp\n  balance roundrobin\n  option redispatch 1\n  \
        timeout connect 1s\n  timeout client 1d\n  timeout server 1d\n"
        .to_owned();
    for (index, forward) in topology.forwards.iter().enumerate() {
        writeln!(config, "listen forward{index}\n  bind {}\n  retries {}", forward.listen, forward.targets.len())?;
        for (index, target) in forward.targets.iter().enumerate() {
            writeln!(config, "  server target{index} {target}")?;
        }
    }
    Ok(config)
}
