//! The configuration of the kubelet and of kube-proxy.

use anyhow::Result;
use serde_json::json;

use super::{File, pki_path};
use crate::cluster::overlay;
use crate::ops::Target;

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
        "registerWithTaints": target.host()?.node_taints(target.goal.has_workers),
    });
    Ok(File::json("/etc/kubernetes/kubelet-config.json", &overlay(ours, &cluster.kubelet_for(target.host()?))))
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
