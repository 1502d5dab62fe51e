//! Deleting objects in an order in which whatever must finalise one is still running.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{helm, olm::api_services};
use crate::kube::receipt::{Entry, RELEASE, Receipt};
use crate::kube::{Api, ApiError, items, olm, text_at};
use crate::ops::Target;
use crate::text::list;

const GONE_TIMEOUT: Duration = Duration::from_secs(180);
const REMINDER_SECONDS: u64 = 3;
const OLM_GROUP: &str = "operators.coreos.com";

fn rank(entry: &Entry) -> u8 {
    let group = entry.group();
    match entry.kind.as_str() {
        "Subscription" if group == OLM_GROUP => 1,
        "ClusterServiceVersion" => 2,
        "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" | "APIService" => 3,
        _ if group == OLM_GROUP => 3,
        "CustomResourceDefinition" => 4,
        RELEASE => 5,
        // Custom resources, while their controllers and webhooks still answer.
        _ if group.contains('.') && !group.ends_with(".k8s.io") => 0,
        "Namespace" => 7,
        "PersistentVolume" => 8,
        _ => 6,
    }
}

pub fn goes_last(entry: &Entry) -> bool {
    rank(entry) > 6
}

/// An object behind an APIService that is down counts as gone: deleting that APIService is the cure.
async fn find(api: &Api, path: &str) -> Result<Option<Value>> {
    match api.find(path).await {
        Err(error) if ApiError::status_of(&error) == Some(503) => Ok(None),
        found => found,
    }
}

/// What the receipt has dropped, as far as it exists and the installer made it, with what OLM has made for that, in
/// the order of deletion.
pub async fn existing(api: &Api, receipt: &Receipt) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in &receipt.dropped {
        let object = if entry.kind == RELEASE { None } else { find(api, &entry.path).await? };
        entries.extend((!object.is_some_and(|object| receipt.has_adopted(&object))).then(|| entry.clone()));
    }
    let (mut open, mut found) = (entries.clone(), Vec::<Entry>::new());
    while let Some(entry) = open.pop() {
        if found.iter().any(|seen| seen.is(&entry)) {
            continue;
        } else if entry.kind == RELEASE {
            found.extend(helm::is_installed(api, &entry).await?.then_some(entry));
        } else if let Some(object) = find(api, &entry.path).await? {
            let namespace = entry.namespace().unwrap_or_default();
            let namespace_goes = entries.iter().any(|other| other.kind == "Namespace" && other.name() == namespace);
            if entry.group() == OLM_GROUP {
                open.extend(made_for(api, &object, namespace, namespace_goes).await?);
            }
            found.push(entry);
        }
    }
    found.sort_by_key(|entry| (rank(entry), entry.path.clone()));
    Ok(found)
}

async fn made_for(api: &Api, object: &Value, namespace: &str, namespace_goes: bool) -> Result<Vec<Entry>> {
    let versions = ["/status/installedCSV", "/status/currentCSV"].map(|pointer| text_at(object, pointer));
    let collection = olm::collection(namespace, "clusterserviceversions");
    let versions = versions.into_iter().filter(|name| !name.is_empty());
    let mut made: Vec<_> =
        versions.map(|name| Entry::new("ClusterServiceVersion", format!("{collection}/{name}"))).collect();
    let service = |name| Entry::new("APIService", format!("/apis/apiregistration.k8s.io/v1/apiservices/{name}"));
    made.extend(api_services(object).map(service));
    // Once the operator is gone, its finalizers would keep the namespace for ever.
    for owned in items(object, "/spec/customresourcedefinitions/owned").iter().filter(|_| namespace_goes) {
        let Some((plural, group)) = text_at(owned, "/name").split_once('.') else { continue };
        let collection = format!("/apis/{group}/{}/namespaces/{namespace}/{plural}", text_at(owned, "/version"));
        let entry = |it| Entry::new(text_at(owned, "/kind"), format!("{collection}/{}", text_at(it, "/metadata/name")));
        let instances = find(api, &collection).await?.unwrap_or_default();
        made.extend(items(&instances, "/items").iter().map(entry));
    }
    Ok(made)
}

/// Deleting OLM's CRDs would take every operator with them, the inventory's or not.
pub async fn must_strand_no_operator(api: &Api, doomed: &[&Entry]) -> Result<()> {
    if !doomed.iter().any(|entry| entry.name() == format!("subscriptions.{OLM_GROUP}")) {
        return Ok(());
    }
    let all = api.find(&format!("/apis/{OLM_GROUP}/v1alpha1/subscriptions")).await?.unwrap_or_default();
    let named = items(&all, "/items")
        .iter()
        .map(|it| format!("Subscription {}/{}", text_at(it, "/metadata/namespace"), text_at(it, "/metadata/name")));
    let others: Vec<_> = named.filter(|name| !doomed.iter().any(|entry| entry.to_string() == *name)).collect();
    ensure!(
        others.is_empty(),
        "nothing was deleted, as OLM still serves {}; delete that, or set `catalog.olm.enabled = true`",
        list(others, 5)
    );
    Ok(())
}

pub async fn delete(target: &Arc<Target>, mut entries: Vec<&Entry>) -> Result<()> {
    let api = &target.ctx.api;
    entries.sort_by_key(|entry| rank(entry));
    for equals in entries.chunk_by(|a, b| rank(a) == rank(b)) {
        if equals[0].kind == RELEASE {
            for release in equals {
                helm::uninstall(target, release).await?;
            }
            continue;
        }
        let look = |waited| async move {
            let mut left = None;
            for entry in equals {
                let Some(object) = find(api, &entry.path).await? else { continue };
                if object["metadata"]["deletionTimestamp"].is_null() {
                    api.delete(&entry.path).await?;
                } else if entry.kind == "CustomResourceDefinition" {
                    remind(api, &entry.path, waited).await?;
                }
                left.get_or_insert_with(|| format!("{entry}: {}", what_holds(&object)));
            }
            left.map_or(Ok(()), |why| bail!(why))
        };
        target.wait("the deletion to finish", GONE_TIMEOUT, look).await?;
    }
    Ok(())
}

/// API servers that finalise a CRD at the same moment can each leave it to the other, until it changes or five
/// minutes have passed.
async fn remind(api: &Api, crd: &str, waited: Duration) -> Result<()> {
    match waited.as_secs() / REMINDER_SECONDS {
        0 => Ok(()),
        count => api.merge(crd, &json!({"metadata": {"annotations": {"installer/reminder": count.to_string()}}})).await,
    }
}

fn what_holds(object: &Value) -> String {
    let conditions = items(object, "/status/conditions").iter();
    let is_about_deletion = |kind: &str| kind.starts_with("Namespace") || kind == "Terminating";
    let holding = conditions.filter(|it| it["status"] == "True" && is_about_deletion(text_at(it, "/type")));
    let mut reasons: Vec<String> = holding.map(|condition| text_at(condition, "/message").to_owned()).collect();
    let finalizers = items(object, "/metadata/finalizers").iter().filter_map(Value::as_str);
    reasons.extend(finalizers.map(|name| format!("it has the finalizer {name}")));
    if reasons.is_empty() { "it is being deleted".to_owned() } else { reasons.join("; ") }
}
