//! One fault for each proof that is made on a node. None is drift, and none is seen by preflight.

use serde_json::json;

use super::{Site, both_name, full_name};

/// Before connection tracking, and before kube-proxy replaces a Service's address.
const FIRST: i32 = -300;
/// Lets a connection be made, and drops the TLS handshake.
const HANDSHAKE: &str = "meta length gt 150 drop";

pub fn probe_pod(site: &Site, node: &str, field: &str) -> String {
    let (on_node, path) = (format!("spec.nodeName={}", full_name(node)), format!("jsonpath={{.items[0].{field}}}"));
    let of_probe = ["-n", "kube-system", "get", "pods", "-l", "app=installer-probe"];
    site.lab.kubectl(&[&of_probe[..], &["--field-selector", &on_node, "-o", &path]].concat()).text()
}

fn set_network_unavailable(site: &Site, node: &str, status: &str) {
    let patch = json!({"status": {"conditions": [{"type": "NetworkUnavailable", "status": status}]}});
    site.lab.kubectl(&["patch", "node", &full_name(node), "--subresource=status", "-p", &patch.to_string()]).ok();
}

pub fn each_names_what_is_broken(site: &Site) {
    let lab = &site.lab;
    let address = |node: &str| probe_pod(site, node, "status.podIP");
    let from_pod = |node: &str, rule: &str| {
        lab.filter_at(&format!("c1-{node}"), "prerouting", FIRST, &format!("ip saddr {} {rule}", address(node)));
    };
    from_pod("master1", &format!("ip daddr {} tcp dport 8080 drop", address("node5")));
    from_pod("master2", "ip daddr 172.30.0.1 drop");
    from_pod("master3", "ip daddr 172.30.0.10 drop");
    from_pod("node5", &format!("ip daddr {} drop", lab.hub()));
    // The made-up name begins with `veri`.
    from_pod("node6", "udp dport 53 @th,168,32 0x76657269 drop");
    lab.filter_at("c1-node7", "prerouting", FIRST, &format!("iifname eth0 tcp dport 443 {HANDSHAKE}"));
    lab.filter_at("c1-node8", "output", FIRST, "ip daddr 172.30.0.0/16 tcp dport 5000 drop");
    lab.filter("c1-lb", &format!("iifname lo tcp dport 8443 {HANDSHAKE}"));
    let log = "$(echo /var/log/pods/kube-system_installer-probe-*/*/0.log)";
    lab.host("c1-node8", &format!("cp {log} /tmp/log; truncate -s 0 {log}")).ok();
    set_network_unavailable(site, "node6", "True");
    let webhook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "down"},
        "webhooks": [{
            "name": "down.lab.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "default", "name": "absent"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }],
    });
    lab.kubectl(&["create", "-f", &site.files.write("webhook.json", webhook.to_string())]).ok();

    let on_hosts = [
        ("pod-to-pod", "master1"),
        ("service", "master2"),
        ("dns", "master3"),
        ("egress", "node5"),
        ("outside-dns", "node6"),
        ("node", "node6"),
        ("router", "node7"),
        ("registry-pull", "node8"),
        ("logs", "node8"),
        ("endpoint", "lb"),
    ];
    let mut proofs = on_hosts.map(|(proof, host)| format!("{proof}@{}", full_name(host))).to_vec();
    proofs.push("new-pod".to_owned());
    let verify = site.json("apply", &["--phase", "verify"]).says("down.lab.test").says("port 443 is blocked from");
    both_name(&verify, &site.json("status", &["--check"]), &proofs);

    for host in ["master1", "master2", "master3", "node5", "node6", "node7", "node8", "lb"] {
        lab.allow_all(&format!("c1-{host}"));
    }
    lab.host("c1-node8", &format!("cat /tmp/log >{log}")).ok();
    set_network_unavailable(site, "node6", "False");
    lab.kubectl(&["delete", "validatingwebhookconfiguration", "down"]).ok();
    site.recovers();
}
