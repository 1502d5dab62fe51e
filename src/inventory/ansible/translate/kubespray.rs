//! Kubespray's defaults, and its variables that need more than a new name.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::losses::{Cause, Concern};
use super::openshift::certify_masters;
use super::topics::{BGP, INGRESS, REGISTRIES, VIRTUAL_ADDRESS};
use super::values::{Found, Output, Reader};
use crate::cluster::Role;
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
    let at = inventory.hosts[host].at.clone().into();
    Some(Found { name: "bastion", value: Data::text(user + &name + &port), at })
}

pub fn settings(reader: &Reader, out: &mut Output) {
    certify_masters(reader, "access_ip", out);
    if let Some(name) = reader.for_cluster("apiserver_loadbalancer_domain_name", "api.extra_names", out) {
        out.push("api.extra_names", name.text(), &name);
    }
    let balancer = reader.for_cluster("loadbalancer_apiserver", "api.name", out);
    match (kube_vip(balancer.as_ref(), reader, out), balancer) {
        (false, Some(balancer)) => own_balancer(&balancer, out),
        _ => out.draft.may_add_balancer = true,
    }
    if let Some(found) = reader.for_cluster("containerd_registries_mirrors", "registries", out) {
        match mirrors(&found.value) {
            Some(registries) => out.set("registries", registries, &found),
            None => out.unusable(&found, "a list of `prefix` and `mirrors`"),
        }
        let registries = found.value.as_list().unwrap_or_default();
        for mirror in registries.iter().flat_map(|registry| registry.list_at("mirrors")) {
            let is_set = |key: &&str| mirror.get(key).is_some_and(|it| !it.is_empty() && it.as_bool() != Some(false));
            let options = ["skip_verify", "ca", "client", "header", "override_path"].into_iter().filter(is_set);
            options.for_each(|option| out.lose_part(&found, option, REGISTRIES, Concern::Feature));
        }
    }
}

/// keepalived and HAProxy on the masters take the place of kube-vip. Returns whether `balancer`, if there is one,
/// stood for kube-vip and is dealt with.
fn kube_vip(balancer: Option<&Found>, reader: &Reader, out: &mut Output) -> bool {
    let mut switch = |name| reader.optional(name, VIRTUAL_ADDRESS, Concern::Feature, out);
    let [enabled, control_plane, services, bgp] =
        ["kube_vip_enabled", "kube_vip_controlplane_enabled", "kube_vip_services_enabled", "kube_vip_bgp_enabled"]
            .map(|name| switch(name).and_then(|found| Some((found.value.as_bool()?, found))));
    let is_on = |switch: &Option<(bool, Found)>| switch.as_ref().map(|(on, _)| *on);
    let runs = is_on(&enabled) == Some(true);
    let for_api = is_on(&control_plane).unwrap_or(is_on(&services) != Some(true));
    if runs && let Some((true, found)) = &services {
        out.leave_out(found.name, INGRESS, Some(Concern::Feature));
    }
    let Some(found) = reader.optional("kube_vip_address", VIRTUAL_ADDRESS, Concern::Feature, out) else { return false };
    let address = found.text();
    let is_endpoint = balancer.is_none_or(|it| it.value.text_at("address").as_ref() == Some(&address));
    let masters: Vec<usize> = (0..reader.members.len()).filter(|index| reader.members[*index].is_master()).collect();
    if !(runs && for_api) {
        // An address without the switch is more likely an oversight than a switch that is written as off.
        out.leave_out(found.name, VIRTUAL_ADDRESS, enabled.is_none().then_some(Concern::Feature));
        return false;
    }
    if !is_endpoint || masters.len() < 2 || address.parse::<Ipv4Addr>().is_err() {
        out.leave_out(found.name, VIRTUAL_ADDRESS, Some(Concern::Feature));
        // With one master nothing would answer at the address, so that master is the endpoint.
        let is_unserved = is_endpoint && masters.len() < 2;
        if is_unserved && let Some(balancer) = balancer {
            out.leave_out(balancer.name, VIRTUAL_ADDRESS, Some(Concern::Feature));
        }
        return is_unserved;
    }
    out.set("api.virtual_address", address, &found);
    out.draft.problems.name_variable("api.name", found.name, &found.at);
    for index in masters {
        let mut roles = reader.members[index].roles.clone();
        roles.insert(Role::LoadBalancer);
        *out.slot(["hosts", &index.to_string(), "roles"]) = json!(roles);
    }
    // The API servers give up their port where the balancer beside them needs it.
    let port = |balancer: &&Found| balancer.value.get("port").and_then(|port| port.as_int());
    if let Some(balancer) = balancer.filter(|it| port(it) != out.get("api.port").as_i64()) {
        balancer_port(balancer, out);
    }
    if let Some((true, found)) = bgp {
        out.lose(Cause::written(found.name, &found.at, BGP, Concern::Feature));
    }
    true
}

/// Nodes connect to its address: kubespray writes the name into `/etc/hosts`, so DNS may not know it.
fn own_balancer(balancer: &Found, out: &mut Output) {
    let Some(address) = balancer.value.text_at("address") else {
        out.draft.problems.mark_replaced("api.name");
        return out.unusable(balancer, "a dictionary with `address` and `port`");
    };
    out.set("api.name", address, balancer);
    balancer_port(balancer, out);
}

fn balancer_port(balancer: &Found, out: &mut Output) {
    if let Some(port) = balancer.value.get("port") {
        *out.slot(["api", "master_port"]) = out.slot(["api", "port"]).clone();
        out.set_typed("api.port", &Found { value: port, ..balancer.clone() });
    }
}

fn mirrors(registries: &Data) -> Option<Value> {
    let registry = |registry: &Data| {
        let mirrors = registry.get("mirrors")?.as_list()?;
        let hosts: Vec<String> = mirrors.iter().map(|mirror| mirror.text_at("host")).collect::<Option<_>>()?;
        Some((registry.text_at("prefix")?, json!({ "mirrors": hosts })))
    };
    registries.as_list()?.iter().map(registry).collect()
}
