//! What is made once in a cluster's life is never made again.

use super::{lose_etcd_data, record, run};
use crate::install::{etcd_status, inventory};
use crate::support::{Lab, Scratch};

#[test]
fn lost_keys_and_lost_data_are_refused_until_a_restore() {
    let scratch = Scratch::new();
    let site = scratch.write("site.toml", inventory("", &[("m1", "master"), ("n1", "node")]));
    let lab = Lab::fresh(&site);
    assert_ne!(lab.host("m1", "cat /etc/machine-id").text(), lab.host("n1", "cat /etc/machine-id").text());
    run(&lab, &site, &["apply"]).ok();
    let recorded = record(&lab, "m1", "cluster");
    let [m1, n1] = ["m1.lab.test", "n1.lab.test"].map(|host| &recorded["members"][host]);
    assert_eq!((&recorded["name"], &m1["roles"]), (&"test".into(), &["master", "etcd"].as_slice().into()));
    assert!(m1["id"] != n1["id"] && *n1 == record(&lab, "n1", "cluster")["members"]["n1.lab.test"]);
    let etcd_id = || format!("{:x}", etcd_status(&lab, "m1")[0]["Status"]["header"]["cluster_id"].as_u64().unwrap());
    assert_eq!(record(&lab, "m1", "etcd")["cluster_id"], etcd_id());

    lab.host("m1", "kubectl create secret generic kept --from-literal=word=remembered").ok();
    let backup = scratch.path("site.backup");
    let key = scratch.path("key");
    lab.seat(&format!("ssh-keygen -q -t ed25519 -N '' -f {key}")).ok();
    run(&lab, &site, &["backup", &backup]).exits(2).finding("backup.needs-key");
    run(&lab, &site, &["backup", &backup, "--recipients-file", &format!("{key}.pub")]).ok();
    assert!(std::fs::read(&backup).unwrap().starts_with(b"age-encryption.org/v1\n"));
    lab.host("m1", "rm /etc/kubernetes/pki/encryption.json").ok();
    run(&lab, &site, &["apply"]).exits(3).finding("pki.lost");
    lose_etcd_data(&lab, "m1");
    run(&lab, &site, &["apply"]).exits(3).finding("etcd.data-lost");

    run(&lab, &site, &["restore", &backup, "--yes", "--identity", &key]).ok();
    assert_eq!(lab.host("m1", "kubectl get secret kept -o jsonpath={.data.word} | base64 -d").text(), "remembered");
    assert_eq!(record(&lab, "m1", "etcd")["cluster_id"], etcd_id());
    lose_etcd_data(&lab, "m1");
}
