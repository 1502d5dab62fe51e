//! The units of etcd and the masters' components: our flags, with the inventory's laid over them.

use anyhow::Result;
use semver::Version;
use serde_json::{Value, json};

use super::File;
use super::file::{CIPHER_SUITES, SIGNING_CA, pki_path};
use crate::cluster::paths::{AUDIT_LOG, ETCD_DATA_DIR};
use crate::cluster::versions::Minor;
use crate::cluster::{Cluster, ETCD_CLIENT_PORT, ETCD_PEER_PORT, Flags, NetworkProvider, metrics_ports};
use crate::ops::{Target, values};

struct Unit<'a> {
    name: &'a str,
    description: &'a str,
    after: &'a str,
    /// More lines for `[Service]`.
    settings: &'a [&'a str],
}

impl Unit<'_> {
    fn render(&self, target: &Target, ours: &[Value], theirs: &Flags) -> Result<File> {
        let mut flags: Flags = ours
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(name, value)| (name.clone(), values::text(value)))
            .collect();
        flags.extend(theirs.clone());
        let flags: Vec<String> = flags.iter().map(|(name, value)| format!("--{name}={value}")).collect();
        let Self { name, description, after, settings } = self;
        let mut values = values::for_template(target)?;
        values["unit"] =
            json!({"name": name, "description": description, "after": after, "settings": settings, "flags": flags});
        let text = target.ctx.inputs.templates.render("units/control-plane.service", &values)?;
        Ok(File::public(format!("/etc/systemd/system/{name}.service"), text).for_root_alone())
    }
}

pub fn etcd(target: &Target) -> Result<File> {
    let address = target.address()?;
    let (client, peer) =
        (format!("https://{address}:{ETCD_CLIENT_PORT}"), format!("https://{address}:{ETCD_PEER_PORT}"));
    let mut flags = json!({
        "name": target.host()?.name,
        "data-dir": ETCD_DATA_DIR,
        "listen-client-urls": format!("{client},https://127.0.0.1:{ETCD_CLIENT_PORT}"),
        "advertise-client-urls": client,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "client-cert-auth": true,
        "trusted-ca-file": pki_path("etcd/ca.crt"),
        "cert-file": pki_path("etcd/server.crt"),
        "key-file": pki_path("etcd/server.key"),
        "peer-client-cert-auth": true,
        "peer-trusted-ca-file": pki_path("etcd/ca.crt"),
        "peer-cert-file": pki_path("etcd/peer.crt"),
        "peer-key-file": pki_path("etcd/peer.key"),
        "snapshot-count": 10000,
    });
    if target.ctx.cluster().network.exposes_metrics() {
        flags["listen-metrics-urls"] = format!("http://{address}:{}", metrics_ports::ETCD).into();
    }
    let settings = ["EnvironmentFile=/etc/etcd/first-start.env", "ProtectSystem=full", "ProtectHome=yes"];
    let unit = Unit { name: "etcd", description: "etcd key-value store", after: "", settings: &settings };
    let cluster = target.ctx.cluster();
    unit.render(target, &[flags], &with_etcd_features(&cluster.release().etcd, &cluster.kubernetes.etcd_flags))
}

/// Adds the two that 3.6 renamed. It refuses a setting under both its names, so the inventory's excludes ours.
pub(super) fn with_etcd_features(etcd: &Version, theirs: &Flags) -> Flags {
    const CHECK: &str = "experimental-initial-corrupt-check";
    const INTERVAL: &str = "experimental-watch-progress-notify-interval";
    let (mut flags, is_renamed) = (theirs.clone(), Minor::of(etcd) >= Minor(3, 6));
    if !theirs.contains_key(INTERVAL) {
        let name = if is_renamed { INTERVAL.trim_start_matches("experimental-") } else { INTERVAL };
        flags.entry(name.to_owned()).or_insert("5s".to_owned());
    }
    let gates = theirs.get("feature-gates").map_or("", String::as_str);
    if !is_renamed {
        flags.entry(CHECK.to_owned()).or_insert("true".to_owned());
    } else if !theirs.contains_key(CHECK) && !gates.contains("InitialCorruptCheck") {
        let gates = format!("InitialCorruptCheck=true,{gates}");
        flags.insert("feature-gates".to_owned(), gates.trim_end_matches(',').to_owned());
    }
    flags
}

pub fn api_server(target: &Target) -> Result<File> {
    let cluster = target.ctx.cluster();
    // A master that is a member uses itself alone, so that another master's death stalls none of its requests.
    let (all, host) = (&target.ctx.topology.etcd, &target.host()?.name);
    let own = all.iter().any(|(name, _)| name == host);
    let members = all.iter().filter(|(name, _)| !own || name == host);
    let members: Vec<String> = members.map(|(_, address)| format!("https://{address}:{ETCD_CLIENT_PORT}")).collect();
    let flags = json!({
        "advertise-address": target.address()?,
        "secure-port": cluster.master_port(),
        "service-cluster-ip-range": cluster.network.services,
        "allow-privileged": true,
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "admission-control-config-file": "/etc/kubernetes/admission-config.yaml",
        "profiling": false,
        "tls-cert-file": pki_path("apiserver.crt"),
        "tls-private-key-file": pki_path("apiserver.key"),
        "client-ca-file": pki_path("ca.crt"),
        "tls-cipher-suites": CIPHER_SUITES.join(","),
        "etcd-servers": members.join(","),
        "etcd-cafile": pki_path("etcd/ca.crt"),
        "etcd-certfile": pki_path("apiserver-etcd-client.crt"),
        "etcd-keyfile": pki_path("apiserver-etcd-client.key"),
        "encryption-provider-config": pki_path("encryption.json"),
        "kubelet-certificate-authority": pki_path("ca.crt"),
        "kubelet-client-certificate": pki_path("apiserver-kubelet-client.crt"),
        "kubelet-client-key": pki_path("apiserver-kubelet-client.key"),
        "kubelet-preferred-address-types": "InternalIP",
        "service-account-issuer": format!("https://kubernetes.default.svc.{}", cluster.network.domain),
        "service-account-key-file": pki_path("sa.pub"),
        "service-account-signing-key-file": pki_path("sa.key"),
    });
    let aggregation_and_audit = json!({
        "proxy-client-cert-file": pki_path("front-proxy-client.crt"),
        "proxy-client-key-file": pki_path("front-proxy-client.key"),
        "requestheader-client-ca-file": pki_path("front-proxy-ca.crt"),
        "requestheader-allowed-names": "front-proxy-client",
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "enable-aggregator-routing": true,
        "audit-policy-file": "/etc/kubernetes/audit-policy.yaml",
        "audit-log-path": AUDIT_LOG,
        "audit-log-maxage": 30,
        "audit-log-maxbackup": 10,
        "audit-log-maxsize": 100,
        // It fails /readyz but goes on serving, until the balancer has taken it out.
        "shutdown-delay-duration": "3s",
        "shutdown-send-retry-after": true,
        "shutdown-watch-termination-grace-period": "2s",
    });
    let unit =
        Unit { name: "kube-apiserver", description: "Kubernetes API server", after: "etcd.service", settings: &[] };
    unit.render(
        target,
        &[flags, aggregation_and_audit, super::authentication::flags(cluster), super::audit::flags(cluster)],
        &cluster.kubernetes.api_server_flags,
    )
}

/// What the controller manager and the scheduler have in common.
fn controller_flags(component: &str, cluster: &Cluster) -> Value {
    let kubeconfig = format!("/etc/kubernetes/{component}.conf");
    json!({
        "kubeconfig": kubeconfig,
        "authentication-kubeconfig": kubeconfig,
        "authorization-kubeconfig": kubeconfig,
        "bind-address": if cluster.network.exposes_metrics() { "0.0.0.0" } else { "127.0.0.1" },
        "tls-cert-file": pki_path(&format!("{component}.crt")),
        "tls-private-key-file": pki_path(&format!("{component}.key")),
        "client-ca-file": pki_path("ca.crt"),
        "requestheader-client-ca-file": pki_path("front-proxy-ca.crt"),
        "profiling": false,
    })
}

pub fn controller_manager(target: &Target) -> Result<File> {
    let cluster = target.ctx.cluster();
    let own = json!({
        "root-ca-file": pki_path("ca.crt"),
        "cluster-signing-cert-file": SIGNING_CA,
        "cluster-signing-key-file": pki_path("ca.key"),
        "service-account-private-key-file": pki_path("sa.key"),
        "use-service-account-credentials": true,
        "cluster-cidr": cluster.network.pods,
        "service-cluster-ip-range": cluster.network.services,
        // With the built-in network the installer hands out the ranges.
        "allocate-node-cidrs": cluster.network.provider == NetworkProvider::None,
        "node-cidr-mask-size": cluster.network.node_prefix,
        // At the default of 20 a second, creating the controllers' accounts alone takes seconds.
        "kube-api-qps": 100,
        "kube-api-burst": 200,
        "node-monitor-period": "2s",
    });
    let description = "Kubernetes controller manager";
    let unit = Unit { name: "kube-controller-manager", description, after: "kube-apiserver.service", settings: &[] };
    unit.render(
        target,
        &[controller_flags("controller-manager", cluster), own],
        &cluster.kubernetes.controller_manager_flags,
    )
}

pub fn scheduler(target: &Target) -> Result<File> {
    let unit = Unit {
        name: "kube-scheduler",
        description: "Kubernetes scheduler",
        after: "kube-apiserver.service",
        settings: &[],
    };
    unit.render(
        target,
        &[controller_flags("scheduler", target.ctx.cluster())],
        &target.ctx.cluster().kubernetes.scheduler_flags,
    )
}
