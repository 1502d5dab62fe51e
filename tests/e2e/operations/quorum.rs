//! Three members through bad flags, a full database, a wiped disk, a lost quorum and restores.

use super::site::Site;
use super::{lose_etcd_data, ready_nodes};
use crate::support::{Scratch, eventually};

const MASTERS: [&str; 3] = ["m1", "m2", "m3"];
const HOSTS: [(&str, &str); 5] =
    [("lb", "load-balancer"), ("m1", "master"), ("m2", "master"), ("m3", "master"), ("n1", "node")];

#[test]
#[ignore = "slow: three failed rollouts, and fills etcd"]
fn bad_flags_stop_at_one_host_and_a_full_database_is_cured() {
    let mut site = Site::new("kubernetes.etcd_flags.quota-backend-bytes = '16000000'", &HOSTS, Scratch::new());
    site.install();
    let unit = |name: &str| format!("/etc/systemd/system/{name}.service");
    let elsewhere = "kubernetes.etcd_flags.listen-metrics-urls = 'http://198.18.0.250:2381'";
    site.stops_at_the_first_host(elsewhere, "etcd", &unit("etcd"), &MASTERS).says("cannot assign requested address");
    let absent = "kubernetes.api_server_flags.token-auth-file = '/no-such-file'";
    site.stops_at_the_first_host(absent, "kube-apiserver", &unit("kube-apiserver"), &MASTERS).says("/no-such-file");
    site.files
        .write("templates/units/kube-proxy.service", "[Service]\nExecStart=/bin/false\nRestart=always\nRestartSec=1");
    site.stops_at_the_first_host(
        "site.templates = 'templates'",
        "kube-proxy",
        &unit("kube-proxy"),
        &["m1", "m2", "m3", "n1"],
    );
    site.converges(&["apply"]);

    let fill = "head -c 700000 /dev/urandom >/tmp/large; for n in {1..60}; do kubectl create configmap large-$n --from-file /tmp/large; done";
    site.lab.host("m1", fill).exits(1).says("database space exceeded");
    site.settings = site.settings.replace("16000000", "160000000");
    site.converges(&["apply"]).says("clear its NOSPACE alarm");
    site.lab.host("m1", "kubectl create configmap after").ok();
}

#[test]
#[ignore = "slow: three restores of three masters"]
fn data_from_before_a_restore_never_serves_again() {
    let mut site = Site::new("", &HOSTS, Scratch::new());
    site.set("n1", "");
    site.install();
    let backup = site.files.path("site.backup");
    site.run(&["backup", &backup, "--no-encryption"]).ok();
    site.set("n1", "node");
    site.run(&["apply"]).ok();
    for _ in 0..2 {
        site.converges(&["restore", &backup, "--yes"]);
        assert_eq!(ready_nodes(&site.lab, "m1"), ["m1", "m2", "m3", "n1"]);
    }

    lose_etcd_data(&site.lab, "m2");
    site.lab.control(&["reboot", "m2"]).ok();
    site.converges(&["apply"]).says("join etcd as a learner");
    site.lab.host("m1", "kubectl create configmap after-the-backup").ok();

    for master in ["m2", "m3"] {
        site.lab.control(&["stop", master]).ok();
        site.set(master, "");
    }
    site.converges(&["restore", "--from-member", "m1", "--yes"]);
    site.lab.host("m1", "kubectl get configmap after-the-backup && kubectl create configmap after-the-restore").ok();
    for master in ["m2", "m3"] {
        site.lab.control(&["start", master]).ok();
        site.set(master, "master");
    }
    for master in ["m2", "m3"] {
        let is_fenced = || site.lab.host(master, "journalctl -u etcd -g 'from before the restore'").succeeded();
        eventually("the stale member to refuse to start", || is_fenced().then_some(()));
        assert_eq!(site.lab.host(master, "ss -Htln 'sport = :2379'").text(), "");
    }
    let rejoined = site.converges(&["apply"]).findings();
    let stale = rejoined.iter().find(|finding| finding.message.contains("from before the last restore")).unwrap();
    assert_eq!(stale.hosts, ["m2.lab.test", "m3.lab.test"]);
    assert_eq!(site.members("m3"), 3);
    site.lab.host("m3", "kubectl -s https://127.0.0.1:8443 get configmap after-the-restore").ok();
}
