//! Emptying a node for an upgrade or a removal, and opening it again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::cluster::AddOn;
use crate::cluster::paths::VERIFY_NAMESPACE;
use crate::event::Change;
use crate::kube::readiness::{condition, holds};
use crate::kube::{Api, ApiError, items, node_path, text_at};
use crate::ops::{Op, Target};
use crate::text::list;

/// Marks a cordon as ours, so that one of the operator's is never lifted.
pub const CORDONED: &str = "installer/cordoned";
/// How long an eviction waits for the pod's siblings to be ready, beyond what their budget demands.
const SIBLING_PATIENCE: Duration = Duration::from_secs(60);

pub fn is_cordoned_by_us(node: &Value) -> bool {
    node["metadata"]["annotations"][CORDONED].is_string()
}

pub async fn set_cordon(api: &Api, name: &str, cordoned: bool) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {CORDONED: cordoned.then_some("true")}}, "spec": {"unschedulable": cordoned}});
    api.merge(&node_path(name), &patch).await
}

fn controller(pod: &Value) -> Option<&Value> {
    items(pod, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true)
}

fn pod_name(pod: &Value) -> String {
    format!("{}/{}", text_at(pod, "/metadata/namespace"), text_at(pod, "/metadata/name"))
}

async fn movable_pods(api: &Api, node: &str) -> Result<Vec<Value>> {
    let pods = api.get(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")).await?;
    let moves = |pod: &&Value| {
        let stays = controller(pod).is_some_and(|owner| owner["kind"] == "DaemonSet" || owner["kind"] == "Node");
        // That of a `status` which runs at this moment ends by itself.
        let stays = stays || pod["metadata"]["namespace"] == VERIFY_NAMESPACE;
        !stays && !matches!(text_at(pod, "/status/phase"), "Succeeded" | "Failed")
    };
    Ok(items(&pods, "/items").iter().filter(moves).cloned().collect())
}

/// The users' pods that a drain of the node would move, and whose `emptyDir` volumes it would delete.
pub(super) async fn pods_with_local_data(api: &Api, node: &str) -> Result<Vec<String>> {
    let has_data = |pod: &&Value| {
        let namespace = text_at(pod, "/metadata/namespace");
        let is_add_on = AddOn::ALL.iter().any(|add_on| namespace.strip_prefix("installer-") == Some(add_on.name()));
        !is_add_on && items(pod, "/spec/volumes").iter().any(|volume| volume["emptyDir"].is_object())
    };
    Ok(movable_pods(api, node).await?.iter().filter(has_data).map(pod_name).collect())
}

/// Whether another pod of the same controller is on its way up, so that this one is still needed.
async fn is_needed(api: &Api, pod: &Value) -> Result<bool> {
    let all = api.get(&format!("/api/v1/namespaces/{}/pods", text_at(pod, "/metadata/namespace"))).await?;
    let mut siblings = items(&all, "/items").iter().filter(|other| controller(other) == controller(pod));
    let has_no_room =
        |other: &Value| condition(other, "PodScheduled").is_some_and(|scheduled| scheduled["status"] == "False");
    let starting = |other: &Value| {
        !holds(other, "Ready") && !has_no_room(other) && other["metadata"]["deletionTimestamp"].is_null()
    };
    Ok(holds(pod, "Ready") && siblings.any(starting))
}

/// Evicts what may go now, one pod of each controller. Fails with what is still there.
async fn evict_some(api: &Api, node: &str, waited: Duration) -> Result<()> {
    let pods = movable_pods(api, node).await?;
    let (mut left, mut busy_controllers) = (Vec::new(), Vec::new());
    let leaving = |pod: &&Value| !pod["metadata"]["deletionTimestamp"].is_null();
    for pod in pods.iter().filter(leaving).chain(pods.iter().filter(|pod| !leaving(pod))) {
        let (namespace, name) = (text_at(pod, "/metadata/namespace"), text_at(pod, "/metadata/name"));
        let sibling_busy = busy_controllers.contains(&controller(pod));
        busy_controllers.push(controller(pod));
        let state = if leaving(&pod) {
            "is stopping".to_owned()
        } else if waited < SIBLING_PATIENCE && (sibling_busy || is_needed(api, pod).await?) {
            "waits for a sibling".to_owned()
        } else {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, "namespace": namespace}});
            let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction");
            match api.call("POST", &path, Some(("application/json", &eviction))).await {
                Err(error) if ApiError::status_of(&error) != Some(404) => format!("cannot be evicted: {error:#}"),
                _ => "is stopping".to_owned(),
            }
        };
        left.push(format!("pod {} {state}", pod_name(pod)));
    }
    ensure!(left.is_empty(), "{}", list(left, 3));
    Ok(())
}

/// Cordons the node and evicts its pods within their disruption budgets. If that fails, the cordon is lifted.
pub async fn drain(target: &Target, node: &Value, timeout: Duration) -> Result<()> {
    let (api, name) = (&target.goal.api, text_at(node, "/metadata/name"));
    let unmanaged: Vec<String> =
        movable_pods(api, name).await?.iter().filter(|pod| controller(pod).is_none()).map(pod_name).collect();
    if !unmanaged.is_empty() {
        bail!("nothing would recreate the pod {}; move or delete it, and resume", list(unmanaged, 5));
    }
    let ours = is_cordoned_by_us(node) || node["spec"]["unschedulable"] != true;
    if ours {
        set_cordon(api, name, true).await?;
    }
    let drained = target.wait(&format!("{name} to be drained"), timeout, |waited| evict_some(api, name, waited)).await;
    if drained.is_err() && ours && set_cordon(api, name, false).await.is_ok() {
        return drained.map_err(|error| anyhow::anyhow!("{error:#}; the node takes pods again"));
    }
    drained
}

/// Drains a node whose kubelet has another version than the inventory's.
pub struct Drain {
    target: Arc<Target>,
    node: Value,
}

impl Drain {
    pub fn new(target: Arc<Target>) -> Self {
        Self { target, node: Value::Null }
    }
}

#[async_trait]
impl Op for Drain {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (goal, name) = (&self.target.goal, &self.target.host()?.name);
        // The pods of an only node have nowhere to go, and outlive its restarts.
        let Some(node) = goal.api.find(&node_path(name)).await?.filter(|_| goal.node_count > 1) else {
            return Ok(Vec::new());
        };
        let outdated = super::obstacles::plain_version(text_at(&node, "/status/nodeInfo/kubeletVersion"))
            != goal.cluster().kubernetes.version;
        self.node = node;
        Ok(outdated.then(|| Change::new("cordon and drain the node")).into_iter().collect())
    }

    async fn apply(&mut self) -> Result<()> {
        drain(&self.target, &self.node, self.target.goal.inputs.operation.drain_timeout()).await
    }
}

pub struct Uncordon(pub Arc<Target>);

#[async_trait]
impl Op for Uncordon {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let node = self.0.goal.api.find(&node_path(&self.0.host()?.name)).await?;
        Ok(node.filter(is_cordoned_by_us).map(|_| Change::new("uncordon the node")).into_iter().collect())
    }

    async fn apply(&mut self) -> Result<()> {
        let (target, name) = (&*self.0, &self.0.host()?.name);
        let upgraded = |_| async move {
            let node = target.goal.api.get(&node_path(name)).await?;
            let version = super::obstacles::plain_version(text_at(&node, "/status/nodeInfo/kubeletVersion"));
            ensure!(
                version == target.goal.cluster().kubernetes.version && holds(&node, "Ready"),
                "it reports {version}"
            );
            set_cordon(&target.goal.api, name, false).await
        };
        target.wait("the upgraded node to be Ready", Duration::from_secs(120), upgraded).await
    }
}
