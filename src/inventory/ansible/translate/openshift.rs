//! The variables of openshift-ansible that need more than a new name.

use std::collections::BTreeMap;

use serde_json::json;

use super::members::Member;
use super::placement::ROLE_LABEL;
use super::values::{Found, Output, Reader};
use crate::finding::{Finding, Id};
use crate::inventory::ansible::data::Data;
use crate::inventory::draft::excerpt;
use crate::text::suggest;

/// The node groups that need no definition, with the roles that they label a node with.
const NODE_GROUPS: &[(&str, &[&str])] = &[
    ("node-config-master", &["master"]),
    ("node-config-infra", &["infra"]),
    ("node-config-compute", &["compute"]),
    ("node-config-master-infra", &["master", "infra"]),
    ("node-config-all-in-one", &["master", "infra", "compute"]),
];

/// The other old checks are about Docker, RPMs and add-ons, and have no counterpart.
const CHECKS: &[(&str, Id)] = &[
    ("memory_availability", Id::HostMemory),
    ("disk_availability", Id::HostDisk),
    ("etcd_volume", Id::HostDisk),
    ("docker_image_availability", Id::ArtifactUnavailable),
    ("package_availability", Id::ArtifactUnavailable),
];

pub fn labels(reader: &Reader, member: &Member, path: &str, out: &mut Output) {
    if !member.runs_kubelet() {
        return;
    }
    let path = format!("{path}.labels");
    let mut labels = BTreeMap::new();
    if let Some(group) = reader.for_hosts(&member.hosts, "openshift_node_group_name", &path, out) {
        let defined = reader.for_hosts(&member.hosts, "openshift_node_groups", &path, out);
        labels = group_labels(&group, defined.as_ref(), out);
        out.set(&path, json!(labels), &group);
    }
    if let Some(found) = reader.for_hosts(&member.hosts, "openshift_node_labels", &path, out) {
        match found.value.as_map() {
            Some(map) => {
                labels.extend(map.iter().map(|(key, entry)| (key.clone(), entry.value.as_text().unwrap_or_default())))
            }
            None => out.unusable(&found, "a dictionary"),
        }
        out.set(&path, json!(labels), &found);
    }
}

/// The definition in `openshift_node_groups` of the group with this name.
pub fn node_group(name: &Found, defined: &Found) -> Option<Data> {
    defined.value.as_list()?.into_iter().find(|group| group.text_at("name") == name.value.as_text())
}

fn group_labels(group: &Found, defined: Option<&Found>, out: &mut Output) -> BTreeMap<String, String> {
    let name = group.text();
    if let Some(own) = defined.and_then(|defined| node_group(group, defined)) {
        // One item may hold several labels, as it went to the kubelet's `--node-labels` as it was.
        let items: Vec<String> = own.list_at("labels").iter().filter_map(Data::as_text).collect();
        let labels = items.iter().flat_map(|item| item.split(',')).filter(|label| !label.is_empty());
        let pairs = labels.map(|label| label.split_once('=').unwrap_or((label, "")));
        return pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect();
    }
    if let Some((_, roles)) = NODE_GROUPS.iter().find(|(known, _)| *known == name.trim_end_matches("-crio")) {
        return roles.iter().map(|role| (format!("{ROLE_LABEL}{role}"), "true".to_owned())).collect();
    }
    let defined = defined.and_then(|found| found.value.as_list()).unwrap_or_default();
    let own: Vec<String> = defined.iter().filter_map(|group| group.text_at("name")).collect();
    let fix = suggest(&excerpt(&name), NODE_GROUPS.iter().map(|(name, _)| *name).chain(own.iter().map(String::as_str)));
    let message = format!("the node group `{}` is not defined in `openshift_node_groups`", excerpt(&name));
    out.report(Finding::error(Id::InventoryValue, message).fix(fix), &group.at);
    BTreeMap::new()
}

pub fn settings(reader: &Reader, out: &mut Output) {
    if let Some(found) = reader.for_cluster("osm_host_subnet_length", "network.node_prefix", out) {
        match found.value.as_int().filter(|bits| (2..=24).contains(bits)) {
            Some(bits) => out.set("network.node_prefix", 32 - bits, &found),
            None => out.unusable(&found, "a number of host bits from 2 to 24"),
        }
    }
    for name in ["openshift_public_hostname", "openshift_public_ip"] {
        certify_masters(reader, name, out);
    }
    checks(reader, out);
    registry_login(reader, out);
}

pub fn certify_masters(reader: &Reader, name: &'static str, out: &mut Output) {
    for master in reader.members.iter().filter(|member| member.is_master()) {
        if let Some(found) = reader.for_hosts(&master.hosts, name, "api.extra_names", out) {
            out.push("api.extra_names", found.text(), &found);
        }
    }
}

fn checks(reader: &Reader, out: &mut Output) {
    if let Some(found) = reader.for_cluster("openshift_disable_check", "checks.skip", out) {
        for old in found.value.as_list().unwrap_or_default().iter().filter_map(Data::as_text) {
            let ours = CHECKS.iter().filter(|(name, _)| *name == old || old == "*");
            ours.for_each(|(_, id)| out.push("checks.skip", id.as_str(), &found));
        }
    }
    for (name, skips_when) in [("openshift_hostname_check", false), ("openshift_override_hostname_check", true)] {
        if let Some(found) = reader.for_cluster(name, "checks.skip", out)
            && found.value.as_bool() == Some(skips_when)
        {
            out.push("checks.skip", Id::DnsHostname.as_str(), &found);
        }
    }
}

fn registry_login(reader: &Reader, out: &mut Output) {
    let Some(user) = reader.for_cluster("oreg_auth_user", "registries", out) else { return };
    let Some(password) = reader.for_cluster("oreg_auth_password", "registries", out) else { return };
    let url = reader.for_cluster("oreg_url", "registries", out);
    let text = url.as_ref().map_or("registry.redhat.io".to_owned(), Found::text);
    let first = text.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or_default().to_lowercase();
    let registry = if first.contains(['.', ':']) { &first } else { "docker.io" };
    let login = json!({ "username": user.value.as_text(), "password": password.value.as_text() });
    *out.slot(["registries"]) = json!({ registry: login });
    let from = url.unwrap_or(user);
    out.draft.problems.name_variable("registries", from.name, &from.at);
}
