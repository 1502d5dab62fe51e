//! The built-in pod network as a node's kernel has it at this moment.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use ipnet::Ipv4Net;

use crate::host::{Call, HostClient, Reply, after};
use crate::remote::RemoteError;

#[derive(Debug, Default)]
pub struct PodNetwork {
    pub devices: BTreeMap<String, Device>,
    pub routes: BTreeSet<Route>,
    /// The permanent neighbours of `vxlan0`, with their MAC addresses.
    pub neighbours: BTreeMap<Ipv4Addr, String>,
    /// The node to which `vxlan0` sends each MAC address.
    pub tunnels: BTreeMap<String, Ipv4Addr>,
    /// The devices that forward no packets.
    pub unforwarded: BTreeSet<String>,
    /// Whether our nftables table is gone, or no longer as it was loaded.
    pub rules_differ: bool,
}

#[derive(Debug, Default)]
pub struct Device {
    pub is_up: bool,
    pub mtu: u32,
    pub mac: String,
    pub master: Option<String>,
    /// Whether its other end is in a pod.
    pub is_of_pod: bool,
    /// A VXLAN device's id, local address and port, as `ip` prints them.
    pub tunnel: Option<[String; 3]>,
    pub addresses: Vec<Ipv4Net>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub to: Ipv4Net,
    pub via: Option<Ipv4Addr>,
    pub device: String,
}

pub async fn read(node: &HostClient) -> Result<PodNetwork, RemoteError> {
    let call = Call::new("read the pod network").script(include_str!("pod_network.sh"));
    Ok(PodNetwork::parse(&node.probe(call.timeout(Duration::from_secs(30))).await?))
}

impl PodNetwork {
    pub fn parse(reply: &Reply) -> Self {
        let mut devices = BTreeMap::<String, Device>::new();
        for row in reply.rows("ip").filter(|row| row.len() > 3) {
            let name = row[1].trim_end_matches(':').split('@').next().unwrap_or_default().to_owned();
            if row[2].starts_with('<') {
                devices.insert(name, device(&row));
            } else if let (Some(device), "inet") = (devices.get_mut(&name), row[2]) {
                device.addresses.extend(row[3].parse::<Ipv4Net>());
            }
        }
        let route = |row: Vec<&str>| {
            let to = row.first()?.parse().or_else(|_| row[0].parse::<Ipv4Addr>().map(Ipv4Net::from)).ok()?;
            let via = after(&row, "via").and_then(|via| via.parse().ok());
            Some(Route { to, via, device: after(&row, "dev")?.into() })
        };
        let neighbour = |row: Vec<&str>| {
            after(&row, "dev").filter(|device| *device == "vxlan0")?;
            Some((row[0].parse().ok()?, after(&row, "lladdr")?.to_owned()))
        };
        let tunnel = |row: Vec<&str>| Some(((*row.first()?).to_owned(), after(&row, "dst")?.parse().ok()?));
        Self {
            devices,
            routes: reply.rows("routes").filter_map(route).collect(),
            neighbours: reply.rows("neighbours").filter_map(neighbour).collect(),
            tunnels: reply.rows("tunnels").filter_map(tunnel).collect(),
            unforwarded: reply.get("unforwarded").lines().map(str::to_owned).collect(),
            rules_differ: reply.get("rules loaded") != reply.get("rules now"),
        }
    }
}

fn device(row: &[&str]) -> Device {
    let word = |key| after(row, key).unwrap_or_default().to_owned();
    Device {
        is_up: row[2].trim_matches(['<', '>']).split(',').any(|flag| flag == "UP"),
        mtu: word("mtu").parse().unwrap_or(0),
        mac: word("link/ether"),
        master: after(row, "master").map(str::to_owned),
        is_of_pod: word("link-netns").starts_with("cni-"),
        tunnel: row.contains(&"vxlan").then(|| ["id", "local", "dstport"].map(word)),
        addresses: Vec::new(),
    }
}
