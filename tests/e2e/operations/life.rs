//! A small cluster through a bad setting, a reboot, an upgrade, a removal, a rotation and a restore, with a worker that dies on the way.

use super::ready_nodes;
use super::site::Site;
use crate::install::invocations;
use crate::support::{Lab, Scratch, eventually};

const ROLLING_PHASE: &str = r#"
id = "site"
title = "Site"
order = 35
step = [{ name = "mark", on = "nodes", needs = ["bootstrap/record"], roll = true, op.script = "mark.sh" }]
"#;

#[test]
fn a_cluster_survives_a_bad_setting_and_is_upgraded_shrunk_and_restored_with_a_dead_worker() {
    let files = Scratch::new();
    files.write("hello.yaml", std::fs::read("inventories/services/hello.yaml").unwrap());
    files.write("playbooks/site.toml", ROLLING_PHASE);
    files
        .write("templates/mark.sh", "observe() { [[ -e /marked ]] || echo mark; }; apply() { sleep 0.2; : >/marked; }");
    let settings = "kubernetes.version = '1.33.4'\nsite = { playbooks = 'playbooks', templates = 'templates' }\n\
        catalog.services = [{ name = 'hello', manifests = ['hello.yaml'] }]";
    let bundle = Lab::bundle_for("1.34.3", &[]);
    let mut site = Site::new(settings, &[("m1", "master"), ("n1", "node"), ("n2", "node")], files);

    let events = site.run(&["apply"]).ok().events();
    let marks = events.iter().filter(|event| event["step"].as_str().is_some_and(|step| step.starts_with("site/mark")));
    let order: Vec<_> = marks.map(|event| &event["event"]).filter(|event| *event != "step_started").collect();
    assert_eq!(order, ["step_changing", "step_finished"].repeat(3));
    site.lab.host("m1", "kubectl create secret generic marker --from-literal=word=remembered").ok();
    let cpu =
        |field: &str| site.lab.host("m1", &format!("kubectl get node m1.lab.test -o jsonpath={{.status.{field}.cpu}}"));
    assert_ne!(cpu("capacity").text(), cpu("allocatable").text());

    let too_much = "kubernetes.kubelet.systemReserved.memory = '9000Gi'";
    site.stops_at_the_first_host(too_much, "kubelet", "/etc/kubernetes/kubelet-config.json", &["m1", "n1", "n2"])
        .says("invalid Node Allocatable");

    let boot = || site.lab.host("n1", "cat /proc/sys/kernel/random/boot_id").text();
    let before = boot();
    site.run(&["maintain", "--limit", "n1", "--run", "touch /patched", "--reboot", "--yes"]).ok();
    assert!(boot() != before && site.lab.host("n1", "test -e /patched").succeeded());

    site.lab.host("m1", "kubectl drain n2.lab.test --ignore-daemonsets --delete-emptydir-data").ok();
    site.lab.host("n2", "systemctl stop 'ssh*'").ok();
    site.run(&["remove", "n2", "--yes"]).exits(3).finding("host.alive");
    site.lab.control(&["stop", "n2"]).ok();
    site.run(&["apply", "--limit", "masters", "--phase", "masters"]).ok().finding("ssh.connect");

    site.settings = settings.replace("1.33.4", "1.34.3");
    upgrade_asks_renews_and_names_the_dead(&site, &bundle);
    let snapshot = site.lab.host("m1", "systemctl start etcd-snapshot; ls /var/lib/etcd-snapshots/scheduled-*").text();
    site.run(&["remove", "n2", "--yes"]).ok();
    site.set("n2", "");
    site.lab.control(&["start", "n2"]).ok();
    let is_barred = || site.lab.host("n2", "journalctl -u kubelet -g 'n2.lab.test was removed'").succeeded();
    eventually("the removed node to be turned away", || is_barred().then_some(()));
    site.lab.control(&["stop", "n2"]).ok();

    // The snapshot's Secrets then have a key that no API server has.
    site.run(&["rotate", "encryption", "--bundle", &bundle]).ok();
    site.lab.host("m1", "! grep key1 /etc/kubernetes/pki/encryption.json").ok();
    site.has_its_data();
    site.lab.host("m1", "kubectl create configmap too-late").ok();
    let kubelet = || invocations(&site.lab, &["n1"]);
    let before = kubelet();
    site.run(&["restore", snapshot.lines().last().unwrap(), "--on", "m1", "--yes", "--bundle", &bundle]).ok();
    site.has_its_data();
    site.lab.host("m1", "! kubectl get configmap too-late && ! kubectl get node n2.lab.test").ok();
    assert!(kubelet() != before && ready_nodes(&site.lab, "m1") == ["m1", "n1"]);
}

fn upgrade_asks_renews_and_names_the_dead(site: &Site, bundle: &str) {
    let earlier = "/var/lib/etcd-snapshots/before-1.34.3.db";
    site.lab.host("m1", &format!("mkdir -p /var/lib/etcd-snapshots; echo earlier >{earlier}")).ok();
    let certificate = || site.lab.host("n1", "cat /etc/kubernetes/pki/kubelet-server.crt").text();
    let before = certificate();
    let left = installer::pki::expiry(&before).unwrap().1 - time::OffsetDateTime::now_utc();
    assert!(left.whole_days() > 3600);

    let asked = site.run(&["upgrade", "--bundle", bundle]).exits(2).finding("operation.destroys");
    assert!(asked.evidence[0].starts_with("hello/hello-"), "{asked:?}");
    let upgraded = site.run(&["upgrade", "--yes", "--bundle", bundle]).exits(1);
    assert_eq!(upgraded.finding("host.left-out").hosts, ["n2.lab.test"]);
    assert_eq!(site.lab.host("m1", "kubectl get nodes").text().matches("v1.34.3").count(), 2);
    assert_ne!(certificate(), before);
    site.lab.host("m1", &format!("etcdctl snapshot status {earlier} && grep -q earlier {earlier}.earlier")).ok();
}
