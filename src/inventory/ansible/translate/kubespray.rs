//! Kubespray's defaults, and its variables that need more than a new name.

use serde_json::{Value, json};

use super::openshift::certify_masters;
use super::values::{Found, Output, Reader};
use crate::inventory::ansible::data::Data;
use crate::inventory::ansible::model::Inventory;

/// Parents and their children, in an order in which each can build on those before.
const IMPLIED_GROUPS: &[(&str, &[&str])] = &[
    ("kube_control_plane", &["kube-master"]),
    ("kube_node", &["kube-node"]),
    ("k8s_cluster", &["k8s-cluster", "kube_control_plane", "kube_node"]),
];

/// Kubespray's playbooks make these groups, so their `group_vars` count although no inventory lists them.
pub fn add_implied_groups(inventory: &mut Inventory) {
    for (parent, children) in IMPLIED_GROUPS {
        let children: Vec<usize> = children.iter().filter_map(|child| inventory.groups.get_index_of(*child)).collect();
        if !children.is_empty() && inventory.members(parent).is_empty() {
            inventory.groups.entry((*parent).to_owned()).or_default().children.extend(children);
        }
    }
}

pub fn defaults(out: &mut Output) {
    *out.slot(["api"]) = json!({ "port": 6443 });
    *out.slot(["network"]) = json!({ "pods": "10.233.64.0/18", "services": "10.233.0.0/18", "node_prefix": 24 });
}

/// The host named `bastion`, as `ssh -J` takes it.
pub fn bastion(reader: &Reader, out: &mut Output) -> Option<Found> {
    let inventory = reader.inventory;
    let host = inventory.hosts.get_index_of("bastion").or_else(|| inventory.members("bastion").first().copied())?;
    let mut text = |names| reader.for_hosts(&[host], names, "ssh.args", out).and_then(|found| found.value.as_text());
    let user = text("ansible_ssh_user ansible_user").map(|user| user + "@").unwrap_or_default();
    let name = text("ansible_ssh_host ansible_host").unwrap_or_else(|| inventory.host_name(host).to_owned());
    let port = text("ansible_ssh_port ansible_port").map(|port| format!(":{port}")).unwrap_or_default();
    Some(Found {
        name: "bastion",
        value: Data::text(user + &name + &port),
        at: inventory.hosts[host].at.clone().into(),
    })
}

pub fn settings(reader: &Reader, out: &mut Output) {
    certify_masters(reader, "access_ip", out);
    if let Some(name) = reader.for_cluster("apiserver_loadbalancer_domain_name", "api.extra_names", out) {
        out.push("api.extra_names", name.value.as_text().unwrap_or_default(), &name);
    }
    match reader.for_cluster("loadbalancer_apiserver", "api.name", out) {
        Some(balancer) => own_balancer(&balancer, out),
        None => out.draft.may_add_balancer = true,
    }
    if let Some(found) = reader.for_cluster("containerd_registries_mirrors", "registries", out) {
        match mirrors(&found.value) {
            Some(registries) => out.set("registries", registries, &found),
            None => out.unusable(&found, "a list of `prefix` and `mirrors`"),
        }
    }
}

/// Nodes dial its address: kubespray writes the name into `/etc/hosts`, so DNS may not know it.
fn own_balancer(balancer: &Found, out: &mut Output) {
    let Some(address) = balancer.value.get("address").and_then(|address| address.as_text()) else {
        out.draft.problems.mark_replaced("api.name");
        return out.unusable(balancer, "a dictionary with `address` and `port`");
    };
    out.set("api.name", address, balancer);
    if let Some(port) = balancer.value.get("port") {
        *out.slot(["api", "master_port"]) = out.slot(["api", "port"]).clone();
        out.set_typed("api.port", &Found { value: port, ..balancer.clone() });
    }
}

fn mirrors(registries: &Data) -> Option<Value> {
    let registry = |registry: &Data| {
        let hosts = registry
            .get("mirrors")?
            .as_list()?
            .iter()
            .map(|mirror| mirror.get("host")?.as_text())
            .collect::<Option<Vec<_>>>()?;
        Some((registry.get("prefix")?.as_text()?, json!({ "mirrors": hosts })))
    };
    registries.as_list()?.iter().map(registry).collect()
}
