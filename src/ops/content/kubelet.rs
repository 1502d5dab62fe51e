//! The configuration of the kubelet and of kube-proxy.

use anyhow::Result;
use serde_json::{Value, json};

use super::{File, overlay, pki_path};
use crate::cluster::{Host, Role};
use crate::ops::Target;

/// The inventory's taints, and one that keeps ordinary pods off a host that is not for them.
pub fn taints(host: &Host, cluster_has_workers: bool) -> Vec<Value> {
    let key = if host.has(Role::Master) { "node-role.kubernetes.io/control-plane" } else { "installer/unschedulable" };
    let reserved = (!host.takes_pods(cluster_has_workers)).then(|| format!("{key}:NoSchedule"));
    let written = host.taints.iter().filter(|taint| Some(*taint) != reserved.as_ref());
    let parse = |taint: &String| {
        let (pair, effect) = taint.rsplit_once(':')?;
        Some(match pair.split_once('=').unwrap_or((pair, "")) {
            (key, "") => json!({"key": key, "effect": effect}),
            (key, value) => json!({"key": key, "value": value, "effect": effect}),
        })
    };
    reserved.iter().chain(written).filter_map(parse).collect()
}

pub fn config(target: &Target) -> Result<File> {
    let cluster = target.goal.cluster();
    let ours = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": target.address()?,
        "authentication": {
            "anonymous": {"enabled": false},
            "webhook": {"enabled": true},
            "x509": {"clientCAFile": pki_path("ca.crt")},
        },
        "authorization": {"mode": "Webhook"},
        "readOnlyPort": 0,
        "tlsCertFile": pki_path("kubelet-server.crt"),
        "tlsPrivateKeyFile": pki_path("kubelet-server.key"),
        "rotateCertificates": true,
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "cgroupDriver": "systemd",
        "clusterDNS": [cluster.network.dns_address()],
        "clusterDomain": cluster.network.domain,
        "resolvConf": target.facts()?.pod_resolv_conf,
        "serializeImagePulls": false,
        // Given here too, so that no pod lands on the node before its taints do.
        "registerWithTaints": taints(target.host()?, target.goal.has_workers),
    });
    Ok(File::json("/etc/kubernetes/kubelet-config.json", &overlay(ours, &cluster.kubernetes.kubelet)))
}

pub fn proxy_config(target: &Target) -> Result<File> {
    let cluster = target.goal.cluster();
    let ours = json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "mode": "nftables",
        "hostnameOverride": target.host()?.name,
        "clusterCIDR": cluster.network.pods,
        "nodePortAddresses": ["primary"],
        "clientConnection": {"kubeconfig": "/etc/kubernetes/kube-proxy.conf"},
    });
    Ok(File::json("/etc/kubernetes/kube-proxy-config.json", &overlay(ours, &cluster.kubernetes.kube_proxy)))
}
