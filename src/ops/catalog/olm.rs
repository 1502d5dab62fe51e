//! OLM from its release manifests, and the inventory's catalog sources.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::OLM;
use crate::artifacts::OLM_MANIFESTS;
use crate::cluster::overlay;
use crate::cluster::{CatalogSource, OLM_NAMESPACE};
use crate::event::Change;
use crate::finding::BadInput;
use crate::kube::receipt::Receipt;
use crate::kube::{items, manifest, text_at};
use crate::ops::object_set::ObjectSet;
use crate::ops::{Op, Target, values, workloads};

const READY_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Olm {
    set: ObjectSet,
    /// OLM's own objects, and the APIServices that it makes for them.
    awaited: Vec<Value>,
}

impl Olm {
    pub fn new(target: Arc<Target>) -> Self {
        Self { set: ObjectSet::new(target, OLM_NAMESPACE, Some(Receipt::new(OLM, []))), awaited: Vec::new() }
    }
}

async fn release(target: &Target) -> Result<Vec<Value>> {
    let mut files = target.ctx.cluster().catalog.olm.manifests.clone();
    if files.is_empty() {
        for name in OLM_MANIFESTS {
            files.push(target.ctx.artifacts.binary(name, values::arch(target)).await?.path);
        }
    }
    let mut objects = tokio::task::spawn_blocking(move || manifest::read_all(&files)).await?.map_err(BadInput)?;
    // The release subscribes the cluster to a public catalog. Sources are the inventory's to choose.
    objects.retain(|object| object["kind"] != "CatalogSource");
    objects.iter_mut().filter(|object| object["kind"] == "ClusterServiceVersion").for_each(pull_once);
    Ok(objects)
}

/// The package server would ask the registry at each start, which a closed site cannot answer.
fn pull_once(value: &mut Value) {
    if let Some(policy) = value.get_mut("imagePullPolicy") {
        *policy = "IfNotPresent".into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(pull_once),
        Value::Object(fields) => fields.values_mut().for_each(pull_once),
        _ => {}
    }
}

/// The names of the APIServices that OLM registers for a ClusterServiceVersion.
pub fn api_services(csv: &Value) -> impl Iterator<Item = String> {
    let owned = items(csv, "/spec/apiservicedefinitions/owned").iter();
    owned.map(|api| format!("{}.{}", text_at(api, "/version"), text_at(api, "/group")))
}

fn source_object(source: &CatalogSource) -> Value {
    let mut spec = json!({"sourceType": "grpc", "displayName": source.name});
    for (key, value) in [("image", &source.image), ("address", &source.address)] {
        value.iter().for_each(|value| spec[key] = json!(value));
    }
    if let Some(memory) = &source.memory {
        spec["grpcPodConfig"] = json!({"memoryTarget": memory});
    }
    json!({
        "apiVersion": "operators.coreos.com/v1alpha1", "kind": "CatalogSource",
        "metadata": {"name": source.name, "namespace": OLM_NAMESPACE},
        "spec": overlay(spec, &source.spec),
    })
}

pub async fn await_source(target: &Target, source: &CatalogSource) -> Result<()> {
    let subject = format!("the catalog source {} to be READY", source.name);
    workloads::wait(target, &subject, &[source_object(source)], OLM_NAMESPACE, source.time_allowed()).await
}

pub async fn await_sources(target: &Target) -> Result<()> {
    let waits: Vec<_> =
        target.ctx.cluster().catalog.sources.iter().map(|source| await_source(target, source)).collect();
    futures::future::try_join_all(waits).await.map(drop)
}

#[async_trait]
impl Op for Olm {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let mut wanted = release(&self.set.target).await?;
        let service =
            |name| json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": name}});
        self.awaited =
            wanted.iter().map(manifest::stub).chain(wanted.iter().flat_map(api_services).map(service)).collect();
        wanted.extend(self.set.target.ctx.cluster().catalog.sources.iter().map(source_object));
        self.set.observe(wanted).await
    }

    async fn apply(&mut self) -> Result<()> {
        self.set.apply().await
    }

    async fn settle(&self) -> Result<()> {
        workloads::wait(&self.set.target, "OLM to be ready", &self.awaited, OLM_NAMESPACE, READY_TIMEOUT).await
    }
}
