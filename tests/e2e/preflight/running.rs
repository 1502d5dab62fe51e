//! Preflight on an installed cluster.

use super::untouched::nothing_changes;
use super::{expect, preflight, preflight_of};
use crate::support::{HA, Lab, SINGLE, Scratch, eventually};

const ETCDCTL: &str = "etcdctl --endpoints=https://127.0.0.1:2379 --cacert=/etc/kubernetes/pki/etcd/ca.crt \
    --cert=/etc/kubernetes/pki/etcd/healthcheck-client.crt --key=/etc/kubernetes/pki/etcd/healthcheck-client.key";

#[test]
fn one_installed_host_is_no_conflict_and_a_stopped_etcd_does_not_block_its_repair() {
    let mut lab = Lab::installed(SINGLE);
    lab.discard();
    let only_lasting_pods = "slices=(/run/systemd/transient/kubepods-*pod*.slice)
        ((${#slices[@]} == $(kubectl get pods -A -o name | wc -l)))";
    let is_cleared = || lab.host("all-in-one", only_lasting_pods).succeeded();
    eventually("the kubelet to clear up after the pod of `verify`", || is_cleared().then_some(()));
    nothing_changes(&lab, &["all-in-one"]);
    let scratch = Scratch::new();
    let moved = scratch.edited(SINGLE, |text| text + "[network]\npods = \"10.64.0.0/14\"\n");
    preflight_of(&lab, &moved).exits(3).finding("cluster.immutable");
    lab.host("all-in-one", "systemctl stop etcd").ok();
    expect(&preflight(&lab), &["warning etcd.unhealthy all-in-one"]);

    // A quota below the database's size raises the alarm at the next write.
    let restart = "sed -i 's|/usr/local/bin/etcd|& --quota-backend-bytes=4096|' /etc/systemd/system/etcd.service
        systemctl daemon-reload; systemctl start etcd";
    lab.host("all-in-one", restart).ok();
    let alarm = format!("{ETCDCTL} put a b || true; {ETCDCTL} alarm list | grep NOSPACE");
    eventually("the alarm", || lab.host("all-in-one", &alarm).succeeded().then_some(()));
    expect(&preflight(&lab).says("NOSPACE"), &["warning etcd.unhealthy all-in-one"]);
}

#[test]
#[ignore = "slow: installs the eight hosts"]
fn faults_of_a_running_cluster() {
    let (mut lab, scratch) = (Lab::installed(HA), Scratch::new());
    lab.discard();
    lab.kubectl(&["wait", "--all-namespaces", "--all", "--for=condition=Ready", "pod"]).ok();
    let seconds = [(); 3].map(|()| {
        let run = preflight(&lab);
        expect(&run, &[]);
        run.elapsed.as_secs_f32()
    });
    println!("preflight of eight installed hosts: {seconds:.2?} s");

    // Left out of the inventory, our HAProxy is a balancer of the user's own.
    let own = scratch.edited(HA, |text| {
        text.split("\n\n").filter(|table| !table.contains("\"lb.")).collect::<Vec<_>>().join("\n\n")
    });
    let sampled = preflight_of(&lab, &own);
    expect(&sampled, &[]);
    assert!(sampled.findings().iter().all(|finding| finding.hosts.len() < 3), "{sampled}");

    lab.filter("master2", "ip saddr 198.18.0.11 tcp dport 2380 drop");
    lab.filter("node1", "udp dport 4789 drop");
    expect(&preflight(&lab), &["error etcd.unreachable master1 master2", "warning net.port-blocked node1"]);
    ["master2", "node1"].iter().for_each(|host| lab.allow_all(host));

    lab.host("lb", "systemctl stop haproxy").ok();
    lab.host("master3", "systemctl stop etcd").ok();
    // The other two may have to hold an election, over a link that has only just come back.
    for master in ["master1", "master2"] {
        eventually("a leader", || lab.host(master, &format!("{ETCDCTL} endpoint health")).succeeded().then_some(()));
    }
    expect(&preflight(&lab), &["warning lb.endpoint lb", "warning etcd.unhealthy master3"]);
}
