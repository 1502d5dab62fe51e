//! The values that templates and scripts are given. `docs/playbooks.md` lists them.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::num::NonZeroU8;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{Target, proxy};
use crate::cluster::{AddOn, Arch, Cluster, Role, metrics_ports};
use crate::kube::items;
use crate::probe::paths::open_ports;
use crate::probe::{Facts, OsFamily};

/// The reference of one of the installer's images.
pub(super) async fn image(target: &Target, name: &str) -> Result<String> {
    target.ctx.artifacts.reference(name, arch(target)).await
}

/// The host's architecture, or a master's for a step of the whole cluster.
pub(super) fn arch(target: &Target) -> Arch {
    let ctx = &target.ctx;
    let master_arch = || ctx.topology.masters.iter().find_map(|(name, _)| ctx.facts(name)?.arch);
    target.arch().ok().or_else(master_arch).unwrap_or_default()
}

/// Only Red Hat's family has the policy for containers.
pub(super) fn uses_selinux(facts: &Facts) -> bool {
    facts.selinux_enabled && facts.os_family == OsFamily::RedHat
}

pub(super) fn for_template(target: &Target) -> Result<Value> {
    let (ctx, cluster) = (&target.ctx, target.ctx.cluster());
    let listed = |hosts: &[(String, Ipv4Addr)]| -> Value {
        hosts.iter().map(|(name, address)| json!({"name": name, "address": address})).collect()
    };
    let mut values = json!({
        "name": cluster.name,
        "kubernetes_version": cluster.kubernetes.version,
        "cluster_ca": ctx.pki.kubernetes.cert,
        "api": {"endpoint": ctx.topology.endpoint, "port": cluster.api.port, "master_port": cluster.master_port()},
        "apps": cluster.apps,
        "has_proxy": cluster.proxy.http.is_some() || cluster.proxy.https.is_some(),
        "audit_rules": cluster.kubernetes.audit_rules,
        "admission_plugins": admission_plugins(cluster),
        "has_own_pod_security": cluster.kubernetes.admission.contains_key("PodSecurity"),
        "haproxy_metrics_port": cluster.network.exposes_metrics().then_some(metrics_ports::HAPROXY),
        "network": {
            "pods": cluster.network.pods,
            "services": cluster.network.services,
            "domain": cluster.network.domain,
            "dns_address": cluster.network.dns_address(),
            "dns_replicas": ctx.topology.node_count.min(2),
        },
        "masters": listed(&ctx.topology.masters),
        "etcd": listed(&ctx.topology.etcd),
    });
    if target.host.is_some() {
        let host = target.host()?;
        let place = |hosts: &[(String, Ipv4Addr)]| hosts.iter().position(|(name, _)| *name == host.name).unwrap_or(0);
        let (snapshots, backups) = (&cluster.snapshots, &cluster.backups);
        let of_snapshots = calendar(snapshots.every_hours, place(&ctx.topology.etcd) * 8);
        values["snapshots"] = json!({"keep": snapshots.keep, "calendar": of_snapshots});
        values["backups"] =
            json!({"calendar": calendar(backups.every_hours, 30 + place(&ctx.topology.masters) * 5 % 30)});
        values["host"] = json!({
            "name": host.name,
            "address": target.address()?,
            "roles": host.roles,
            "can_raise_limits": target.facts()?.can_raise_limits,
            "selinux": uses_selinux(target.facts()?),
        });
    }
    Ok(values)
}

/// For a timer's `OnCalendar`.
fn calendar(every_hours: NonZeroU8, minute: usize) -> String {
    let hours = if every_hours.get() < 24 { format!("0/{every_hours}") } else { "0".to_owned() };
    format!("{hours}:{:02}", minute % 60)
}

/// By the names of their bash variables.
pub(super) fn for_script(target: &Target) -> Result<Map<String, Value>> {
    let (ctx, cluster, host, facts) = (&target.ctx, target.ctx.cluster(), target.host()?, target.facts()?);
    let values = json!({
        "HOST": host.name,
        "ADDRESS": target.address()?,
        "ROLES": host.roles,
        "OS_FAMILY": facts.os_family,
        "FIREWALL": facts.firewall,
        "STATE_DIR": crate::cluster::paths::STATE_DIR,
        "SELINUX": uses_selinux(facts),
        "KEEP_SWAP": cluster.kubelet_for(host).get("failSwapOn") == Some(&Value::Bool(false)),
        "PROXY": proxy::assignments(cluster, &ctx.layout),
        "REGISTRIES": cluster.registries.keys().cloned().chain(cluster.name_of(AddOn::REGISTRY)).collect::<Vec<_>>(),
        "EXPORTS": cluster.exports().map(|volume| volume.path()).collect::<Vec<_>>(),
        "VRRP_PEERS": vrrp_peers(target)?,
        "PACKAGES": facts.packages(cluster, host),
        "PORTS": open_ports(cluster, host),
        "PODS": cluster.network.pods,
        "SERVICES": cluster.network.services,
    });
    Ok(serde_json::from_value(values)?)
}

/// The other balancers, where this host shares a virtual address with them.
pub(super) fn vrrp_peers(target: &Target) -> Result<Vec<Ipv4Addr>> {
    let (ctx, host) = (&target.ctx, target.host()?);
    let shares = host.has(Role::LoadBalancer) && ctx.cluster().api.virtual_address.is_some();
    let others = ctx.cluster().balancers().into_iter().filter(|other| shares && other.name != host.name);
    others.map(|other| Ok(ctx.layout.member(&other.name)?.address)).collect()
}

/// A string as it is, and anything else as JSON.
pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The cluster's own pods are exempt from whatever level the inventory makes the default.
fn admission_plugins(cluster: &Cluster) -> Value {
    let mut plugins = json!(cluster.kubernetes.admission);
    if let Some(own) = plugins.get_mut("PodSecurity") {
        let listed = items(own, "/exemptions/namespaces").iter().map(text);
        let ours = AddOn::all().map(AddOn::namespace).chain(["kube-system".to_owned()]);
        let mut exemptions = own["exemptions"].as_object().cloned().unwrap_or_default();
        exemptions.insert("namespaces".to_owned(), json!(listed.chain(ours).collect::<BTreeSet<_>>()));
        own["exemptions"] = exemptions.into();
    }
    plugins
}
