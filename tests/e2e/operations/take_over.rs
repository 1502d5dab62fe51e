//! What the released installer left behind: a cluster, a journal and a backup.

use super::{lose_etcd_data, record, run};
use crate::install::inventory;
use crate::support::{Lab, Run, Scratch};

#[test]
#[ignore = "needs the installer of commit a241f18, named by INSTALLER_RELEASED"]
fn a_released_cluster_is_taken_over_and_its_journal_resumes_and_its_backup_restores() {
    let binary = std::env::var("INSTALLER_RELEASED").expect("INSTALLER_RELEASED names the released installer");
    let scratch = Scratch::new();
    let hosts = [("m1", "master load-balancer"), ("n1", "node")];
    let (site, backup) = (scratch.write("site.toml", inventory("", &hosts)), scratch.path("site.backup"));
    let lab = Lab::fresh(&site);
    let released = |words: &[&str]| Run::of(&mut lab.seat_command(&[&[&*binary], words, &["-i", &site]].concat()));
    released(&["apply"]).ok();
    lab.host("m1", "kubectl create configmap kept").ok();
    released(&["backup", &backup]).ok();
    assert_eq!(record(&lab, "m1", "cluster")["version"], 1);

    let pods = || lab.host("m1", "kubectl -n kube-system get pods -l k8s-app=kube-dns -o name").text();
    let before = pods();
    lab.host("n1", "rm /usr/local/bin/ctr; mount --bind -o ro /usr/local/bin{,}").ok();
    released(&["apply", "--skip-check", "host.memory"]).exits(1);
    lab.host("n1", "umount /usr/local/bin").ok();
    let taken = run(&lab, &site, &["resume"]).ok().says("(`apply --skip-check host.memory`)");
    assert!(taken.findings().iter().all(|finding| !finding.id.starts_with("cluster.")), "{taken}");
    assert_eq!(pods(), before);
    run(&lab, &site, &["certs", "check", "--within", "400"]).ok();
    assert_eq!(["m1", "n1"].map(|host| record(&lab, host, "cluster")["version"].clone()), [2, 2]);
    assert_eq!(run(&lab, &site, &["apply"]).ok().finished()["changed"], 0);

    lose_etcd_data(&lab, "m1");
    run(&lab, &site, &["restore", &backup, "--yes"]).ok();
    lab.host("m1", "kubectl get configmap kept").ok();
}
