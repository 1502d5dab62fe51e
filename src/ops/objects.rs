//! Kubernetes objects, applied on the server. A server-side dry run tells whether one would change.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::target::Hopeless;
use super::{Op, Target, values, workloads};
use crate::artifacts::IMAGES;
use crate::event::Change;
use crate::finding::BadInput;
use crate::kube::{ApiError, describe, manifest, readiness, text_at};
use crate::pki::{Credential, LEAF_LIFETIME, Leaf};
use crate::secret::Secret;

const AT_ONCE: usize = 8;
/// How long the API may refuse an object for a passing reason, such as a webhook that is still starting.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(90);
const DEFAULT_READY_TIMEOUT: u64 = 600;

enum Source {
    Template(String),
    Service(crate::cluster::Service),
}

pub struct Objects {
    target: Arc<Target>,
    source: Source,
    namespace: String,
    objects: Vec<Value>,
    pending: Vec<Value>,
    /// The paths of pods that are held back after failures.
    backing_off: Vec<String>,
}

impl Objects {
    pub fn from_template(target: Arc<Target>, template: &str) -> Result<Self> {
        Ok(Self::new(target, Source::Template(template.to_owned()), "default"))
    }

    pub fn of_service(target: Arc<Target>, name: &str) -> Result<Self> {
        let services = &target.goal.cluster().catalog.services;
        let service = services.iter().find(|service| service.name == name).context("there is no such service")?.clone();
        Ok(Self::new(target, Source::Service(service.clone()), service.namespace()))
    }

    fn new(target: Arc<Target>, source: Source, namespace: &str) -> Self {
        let namespace = namespace.to_owned();
        Self { target, source, namespace, objects: Vec::new(), pending: Vec::new(), backing_off: Vec::new() }
    }

    async fn wanted(&self) -> Result<Vec<Value>> {
        let inputs = &self.target.goal.inputs;
        let mut objects = match &self.source {
            Source::Template(template) => {
                let mut values = values::for_template(&self.target)?;
                for name in IMAGES {
                    values["images"][name] = values::image(&self.target, name).await?.into();
                }
                manifest::parse(template, &inputs.templates.render(template, &values)?).map_err(BadInput)?
            }
            Source::Service(service) => {
                let mut objects = inputs.manifests.get(&service.name).cloned().unwrap_or_default();
                let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
                if !objects.iter().any(|object| describe(object) == describe(&namespace)) {
                    objects.push(namespace);
                }
                if service.etcd_client {
                    objects.push(self.etcd_client_secret(&service.name).await?);
                }
                objects
            }
        };
        objects.sort_by_key(rank);
        Ok(objects)
    }

    async fn etcd_client_secret(&self, service: &str) -> Result<Value> {
        let (goal, leaf) = (&self.target.goal, Leaf::client(format!("service:{service}"), None));
        let held = goal.api.find(&format!("/api/v1/namespaces/{}/secrets/etcd-client", self.namespace)).await?;
        let field =
            |name: &str| String::from_utf8(BASE64_STANDARD.decode(held.as_ref()?["data"][name].as_str()?).ok()?).ok();
        let held = field("tls.crt").zip(field("tls.key")).map(|(cert, key)| Credential { cert, key: Secret::new(key) });
        let credential = match held.filter(|held| leaf.accepts(held, &goal.pki.etcd).is_ok()) {
            Some(held) => held,
            None => goal.pki.etcd.issue(&leaf, LEAF_LIFETIME)?,
        };
        let [ca, cert, key] =
            [&goal.pki.etcd.cert, &credential.cert, credential.key.expose()].map(|pem| BASE64_STANDARD.encode(pem));
        Ok(json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "etcd-client"},
            "data": {"ca.crt": ca, "tls.crt": cert, "tls.key": key},
        }))
    }

    async fn difference(&self, mut object: Value) -> Result<(Value, Option<Change>)> {
        let api = &self.target.goal.api;
        let held = match api.place(&mut object, &self.namespace).await? {
            Some(path) => api.find(&path).await?.map(|held| (path, held)),
            None => None,
        };
        let Some((path, held)) = held else {
            let change = Change::missing(format!("create {}", describe(&object)));
            return Ok((object, Some(change)));
        };
        let would_be = api.apply(&path, &object, true).await.with_context(|| describe(&object))?;
        let change = (essence(held) != essence(would_be)).then(|| Change::new(format!("update {}", describe(&object))));
        Ok((object, change))
    }

    async fn put(&self, object: &Value) -> Result<()> {
        let api = &self.target.goal.api;
        let attempt = |waited: Duration| async move {
            let mut object = object.clone();
            let Some(path) = api.place(&mut object, &self.namespace).await? else {
                let unknown = format!("the API has no kind {} in {}", object["kind"], object["apiVersion"]);
                // A new CRD's kind takes a moment to be served.
                return Err(if waited.as_secs() < 15 { anyhow!(unknown) } else { Hopeless(unknown).into() });
            };
            match api.apply(&path, &object, false).await {
                Err(error) if is_final(&error, waited) => bail!(Hopeless(format!("{error:#}"))),
                applied => applied.map(drop),
            }
        };
        self.target.wait(&format!("the API to accept {}", describe(object)), ACCEPT_TIMEOUT, attempt).await
    }
}

fn is_final(error: &anyhow::Error, waited: Duration) -> bool {
    match ApiError::status_of(error) {
        Some(400 | 413 | 415 | 422) => true,
        // Server-side apply answers 500 to a field that the schema lacks.
        Some(500) => error.to_string().contains("failed to create typed"),
        Some(403 | 404) => waited.as_secs() >= 15,
        _ => false,
    }
}

/// What others live in or refer to goes first, and what would intercept requests goes last.
fn rank(object: &Value) -> u8 {
    match text_at(object, "/kind") {
        "Namespace" | "CustomResourceDefinition" => 0,
        "ServiceAccount" | "Secret" | "ConfigMap" | "ClusterRole" | "Role" | "PriorityClass" => 1,
        "ClusterRoleBinding" | "RoleBinding" | "Service" => 2,
        _ if readiness::has_pods(object) => 3,
        "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => 5,
        _ => 4,
    }
}

/// An object without the parts that change by themselves.
fn essence(mut object: Value) -> Value {
    object["status"] = Value::Null;
    for field in ["managedFields", "resourceVersion", "generation"] {
        object["metadata"][field] = Value::Null;
    }
    object
}

#[async_trait]
impl Op for Objects {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let looks: Vec<_> = self.wanted().await?.into_iter().map(|object| self.difference(object)).collect();
        let found: Vec<_> = futures::stream::iter(looks).buffered(AT_ONCE).try_collect().await?;
        self.pending = found.iter().filter(|(_, change)| change.is_some()).map(|(object, _)| object.clone()).collect();
        let (objects, changes): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let mut changes: Vec<Change> = changes.into_iter().flatten().collect();
        self.objects = objects;
        // Once a fault is fixed, its pods would otherwise sit out a back-off of up to five minutes.
        self.backing_off.clear();
        for workload in self.objects.iter().filter(|object| readiness::has_pods(object) && object["kind"] != "Job") {
            for pod in self.target.goal.api.pods_of(workload).await?.iter().filter(|pod| readiness::is_backing_off(pod))
            {
                let (namespace, name) = (text_at(pod, "/metadata/namespace"), text_at(pod, "/metadata/name"));
                changes.push(Change::new(format!("replace the failing pod {namespace}/{name}")));
                self.backing_off.push(format!("/api/v1/namespaces/{namespace}/pods/{name}"));
            }
        }
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        for equals in self.pending.chunk_by(|a, b| rank(a) == rank(b)) {
            let puts: Vec<_> = equals.iter().map(|object| self.put(object)).collect();
            futures::stream::iter(puts).buffered(AT_ONCE).try_collect::<()>().await?;
        }
        for pod in &self.backing_off {
            match self.target.goal.api.call("DELETE", pod, None).await {
                Err(error) if ApiError::status_of(&error) != Some(404) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    async fn settle(&self) -> Result<()> {
        let Source::Service(service) = &self.source else { return Ok(()) };
        let timeout = Duration::from_secs(service.timeout.unwrap_or(DEFAULT_READY_TIMEOUT));
        let subject = format!("the service {} to be ready", service.name);
        workloads::wait(&self.target, &subject, &self.objects, &self.namespace, timeout).await
    }
}
