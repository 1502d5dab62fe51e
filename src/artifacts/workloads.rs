//! Finds the images that the catalog's manifests run.

use std::path::PathBuf;

use serde_json::Value;

use super::Reference;
use crate::cluster::Cluster;
use crate::finding::{BadInput, Finding, Id};
use crate::kube;

/// A container in a manifest.
#[derive(Debug)]
pub struct Workload {
    pub image: Reference,
    /// The kubelet asks the registry even when the node has the image.
    pub always_pulls: bool,
    /// Its object and its service, for messages.
    pub owner: String,
}

/// `more` are the names and files of services that the installer itself adds.
pub fn workloads(cluster: &Cluster, more: &[(&str, PathBuf)]) -> Result<Vec<Workload>, BadInput> {
    let (mut found, mut mistakes) = (Vec::new(), Vec::new());
    let services = cluster.catalog.services.iter().map(|service| (service.name.as_str(), &service.manifests[..]));
    for (service, manifests) in services.chain(more.iter().map(|(name, file)| (*name, std::slice::from_ref(file)))) {
        let objects = kube::manifest::read_all(manifests).map_err(|errors| mistakes.extend(errors));
        for object in objects.iter().flatten() {
            let owner = format!("{} of the service {service}", kube::describe(object));
            for container in containers(object) {
                match container["image"].as_str().map(str::parse::<Reference>) {
                    Some(Ok(image)) => {
                        let policy = container["imagePullPolicy"].as_str();
                        let always_pulls = policy.map_or(image.is_latest(), |policy| policy == "Always");
                        found.push(Workload { image, always_pulls, owner: owner.clone() });
                    }
                    Some(Err(error)) => mistakes.push(
                        Finding::error(Id::CatalogManifest, format!("In {owner}, {error:#}")).fix("Correct the name."),
                    ),
                    None => {}
                }
            }
        }
    }
    if mistakes.is_empty() { Ok(found) } else { Err(BadInput(mistakes)) }
}

/// Looks at every depth, so that any kind of object with a pod template is covered.
fn containers(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(containers).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, value)| match (key.as_str(), value) {
                ("containers" | "initContainers", Value::Array(list)) => list.iter().collect(),
                _ => containers(value),
            })
            .collect(),
        _ => Vec::new(),
    }
}
