//! A Node's labels, taints and pod range. Those that others set are left alone.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::lifecycle::drain::{is_cordoned_by_us, set_cordon};
use super::lifecycle::removed;
use super::{Op, Target};
use crate::cluster::NetworkProvider;
use crate::event::{Change, Operation};
use crate::kube::{items, node_path, text_at};

/// Lists what the installer set, so that what leaves the inventory is taken off again.
pub(super) const MANAGED: &str = "installer/managed";

pub struct Node {
    target: Arc<Target>,
}

impl Node {
    pub fn new(target: Arc<Target>) -> Self {
        Self { target }
    }

    fn path(&self) -> Result<String> {
        Ok(node_path(&self.target.host()?.name))
    }

    /// An operation was given up while it was draining the node.
    fn has_abandoned_cordon(&self, node: &Value) -> bool {
        is_cordoned_by_us(node) && !matches!(self.target.ctx.inputs.operation, Operation::Upgrade { .. })
    }

    /// The merge patch that brings the Node in line, if it is not.
    fn patch(&self, node: &Value) -> Result<Option<Value>> {
        let (ctx, host) = (&self.target.ctx, self.target.host()?);
        let labels = host.node_labels().into_iter().map(|(key, value)| (key, value.into())).collect();
        let taints = ctx.cluster().taints_of(host, ctx.topology.has_workers).iter().map(|taint| json!(taint)).collect();
        let mut patch = reconcile(node, labels, taints);
        if ctx.cluster().network.provider == NetworkProvider::Vxlan && text_at(node, "/spec/podCIDR").is_empty() {
            patch.get_or_insert_default()["spec"]["podCIDR"] = json!(ctx.layout.member(&host.name)?.pod_subnet);
        }
        Ok(patch)
    }
}

fn taint_id(taint: &Value) -> Value {
    format!("{}:{}", text_at(taint, "/key"), text_at(taint, "/effect")).into()
}

fn reconcile(node: &Value, mut labels: Map<String, Value>, taints: Vec<Value>) -> Option<Value> {
    let before: Value =
        node["metadata"]["annotations"][MANAGED].as_str().and_then(|text| text.parse().ok()).unwrap_or_default();
    let now =
        json!({"labels": labels.keys().collect::<Vec<_>>(), "taints": taints.iter().map(taint_id).collect::<Vec<_>>()});
    let held = items(node, "/spec/taints");
    let labelled = labels.iter().all(|(key, value)| node["metadata"]["labels"][key] == *value);
    if before == now && labelled && taints.iter().all(|taint| held.contains(taint)) {
        return None;
    }
    for key in items(&before, "/labels") {
        labels.entry(text_at(key, "")).or_insert(Value::Null);
    }
    let ours =
        |taint: &&Value| [&before, &now].iter().any(|managed| items(managed, "/taints").contains(&taint_id(taint)));
    let taints: Vec<&Value> = held.iter().filter(|taint| !ours(taint)).chain(&taints).collect();
    // The list of taints is replaced whole, so the patch holds only for this version of the Node.
    let version = &node["metadata"]["resourceVersion"];
    Some(json!({
        "metadata": {"resourceVersion": version, "labels": labels, "annotations": {MANAGED: now.to_string()}},
        "spec": {"taints": taints},
    }))
}

#[async_trait]
impl Op for Node {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let summary = "set the Node's labels and taints";
        Ok(match self.target.ctx.api.find(&self.path()?).await? {
            None => vec![Change::missing(summary)],
            Some(node) => {
                let uncordon =
                    self.has_abandoned_cordon(&node).then_some("uncordon the node, whose drain was interrupted");
                self.patch(&node)?.map(|_| summary).into_iter().chain(uncordon).map(Change::new).collect()
            }
        })
    }

    async fn apply(&mut self) -> Result<()> {
        let (this, api, path) = (&*self, &self.target.ctx.api, &self.path()?);
        let name = &self.target.host()?.name;
        if self.target.ctx.installed.etcd.created || self.target.ctx.restored() > 0 {
            removed::readmit(api, name).await?;
        }
        let attempt = |_| async move {
            let node = api.find(path).await?.context("the kubelet has not registered it")?;
            if let Some(patch) = this.patch(&node)? {
                api.merge(path, &patch).await?;
            }
            if this.has_abandoned_cordon(&node) {
                set_cordon(api, name, false).await?;
            }
            Ok(())
        };
        self.target.wait("the Node to exist", Duration::from_secs(60), attempt).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_off_only_what_it_once_set() {
        let (ours, theirs) = (json!({"key": "a", "effect": "NoSchedule"}), json!({"key": "b", "effect": "NoSchedule"}));
        let node = json!({
            "metadata": {
                "labels": {"old": "1", "theirs": "1"},
                "annotations": {MANAGED: r#"{"labels":["old"],"taints":["a:NoSchedule"]}"#},
            },
            "spec": {"taints": [ours, theirs]},
        });
        assert_eq!(reconcile(&node, Map::from_iter([("old".into(), json!("1"))]), vec![ours]), None);
        let patch = reconcile(&node, Map::from_iter([("new".into(), json!("2"))]), vec![]).unwrap();
        assert_eq!(patch["metadata"]["labels"], json!({"new": "2", "old": null}));
        assert_eq!(patch["spec"]["taints"], json!([theirs]));
    }
}
