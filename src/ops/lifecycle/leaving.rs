//! What speaks against draining a node, or against its leaving.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::drain::{if_it_has_local_data, movable_pods, strict_budgets, why_it_stays};
use crate::cluster::paths::VERIFY_NAMESPACE;
use crate::cluster::{AddOn, Role};
use crate::event::Operation;
use crate::finding::{Finding, Id};
use crate::installed::{DESTROYS, Edit, Retirement};
use crate::kube::readiness::holds;
use crate::kube::{items, node_path, text_at};
use crate::ops::RunContext;
use crate::ops::platform::registry;
use crate::playbook::Retiring;

/// Longer than the controller manager takes to notice that a kubelet has fallen silent.
const UNTIL_NOT_READY: Duration = Duration::from_secs(70);

pub(super) async fn obstacles(ctx: &RunContext) -> Vec<Finding> {
    let found = async {
        let (drains, data) = (cost_of_drains(ctx).await?, held_data(ctx).await?);
        anyhow::Ok([
            Vec::from_iter(data),
            drains,
            Vec::from_iter(local_volumes(ctx).await?),
            Vec::from_iter(is_alive(ctx).await?),
        ])
    };
    match found.await {
        Ok(found) => found.into_iter().flatten().collect(),
        Err(error) => {
            let message =
                format!("No node is drained or removed while the API cannot list its pods and volumes: {error:#}");
            vec![Finding::error(Id::HostHoldsData, message).fix("Repair the API first: `installer status` says how.")]
        }
    }
}

/// The Nodes that the inventory ends or renames.
fn retired_nodes(ctx: &RunContext) -> Vec<String> {
    let (cluster, operation) = (ctx.cluster(), &ctx.inputs.operation);
    let all =
        cluster.hosts.iter().flat_map(|host| ctx.installed.retirements(cluster, host, operation, Retiring::First));
    let name = |retirement| match retirement {
        Retirement::Node(name) | Retirement::NodeName(name) => Some(name),
        _ => None,
    };
    all.filter_map(name).filter(|_| ctx.installed.etcd.created).collect()
}

async fn held_data(ctx: &RunContext) -> Result<Option<Finding>> {
    let retired = retired_nodes(ctx);
    // What a dead host has held is lost already.
    let departing = ctx.inputs.operation.departing().filter(|host| ctx.facts(host).is_some()).map(str::to_owned);
    let no_more_infra = ctx.installed.edits(ctx.cluster()).into_iter().filter_map(|edit| match edit {
        Edit::RoleLost { host, role: Role::Infra } => Some(host),
        _ => None,
    });
    let retired: Vec<String> = retired.into_iter().chain(departing).collect();
    let leaving: Vec<String> = retired.iter().cloned().chain(no_more_infra).collect();
    let refusal =
        |host: &str, what: &str| Finding::error(Id::HostHoldsData, format!("{host} holds {what}.")).on([host]);
    let cluster = ctx.cluster();
    let is_local = cluster.hosted.registry.enabled != Some(false)
        && cluster.hosted.registry.volume.is_none()
        && cluster.hosted.registry.s3.is_none();
    if !leaving.is_empty()
        && is_local
        && let Some(node) = registry::present_node(ctx).await?.filter(|node| leaving.contains(node))
    {
        let fix = format!(
            "Copy /var/lib/installer-{} to an NFS volume and set `hosted.registry.volume`. To start with no images \
             instead, set `hosted.registry.enabled = false` for this run.",
            AddOn::REGISTRY.name
        );
        return Ok(Some(refusal(&node, "the registry's images").fix(fix)));
    }
    if retired.is_empty() {
        return Ok(None);
    }
    let volumes = ctx.api.list("/api/v1/persistentvolumes").await?;
    Ok(retired.iter().find_map(|node| {
        let (pinned, finding) = (pinned_to(node, &volumes), refusal(node, "PersistentVolumes that no other Node can mount"));
        let fix = "Copy their data elsewhere. Then run `kubectl delete pvc`, which deletes a `local-path` volume's data, \
            and `kubectl delete pv` for any that is left.";
        (!pinned.is_empty()).then(|| finding.evidence(pinned).fix(fix))
    }))
}

/// Each as its name, its claim and its directory.
fn pinned_to(node: &str, volumes: &[Value]) -> Vec<String> {
    let is_pinned = |volume: &&Value| {
        volume["spec"]["nodeAffinity"].to_string().contains(&format!("\"{node}\""))
            && volume["spec"]["claimRef"]["namespace"] != VERIFY_NAMESPACE
    };
    let line = |volume: &Value| {
        let [name, namespace, claim, local, of_host] = [
            "/metadata/name",
            "/spec/claimRef/namespace",
            "/spec/claimRef/name",
            "/spec/local/path",
            "/spec/hostPath/path",
        ]
        .map(|at| text_at(volume, at));
        let claim = if claim.is_empty() { String::new() } else { format!(" (claim {namespace}/{claim})") };
        format!("{name}{claim} {local}{of_host}").trim_end().to_owned()
    };
    volumes.iter().filter(is_pinned).map(line).collect()
}

/// Those that an upgrade, a dead host's removal or a reset takes from their pods. None of them deletes one.
pub(super) async fn local_volumes(ctx: &RunContext) -> Result<Option<Finding>> {
    let all = || ctx.cluster().nodes().into_iter().map(|node| node.name.as_str()).collect();
    let (nodes, message, fix): (Vec<&str>, _, _) = match &ctx.inputs.operation {
        Operation::Upgrade { .. } | Operation::Maintain(_) if ctx.topology.node_count > 1 => (
            ctx.topology.ring.iter().map(String::as_str).collect(),
            "The pods of these local volumes cannot move, and are down while their node is drained.",
            "Nothing is needed: the data stays, and the pods return with the node.",
        ),
        Operation::Remove { host, .. } if ctx.facts(host).is_none() => (
            vec![host],
            "These local volumes are on the dead host, and their pods cannot start elsewhere.",
            "Recover the directories from its disk. To start empty, run `kubectl delete pvc` and `kubectl delete pv`.",
        ),
        Operation::Reset => (
            all(),
            "The data of these local volumes stays on the nodes.",
            "Delete the directories by hand when they are no longer needed.",
        ),
        _ => return Ok(None),
    };
    // An API that is down stops none of the three.
    let volumes = timeout(Duration::from_secs(5), ctx.api.list("/api/v1/persistentvolumes")).await;
    let volumes = volumes.ok().and_then(Result::ok).unwrap_or_default();
    let lines =
        |node: &&str| pinned_to(node, &volumes).into_iter().map(|line| format!("{node}: {line}")).collect::<Vec<_>>();
    let lines: Vec<String> = nodes.iter().flat_map(lines).collect();
    Ok((!lines.is_empty()).then(|| Finding::warning(Id::StorageLocalVolumes, message).evidence(lines).fix(fix)))
}

/// Those that an edit, an upgrade or maintenance drains, where that is known.
async fn drained_nodes(ctx: &RunContext) -> Option<Vec<String>> {
    let mut drained = retired_nodes(ctx);
    if matches!(ctx.inputs.operation, Operation::Upgrade { .. }) && ctx.topology.node_count > 1 {
        let nodes = ctx.api.get("/api/v1/nodes").await.ok()?;
        let is_outdated = |node: &&Value| super::skew::is_outdated(ctx.cluster(), node);
        let names = items(&nodes, "/items").iter().filter(is_outdated).map(|node| text_at(node, "/metadata/name"));
        drained.extend(names.filter(|name| ctx.facts(name).is_some()).map(str::to_owned));
    }
    if matches!(ctx.inputs.operation, Operation::Maintain(_)) && ctx.topology.node_count > 1 {
        drained.extend(ctx.topology.ring.iter().filter(|node| ctx.facts(node).is_some()).cloned());
    }
    Some(drained)
}

/// What the drains would delete, and what would stop them.
async fn cost_of_drains(ctx: &RunContext) -> Result<Vec<Finding>> {
    // An upgrade that has left the API down must be able to go on, so here it has to be asked without names.
    let Some(drained) = drained_nodes(ctx).await else {
        return Ok(vec![Finding::warning(DESTROYS, "Draining the nodes deletes their pods' `emptyDir` volumes.")]);
    };
    let departing = ctx.inputs.operation.departing().filter(|host| ctx.facts(host).is_some());
    if drained.is_empty() && departing.is_none() {
        return Ok(Vec::new());
    }
    let mut data = Finding::warning(DESTROYS, "Draining the nodes deletes these pods' `emptyDir` volumes.");
    // No error, because some operators lift their budget once they see the cordon.
    let mut blocked = Finding::warning(Id::NodeDrainBlocked, "These pods cannot be evicted, and will stop the drain.")
        .fix(
            "Add a replica, or allow one to be unavailable with `kubectl edit pdb`. Delete a pod without a controller.",
        );
    let (strict, note) = (strict_budgets(&ctx.api).await?, |finding: Finding, node: &str, lines: Vec<String>| {
        finding.on((!lines.is_empty()).then_some(node)).evidence(lines)
    });
    for node in drained.iter().map(String::as_str).chain(departing) {
        let pods = movable_pods(&ctx.api, node).await?;
        blocked = note(blocked, node, pods.iter().filter_map(|pod| why_it_stays(pod, &strict)).collect());
        // `remove` has said as much already.
        if Some(node) != departing {
            data = note(data, node, pods.iter().filter_map(if_it_has_local_data).collect());
        }
    }
    Ok([data, blocked].into_iter().filter(|finding| !finding.hosts.is_empty()).collect())
}

/// A host that has just died is Ready for a while, so this waits until it reports again or is given up.
async fn is_alive(ctx: &RunContext) -> Result<Option<Finding>> {
    let Some(name) = ctx.inputs.operation.departing().filter(|host| ctx.facts(host).is_none()) else {
        return Ok(None);
    };
    let (began, mut first) = (Instant::now(), None);
    while ctx.api.find(&node_path(name)).await?.is_some_and(|node| holds(&node, "Ready")) {
        let lease =
            ctx.api.find(&format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{name}")).await?;
        let renewed = lease.unwrap_or_default()["spec"]["renewTime"].clone();
        if *first.get_or_insert_with(|| renewed.clone()) != renewed || began.elapsed() > UNTIL_NOT_READY {
            let message = format!("{name} cannot be reached over SSH, but its Node is Ready, so it is not dead.");
            return Ok(Some(
                Finding::error(Id::HostAlive, message)
                    .on([name])
                    .fix("Make `ssh HOST` work again, or power the host off. Then run `installer remove` again."),
            ));
        }
        sleep(Duration::from_secs(1)).await;
    }
    Ok(None)
}
