//! The workloads that have read a CA when they started, and their restart.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::config_maps::ROOT_CA;
use crate::event::Change;
use crate::kube::readiness::holds;
use crate::kube::{Api, items, text_at};
use crate::ops::{Op, Target, workloads};

const AT_ONCE: usize = 4;
const READY_TIMEOUT: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, PartialEq)]
pub enum Of {
    Api,
    Etcd,
}

pub(super) struct Client {
    /// Its kind, namespace and name.
    pub name: String,
    /// Its path and object, if a change of its pod template replaces all of its pods.
    pub workload: Option<(String, Value)>,
    has_ready_pod: bool,
}

/// As `namespace/name`, or `namespace/` for all of a namespace's. Every account has the rights of wider groups.
fn bound_accounts(bindings: &[Value]) -> HashSet<String> {
    let of = |binding: &Value, subject: &Value| match (text_at(subject, "/kind"), text_at(subject, "/name")) {
        ("ServiceAccount", name) => {
            let namespace = subject["namespace"].as_str().unwrap_or(text_at(binding, "/metadata/namespace"));
            Some(format!("{namespace}/{name}"))
        }
        ("User", name) => Some(name.strip_prefix("system:serviceaccount:")?.replace(':', "/")),
        (_, name) => Some(format!("{}/", name.strip_prefix("system:serviceaccounts:")?)),
    };
    bindings.iter().flat_map(|binding| items(binding, "/subjects").iter().filter_map(|it| of(binding, it))).collect()
}

/// Nearly every pod has a token and the CA mounted. One whose account has no rights has no use for them.
fn is_client(pod: &Value, of: Of, bound: &HashSet<String>) -> bool {
    let (namespace, volumes) = (text_at(pod, "/metadata/namespace"), items(pod, "/spec/volumes"));
    let projects = |kind: &str, name: &str| {
        volumes.iter().flat_map(|volume| items(volume, "/projected/sources")).any(|source| source[kind]["name"] == name)
    };
    let mounts = |field: &str, name: &str| volumes.iter().any(|volume| text_at(volume, field) == name);
    let has_rights =
        [text_at(pod, "/spec/serviceAccountName"), ""].iter().any(|it| bound.contains(&format!("{namespace}/{it}")));
    match of {
        _ if matches!(text_at(pod, "/status/phase"), "Succeeded" | "Failed") => false,
        Of::Api => mounts("/configMap/name", ROOT_CA) || (has_rights && projects("configMap", ROOT_CA)),
        Of::Etcd => mounts("/secret/secretName", "etcd-client") || projects("secret", "etcd-client"),
    }
}

/// Its kind and name.
fn owner(pod: &Value) -> (&str, &str) {
    let controller = items(pod, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true);
    let Some(owner) = controller else { return ("Pod", text_at(pod, "/metadata/name")) };
    let hash = pod["metadata"]["labels"]["pod-template-hash"].as_str();
    let deployment = hash.and_then(|hash| text_at(owner, "/name").strip_suffix(hash)?.strip_suffix('-'));
    deployment.map_or((text_at(owner, "/kind"), text_at(owner, "/name")), |name| ("Deployment", name))
}

fn rolls(workload: &Value) -> bool {
    let strategy = &workload["spec"]["updateStrategy"];
    let is_held_back = strategy["rollingUpdate"]["partition"].as_u64() > Some(0);
    workload["spec"]["paused"] != true && strategy["type"] != "OnDelete" && !is_held_back
}

pub(super) async fn find(api: &Api, of: Of) -> Result<Vec<Client>> {
    let bindings = |kind| async move { api.list(&format!("/apis/rbac.authorization.k8s.io/v1/{kind}")).await };
    let bound = bound_accounts(&[bindings("rolebindings").await?, bindings("clusterrolebindings").await?].concat());
    let (pods, mut owners) = (api.list("/api/v1/pods").await?, BTreeMap::new());
    for pod in pods.iter().filter(|pod| is_client(pod, of, &bound)) {
        *owners.entry((text_at(pod, "/metadata/namespace"), owner(pod))).or_default() |= holds(pod, "Ready");
    }
    let mut clients = Vec::new();
    for ((namespace, (kind, name)), has_ready_pod) in owners {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/{}s/{name}", kind.to_lowercase());
        let workload = match kind {
            "Deployment" | "StatefulSet" | "DaemonSet" => api.find(&path).await?.filter(rolls).map(|it| (path, it)),
            _ => None,
        };
        clients.push(Client { name: format!("{kind} {namespace}/{name}"), workload, has_ready_pod });
    }
    Ok(clients)
}

/// Restarts them as `kubectl rollout restart` does, once for each `mark`.
pub struct Clients {
    target: Arc<Target>,
    of: Of,
    mark: String,
    found: Vec<Client>,
}

impl Clients {
    pub fn new(target: Arc<Target>, of: Of, mark: String) -> Self {
        Self { target, of, mark, found: Vec::new() }
    }

    fn annotation(&self) -> &'static str {
        if self.of == Of::Api { "installer/cluster-ca" } else { "installer/etcd-ca" }
    }

    fn is_due(&self, client: &Client) -> bool {
        let mark = |(_, workload): &(String, Value)| {
            workload["spec"]["template"]["metadata"]["annotations"][self.annotation()].clone()
        };
        client.workload.as_ref().is_some_and(|workload| mark(workload) != self.mark)
    }

    async fn restart(&self, index: usize) -> Result<()> {
        let client = &self.found[index];
        let Some((path, workload)) = &client.workload else { return Ok(()) };
        if self.is_due(client) {
            let patch = json!({"spec": {"template": {"metadata": {"annotations": {self.annotation(): self.mark}}}}});
            self.target.ctx.api.merge(path, &patch).await?;
        }
        // One that was down anyway must not hold the rotation up.
        if !client.has_ready_pod {
            return Ok(());
        }
        let subject = format!("{} to restart", client.name);
        workloads::wait(&self.target, &subject, std::slice::from_ref(workload), "", READY_TIMEOUT).await
    }
}

#[async_trait]
impl Op for Clients {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        self.found = find(&self.target.ctx.api, self.of).await?;
        let due = self.found.iter().filter(|client| self.is_due(client));
        Ok(due.map(|client| Change::new(format!("restart {}", client.name))).collect())
    }

    async fn apply(&mut self) -> Result<()> {
        Ok(())
    }

    /// The restarts are here, so that Ctrl-C need not wait for all of them.
    async fn settle(&self) -> Result<()> {
        stream::iter(0..self.found.len()).map(Ok).try_for_each_concurrent(AT_ONCE, |index| self.restart(index)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_is_a_client_of_the_api_if_its_account_has_rights_or_it_asks_for_the_ca() {
        let subjects = json!([
            {"kind": "ServiceAccount", "name": "bot"},
            {"kind": "User", "name": "system:serviceaccount:b:app"},
            {"kind": "Group", "name": "system:serviceaccounts:c"},
            {"kind": "Group", "name": "system:serviceaccounts"},
        ]);
        let bound = bound_accounts(&[json!({"metadata": {"namespace": "a"}, "subjects": subjects})]);
        let is = |account: &str, volume: &Value| {
            let (namespace, name) = account.split_once('/').unwrap();
            let pod = json!({"metadata": {"namespace": namespace}, "spec": {"serviceAccountName": name, "volumes": [volume]}});
            is_client(&pod, Of::Api, &bound)
        };
        let token = json!({"projected": {"sources": [{"configMap": {"name": ROOT_CA}}]}});
        assert_eq!(
            ["a/bot", "b/app", "c/any", "a/default", "b/bot"].map(|it| is(it, &token)),
            [true, true, true, false, false]
        );
        assert!(!is("a/bot", &json!({"emptyDir": {}})) && is("a/default", &json!({"configMap": {"name": ROOT_CA}})));
    }
}
