use installer::finding::Severity;
use installer::pki::{Ca, Leaf};
use installer::text::quote;

use super::{expect, preflight, preflight_of};
use crate::support::{HA, Lab, Scratch};

/// Runs preflight with each fault in place. A fault is a host, a script and the script that undoes it.
fn preflight_with(lab: &Lab, faults: &[(&str, &str, &str)]) -> crate::support::Run {
    faults.iter().for_each(|(host, inject, _)| drop(lab.host(host, inject).ok()));
    let run = preflight(lab);
    faults.iter().for_each(|(host, _, undo)| drop(lab.host(host, undo).ok()));
    run
}

#[test]
fn every_fault_of_the_hosts_comes_at_once() {
    let faults = [
        ("master1", "mkdir -p /var/lib/etcd/member", "rm -r /var/lib/etcd"),
        ("master2", "mount -t tmpfs -o noexec,size=2g tmpfs /opt", "umount /opt"),
        (
            "master3",
            "systemctl set-environment HTTPS_PROXY=http://me:hunter2@proxy.lab.test",
            "systemctl unset-environment HTTPS_PROXY",
        ),
        ("infra1", "mount -t tmpfs -o size=100m tmpfs /var/lib/containerd", "umount /var/lib/containerd"),
        ("infra1", "echo '/swapfile none swap sw 0 0' >>/etc/fstab", "sed -i /swapfile/d /etc/fstab"),
        ("infra2", "mkdir -p /etc/cni/net.d; touch /etc/cni/net.d/05-old.conflist", "rm -r /etc/cni"),
        ("node1", "mkdir -p /etc/origin/node", "rm -r /etc/origin"),
        (
            "node1",
            "mkdir -p /etc/sysctl.d; echo 'net.ipv4.ip_forward = 0' >/etc/sysctl.d/zzz-hardening.conf",
            "rm /etc/sysctl.d/zzz-hardening.conf",
        ),
        (
            "node2",
            "mv /etc/os-release /root; echo 'ID=ubuntu\nVERSION_ID=18.04' >/etc/os-release",
            "mv /root/os-release /etc",
        ),
        (
            "lb",
            "mv /var/lib/apt/lists /etc/apt/sources.list /root",
            "rm -rf /var/lib/apt/lists; mv /root/lists /var/lib/apt; mv /root/sources.list /etc/apt",
        ),
    ];
    let run = preflight_with(&Lab::bare(HA), &faults);
    let expected = [
        "error host.foreign-cluster node1",
        "error host.leftovers infra2",
        "error etcd.stale-data master1",
        "error host.os node2",
        "error host.noexec master2",
        "error host.sysctl node1",
        "error host.disk infra1",
        "error host.proxy master3",
        "error artifact.unavailable lb",
    ];
    expect(&run, &expected);
    assert_eq!(run.finding("host.swap").severity, Severity::Info);
    assert!(!run.stdout.contains("hunter2"));
}

#[test]
fn hosts_that_cannot_be_read_do_not_stop_the_checks_of_the_others() {
    let (lab, scratch) = (Lab::bare(HA), Scratch::new());
    let with = |text: String, last: &str, setting: &str| {
        text.replace(&format!("0.{last}\"\n"), &format!("0.{last}\"\n{setting}\n"))
    };
    let inventory = scratch.edited(HA, |text| with(with(text, "31", "ssh.port = 2222"), "32", "ssh.user = \"nobody\""));
    lab.host("master1", "mkdir -p /var/lib/etcd/member").ok();
    let run = preflight_of(&lab, &inventory);
    lab.host("master1", "rm -r /var/lib/etcd").ok();
    expect(&run, &["error ssh.connect node1", "error ssh.auth node2", "error etcd.stale-data master1"]);
}

#[test]
fn a_different_ca_and_an_expiring_certificate() {
    let (right, wrong) = (Ca::generate("right").unwrap(), Ca::generate("wrong").unwrap());
    let leaf = right.issue(&Leaf::client("old", None), std::time::Duration::from_secs(10 * 86_400 + 600)).unwrap();
    let write = |files: &[(&str, &str)]| {
        let writes =
            files.iter().map(|(name, text)| format!("printf %s {} >/etc/kubernetes/pki/{name}\n", quote(text)));
        format!("mkdir -p /etc/kubernetes/pki\n{}", writes.collect::<String>())
    };
    let undo = "rm -r /etc/kubernetes";
    let run = preflight_with(
        &Lab::bare(HA),
        &[
            ("master1", &write(&[("ca.crt", &wrong.cert)]), undo),
            ("master2", &write(&[("ca.crt", &right.cert), ("ca.key", right.key.expose())]), undo),
            ("master3", &write(&[("ca.crt", &right.cert), ("apiserver.crt", &leaf.cert)]), undo),
        ],
    );
    expect(
        &run.says("apiserver.crt expires in 10 days"),
        &["error pki.mismatch master1", "warning pki.expiry master3"],
    );
}

#[test]
fn faults_of_the_inventory_alone() {
    let (lab, scratch) = (Lab::bare(HA), Scratch::new());
    scratch.write(
        "db.yaml",
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {
           template: {spec: {nodeSelector: {disk: ssd}}}, volumeClaimTemplates: [{spec: {storageClassName: fast}}]}}",
    );
    let edit = |text: String| {
        text.replacen("[\"master\", \"etcd\"]", "[\"master\"]", 1)
            + "[[catalog.services]]\nname = \"db\"\nmanifests = [\"db.yaml\"]\n"
    };
    let inventory = scratch.edited(HA, edit);
    let run =
        lab.installer(&["preflight", "-i", &inventory, "--output", "json", "--bundle", &scratch.path("none.tar")]);
    let expected = [
        "error artifact.unavailable",
        "error placement.no-node",
        "error storage.no-volume",
        "warning etcd.topology master2 master3",
    ];
    expect(&run, &expected);
}
