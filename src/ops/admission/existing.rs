//! Exempts the namespaces whose workloads are older than the admission rules, so that none stops at its next restart.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::event::{Change, Operation};
use crate::finding::{Finding, Id};
use crate::kube::{items, text_at};
use crate::ops::exemptions::{self, Exemption, Right};
use crate::ops::{Op, RunContext, Target};
use crate::probe::Facts;

/// Names the workload. The namespace is reported for as long as it has this and its label.
const KEPT_FOR: &str = "installer/kept-for";
const WORKLOADS: [&str; 8] = [
    "/apis/apps/v1/deployments",
    "/apis/apps/v1/statefulsets",
    "/apis/apps/v1/daemonsets",
    "/apis/apps/v1/replicasets",
    "/apis/batch/v1/cronjobs",
    "/apis/batch/v1/jobs",
    "/api/v1/replicationcontrollers",
    "/api/v1/pods",
];

pub struct ExistingWorkloads {
    target: Arc<Target>,
    pending: Vec<Exemption>,
}

/// Whether it can start a pod again, and is not covered by its owner's template.
fn counts(workload: &Value) -> bool {
    let owners = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "CronJob", "Job", "ReplicationController"];
    let is_owned = items(workload, "/metadata/ownerReferences")
        .iter()
        .any(|owner| owner["controller"] == true && owners.contains(&text_at(owner, "/kind")));
    let has_ended = ["Succeeded", "Failed"].contains(&text_at(workload, "/status/phase"))
        || workload["status"]["completionTime"].is_string();
    !is_owned && !has_ended
}

fn is_the_inventorys(cluster: &Cluster, namespace: &str) -> bool {
    let mut services = cluster.catalog.services.iter();
    (namespace.starts_with("installer-") || services.any(|service| service.namespace() == namespace))
        && !exemptions::is_shared(cluster, namespace)
}

impl ExistingWorkloads {
    pub fn new(target: Arc<Target>) -> Self {
        Self { target, pending: Vec::new() }
    }

    pub(super) async fn look(&mut self) -> Result<Vec<Change>> {
        let ctx = &self.target.ctx;
        let lists = futures::future::try_join_all(WORKLOADS.map(|collection| ctx.api.list(collection))).await?;
        let mut workloads: Vec<Value> = lists.into_iter().flatten().filter(counts).collect();
        // The scheduler wrote it.
        workloads.iter_mut().filter(|it| it["kind"] == "Pod").for_each(|pod| pod["spec"]["nodeName"] = Value::Null);
        self.pending = exemptions::missing(ctx, exemptions::needed(ctx.cluster(), &workloads, ""), &[]).await?;
        Ok(self.pending.iter().map(Exemption::change).collect())
    }

    pub(super) fn report(&self, namespaces: &[Value]) {
        let ctx = &self.target.ctx;
        let line = |name: &str, right: Right, reason: &str| {
            format!("{name}: {}={}, for {reason}", right.label().0, right.label().1)
        };
        let pending = self.pending.iter().filter(|it| !is_the_inventorys(ctx.cluster(), &it.namespace));
        let mut lines: Vec<String> = pending.map(|it| line(&it.namespace, it.right, &it.reason)).collect();
        for namespace in namespaces {
            let Some(reason) = namespace["metadata"]["annotations"][KEPT_FOR].as_str() else { continue };
            let held = Right::ALL.into_iter().filter(|right| right.is_held_by(namespace));
            lines.extend(held.map(|right| line(text_at(namespace, "/metadata/name"), right, reason)));
        }
        if !lines.is_empty() {
            let message = "Some namespaces keep more rights than the default, because their workloads need them. \
                Whoever may edit a privileged one can become root on any node.";
            let fix = format!(
                "Change the workload, then run `kubectl label namespace NAME LABEL-`. To accept a namespace as it is, \
                 run `kubectl annotate namespace NAME {KEPT_FOR}-`."
            );
            ctx.remark(Finding::warning(Id::SecurityExemptNamespace, message).evidence(lines).fix(fix));
        }
    }
}

/// As a step, it comes before the API servers restart with Pod Security on.
#[async_trait]
impl Op for ExistingWorkloads {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let ctx = &self.target.ctx;
        let is_serving = ctx.survey.values().flatten().find_map(Facts::api_server_port).is_some()
            && !matches!(ctx.inputs.operation, Operation::Restore { .. });
        // This run may be what repairs the API. The policies' own step then looks again.
        if is_serving && matches!(is_enforced(ctx).await, Ok(false)) { self.look().await } else { Ok(vec![]) }
    }

    async fn apply(&mut self) -> Result<()> {
        for exemption in &self.pending {
            let is_reported = !is_the_inventorys(self.target.ctx.cluster(), &exemption.namespace);
            let annotations = if is_reported { json!({KEPT_FOR: exemption.reason}) } else { json!({}) };
            exemption.grant(&self.target, annotations).await?;
        }
        Ok(())
    }
}

/// Whether the policies have been installed. Until then, whatever the cluster runs was allowed.
pub(super) async fn is_enforced(ctx: &RunContext) -> Result<bool> {
    let path = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/installer-pods";
    Ok(ctx.api.find(path).await?.is_some())
}
