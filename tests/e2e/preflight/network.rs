use installer::finding::Severity;

use super::{expect, preflight, preflight_of};
use crate::support::{HA, Lab, Scratch};

#[test]
fn filtered_and_held_ports_name_the_right_hosts() {
    let lab = Lab::bare(HA);
    lab.filter("master2", "ip saddr 198.18.0.11 tcp dport 2380 drop");
    lab.filter("node1", "tcp dport 10250 reject with tcp reset");
    lab.filter("node1", "udp dport 4789 drop");
    lab.host("master3", "systemd-run -q --unit=squatter systemd-socket-activate -l 2379 sleep 600").ok();
    let run = preflight(&lab);
    lab.host("master3", "systemctl stop squatter").ok();
    ["master2", "node1"].iter().for_each(|host| lab.allow_all(host));
    let expected =
        ["error net.port-in-use master3", "error etcd.unreachable master1 master2", "error net.port-blocked node1"];
    expect(&run, &expected);
    run.says("of squatter.service")
        .says("to node1.lab.test is blocked on TCP 10250 (the kubelet), UDP 4789 (the pod network)");
}

#[test]
fn a_lowered_mtu_on_a_host_or_on_the_way_to_one() {
    let lab = Lab::bare(HA);
    lab.host("node1", "ip link set eth0 mtu 1400").ok();
    lab.filter("node2", "ip saddr != 198.18.0.1 meta length > 1280 drop");
    let run = preflight(&lab);
    lab.allow_all("node2");
    lab.host("node1", "ip link set eth0 mtu 1500").ok();
    expect(&run, &["error net.mtu node2", "warning net.mtu node1"]);
    run.says("1280 bytes get through").says("will be 1350");
}

#[test]
fn a_default_route_on_a_nat_interface() {
    let (lab, scratch) = (Lab::bare(HA), Scratch::new());
    let nat = "ip link add nat0 type veth peer name nat1; ip address add 10.0.2.15/24 dev nat0
        ip link set nat1 up; ip link set nat0 up; ip route prepend default via 10.0.2.2";
    ["node1", "node2"].iter().for_each(|host| drop(lab.host(host, nat).ok()));
    let unpinned = scratch.edited(HA, |text| text.replace("address = \"198.18.0.3", "# "));
    let avoided = preflight_of(&lab, &unpinned);
    // Provisioning tools write the default route's address beside the host's name.
    for host in ["node1", "node2"] {
        lab.host(
            host,
            "cp /etc/hosts /root/; { echo 10.0.2.15 $HOSTNAME; grep -v $HOSTNAME /root/hosts; } >/etc/hosts",
        )
        .ok();
    }
    let chosen = preflight_of(&lab, &unpinned);
    for host in ["node1", "node2"] {
        lab.host(host, "ip link del nat0; cat /root/hosts >/etc/hosts").ok();
    }

    expect(&avoided, &[]);
    let note = avoided.finding("net.address");
    assert_eq!((note.severity, note.hosts.len()), (Severity::Info, 2));
    expect(&chosen.says("default route is on a NAT interface"), &["error net.address node1 node2"]);
}

#[test]
fn ranges_that_cover_the_site() {
    let (lab, scratch) = (Lab::bare(HA), Scratch::new());
    lab.host("node1", "ip route add 172.30.5.0/24 dev eth0").ok();
    let run = preflight_of(&lab, &scratch.edited(HA, |text| text + "[network]\npods = \"10.128.0.0/22\"\n"));
    lab.host("node1", "ip route del 172.30.5.0/24").ok();
    expect(&run, &["error net.cidr-overlap", "error net.cidr-overlap node1"]);
}

#[test]
#[ignore = "slow: installs ufw, and spoils the shared lab"]
fn a_port_that_the_install_will_open_is_no_fault() {
    let mut lab = Lab::bare(HA);
    lab.discard();
    lab.apt_install("master2", "ufw");
    lab.host("master2", "ufw logging off; ufw allow 22/tcp; ufw --force enable").ok();
    let run = preflight(&lab);
    expect(&run, &[]);
    assert_eq!(run.finding("net.port-blocked").hosts, ["master2.lab.test"]);
}
