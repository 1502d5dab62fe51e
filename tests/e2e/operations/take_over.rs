//! What the released installer left behind: a cluster, a journal and a backup.

use super::{lose_etcd_data, record, run};
use crate::install::inventory;
use crate::support::{Lab, Run, Scratch, binaries};

#[test]
#[ignore = "needs the installer of commit a241f18, named by INSTALLER_RELEASED"]
fn a_released_cluster_is_taken_over_and_its_journal_resumes_and_its_backup_restores() {
    let binary = std::env::var("INSTALLER_RELEASED").expect("INSTALLER_RELEASED names the released installer");
    let scratch = Scratch::new();
    let hosts = [("m1", "master load-balancer"), ("n1", "node")];
    let (site, backup) = (scratch.write("site.toml", inventory("", &hosts)), scratch.path("site.backup"));
    let lab = Lab::fresh_with(&site, &["--binaries", &binaries("1.34")]);
    let released = |words: &[&str]| Run::of(&mut lab.seat_command(&[&[&*binary], words, &["-i", &site]].concat()));
    released(&["apply"]).ok();
    lab.host("m1", "kubectl create configmap kept").ok();
    let agent = r#"kubectl create namespace agent
        kubectl -n agent create deployment agent --image docker.io/library/busybox:1.37.0 -- sleep 999
        kubectl -n agent patch deployment agent -p '{"spec":{"template":{"spec":{"hostPID":true}}}}'"#;
    lab.host("m1", agent).ok();
    let restarts = "kubectl -n agent rollout restart deployment agent; kubectl -n agent rollout status deployment agent --timeout 60s";
    let passphrase = scratch.write("passphrase", "open sesame\n");
    released(&["backup", &backup, "--passphrase-file", &passphrase]).ok();
    assert_eq!(record(&lab, "m1", "cluster")["version"], 1);

    let dns_port = "kubectl -n kube-system get service kube-dns -o 'jsonpath={.spec.ports[0].targetPort}'";
    assert_eq!(lab.host("m1", dns_port).text(), "1053");
    lab.host("n1", "rm /usr/local/bin/ctr; mount --bind -o ro /usr/local/bin{,}").ok();
    released(&["apply", "--skip-check", "host.memory"]).exits(1);
    lab.host("n1", "umount /usr/local/bin").ok();
    let taken = run(&lab, &site, &["resume"]).ok().says("(`apply --skip-check host.memory`)");
    assert!(taken.findings().iter().all(|finding| !finding.id.as_str().starts_with("cluster.")), "{taken}");
    assert_eq!(lab.host("m1", dns_port).text(), "dns");
    assert!(taken.finding("security.exempt-namespace").evidence[0].ends_with("Deployment agent (hostPID)"));
    lab.host("m1", restarts).ok();
    run(&lab, &site, &["certs", "check", "--within", "400"]).ok();
    assert_eq!(["m1", "n1"].map(|host| record(&lab, host, "cluster")["version"].clone()), [2, 2]);
    let again = run(&lab, &site, &["apply"]).ok();
    let changes: Vec<_> = again.events().into_iter().filter(|event| event["event"] == "step_changing").collect();
    assert!(changes.is_empty(), "{changes:?}");

    lose_etcd_data(&lab, "m1");
    run(&lab, &site, &["restore", &backup, "--yes", "--passphrase-file", &passphrase]).ok();
    lab.host("m1", restarts).ok();
    lab.host("m1", "kubectl get configmap kept").ok();
}
