//! Two clusters of one name share a state directory, and their hosts and namespaces hold things of other people's.

use super::run;
use crate::install::inventory;
use crate::support::{Lab, Scratch, eventually};

const OWN_HAPROXY: &str = "defaults\n mode http\nfrontend site\n bind :8080\n http-request return status 200\n";

#[test]
#[ignore = "slow: installs two clusters"]
fn only_what_was_made_for_this_cluster_is_deleted() {
    let files = Scratch::new();
    let lab = Lab::fresh(&files.write("lab.toml", inventory("", &[("a", "master load-balancer"), ("b", "node")])));
    let staging = files.write("staging/site.toml", inventory("", &[("a", "master load-balancer"), ("b", "")]));
    let write_prod = |settings: &str| files.write("prod/site.toml", inventory(settings, &[("a", ""), ("b", "master")]));
    let prod = write_prod("");
    run(&lab, &prod, &["apply"]).ok();
    others_objects_stay(&lab, &files, &write_prod);

    lab.apt_install("a", "haproxy");
    lab.host(
        "a",
        &format!("echo '{OWN_HAPROXY}' >/etc/haproxy/haproxy.cfg; systemctl enable haproxy; systemctl restart haproxy"),
    )
    .ok();
    lab.host("a", "mkdir -m 700 /srv/etcd; ln -s /srv/etcd /var/lib/etcd").ok();
    run(&lab, &staging, &["apply"]).exits(3).finding("host.leftovers");
    run(&lab, &staging, &["apply", "--skip-check", "host.leftovers"]).ok();

    let renamed = files.write("copy.toml", std::fs::read_to_string(&prod).unwrap().replace("'test'", "'copy'"));
    run(&lab, &renamed, &["reset", "--yes"]).exits(3).says("These hosts are the cluster test");
    lab.host("a", "ln -s /usr/bin/false /usr/local/bin/realpath").ok();
    run(&lab, &staging, &["reset", "--yes"]).exits(1);
    assert_eq!(run(&lab, &prod, &["resume"]).ok().finished()["changed"], 0);

    lab.host("a", "rm /usr/local/bin/realpath").ok();
    lab.installer(&["status", "-i", &staging]).says("continues `installer reset`, which destroys data and asks again");
    run(&lab, &staging, &["resume", "--dry-run"]).ok().says("reload haproxy with the site's configuration");
    run(&lab, &staging, &["resume"]).exits(2).finding("operation.needs-consent");
    run(&lab, &staging, &["resume", "--yes"]).ok();
    assert_eq!(lab.host("a", "test -L /var/lib/etcd; ls -A /srv/etcd; systemctl is-enabled haproxy").text(), "enabled");
    eventually("the site's HAProxy", || lab.host("a", ": </dev/tcp/127.0.0.1/8080").succeeded().then_some(()));
}

fn others_objects_stay(lab: &Lab, files: &Scratch, write_prod: &dyn Fn(&str) -> String) {
    let hello = std::fs::read_to_string("inventories/services/hello.yaml").unwrap();
    let namespace = |name: &str| format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n");
    files.write("prod/hello.yaml", hello + &namespace("team") + &namespace("made"));
    let theirs = "kubectl create namespace team; until kubectl -n team run theirs -l app=hello --image docker.io/library/busybox:1.37.0 --command -- false; do sleep 1; done
        kubectl -n team wait pod/theirs --for 'jsonpath={.status.containerStatuses[0].state.waiting.reason}=CrashLoopBackOff' --timeout 90s
        kubectl annotate node b.lab.test installer/cordoned=true; kubectl cordon b.lab.test";
    lab.host("b", theirs).ok();
    let prod = write_prod("catalog.services = [{ name = 'hello', namespace = 'team', manifests = ['hello.yaml'] }]");
    run(lab, &prod, &["apply"]).ok().says("uncordon the node");
    assert_eq!(run(lab, &prod, &["apply"]).ok().finished()["changed"], 0);
    run(lab, &write_prod(""), &["apply", "--prune"]).ok();
    lab.host(
        "b",
        "kubectl -n team get pod theirs && ! kubectl -n team get deployment hello && ! kubectl get namespace made",
    )
    .ok();
}
