//! Pods that no node would take, and claims that nothing would fill.

use std::collections::BTreeMap;

use super::phrasing::listed;
use crate::cluster::{Cluster, Host, Taint};
use crate::finding::{Finding, Id, Severity};
use crate::probe::Evidence;
use crate::probe::workloads::{Claim, Pods, Requirement, Toleration};

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let severity = if evidence.serving_masters(cluster).is_empty() { Severity::Error } else { Severity::Warning };
    let about = |id: Id, service: usize, object: &str, complaint: String| {
        let name = cluster.catalog.services.get(service).map_or("", |service| &service.name);
        let finding = Finding::new(severity, id, format!("{object} of the service {name} {complaint}"));
        finding.at(cluster.origins.of(&format!("catalog.services.{service}")))
    };
    let (mut findings, nodes) = (Vec::new(), cluster.nodes());
    let has_workers = nodes.iter().any(|node| node.is_worker());
    for pods in &evidence.workloads.pods {
        let mut refusals: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        let refused = nodes.iter().all(|node| {
            let why = refusal(evidence, pods, node, has_workers);
            why.map(|why| refusals.entry(why).or_default().push(&node.name)).is_some()
        });
        if refused {
            let lines = refusals.into_iter().map(|(why, nodes)| format!("{}: {why}", listed(nodes)));
            let finding = about(Id::PlacementNoNode, pods.service, &pods.object, "fits no node".to_owned());
            findings.push(finding.evidence(lines));
        }
    }
    let workloads = &evidence.workloads;
    let mut free = workloads.volumes.clone();
    let default_class = workloads.provisioners.values().any(|is_default| *is_default);
    let (named, unnamed): (Vec<&Claim>, Vec<&Claim>) =
        workloads.claims.iter().partition(|claim| claim.volume.is_some());
    for claim in named.into_iter().chain(unnamed) {
        let class = claim.class.as_deref().unwrap_or_default();
        let volume =
            claim.volume.clone().or_else(|| free.iter().find(|(_, its)| *its == class).map(|(name, _)| name.clone()));
        let provisioned = claim.volume.is_none()
            && claim.class.as_ref().map_or(default_class, |class| workloads.provisioners.contains_key(class));
        if provisioned || volume.is_some_and(|volume| free.remove(&volume).is_some()) {
            continue;
        }
        let complaint = match (&claim.volume, class) {
            (Some(volume), _) => format!("claims the volume {volume}, which the catalog does not have"),
            (None, "") => "claims storage, and the catalog has neither a free volume nor a default class".to_owned(),
            (None, class) => format!("claims storage of class {class}, which nothing in the catalog provides"),
        };
        findings.push(about(Id::StorageNoVolume, claim.service, &claim.object, complaint));
    }
    findings
}

/// Why the scheduler would pass this node over.
fn refusal(evidence: &Evidence, pods: &Pods, node: &Host, has_workers: bool) -> Option<String> {
    let mut labels = node.node_labels();
    let arch = evidence.facts(&node.name).and_then(|facts| facts.arch).unwrap_or_default();
    for (key, value) in [("hostname", node.name.as_str()), ("os", "linux"), ("arch", arch.as_str())] {
        labels.extend(["", "beta."].map(|stage| (format!("{stage}kubernetes.io/{key}"), value.to_owned())));
    }
    if let Some((key, value)) = pods.node_selector.iter().find(|(key, value)| labels.get(*key) != Some(value)) {
        return Some(format!("no label {key}={value}"));
    }
    if !pods.affinity.is_empty() && !pods.affinity.iter().any(|term| term.iter().all(|need| holds(need, &labels))) {
        return Some("its labels do not meet the node affinity".to_owned());
    }
    let mut taints = node.node_taints(has_workers).into_iter().filter(|taint| taint.effect != "PreferNoSchedule");
    let untolerated = taints.find(|taint| !pods.tolerations.iter().any(|one| tolerates(one, *taint)));
    untolerated.map(|taint| format!("the taint {taint} is not tolerated"))
}

fn holds(need: &Requirement, labels: &BTreeMap<String, String>) -> bool {
    let value = labels.get(&need.key);
    match need.operator.as_str() {
        "In" => value.is_some_and(|value| need.values.contains(value)),
        "NotIn" => value.is_none_or(|value| !need.values.contains(value)),
        "DoesNotExist" => value.is_none(),
        _ => value.is_some(),
    }
}

fn tolerates(toleration: &Toleration, Taint { key, value, effect }: Taint) -> bool {
    let fits = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
    fits(&toleration.effect, effect)
        && fits(&toleration.key, key)
        && (toleration.operator == "Exists" || toleration.value == value)
}
