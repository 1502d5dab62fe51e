//! The catalog's services and the order among them.

use std::collections::HashMap;

use super::names;
use crate::cluster::{Cluster, NetworkProvider, Service};
use crate::finding::{Finding, Id};
use crate::inventory::draft::{Problems, excerpt};
use crate::text::{list, suggest};

pub fn check(cluster: &Cluster, problems: &mut Problems) {
    let services = &cluster.catalog.services;
    let mut by_name = HashMap::new();
    for (index, service) in services.iter().enumerate() {
        one_service(service, &format!("catalog.services.{index}"), problems);
        if *by_name.entry(service.name.as_str()).or_insert(index) != index {
            let message = format!("two services have the name {}", excerpt(&service.name));
            let finding = Finding::error(Id::InventoryDuplicate, message).fix("Give each service its own name.");
            problems.add(&format!("catalog.services.{index}.name"), finding);
        }
    }
    needs(services, &by_name, problems);
    let brings_network = services.iter().position(|service| service.pod_network);
    match (cluster.network.provider, brings_network) {
        _ if problems.is_replaced("network.provider") => {}
        (NetworkProvider::None, None) => problems.bad_value(
            "network.provider",
            "is \"none\", but no service brings a pod network",
            "Add a service with `pod_network = true`, or use \"vxlan\".",
        ),
        (NetworkProvider::Vxlan, Some(index)) => problems.bad_value(
            &format!("catalog.services.{index}.pod_network"),
            "would add a second pod network to the built-in one",
            "Set `network.provider = \"none\"`.",
        ),
        _ => {}
    }
}

fn one_service(service: &Service, path: &str, problems: &mut Problems) {
    for (key, name) in [("name", Some(&service.name)), ("namespace", service.namespace.as_ref())] {
        name.iter().for_each(|name| names::must_be_label(name, &format!("{path}.{key}"), problems));
    }
    if service.manifests.is_empty() && service.helm.is_none() && service.operator.is_none() {
        let fix =
            "Name the files or directories to apply, `manifests = [\"service.yaml\"]`, or give `helm` or `operator`.";
        problems.bad_value(&format!("{path}.manifests"), "is empty, so the service installs nothing", fix);
    }
    names::must_allow_time(service.timeout, path, problems);
}

/// Takes away services that wait for nothing until none is left. What remains waits in, or for, a cycle.
fn needs(services: &[Service], by_name: &HashMap<&str, usize>, problems: &mut Problems) {
    let mut waiting_for = vec![0; services.len()];
    let mut needed_by = vec![Vec::new(); services.len()];
    for (index, service) in services.iter().enumerate() {
        for (item, need) in service.needs.iter().enumerate() {
            if let Some(&needed) = by_name.get(need.as_str()) {
                waiting_for[index] += 1;
                needed_by[needed].push(index);
            } else {
                let fix = suggest(&excerpt(need), services.iter().take(100).map(|service| service.name.as_str()));
                let complaint = format!("names `{}`, which is not a service", excerpt(need));
                problems.bad_value(&format!("catalog.services.{index}.needs.{item}"), complaint, fix);
            }
        }
    }
    let mut ready: Vec<usize> = (0..services.len()).filter(|index| waiting_for[*index] == 0).collect();
    while let Some(done) = ready.pop() {
        for &next in &needed_by[done] {
            waiting_for[next] -= 1;
            ready.extend((waiting_for[next] == 0).then_some(next));
        }
    }
    let stuck: Vec<usize> = (0..services.len()).filter(|index| waiting_for[*index] > 0).collect();
    if let Some(first) = stuck.first() {
        let names = list(stuck.iter().map(|index| &services[*index].name), 10);
        let complaint = format!("forms a cycle, so these can never start: {names}");
        problems.bad_value(&format!("catalog.services.{first}.needs"), complaint, "Remove one of the needs.");
    }
}
