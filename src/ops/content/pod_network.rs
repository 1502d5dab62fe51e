//! The built-in pod network's settings for one node. `templates/scripts/pod-network.sh` acts on them.

use anyhow::{Context, Result};
use serde_json::json;

use super::File;
use crate::cluster::VXLAN_PORT;
use crate::ops::Target;

pub fn files(target: &Target) -> Result<Vec<File>> {
    let ctx = &target.ctx;
    let member = ctx.layout.member(&target.host()?.name)?;
    let (address, subnet) = (member.address, member.pod_subnet.context("the node has no pod range")?);
    let (pods, mtu) = (ctx.cluster().network.pods, ctx.topology.pod_mtu);
    let peers = ctx.layout.members.values().filter_map(|peer| Some(format!("{} {}\n", peer.pod_subnet?, peer.address)));
    let plugins = json!({
        "cniVersion": "1.0.0",
        "name": "pods",
        "plugins": [
            {
                "type": "bridge",
                "bridge": "cni0",
                "isDefaultGateway": true,
                "hairpinMode": true,
                "mtu": mtu,
                // Below /run, so that a reboot frees the addresses of the pods that it ended.
                "ipam": {"type": "host-local", "ranges": [[{"subnet": subnet}]], "dataDir": "/run/cni/networks"},
            },
            {"type": "portmap", "capabilities": {"portMappings": true}},
        ],
    });
    let settings = format!("ADDRESS={address}\nSUBNET={subnet}\nPODS={pods}\nMTU={mtu}\nPORT={VXLAN_PORT}\n");
    Ok(vec![
        File::public("/etc/installer/pod-network.env", settings),
        File::public("/etc/installer/pod-network.peers", peers.collect::<String>()),
        File::json("/etc/cni/net.d/10-installer.conflist", &plugins).for_root_alone(),
    ])
}
