//! Where objects live, and applying them on the server.

use anyhow::Result;
use serde_json::Value;

use super::json::{group_path, items, text_at};
use super::{Api, ApiError};
use crate::text::url_escape;

fn forgive(status: u16, answer: Result<Value>) -> Result<()> {
    match answer {
        Err(error) if ApiError::status_of(&error) != Some(status) => Err(error),
        _ => Ok(()),
    }
}

impl Api {
    /// The object's path, or `None` where its kind is not served yet. A namespaced object without a
    /// namespace is given `default_namespace`.
    pub async fn place(&self, object: &mut Value, default_namespace: &str) -> Result<Option<String>> {
        let api_version = text_at(object, "/apiVersion").to_owned();
        let Some((plural, namespaced)) = self.resource(&api_version, text_at(object, "/kind")).await? else {
            return Ok(None);
        };
        let mut path = group_path(&api_version);
        if namespaced {
            if text_at(object, "/metadata/namespace").is_empty() {
                object["metadata"]["namespace"] = default_namespace.into();
            }
            path += &format!("/namespaces/{}", url_escape(text_at(object, "/metadata/namespace")));
        }
        Ok(Some(format!("{path}/{plural}/{}", url_escape(text_at(object, "/metadata/name")))))
    }

    /// Server-side apply. Returns the object as it is then, or for a dry run as it would be.
    pub async fn apply(&self, path: &str, object: &Value, dry_run: bool) -> Result<Value> {
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let path = format!("{path}?fieldManager=installer&force=true{dry_run}");
        self.call("PATCH", &path, Some(("application/apply-patch+yaml", object))).await
    }

    /// A live workload's pods that were made from its present template. Older ones may fail for a
    /// fault that has just been fixed.
    pub async fn current_pods_of(&self, workload: &Value) -> Result<Vec<Value>> {
        const REVISION: &str = "deployment.kubernetes.io/revision";
        let annotations = &workload["metadata"]["annotations"];
        let (label, current) = match text_at(workload, "/kind") {
            // What OLM runs is known only by a selector, which has no kind.
            "Job" | "ReplicaSet" | "" => return self.pods_of(workload).await,
            _ if workload["status"]["observedGeneration"] != workload["metadata"]["generation"] => {
                return Ok(Vec::new());
            }
            "StatefulSet" => ("controller-revision-hash", workload["status"]["updateRevision"].clone()),
            "DaemonSet" => ("pod-template-generation", annotations["deprecated.daemonset.template.generation"].clone()),
            _ => {
                let namespace = url_escape(text_at(workload, "/metadata/namespace"));
                let sets = self.get(&format!("/apis/apps/v1/namespaces/{namespace}/replicasets")).await?;
                let set = items(&sets, "/items").iter().map(|set| &set["metadata"]).find(|set| {
                    set["ownerReferences"][0]["uid"] == workload["metadata"]["uid"]
                        && set["annotations"][REVISION] == annotations[REVISION]
                });
                ("pod-template-hash", set.map(|set| set["labels"]["pod-template-hash"].clone()).unwrap_or_default())
            }
        };
        let mut pods = self.pods_of(workload).await?;
        pods.retain(|pod| pod["metadata"]["labels"][label] == current);
        Ok(pods)
    }

    /// Every object of a collection, read in pages. Each has its `kind`, which the API leaves out of a list.
    pub async fn list(&self, collection: &str) -> Result<Vec<Value>> {
        let (mut objects, mut next) = (Vec::new(), String::new());
        let joint = if collection.contains('?') { '&' } else { '?' };
        loop {
            let page = self.get(&format!("{collection}{joint}limit=500&continue={}", url_escape(&next))).await?;
            for mut object in items(&page, "/items").iter().cloned() {
                object["kind"] = text_at(&page, "/kind").trim_end_matches("List").into();
                objects.push(object);
            }
            next = text_at(&page, "/metadata/continue").to_owned();
            if next.is_empty() {
                return Ok(objects);
            }
        }
    }

    /// In every namespace. There are none where the API does not serve the kind.
    pub async fn list_kind(&self, api_version: &str, kind: &str) -> Result<Vec<Value>> {
        let Some((plural, _)) = self.resource(api_version, kind).await? else { return Ok(Vec::new()) };
        self.list(&format!("{}/{plural}", super::json::group_path(api_version))).await
    }

    /// Lays `patch` over the object. A null removes a field.
    pub(crate) async fn merge(&self, path: &str, patch: &Value) -> Result<()> {
        self.call("PATCH", path, Some(("application/merge-patch+json", patch))).await.map(drop)
    }

    /// Creates the object at `path`, unless there is one.
    pub async fn create(&self, path: &str, object: &Value) -> Result<()> {
        let collection = path.rsplit_once('/').map_or(path, |(collection, _)| collection);
        forgive(409, self.call("POST", collection, Some(("application/json", object))).await)
    }

    /// Starts to delete the object at `path`, if there is one, and what it owns.
    pub async fn delete(&self, path: &str) -> Result<()> {
        forgive(404, self.call("DELETE", &format!("{path}?propagationPolicy=Background"), None).await)
    }

    /// The pods that a workload selects.
    pub async fn pods_of(&self, workload: &Value) -> Result<Vec<Value>> {
        let labels = workload.pointer("/spec/template/metadata/labels").and_then(Value::as_object);
        let selected = workload.pointer("/spec/selector/matchLabels").and_then(Value::as_object);
        let terms = selected.or(labels).into_iter().flatten();
        let terms: Vec<String> = terms.map(|(key, value)| format!("{key}={}", text_at(value, ""))).collect();
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        let namespace = url_escape(text_at(workload, "/metadata/namespace"));
        let path = format!("/api/v1/namespaces/{namespace}/pods?labelSelector={}", url_escape(&terms.join(",")));
        Ok(items(&self.get(&path).await?, "/items").iter().filter(|pod| owns(workload, pod)).cloned().collect())
    }
}

/// Anyone's pod can have a workload's labels.
fn owns(workload: &Value, pod: &Value) -> bool {
    let (kind, name) = match (text_at(workload, "/kind"), text_at(workload, "/metadata/name")) {
        ("", _) => return true,
        ("Deployment", name) => {
            ("ReplicaSet", format!("{name}-{}", text_at(pod, "/metadata/labels/pod-template-hash")))
        }
        (kind, name) => (kind, name.to_owned()),
    };
    items(pod, "/metadata/ownerReferences").iter().any(|owner| owner["kind"] == kind && owner["name"] == name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_with_a_workloads_labels_need_not_be_its_own() {
        let web = json!({"kind": "Deployment", "metadata": {"name": "web"}});
        let pod = |owners| json!({"metadata": {"labels": {"pod-template-hash": "1a"}, "ownerReferences": owners}});
        assert!(owns(&web, &pod(json!([{"kind": "ReplicaSet", "name": "web-1a"}]))));
        assert!(!owns(&web, &pod(json!([{"kind": "ReplicaSet", "name": "web-canary-1a"}]))));
        assert!(!owns(&web, &pod(Value::Null)));
    }
}
