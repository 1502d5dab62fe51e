//! One host, taken through failures that an operator fixes and resumes from.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{inventory, invocations, steps};
use crate::support::{Lab, SINGLE, Scratch, eventually};

#[test]
fn refuses_is_interrupted_and_resumes_to_a_whole_cluster() {
    let lab = Lab::fresh(SINGLE);
    let forecast = lab.installer(&["apply", "-i", SINGLE, "--dry-run"]).ok().says("start kube-apiserver");
    forecast.says("+ExecStart=/usr/local/bin/etcd").says("Unknown until they are run");
    let refusal = lab.json("apply", &["--from", "masters"]).exits(3).finding("plan.missing-dependency");
    assert!(refusal.fix.contains("`bootstrap`"), "{refusal:?}");
    lab.host("all-in-one", "! test -e /etc/installer").ok();

    let mut first = lab.spawn(&["apply", "-i", SINGLE]);
    first.wait_for("changed  bootstrap/authority");
    first.signal(Signal::SIGSTOP);
    let held = lab.json("apply", &[]).exits(3).finding("lock.held");
    assert!(held.message.contains(&format!("process {}", first.pid())), "{held:?}");
    first.signal(Signal::SIGCONT);
    first.signal(Signal::SIGINT);
    let interrupted = first.wait().exits(130).says(&format!("installer resume -i {SINGLE}"));
    assert!(!interrupted.stderr.contains("failed"), "{interrupted}");
    lab.installer(&["status", "-i", SINGLE]).ok().says("did not finish").says("not started");

    // A change that does not end, so that only the second Ctrl-C can stop the run.
    let trap = r#"cat >/usr/local/bin/systemctl <<'END'
#!/bin/sh
if [ "$1" = restart ]; then touch /run/held; while [ -e "$0" ]; do sleep 0.1; done; fi
exec /usr/bin/systemctl "$@"
END
        chmod +x /usr/local/bin/systemctl"#;
    lab.host("all-in-one", trap).ok();
    let mut second = lab.spawn(&["resume", "-i", SINGLE]);
    eventually("a start", || lab.host("all-in-one", "test -e /run/held").succeeded().then_some(()));
    second.signal(Signal::SIGINT);
    second.wait_for("Interrupted");
    second.signal(Signal::SIGINT);
    second.wait().exits(130).says("installer resume");

    // While that change is still at work, the host is in a state that no check would pass.
    lab.host("all-in-one", "systemd-run --unit=passing systemd-socket-activate -l 0.0.0.0:10259 true").ok();
    eventually("the port", || lab.host("all-in-one", "ss -Htln | grep :10259").succeeded().then_some(()));
    let mut third = lab.spawn(&["resume", "-i", SINGLE]);
    third.wait_for("Waiting for an earlier run's commands to end on all-in-one");
    lab.host("all-in-one", "systemctl stop passing; rm /usr/local/bin/systemctl").ok();
    third.wait().ok().says("Resuming the run of");
    assert_eq!(lab.kubectl(&["get", "nodes", "--no-headers"]).text().matches(" Ready ").count(), 1);
    lab.kubectl(&["get", "--raw", "/api/v1/namespaces/hello/services/hello:http/proxy/"]).ok().says("Hello from");
    takes_back_only_its_own_service_address(&lab);
}

/// A kill between the API's two writes for a Service leaves its address taken, and no Service.
fn takes_back_only_its_own_service_address(lab: &Lab) {
    let on_host = |script: &str| lab.host("all-in-one", script).text();
    let address = on_host("kubectl -n kube-system get service kube-dns -o 'jsonpath={.spec.clusterIP}'");
    on_host(&format!(
        "kubectl -n kube-system delete service kube-dns
        kubectl create service clusterip squatter --tcp=53 --clusterip={address}"
    ));
    lab.json("apply", &[]).exits(1).says(&format!("its address {address} belongs to default/squatter"));
    let claim = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "IPAddress", "metadata": {"name": address},
        "spec": {"parentRef": {"resource": "services", "namespace": "kube-system", "name": "kube-dns"}},
    });
    on_host(&format!("kubectl delete service squatter && kubectl create -f - <<<'{claim}'"));
    assert_eq!(lab.json("resume", &[]).ok().finished()["changed"], 1);
}

#[test]
fn with_etcd_apart_a_failed_worker_and_a_failed_service_are_all_that_resume_does() {
    let scratch = Scratch::new();
    let hello = std::fs::read_to_string("inventories/services/hello.yaml").unwrap();
    scratch.write("hello.yaml", hello.replace("docker.io/library/busybox:1.37.0", "Not/An/Image"));
    scratch.write("playbooks/motd.toml", SITE_PHASE);
    scratch.write("templates/motd", "{{host.name}} is part of {{name}}\n");
    let settings = "catalog.services = [{ name = 'hello', manifests = ['hello.yaml'] }]\n\
        site = { playbooks = 'playbooks', templates = 'templates' }";
    let hosts = [("etcd", "etcd"), ("master", "master node"), ("worker", "node")];
    let path = scratch.write("site.toml", inventory(settings, &hosts));
    let lab = Lab::fresh(&path);

    // A disk that is full, but only where preflight does not look.
    lab.host("worker", "mkdir -p /etc/kubernetes/pki && mount -t tmpfs -o size=4k none /etc/kubernetes/pki").ok();
    let failed = lab.json("apply", &[]).exits(1).says("No space left on device");
    assert_eq!(
        steps(&failed, "failed"),
        ["node-join/config@worker.lab.test", "service-catalog/install:hello"],
        "{failed}"
    );
    let held_up = |step: &String| {
        step.ends_with("@worker.lab.test") || ["service-catalog/remove", "verify/services"].contains(&step.as_str())
    };
    assert!(steps(&failed, "not_run").iter().all(held_up), "{failed}");
    assert_eq!(lab.host("worker", "ls -A /etc/kubernetes/pki").text(), "");
    assert_eq!(
        lab.host("etcd", "cat /etc/motd; ! test -e /etc/kubernetes/pki/etcd/ca.key").text(),
        "etcd.lab.test is part of test"
    );

    let before = invocations(&lab, &["etcd", "master"]);
    lab.host("worker", "umount /etc/kubernetes/pki").ok();
    scratch.write("hello.yaml", hello);
    let resumed =
        lab.json("resume", &[]).ok().says("Edited since then: manifests of hello").says("Skipped, as the hosts");
    let expected = |step: &String| {
        step.starts_with("service-catalog/") || (step.starts_with("node-join/") && step.ends_with("@worker.lab.test"))
    };
    assert!(steps(&resumed, "changed").iter().all(expected), "{resumed}");
    assert_eq!(invocations(&lab, &["etcd", "master"]), before);

    scratch.write("site.toml", inventory(&format!("{settings}\nnetwork.services = '172.31.0.0/16'"), &hosts));
    let refusal = lab.json("resume", &[]).exits(3).finding("cluster.immutable");
    assert_eq!(refusal.location.unwrap().line, 5);
}

const SITE_PHASE: &str = r#"
id = "motd"
title = "Greeting"
order = 35

[[step]]
name = "file"
on = "etcd"
needs = ["bootstrap/record"]
op.files = [{ path = "/etc/motd", template = "motd" }]
"#;
