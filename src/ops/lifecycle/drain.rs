//! Emptying a node for an upgrade, maintenance or a removal, and opening it again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::cluster::paths::VERIFY_NAMESPACE;
use crate::cluster::{AddOn, versions};
use crate::event::{Change, Concern, Failure, Operation};
use crate::kube::readiness::{allows_no_eviction, condition_message, holds};
use crate::kube::selector::selects;
use crate::kube::shapes::{Owner, Pod};
use crate::kube::{Api, ApiError, items, node_path, text_at};
use crate::ops::{Op, Target, failure_of};
use crate::text::list;

/// Marks a cordon as ours, so that one of the operator's is never lifted.
pub const CORDONED: &str = "installer/cordoned";
const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
const BUDGETS: &str = "/apis/policy/v1/poddisruptionbudgets";
const CONTROLLERS_LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager";
/// How long an eviction waits for the pod's siblings to be ready, beyond what their budget demands.
const SIBLING_PATIENCE: Duration = Duration::from_secs(60);

pub fn is_cordoned_by_us(node: &Value) -> bool {
    node["metadata"]["annotations"][CORDONED].is_string()
}

pub async fn set_cordon(api: &Api, name: &str, cordoned: bool) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {CORDONED: cordoned.then_some("true")}}, "spec": {"unschedulable": cordoned}});
    api.merge(&node_path(name), &patch).await
}

fn controller(pod: &Pod) -> Option<&Owner> {
    pod.metadata.owner_references.iter().find(|owner| owner.controller)
}

fn namespace_and_name(pod: &Pod) -> [&str; 2] {
    [&pod.metadata.namespace, &pod.metadata.name].map(String::as_str)
}

fn pod_name(pod: &Pod) -> String {
    namespace_and_name(pod).join("/")
}

fn is_leaving(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

async fn pods(api: &Api, path: &str) -> Result<Vec<Pod>> {
    Ok(serde_json::from_value(api.get(path).await?["items"].take())?)
}

pub(super) async fn movable_pods(api: &Api, node: &str) -> Result<Vec<Pod>> {
    let mut pods = pods(api, &format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")).await?;
    pods.retain(|pod| {
        let stays = controller(pod).is_some_and(|owner| owner.kind == "DaemonSet" || owner.kind == "Node");
        // That of a `status` which runs at this moment ends by itself, as does one that makes a local volume.
        let namespace = namespace_and_name(pod)[0];
        let is_helper = namespace == AddOn::LOCAL_STORAGE.namespace() && controller(pod).is_none();
        let stays = stays || namespace == VERIFY_NAMESPACE || is_helper;
        !stays && !matches!(pod.status.phase.as_str(), "Succeeded" | "Failed")
    });
    Ok(pods)
}

/// The name of a user's pod whose `emptyDir` volumes a drain would delete.
pub(super) fn if_it_has_local_data(pod: &Pod) -> Option<String> {
    let is_add_on = AddOn::all().any(|add_on| add_on.namespace() == namespace_and_name(pod)[0]);
    (!is_add_on && pod.spec.volumes.iter().any(|volume| volume.empty_dir.is_some())).then(|| pod_name(pod))
}

/// The name of the first of the disruption budgets that covers the pod.
fn budget_of(pod: &Pod, budgets: &[Value]) -> Option<String> {
    let namespace = &pod.metadata.namespace;
    let covers = |budget: &&Value| {
        budget["metadata"]["namespace"] == *namespace
            && selects(&budget["spec"]["selector"], &json!(pod.metadata.labels))
    };
    Some(format!("{namespace}/{}", text_at(budgets.iter().find(covers)?, "/metadata/name")))
}

pub(super) async fn strict_budgets(api: &Api) -> Result<Vec<Value>> {
    Ok(api.list(BUDGETS).await?.into_iter().filter(allows_no_eviction).collect())
}

/// Why a drain would never get rid of the pod, given the budgets that allow no eviction.
pub(super) fn why_it_stays(pod: &Pod, strict: &[Value]) -> Option<String> {
    let held = budget_of(pod, strict).map(|budget| format!("PodDisruptionBudget {budget} holds pod {}", pod_name(pod)));
    held.or_else(|| controller(pod).is_none().then(|| format!("nothing would recreate pod {}", pod_name(pod))))
}

/// Whether another pod of the same controller is on its way up, so that this one is still needed.
async fn is_needed(api: &Api, pod: &Pod) -> Result<bool> {
    let all = pods(api, &format!("/api/v1/namespaces/{}/pods", namespace_and_name(pod)[0])).await?;
    let has = |pod: &Pod, kind, value| pod.status.condition(kind, value).is_some();
    let starting =
        |other: &Pod| !has(other, "Ready", "True") && !has(other, "PodScheduled", "False") && !is_leaving(other);
    Ok(has(pod, "Ready", "True") && all.iter().filter(|other| controller(other) == controller(pod)).any(starting))
}

/// Evicts what may go now, one pod of each controller. Fails with what is still there.
/// Only `to_move` count: the replacement of a pod that tolerates the cordon may well come back to the node.
async fn evict_some(api: &Api, node: &str, to_move: &[Pod], waited: Duration) -> Result<()> {
    let mut pods = movable_pods(api, node).await?;
    pods.retain(|pod| to_move.iter().any(|other| other.metadata.uid == pod.metadata.uid));
    pods.sort_by_key(|pod| !is_leaving(pod));
    let (mut left, mut busy_controllers) = (Vec::new(), Vec::new());
    for pod in &pods {
        let [namespace, name] = namespace_and_name(pod);
        let sibling_busy = busy_controllers.contains(&controller(pod));
        busy_controllers.push(controller(pod));
        let state = if is_leaving(pod) {
            "is stopping".to_owned()
        } else if waited < SIBLING_PATIENCE && (sibling_busy || is_needed(api, pod).await?) {
            "waits for another replica".to_owned()
        } else {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, "namespace": namespace}});
            let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction");
            match api.call("POST", &path, Some(("application/json", &eviction))).await {
                Err(error)
                    if ApiError::status_of(&error) == Some(429)
                        && let Some(budget) = budget_of(pod, &api.list(BUDGETS).await.unwrap_or_default()) =>
                {
                    format!("is held by the PodDisruptionBudget {budget}")
                }
                Err(error) if ApiError::status_of(&error) != Some(404) => format!("cannot be evicted: {error:#}"),
                _ => "is stopping".to_owned(),
            }
        };
        left.push(format!("pod {} {state}", pod_name(pod)));
    }
    ensure!(
        left.is_empty(),
        Failure::new(list(left, 3)).about(pods.iter().map(|pod| Concern::Object(namespace_and_name(pod)[1].into())))
    );
    Ok(())
}

/// After a restart the controller managers have no leader for up to 15 s. A pod that is evicted then is not replaced,
/// and stays in its Services after it has stopped.
async fn await_controllers(target: &Target, node: &str) -> Result<()> {
    let (api, flags) = (&target.ctx.api, &target.ctx.cluster().kubernetes.controller_manager_flags);
    let has_the_lease = flags.get("leader-elect").is_none_or(|value| value != "false")
        && !flags.keys().any(|flag| flag.starts_with("leader-elect-resource-name"));
    let renewed =
        async || anyhow::Ok(api.find(CONTROLLERS_LEASE).await?.map(|lease| lease["spec"]["renewTime"].clone()));
    let before = renewed().await?.filter(|_| has_the_lease);
    let works = |_| async {
        ensure!(before.is_none() || renewed().await? != before, "no leader has renewed its lease");
        let cordoned = api.get(&node_path(node)).await?;
        let is_tainted = items(&cordoned, "/spec/taints").iter().any(|taint| taint["key"] == UNSCHEDULABLE);
        ensure!(is_tainted, "it has not noticed the cordon");
        Ok(())
    };
    target.wait("kube-controller-manager to be active", Duration::from_secs(120), works).await
}

/// Cordons the node and evicts its pods within their disruption budgets. If that fails, the cordon is lifted.
pub async fn drain(target: &Target, node: &Value, timeout: Duration) -> Result<()> {
    let (api, name) = (&target.ctx.api, text_at(node, "/metadata/name"));
    let pods = movable_pods(api, name).await?;
    let unmanaged: Vec<String> = pods.iter().filter(|pod| controller(pod).is_none()).map(pod_name).collect();
    if !unmanaged.is_empty() {
        bail!("nothing would recreate the pod {}; move or delete it, and resume", list(unmanaged, 5));
    }
    let ours = is_cordoned_by_us(node) || node["spec"]["unschedulable"] != true;
    if ours {
        set_cordon(api, name, true).await?;
    }
    let drained = async {
        if !pods.is_empty() {
            await_controllers(target, name).await?;
        }
        let to_move = &movable_pods(api, name).await?;
        target.wait(&format!("{name} to be drained"), timeout, |waited| evict_some(api, name, to_move, waited)).await
    }
    .await;
    if drained.is_err() && ours && set_cordon(api, name, false).await.is_ok() {
        return drained
            .map_err(|error| failure_of(&error).reworded(|why| format!("{why}; the node was uncordoned")).into());
    }
    drained
}

/// Drains a node whose kubelet or containerd an upgrade replaces, or whose maintenance is still to come.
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
        let (ctx, name) = (&self.target.ctx, &self.target.host()?.name);
        // The pods of an only node have nowhere to go, and outlive its restarts.
        let Some(node) = ctx.api.find(&node_path(name)).await?.filter(|_| ctx.topology.node_count > 1) else {
            return Ok(Vec::new());
        };
        let is_due = match &ctx.inputs.operation {
            Operation::Maintain(task) => self.target.client()?.maintenance(&task.id).await?.has_work_left(task),
            _ => super::skew::is_outdated(ctx.cluster(), &node),
        };
        self.node = node;
        Ok(is_due.then(|| Change::new("cordon and drain the node")).into_iter().collect())
    }

    async fn apply(&mut self) -> Result<()> {
        drain(&self.target, &self.node, self.target.ctx.inputs.operation.drain_timeout()).await
    }
}

pub struct Uncordon(pub Arc<Target>);

#[async_trait]
impl Op for Uncordon {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let node = self.0.ctx.api.find(&node_path(&self.0.host()?.name)).await?;
        Ok(node.filter(is_cordoned_by_us).map(|_| Change::new("uncordon the node")).into_iter().collect())
    }

    async fn apply(&mut self) -> Result<()> {
        let (target, name) = (&*self.0, &self.0.host()?.name);
        let is_upgrade = matches!(target.ctx.inputs.operation, Operation::Upgrade { .. });
        let is_back = |_| async move {
            let node = target.ctx.api.get(&node_path(name)).await?;
            let version = versions::plain(text_at(&node, "/status/nodeInfo/kubeletVersion"));
            ensure!(!is_upgrade || version == target.ctx.cluster().kubernetes.version, "it reports {version}");
            ensure!(holds(&node, "Ready"), "{}", condition_message(&node, "Ready"));
            set_cordon(&target.ctx.api, name, false).await
        };
        target.wait("the node to be Ready", Duration::from_secs(120), is_back).await
    }
}
