//! What differs on a running host though every file is as it should be.

use super::proofs::probe_pod;
use super::{Site, full_name};
use crate::install::steps;
use crate::support::eventually;

pub fn rules_come_back_after_a_flush(site: &Site) {
    site.lab.host("c1-node5", "nft flush ruleset").ok();
    let has_rules = || site.lab.host("c1-node5", "nft list table ip installer && nft list table ip kube-proxy");
    eventually("the rules", || has_rules().succeeded().then_some(()));
    assert_eq!(site.json("apply", &[]).ok().finished()["changed"], 0);
}

pub fn live_state_is_reported_and_repaired(site: &Site) {
    let faults = [
        ("master2", "ip link set cni0 mtu 1400", "set the MTU of cni0 from 1400 to 1450"),
        ("master3", "ip route flush dev vxlan0", "add the route to the pods on"),
        ("node5", "ip link delete vxlan0", "create the device vxlan0"),
        ("node6", "ip link delete cni0", "create the device cni0"),
        ("node7", "echo 0 >/proc/sys/net/ipv4/conf/cni0/forwarding", "turn on forwarding for cni0"),
        ("node8", "systemctl stop pod-network-guard; nft flush table ip installer", "restore the nftables table"),
    ];
    for (host, fault, _) in faults {
        site.lab.host(&format!("c1-{host}"), fault).ok();
    }
    for run in [site.json("apply", &["--dry-run", "--check"]), site.json("status", &["--check"])] {
        faults.iter().fold(run.exits(1), |run, (_, _, change)| run.says(change));
    }
    let repaired = steps(&site.json("apply", &[]).ok(), "changed");
    for (host, ..) in faults {
        assert!(repaired.contains(&format!("node-join/network-state@{}", full_name(host))), "{repaired:?}");
    }
    site.json("apply", &["--dry-run", "--check"]).ok();
}

pub fn a_new_mtu_reaches_running_pods(site: &Site) {
    let text = std::fs::read_to_string(&site.inventory).unwrap();
    std::fs::write(&site.inventory, text.replace("[OSEv3:vars]", "[OSEv3:vars]\nopenshift_node_sdn_mtu=1300")).unwrap();
    let pod = probe_pod(site, "node5", "metadata.name");
    site.json("apply", &[]).ok();
    assert_eq!(site.lab.host("c1-node5", "cat /sys/class/net/{cni0,vxlan0}/mtu").text(), "1300\n1300");
    site.lab.kubectl(&["-n", "kube-system", "exec", &pod, "--", "ip", "link", "show", "eth0"]).ok().says("mtu 1300");
}
