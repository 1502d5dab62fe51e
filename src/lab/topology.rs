//! The replica of an inventory: addresses, subnets, DNS records and forwarded ports. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddrV4};

use anyhow::Result;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use super::dns::Records;
use super::refusal::refuse;
use crate::cluster::{Cluster, Host, Role};
use crate::finding::Id;

const MAX_HOSTS: usize = 240;
/// From the range for benchmarks, 198.18.0.0/15, which no site routes.
const FIRST_FREE_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 11);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Topology {
    pub hosts: Vec<Replica>,
    /// Where the name server, the package repository and the registry are.
    pub hub: Ipv4Addr,
    pub forwards: Vec<Forward>,
    pub records: Records,
    /// The address of the hub's balancer, where it stands in for the site's own.
    pub stand_in: Option<SocketAddrV4>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replica {
    /// The inventory's name for it.
    pub name: String,
    pub hostname: String,
    /// Its address, with the length of its subnet.
    pub address: Ipv4Net,
    pub gateway: Ipv4Addr,
    pub user: String,
    pub ssh_port: u16,
    /// Every name and address under which SSH may reach it.
    pub ssh_names: BTreeSet<String>,
    /// The directories that it exports. NFS cannot serve from an overlay.
    #[serde(default)]
    pub exports: Vec<String>,
}

impl Replica {
    pub fn domain(&self) -> Option<&str> {
        self.hostname.split_once('.').map(|(_, domain)| domain)
    }
}

/// A TCP port on the hub, in place of a site's NAT or balancer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forward {
    pub listen: SocketAddrV4,
    pub targets: Vec<SocketAddrV4>,
}

impl Topology {
    pub fn of(cluster: &Cluster) -> Result<Self> {
        if !(1..=MAX_HOSTS).contains(&cluster.hosts.len()) {
            let message = format!("The inventory has {} hosts, and a lab holds 1 to {MAX_HOSTS}.", cluster.hosts.len());
            return Err(refuse(Id::LabInventory, message, "Rehearse with a copy that has fewer nodes."));
        }
        let mut pool = Pool::without_those_in(cluster);
        let addresses: Vec<Ipv4Addr> =
            cluster.hosts.iter().map(|host| stated_address(cluster, host).unwrap_or_else(|| pool.next())).collect();
        let mut gateways = BTreeMap::new();
        let mut hosts = Vec::new();
        for (host, &address) in cluster.hosts.iter().zip(&addresses) {
            if !is_routable(address) || addresses.iter().filter(|other| **other == address).count() > 1 {
                let message = format!("The lab cannot give {} the address {address}.", host.name);
                return Err(refuse(Id::LabInventory, message, "Give each host a unicast address of its own."));
            }
            let subnet = Ipv4Net::new_assert(address, 24).trunc();
            let gateway = *gateways.entry(subnet).or_insert_with(|| pool.first_in(subnet));
            // A site whose hosts end in .0 or .255 has wider subnets. Its hosts then talk through the hub.
            let fits = !addresses.contains(&subnet.network()) && !addresses.contains(&subnet.broadcast());
            hosts.push(replica(cluster, host, Ipv4Net::new_assert(address, if fits { 24 } else { 32 }), gateway));
        }
        let hub = hosts[0].gateway;
        let mut topology = Self { hosts, hub, forwards: Vec::new(), records: Records::default(), stand_in: None };
        for host in &topology.hosts {
            topology.records.add_missing(&host.name, host.address.addr());
            topology.records.add_missing(&host.hostname, host.address.addr());
        }
        topology.add_ssh_paths(cluster, &mut pool);
        topology.add_api(cluster, &mut pool);
        topology.add_apps(cluster);
        Ok(topology)
    }

    fn address_of(&self, host: &Host) -> Ipv4Addr {
        self.hosts.iter().find(|replica| replica.name == host.name).map_or(self.hub, |replica| replica.address.addr())
    }

    fn is_a_host(&self, address: Ipv4Addr) -> bool {
        self.hosts.iter().any(|host| host.address.addr() == address)
    }

    fn forward(&mut self, listen: SocketAddrV4, targets: Vec<SocketAddrV4>) {
        if !self.is_a_host(*listen.ip()) && self.forwards.iter().all(|forward| forward.listen != listen) {
            self.forwards.push(Forward { listen, targets });
        }
    }

    /// Makes each `ssh.host` lead to its host: by a record, or by a forwarded port where it is a public,
    /// loopback or shared address.
    fn add_ssh_paths(&mut self, cluster: &Cluster, pool: &mut Pool) {
        for (index, host) in cluster.hosts.iter().enumerate() {
            let target = SocketAddrV4::new(self.address_of(host), self.hosts[index].ssh_port);
            let dialled = cluster.ssh_for(host).host.unwrap_or_else(|| host.name.clone());
            let front = literal(&dialled)
                .or_else(|| self.records.first(&dialled))
                .unwrap_or_else(|| if is_shared(cluster, &dialled) { pool.next() } else { *target.ip() });
            self.records.add_missing(&dialled, front);
            self.forward(SocketAddrV4::new(front, target.port()), vec![target]);
        }
    }

    fn add_api(&mut self, cluster: &Cluster, pool: &mut Pool) {
        let (masters, balancers) = (cluster.masters(), cluster.balancers());
        let (hosts, port) =
            if balancers.is_empty() { (&masters, cluster.master_port()) } else { (&balancers, cluster.api.port) };
        let targets: Vec<_> = hosts.iter().map(|host| SocketAddrV4::new(self.address_of(host), port)).collect();
        let needs_stand_in = balancers.is_empty() && (masters.len() > 1 || port != cluster.api.port);
        let shared = cluster.api.virtual_address;
        let mut endpoint = shared.or(targets.first().filter(|_| !needs_stand_in).map(|target| *target.ip()));
        for name in [&cluster.api.name, &cluster.api.public_name].into_iter().flatten() {
            let stated = literal(name).or_else(|| self.records.first(name));
            let address = stated.unwrap_or_else(|| *endpoint.get_or_insert_with(|| pool.next()));
            self.records.add_missing(name, address);
            if !self.is_a_host(address) && Some(address) != shared {
                let listen = SocketAddrV4::new(address, cluster.api.port);
                self.forward(listen, targets.clone());
                self.stand_in = self.stand_in.or(needs_stand_in.then_some(listen));
            }
        }
    }

    fn add_apps(&mut self, cluster: &Cluster) {
        let router =
            [Role::Infra, Role::Node, Role::Master].into_iter().flat_map(|role| cluster.with_role(role)).next();
        if let (Some(domain), Some(router)) = (&cluster.apps.domain, router) {
            self.records.add_missing(&format!("*.{domain}"), self.address_of(router));
        }
    }
}

fn replica(cluster: &Cluster, host: &Host, address: Ipv4Net, gateway: Ipv4Addr) -> Replica {
    let ssh = cluster.ssh_for(host);
    let hostname = match literal(&host.name) {
        Some(_) => format!("ip-{}", address.addr()).replace('.', "-"),
        None => host.name.clone(),
    };
    let names = [host.name.clone(), hostname.clone(), address.addr().to_string()].into_iter().chain(ssh.host);
    Replica {
        name: host.name.clone(),
        hostname,
        address,
        gateway,
        user: ssh.user.unwrap_or_else(|| "root".to_owned()),
        ssh_port: ssh.port.unwrap_or(22),
        ssh_names: names.map(|name| name.to_ascii_lowercase()).collect(),
        exports: cluster.exports().filter(|_| host.has(Role::Nfs)).map(|volume| volume.path()).collect(),
    }
}

fn literal(name: &str) -> Option<Ipv4Addr> {
    if name == "localhost" { Some(Ipv4Addr::LOCALHOST) } else { name.parse().ok() }
}

fn is_routable(address: Ipv4Addr) -> bool {
    !(address.is_loopback() || address.is_multicast() || address.is_broadcast() || address.octets()[0] == 0)
}

/// Whether several hosts are reached through it, each on a port of its own.
fn is_shared(cluster: &Cluster, dialled: &str) -> bool {
    cluster.hosts.iter().filter(|host| cluster.ssh_for(host).host.as_deref() == Some(dialled)).count() > 1
}

fn stated_address(cluster: &Cluster, host: &Host) -> Option<Ipv4Addr> {
    let dialled = cluster.ssh_for(host).host.filter(|dialled| !is_shared(cluster, dialled));
    let named = [Some(host.name.clone()), dialled].into_iter().flatten().filter_map(|name| literal(&name));
    host.address.or(named.into_iter().find(|address| is_routable(*address)))
}

/// The addresses that are taken.
struct Pool(BTreeSet<Ipv4Addr>);

impl Pool {
    fn without_those_in(cluster: &Cluster) -> Self {
        let of_hosts = cluster.hosts.iter().flat_map(|host| [Some(host.name.clone()), cluster.ssh_for(host).host]);
        let names = of_hosts.chain([cluster.api.name.clone(), cluster.api.public_name.clone()]).flatten();
        let stated = cluster.hosts.iter().filter_map(|host| host.address).chain(cluster.api.virtual_address);
        Self(names.filter_map(|name| literal(&name)).chain(stated).collect())
    }

    fn next(&mut self) -> Ipv4Addr {
        self.take_from(FIRST_FREE_ADDRESS.to_bits())
    }

    /// [`MAX_HOSTS`] leaves room in every subnet.
    fn first_in(&mut self, subnet: Ipv4Net) -> Ipv4Addr {
        self.take_from(subnet.network().to_bits() + 1)
    }

    fn take_from(&mut self, mut bits: u32) -> Ipv4Addr {
        while !self.0.insert(Ipv4Addr::from_bits(bits)) {
            bits = bits.wrapping_add(1);
        }
        Ipv4Addr::from_bits(bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topology(inventory: &str) -> Topology {
        Topology::of(&toml::from_str(inventory).unwrap()).unwrap()
    }

    fn answer(topology: &Topology, name: &str) -> String {
        topology.records.first(name).unwrap().to_string()
    }

    fn forwards(topology: &Topology) -> Vec<String> {
        topology.forwards.iter().map(|forward| format!("{} {:?}", forward.listen, forward.targets)).collect()
    }

    #[test]
    fn the_api_leads_to_the_balancer_and_the_wildcard_to_an_infra_node() {
        let lab = topology(include_str!("../../inventories/lab-ha.toml"));
        assert_eq!(answer(&lab, "api.lab.test"), "198.18.0.10");
        assert_eq!(answer(&lab, "*.apps.lab.test"), "198.18.0.21");
        assert_eq!((lab.hub.to_string().as_str(), lab.stand_in, lab.forwards.len()), ("198.18.0.1", None, 0));
    }

    #[test]
    fn the_lab_takes_no_address_that_the_inventory_names() {
        let lab = topology(
            r#"hosts = [
                {name = "a.test", roles = ["master"]},
                {name = "198.18.0.11", roles = ["node"]},
                {name = "c", roles = ["node"], ssh = {host = "10.0.0.1"}},
                {name = "d", roles = ["node"], address = "10.0.1.255"},
            ]"#,
        );
        let seen: Vec<_> = lab.hosts.iter().map(|h| format!("{} {} {}", h.hostname, h.address, h.gateway)).collect();
        let expected = [
            "a.test 198.18.0.12/24 198.18.0.1",
            "ip-198-18-0-11 198.18.0.11/24 198.18.0.1",
            "c 10.0.0.1/24 10.0.0.2",
            "d 10.0.1.255/32 10.0.1.1",
        ];
        assert_eq!(seen, expected);
    }

    #[test]
    fn masters_without_a_balancer_get_a_stand_in() {
        let lab = topology(
            r#"api = {name = "api.test", public_name = "console.test"}
            hosts = [{name = "a", roles = ["master"]}, {name = "b", roles = ["master"]}]"#,
        );
        assert_eq!(forwards(&lab), ["198.18.0.13:8443 [198.18.0.11:8443, 198.18.0.12:8443]"]);
        assert_eq!(answer(&lab, "console.test"), answer(&lab, "api.test"));
        assert_eq!(lab.stand_in, Some(lab.forwards[0].listen));
    }

    #[test]
    fn public_and_loopback_logins_are_forwarded() {
        let lab = topology(
            r#"hosts = [
                {name = "a", roles = ["master"], address = "10.0.0.5", ssh = {host = "203.0.113.5"}},
                {name = "b", roles = ["node"], ssh = {host = "127.0.0.1", port = 2222}},
                {name = "c", roles = ["node"], ssh = {host = "c.public.test"}},
            ]"#,
        );
        assert_eq!(forwards(&lab), ["203.0.113.5:22 [10.0.0.5:22]", "127.0.0.1:2222 [198.18.0.11:2222]"]);
        assert_eq!(answer(&lab, "c.public.test"), answer(&lab, "c"));
    }
}
