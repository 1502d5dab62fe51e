//! The built-in pod network's live state: devices, MTU, routes, forwarding and nftables rules. Reloading its unit
//! repairs all of them.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use ipnet::Ipv4Net;

use super::{Op, Target};
use crate::cluster::VXLAN_PORT;
use crate::event::Change;
use crate::host::Edit;
use crate::probe::pod_network::{self as live, Route};
use crate::text::{count, list};

const SCRIPT: &str = "scripts/pod-network.sh";
/// Longer than the network plugin takes to attach a new pod's device.
const POD_SET_UP: Duration = Duration::from_millis(500);

pub struct PodNetwork(pub Arc<Target>);

struct Wanted {
    address: Ipv4Addr,
    subnet: Ipv4Net,
    mtu: u32,
    /// The other nodes' names, pod ranges and addresses.
    peers: Vec<(String, Ipv4Net, Ipv4Addr)>,
}

impl PodNetwork {
    async fn differences(&self) -> Result<Vec<String>> {
        let (ctx, name) = (&self.0.ctx, &self.0.host()?.name);
        let own = ctx.layout.member(name)?;
        let others = ctx.layout.members.iter().filter(|(other, _)| *other != name);
        let wanted = Wanted {
            address: own.address,
            subnet: own.pod_subnet.context("the node has no pod range")?,
            mtu: ctx.topology.pod_mtu,
            peers: others.filter_map(|(name, it)| Some((name.clone(), it.pod_subnet?, it.address))).collect(),
        };
        Ok(differences(&live::read(&self.0.client()?).await?, &wanted))
    }
}

#[async_trait]
impl Op for PodNetwork {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        // What a site's own script sets up is not known.
        if !self.0.ctx.inputs.templates.is_built_in(SCRIPT) {
            return Ok(Vec::new());
        }
        let mut found = self.differences().await?;
        if !found.is_empty() {
            tokio::time::sleep(POD_SET_UP).await;
            found = self.differences().await?;
        }
        Ok(found.into_iter().map(Change::new).collect())
    }

    async fn apply(&mut self) -> Result<()> {
        self.0.client()?.apply(Edit::new("reload the pod network").systemctl("reload", "pod-network")).await?;
        let this = &*self;
        let is_repaired = |_| async move {
            let left = this.differences().await?;
            ensure!(left.is_empty(), "it still needs to {}", list(left, 4));
            Ok(())
        };
        self.0.wait("pod-network.service to repair the pod network", Duration::from_secs(10), is_repaired).await
    }
}

/// As the script makes it.
fn mac_of(subnet: Ipv4Net) -> String {
    let [a, b, c, d] = subnet.network().octets();
    format!("02:00:{a:02x}:{b:02x}:{c:02x}:{d:02x}")
}

fn differences(live: &live::PodNetwork, wanted: &Wanted) -> Vec<String> {
    let mut found = [devices(live, wanted), pods(live, wanted), routes(live, wanted)].concat();
    let is_ours = |name: &&String| {
        let has_address = |device: &live::Device| device.addresses.iter().any(|own| own.addr() == wanted.address);
        ["cni0", "vxlan0"].contains(&name.as_str()) || live.devices.get(*name).is_some_and(has_address)
    };
    found.extend(live.unforwarded.iter().filter(is_ours).map(|name| format!("turn on forwarding for {name}")));
    found.extend(live.rules_differ.then(|| "restore the nftables table ip installer".to_owned()));
    found
}

fn gateway(subnet: Ipv4Net) -> Ipv4Net {
    Ipv4Net::new(Ipv4Addr::from_bits(subnet.network().to_bits() + 1), subnet.prefix_len()).unwrap_or(subnet)
}

fn devices(live: &live::PodNetwork, wanted: &Wanted) -> Vec<String> {
    let (mut found, mtu) = (Vec::new(), wanted.mtu);
    for (name, address) in [("vxlan0", wanted.subnet.network().into()), ("cni0", gateway(wanted.subnet))] {
        let Some(device) = live.devices.get(name) else {
            found.push(format!("create the device {name}"));
            continue;
        };
        found.extend((!device.is_up).then(|| format!("bring {name} up")));
        found.extend((device.mtu != mtu).then(|| format!("set the MTU of {name} from {} to {mtu}", device.mtu)));
        found.extend((!device.addresses.contains(&address)).then(|| format!("give {name} the address {address}")));
    }
    let tunnel = Some(["1".to_owned(), wanted.address.to_string(), VXLAN_PORT.to_string()]);
    let is_other = |device: &live::Device| device.tunnel != tunnel || device.mac != mac_of(wanted.subnet);
    found.extend(live.devices.get("vxlan0").is_some_and(is_other).then(|| "replace the device vxlan0".to_owned()));
    found
}

fn pods(live: &live::PodNetwork, wanted: &Wanted) -> Vec<String> {
    // A pod's second network has another bridge, or an address on the node's end.
    let is_ours = |device: &&live::Device| {
        device.is_of_pod && device.addresses.is_empty() && device.master.as_ref().is_none_or(|it| it == "cni0")
    };
    let ours = || live.devices.values().filter(is_ours);
    let detached = ours().filter(|device| device.master.is_none() || !device.is_up).count();
    let misfits = ours().filter(|device| device.mtu != wanted.mtu).count();
    let attach = (detached > 0).then(|| format!("attach {} to cni0", count(detached, "running pod")));
    let resize = (misfits > 0).then(|| format!("set the MTU of {} to {}", count(misfits, "running pod"), wanted.mtu));
    attach.into_iter().chain(resize).collect()
}

fn routes(live: &live::PodNetwork, wanted: &Wanted) -> Vec<String> {
    let has = |to: Ipv4Net, via, device: &str| live.routes.contains(&Route { to, via, device: device.to_owned() });
    let is_reached = |subnet: Ipv4Net, address: &Ipv4Addr| {
        let (end, mac) = (subnet.network(), mac_of(subnet));
        has(subnet, Some(end), "vxlan0")
            && live.neighbours.get(&end) == Some(&mac)
            && live.tunnels.get(&mac) == Some(address)
    };
    let unreached: Vec<&String> =
        wanted.peers.iter().filter(|(_, subnet, address)| !is_reached(*subnet, address)).map(|peer| &peer.0).collect();
    let mut found = Vec::new();
    found.extend((!has(wanted.subnet, None, "cni0")).then(|| format!("route {} to cni0", wanted.subnet)));
    found.extend((!unreached.is_empty()).then(|| format!("add the route to the pods on {}", list(&unreached, 4))));
    let is_stale = |route: &&Route| route.device == "vxlan0" && wanted.peers.iter().all(|peer| peer.1 != route.to);
    found.extend(live.routes.iter().filter(is_stale).map(|route| format!("delete the route to {}", route.to)));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: &str = "\x1eip
2: eth0@if9: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500 state UP\\ link/ether 52:54:00:00:00:01 link-netnsid 0
3: vxlan0: <BROADCAST,UP,LOWER_UP> mtu 1450 \\ link/ether 02:00:0a:80:00:00 \\ vxlan id 1 local 192.0.2.1 dstport 4789
4: cni0: <BROADCAST,UP,LOWER_UP> mtu 1450 state UP\\ link/ether 02:00:0a:80:00:01
5: veth1@if2: <BROADCAST,UP> mtu 1450 master cni0 state UP\\ link/ether 6a:00:00:00:00:01 link-netns cni-1
6: veth2@if2: <BROADCAST,UP> mtu 1500 master docker0 state UP\\ link/ether 6a:00:00:00:00:02 link-netnsid 3
2: eth0 inet 192.0.2.1/24 scope global eth0
3: vxlan0 inet 10.128.0.0/32 scope global vxlan0
4: cni0 inet 10.128.0.1/23 scope global cni0
\x1eroutes
default via 192.0.2.254 dev eth0
10.128.0.0/23 dev cni0 proto kernel scope link src 10.128.0.1
10.128.2.0/23 via 10.128.2.0 dev vxlan0 onlink
\x1eneighbours
10.128.2.0 dev vxlan0 lladdr 02:00:0a:80:02:00 PERMANENT
\x1etunnels
02:00:0a:80:02:00 dst 192.0.2.2 self permanent
\x1eunforwarded
docker0
\x1erules loaded
table ip installer { masquerade }
\x1erules now
table ip installer { masquerade }
";

    fn found(output: &str) -> Vec<String> {
        let peers = vec![("peer".to_owned(), "10.128.2.0/23".parse().unwrap(), [192, 0, 2, 2].into())];
        let wanted =
            Wanted { address: [192, 0, 2, 1].into(), subnet: "10.128.0.0/23".parse().unwrap(), mtu: 1450, peers };
        differences(&live::PodNetwork::parse(&crate::host::Reply::of(output)), &wanted)
    }

    #[test]
    fn each_kind_of_drift_is_named_and_what_is_not_ours_is_none() {
        assert_eq!(found(SOUND), [""; 0]);
        let unreached = "add the route to the pods on peer";
        for (sound, drifted, change) in [
            ("cni0: <BROADCAST,UP,LOWER_UP> mtu 1450", "cni0: <BROADCAST,LOWER_UP> mtu 1450", "bring cni0 up"),
            ("mtu 1450 state UP", "mtu 1400 state UP", "set the MTU of cni0 from 1400 to 1450"),
            ("4: cni0: ", "4: other: ", "create the device cni0"),
            ("inet 10.128.0.0/32", "inet 10.9.0.0/32", "give vxlan0 the address 10.128.0.0/32"),
            ("dstport 4789", "dstport 8472", "replace the device vxlan0"),
            ("mtu 1450 master", "mtu 1500 master", "set the MTU of 1 running pod to 1450"),
            ("master cni0 ", "", "attach 1 running pod to cni0"),
            ("10.128.0.0/23 dev cni0", "10.9.0.0/23 dev cni0", "route 10.128.0.0/23 to cni0"),
            ("via 10.128.2.0 dev vxlan0", "via 192.0.2.254 dev eth0", unreached),
            ("lladdr 02:00:0a:80:02:00", "lladdr 02:00:0a:80:02:01", unreached),
            ("dst 192.0.2.2", "dst 192.0.2.3", unreached),
            ("default via 192.0.2.254 dev eth0", "10.128.4.0/23 dev vxlan0", "delete the route to 10.128.4.0/23"),
            ("unforwarded\n", "unforwarded\neth0\n", "turn on forwarding for eth0"),
            ("now\ntable ip installer { masquerade }", "now\n", "restore the nftables table ip installer"),
        ] {
            assert_eq!(found(&SOUND.replace(sound, drifted)), [change]);
        }
    }
}
