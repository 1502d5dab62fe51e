//! The eight-host cluster. The tests share it, and run in the order of their numbers.

use super::{ETCDCTL, invocations, steps};
use crate::support::{HA, Lab, Scratch, Writer, eventually};

const MASTERS: [&str; 3] = ["master1", "master2", "master3"];
const HOSTS: [&str; 8] = ["master1", "master2", "master3", "lb", "infra1", "infra2", "node1", "node2"];

#[test]
fn t1_installs_seven_nodes_three_members_and_a_service() {
    let lab = Lab::installed(HA);
    assert_eq!(lab.install().findings().iter().filter(|finding| finding.severity.to_string() != "info").count(), 0);
    let sent = lab.operator_megabytes().0;
    println!("installed in {:.1?}, with {sent:.0} MB", lab.install().elapsed);
    assert!(sent < 300.0, "{sent} MB");
    super::transfers::leave_nothing_behind(&lab, &HOSTS);
    assert_eq!(lab.kubectl(&["get", "nodes", "--no-headers"]).text().matches(" Ready ").count(), 7);
    let health = lab.host("master2", &format!("{ETCDCTL} endpoint health --cluster 2>&1")).text();
    assert_eq!(health.matches("is healthy").count(), 3, "{health}");
    lab.host("master3", "kubectl get --raw /api/v1/namespaces/hello/services/hello:http/proxy/")
        .ok()
        .says("Hello from hello-");
    lab.installer(&["status", "-i", HA]).ok().says("The cluster is healthy.").says("service-catalog");
}

#[test]
fn t2_has_secure_defaults() {
    let lab = Lab::installed(HA);
    lab.kubectl(&["create", "secret", "generic", "at-rest", "--from-literal=word=plain-as-day"]).ok();
    let stored = lab.host("master1", &format!("{ETCDCTL} get /registry/secrets/default/at-rest")).text();
    assert!(stored.contains("k8s:enc:secretbox") && !stored.contains("plain-as-day"));
    let audited = |host: &&str| lab.host(host, "grep -q at-rest /var/log/kubernetes/audit.log").succeeded();
    assert!(MASTERS.iter().any(audited));
    for host in ["master1", "node1"] {
        assert_eq!(
            lab.host(host, "find /etc/kubernetes -name '*.key' ! -perm 600 -o -name '*.conf' ! -perm 600").text(),
            ""
        );
    }
    lab.host("node1", "! test -e /etc/kubernetes/pki/ca.key").ok();
    let anonymous = "kubectl --kubeconfig /dev/null --insecure-skip-tls-verify --token none -s https://198.18.0.31:10250 get --raw /pods";
    lab.host("master1", anonymous).exits(1).says("must be logged in");
    let as_node = "kubectl --kubeconfig /etc/kubernetes/kubelet.conf label node node1.lab.test a=b";
    lab.host("master1", as_node).exits(1).says("Forbidden");
    let user = format!(
        "installer kubeconfig -i {HA} --user dev --group devs --ttl 1h >/tmp/dev-$$; trap 'rm /tmp/dev-$$' EXIT; kubectl --kubeconfig /tmp/dev-$$ get pods"
    );
    lab.seat(&user).exits(1).says("User \"dev\" cannot list");
}

#[test]
fn t3_a_second_apply_changes_and_restarts_nothing_even_without_the_state_directory() {
    let (lab, scratch) = (Lab::installed(HA), Scratch::new());
    let before = invocations(&lab, &HOSTS);
    let reversed = scratch.edited(HA, |text| {
        let (start, end) = (text.find("[[hosts]]").unwrap(), text.find("[[catalog").unwrap());
        let hosts =
            text[start..end].rsplit("[[hosts]]").filter(|host| !host.is_empty()).map(|host| format!("[[hosts]]{host}"));
        format!("{}{}{}", &text[..start], hosts.collect::<String>(), &text[end..])
    });
    std::fs::remove_dir_all(lab.state_dir()).unwrap();
    let again = lab.installer(&["resume", "-i", &reversed, "--output", "json"]).ok();
    println!("confirmed in {:.1?}", again.elapsed);
    assert_eq!((again.finished()["changed"].as_u64(), steps(&again, "changed")), (Some(0), vec![]));
    assert_eq!(invocations(&lab, &HOSTS), before);
}

#[test]
fn t4_drift_is_shown_by_a_dry_run_and_then_repaired() {
    let lab = Lab::installed(HA);
    lab.host(
        "node1",
        "echo '# drift' >>/etc/containerd/config.toml; systemctl stop kube-proxy; rm /opt/cni/bin/portmap",
    )
    .ok();
    lab.host("node1", "chmod 644 /etc/kubernetes/pki/kube-proxy.key").ok();
    lab.host("node2", "chmod -x /usr/local/bin/ctr; systemctl disable kubelet; systemctl stop containerd").ok();
    lab.kubectl(&["-n", "hello", "scale", "deployment/hello", "--replicas=1"]).ok();
    let forecast = lab.installer(&["apply", "-i", HA, "--dry-run"]).ok().says("-# drift").says("start kube-proxy");
    assert!(!forecast.says("update Deployment hello/hello").stdout.contains("PRIVATE KEY"));
    lab.host("node1", "grep -q drift /etc/containerd/config.toml").ok();
    let on_node = ["bootstrap/cni-plugins", "bootstrap/runtime", "node-join/config", "node-join/kube-proxy"];
    let mut expected = on_node.map(|step| format!("{step}@node1.lab.test")).to_vec();
    expected.push("service-catalog/install:hello".into());
    expected.extend(
        ["bootstrap/runtime-binaries", "bootstrap/runtime", "node-join/kubelet"]
            .map(|step| format!("{step}@node2.lab.test")),
    );
    expected.sort();
    assert_eq!(steps(&lab.json("apply", &[]).ok(), "changed"), expected);
    lab.host("node2", "ctr version && systemctl is-enabled kubelet").ok();
}

#[test]
fn t4_a_service_that_ends_during_preflight_is_no_blocked_port() {
    let lab = Lab::installed(HA);
    // Preflight asks for packages after it has read the sockets, and before it dials them.
    let trap = r#"printf '#!/bin/sh\nrm $0; systemctl stop kubelet; exec /usr/bin/dpkg-query "$@"' >/usr/local/bin/dpkg-query
        chmod +x /usr/local/bin/dpkg-query"#;
    lab.host("node1", trap).ok();
    assert_eq!(steps(&lab.json("apply", &[]).ok(), "changed"), ["node-join/kubelet@node1.lab.test"]);
}

#[test]
fn t4_kube_proxy_refills_the_chains_that_it_had_emptied_when_it_stopped() {
    let lab = Lab::installed(HA);
    let empty = "systemctl stop kube-proxy
        for chain in $(nft list chains ip | grep -o 'endpoint-[^ ]*default/kubernetes/[^ ]*'); do
          nft flush chain ip kube-proxy $chain
        done";
    let reaches_api = || lab.host("node2", "timeout 2 bash -c '</dev/tcp/172.30.0.1/443'").succeeded();
    lab.host("node2", empty).ok();
    assert!(!reaches_api());
    lab.host("node2", "systemctl start kube-proxy").ok();
    eventually("the API's Service", || reaches_api().then_some(()));
}

#[test]
#[ignore = "slow: waits for verification to give up"]
fn t4_verify_names_the_service_that_a_nodes_pods_cannot_reach() {
    let lab = Lab::installed(HA);
    // Before kube-proxy's rules, which replace a Service's address.
    let cut = |host: &str, rule: &str| lab.filter_at(host, "prerouting", -300, rule);
    cut("node1", "ip daddr 172.30.0.1 drop");
    cut("node2", "ip daddr 172.30.0.1 reject");
    cut("infra1", "ip daddr 172.30.0.0/16 tcp dport 80 drop");
    let run = lab.json("apply", &["--phase", "verify"]);
    for host in ["node1", "node2", "infra1"] {
        lab.allow_all(host);
    }
    let errors: Vec<String> = ["node1", "node2", "infra1"]
        .iter()
        .filter_map(|host| {
            let step = format!("verify/service@{host}.lab.test");
            run.events().into_iter().find(|event| event["step"] == *step && event["outcome"] == "failed")
        })
        .map(|event| event.to_string())
        .collect();
    assert_eq!((errors.len(), steps(&run, "failed").len()), (3, 3), "{run}");
    assert!(errors[0].contains("default/kubernetes at 172.30.0.1:443: no answer"), "{run}");
    assert!(errors[1].contains("default/kubernetes at 172.30.0.1:443") && errors[1].contains("refused"), "{run}");
    assert!(errors[2].contains("no answer") && !errors[2].contains("default/kubernetes"), "{run}");
    lab.json("apply", &["--phase", "verify"]).ok();
}

#[test]
#[ignore = "slow: gathers evidence after each fault"]
fn t4_gather_names_each_quick_fault_first() {
    crate::diagnose::faults::quick_ones_are_named_first(&Lab::installed(HA));
}

#[test]
fn t5_a_flag_rolls_through_under_a_writing_client() {
    let (lab, scratch) = (Lab::installed(HA), Scratch::new());
    let edited = scratch.edited(HA, |text| text + "\n[kubernetes.api_server_flags]\nevent-ttl = '2h'\n");
    let writer = Writer::start(&lab, &scratch);
    let rolled = lab.installer(&["apply", "-i", &edited, "--output", "json"]).ok();
    writer.finish(&lab);

    let marks = rolled
        .events()
        .into_iter()
        .filter(|event| event["step"].as_str().is_some_and(|step| step.starts_with("masters/api-server@")));
    let order: Vec<_> = marks
        .map(|event| event["event"].clone())
        .filter(|event| event == "step_changing" || event == "step_finished")
        .collect();
    assert_eq!(order, ["step_changing", "step_finished"].repeat(3));
    for master in MASTERS {
        lab.host(master, "grep -qa event-ttl=2h /proc/$(systemctl show --value -p MainPID kube-apiserver)/cmdline")
            .ok();
    }
}

#[test]
fn t6_takes_writes_with_any_one_master_stopped() {
    let lab = Lab::installed(HA);
    lab.kubectl(&["version"]).ok();
    for master in MASTERS {
        lab.control(&["stop", master]).ok();
        let write =
            ["--request-timeout=3s", "annotate", "--overwrite", "namespace/default", &format!("without={master}")];
        eventually("a write", || lab.kubectl(&write).succeeded().then_some(()));
        lab.control(&["start", master]).ok();
        let ready = "kubectl -s https://127.0.0.1:8443 --request-timeout=3s get --raw /readyz";
        eventually("the master to return", || lab.host(master, ready).succeeded().then_some(()));
    }
}

#[test]
#[ignore = "slow: reboots eight hosts"]
fn t7_comes_back_unaided_after_every_host_is_rebooted() {
    let lab = Lab::installed(HA);
    lab.control(&["reboot", "--all"]).ok();
    let fetch =
        "kubectl --request-timeout=5s -n kube-system exec ds/installer-probe -- wget -T 2 -qO- http://hello.hello";
    eventually("a pod to reach a Service by name", || {
        lab.host("master1", fetch).stdout.contains("Hello from").then_some(())
    });
    // Verification changes nothing, so it can help nothing along.
    let verified =
        eventually("verification", || Some(lab.json("apply", &["--phase", "verify"])).filter(|run| run.succeeded()));
    assert_eq!(verified.finished()["changed"], 0);
    assert_eq!(steps(&verified, "ok").iter().filter(|step| step.starts_with("verify/pod-to-pod@")).count(), 7);
}

#[test]
#[ignore = "slow: waits for the proofs to give up"]
fn t8_faults_on_the_way_to_the_api_and_a_lost_quorum_are_diagnosed() {
    let mut lab = Lab::installed(HA);
    lab.discard();
    let diagnosis_with =
        |id: &str| eventually(id, || Some(lab.json("gather", &[]).ok()).filter(|run| run.stdout.contains(id)));
    lab.filter("lb", "ip saddr 198.18.0.31 tcp dport 8443 drop");
    lab.filter("master2", "ip saddr 198.18.0.10 tcp dport 8443 drop");
    lab.host("master1", "kubectl -n hello set serviceaccount deployment/hello absent").ok();
    let found = diagnosis_with("lb.backend-missing");
    assert_eq!(found.finding("lb.backend-missing").hosts, ["lb.lab.test", "master2.lab.test"]);
    assert_eq!(found.finding("lb.endpoint").hosts, ["node1.lab.test"]);
    assert!(found.finding("pod.not-created").evidence[0].contains("\"absent\" not found"), "{found}");

    lab.control(&["stop", "master2"]).ok();
    lab.control(&["stop", "master3"]).ok();
    diagnosis_with("etcd.unhealthy").says("etcd runs on master1.lab.test without a quorum");
}
