//! A pod that is created as a user's would be, runs, and is deleted again.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::NotChecked;
use crate::cluster::paths::VERIFY_NAMESPACE;
use crate::cluster::{Cluster, Taint};
use crate::kube::{Api, ApiError, items, text_at};
use crate::ops::{Target, manifests, values, workloads};
use crate::playbook::Proof;
use crate::secret::nonce;

const ADMISSION_TIMEOUT: Duration = Duration::from_secs(45);
const START_TIMEOUT: Duration = Duration::from_secs(180);
/// No run waits this long for its pod, so an older one was left by an interrupted run.
const ABANDONED: Duration = Duration::from_secs(300);

fn collection() -> String {
    format!("/api/v1/namespaces/{VERIFY_NAMESPACE}/pods")
}

pub(super) async fn runs(target: &Target) -> Result<()> {
    let (api, name) = (&target.ctx.api, format!("new-pod-{}", &nonce()[..8]));
    let image = values::image(target, "probe").await?;
    let more = json!({"pod": {"name": name, "image": image, "tolerations": tolerations(target.ctx.cluster())}});
    let pod = manifests::render(target, "manifests/verify-pod.yaml", more)?.pop().context("the template has no pod")?;
    let (path, subject) = (&format!("{}/{name}", collection()), Proof::NewPod.subject());
    let create = |_| async {
        match api.create(path, &pod).await {
            Err(error) if ApiError::status_of(&error) == Some(404) => {
                bail!(NotChecked(format!("`installer apply` has not yet created the namespace {VERIFY_NAMESPACE}")))
            }
            created => created.context("the pod is not admitted"),
        }
    };
    target.wait(subject, ADMISSION_TIMEOUT, create).await?;
    let started = workloads::wait(target, subject, std::slice::from_ref(&pod), VERIFY_NAMESPACE, START_TIMEOUT).await;
    started.and(delete_with_abandoned(api, &name).await)
}

/// None, unless the inventory taints every node that takes pods. Its users' pods must then tolerate those taints too.
fn tolerations(cluster: &Cluster) -> Vec<Value> {
    let has_workers = cluster.hosts.iter().any(|host| host.is_worker());
    let taints: Vec<Vec<Taint>> = cluster.nodes().into_iter().map(|node| node.node_taints(has_workers)).collect();
    if taints.iter().any(|own| own.iter().all(|taint| taint.effect == "PreferNoSchedule")) {
        return Vec::new();
    }
    let keys: std::collections::BTreeSet<&str> = taints.iter().flatten().map(|taint| taint.key).collect();
    keys.into_iter().map(|key| json!({"key": key, "operator": "Exists"})).collect()
}

async fn delete_with_abandoned(api: &Api, own: &str) -> Result<()> {
    let pods = api.get(&collection()).await?;
    let name = |pod| text_at(pod, "/metadata/name");
    let created = |pod: &Value| OffsetDateTime::parse(text_at(pod, "/metadata/creationTimestamp"), &Rfc3339).ok();
    // By the cluster's clock, which need not be the operator's.
    let now = items(&pods, "/items").iter().filter_map(created).max();
    let is_abandoned = |pod: &Value| now.zip(created(pod)).is_some_and(|(now, then)| now - then > ABANDONED);
    for pod in items(&pods, "/items").iter().filter(|pod| name(pod) == own || is_abandoned(pod)) {
        api.delete(&format!("{}/{}", collection(), name(pod))).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pod_tolerates_taints_only_where_every_pod_must() {
        let of = |worker: &str| {
            let hosts =
                format!("hosts = [{{name = 'm', roles = ['master']}}, {{name = 'n', roles = ['node'], {worker}}}]");
            tolerations(&toml::from_str(&hosts).unwrap()).iter().map(|it| text_at(it, "/key").to_owned()).collect()
        };
        let (free, tainted): (Vec<_>, Vec<_>) = (of("taints = []"), of("taints = ['gpu:NoSchedule']"));
        assert_eq!(free, [""; 0]);
        assert_eq!(tainted, ["gpu", "node-role.kubernetes.io/control-plane"]);
    }
}
