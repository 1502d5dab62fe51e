//! What an edit of each inventory key means for a cluster that runs.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::cluster::Cluster;
use crate::cluster::record::Record;
use crate::digest::sha256_hex;
use Class::{Compared, Fixed, Ordinary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The steps converge on any value, and nothing else depends on the old one.
    Ordinary,
    /// Its edits are compared with what is installed, and then carried out or refused.
    Compared,
    /// It cannot change, for this reason.
    Fixed(&'static str),
}

const OTHER_DATA: Class = Fixed("the cluster would no longer find its data");

/// A key covers those below it, and the longest that fits counts.
const CLASSES: &[(&str, Class)] = &[
    ("version", Ordinary),
    ("name", Compared),
    ("kubernetes.version", Compared),
    ("kubernetes.api_server_flags", Ordinary),
    ("kubernetes.api_server_flags.etcd-prefix", OTHER_DATA),
    ("kubernetes.api_server_flags.etcd-servers", OTHER_DATA),
    ("kubernetes.controller_manager_flags", Ordinary),
    ("kubernetes.scheduler_flags", Ordinary),
    ("kubernetes.etcd_flags", Ordinary),
    ("kubernetes.etcd_flags.data-dir", OTHER_DATA),
    ("kubernetes.etcd_flags.wal-dir", OTHER_DATA),
    ("kubernetes.etcd_flags.force-new-cluster", Fixed("each member would become a cluster of its own")),
    ("kubernetes.audit_rules", Ordinary),
    ("kubernetes.audit_webhook", Ordinary),
    ("kubernetes.admission", Ordinary),
    ("kubernetes.kubelet", Ordinary),
    ("kubernetes.kube_proxy", Ordinary),
    ("api.name", Compared),
    ("api.port", Compared),
    ("api.master_port", Compared),
    ("api.public_name", Ordinary),
    ("api.extra_names", Ordinary),
    ("api.virtual_address", Ordinary),
    ("api.certificate", Ordinary),
    ("api.local_balancers", Ordinary),
    ("network.pods", Fixed("every pod has an address in it")),
    ("network.services", Fixed("every Service has an address in it")),
    ("network.node_prefix", Fixed("each node's pod range is fixed")),
    ("network.domain", Fixed("running pods and issued tokens use it")),
    ("network.provider", Fixed("running pods are attached to the present network")),
    ("network.mtu", Ordinary),
    ("network.etcd_clients", Ordinary),
    ("network.metrics_clients", Ordinary),
    ("network.load_balancer_addresses", Ordinary),
    ("network.isolate_namespaces", Ordinary),
    ("network.firewall", Ordinary),
    ("network.open_ports", Ordinary),
    ("hosts.name", Compared),
    ("hosts.address", Compared),
    ("hosts.roles", Compared),
    ("hosts.labels", Ordinary),
    ("hosts.taints", Ordinary),
    ("hosts.schedulable", Ordinary),
    ("hosts.kubelet", Ordinary),
    ("hosts.ssh", Ordinary),
    ("ca.certificate", Compared),
    ("ca.key", Compared),
    ("apps.domain", Ordinary),
    ("nfs.daemon", Ordinary),
    ("nfs.volumes", Ordinary),
    ("ssh", Ordinary),
    ("hosted", Ordinary),
    ("access", Ordinary),
    ("teams", Ordinary),
    ("catalog", Ordinary),
    ("artifacts", Ordinary),
    ("registries", Ordinary),
    ("proxy", Ordinary),
    ("snapshots", Ordinary),
    ("backups", Ordinary),
    ("checks", Ordinary),
    ("site", Ordinary),
];

/// The fixed settings that a record has fields for.
const IN_FIELDS: [&str; 4] = ["network.pods", "network.services", "network.node_prefix", "network.domain"];

/// `None` for a key that nobody has classified. Such a key cannot change either.
pub fn class_of(key: &str) -> Option<Class> {
    let covers = |row: &str| key.strip_prefix(row).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    CLASSES.iter().filter(|(row, _)| covers(row)).max_by_key(|(row, _)| row.len()).map(|(_, class)| *class)
}

/// The value of every fixed setting, empty where it is not set, and a digest of each unclassified one that is set.
pub fn desired(cluster: &Cluster) -> BTreeMap<String, String> {
    of_inventory(&serde_json::to_value(cluster).unwrap_or_default())
}

pub(super) fn of_inventory(inventory: &Value) -> BTreeMap<String, String> {
    let fixed = CLASSES.iter().filter(|(_, class)| matches!(class, Fixed(_)));
    let mut settings: BTreeMap<String, String> = fixed.map(|(key, _)| ((*key).to_owned(), String::new())).collect();
    let mut open = vec![(String::new(), inventory)];
    while let Some((key, value)) = open.pop() {
        match (value, class_of(&key)) {
            (Value::Object(table), _) => open.extend(
                table.iter().map(|(name, value)| (format!("{key}.{name}").trim_start_matches('.').to_owned(), value)),
            ),
            (Value::Array(items), _) => open.extend(items.iter().map(|item| (key.clone(), item))),
            (Value::Null, _) | (_, Some(Ordinary | Compared)) => {}
            (_, Some(Fixed(_))) => {
                settings.insert(key, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            }
            (_, None) => {
                let digest = settings.entry(key).or_default();
                *digest = sha256_hex(format!("{digest}{value}"))[..12].to_owned();
            }
        }
    }
    settings
}

/// What goes into a record's `fixed`.
pub fn to_record(cluster: &Cluster) -> BTreeMap<String, String> {
    desired(cluster).into_iter().filter(|(key, _)| !IN_FIELDS.contains(&key.as_str())).collect()
}

/// As [`desired`], less what the record does not know.
pub fn recorded(record: &Record) -> BTreeMap<String, String> {
    let Record { pods, services, node_prefix, domain, fixed, .. } = record;
    let values = [pods.to_string(), services.to_string(), node_prefix.to_string(), domain.clone()];
    IN_FIELDS.map(str::to_owned).into_iter().zip(values).chain(fixed.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unclassified(key: &str, schema: &Value) -> Vec<String> {
        let fields = schema["properties"].as_object().or(schema["items"]["properties"].as_object());
        let below = |(name, field)| unclassified(format!("{key}.{name}").trim_start_matches('.'), field);
        match fields {
            _ if class_of(key).is_some() => Vec::new(),
            Some(fields) => fields.iter().flat_map(below).collect(),
            None => vec![key.to_owned()],
        }
    }

    #[test]
    fn every_inventory_key_is_classified() {
        let mut schema: Value = serde_json::from_str(&crate::inventory::schema::json()).unwrap();
        assert_eq!(unclassified("", &schema), [""; 0], "add these keys to CLASSES");
        schema["properties"]["hosts"]["items"]["properties"]["rack"] = serde_json::json!({"type": "string"});
        assert_eq!(unclassified("", &schema), ["hosts.rack"]);
    }
}
