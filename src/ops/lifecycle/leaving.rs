//! What speaks against draining a node, or against its leaving.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};

use super::drain::pods_with_local_data;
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
    let found = async { anyhow::Ok([held_data(ctx).await?, local_data(ctx).await?, is_alive(ctx).await?]) };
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
    let leaving: Vec<String> = retired.iter().cloned().chain(departing).chain(no_more_infra).collect();
    let refusal =
        |host: &str, what: &str| Finding::error(Id::HostHoldsData, format!("{host} holds {what}.")).on([host]);
    let cluster = ctx.cluster();
    let is_local = cluster.hosted.registry.enabled != Some(false) && cluster.hosted.registry.volume.is_none();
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
    let volumes = ctx.api.get("/api/v1/persistentvolumes").await?;
    Ok(retired.iter().find_map(|node| {
        let is_pinned =
            |volume: &&serde_json::Value| volume["spec"]["nodeAffinity"].to_string().contains(&format!("\"{node}\""));
        let pinned: Vec<&str> =
            items(&volumes, "/items").iter().filter(is_pinned).map(|it| text_at(it, "/metadata/name")).collect();
        let finding = refusal(node, "PersistentVolumes that no other Node can mount");
        (!pinned.is_empty()).then(|| {
            finding.evidence(pinned).fix("Move their data and run `kubectl delete pv NAME`, or undo the edit.")
        })
    }))
}

/// `remove` has said as much already.
async fn local_data(ctx: &RunContext) -> Result<Option<Finding>> {
    let mut drained = retired_nodes(ctx);
    if matches!(ctx.inputs.operation, Operation::Upgrade { .. }) && ctx.topology.node_count > 1 {
        // An upgrade that has left the API down must be able to go on, so here it has to be asked without names.
        let Ok(nodes) = ctx.api.get("/api/v1/nodes").await else {
            return Ok(Some(Finding::warning(DESTROYS, "Draining the nodes deletes their pods' `emptyDir` volumes.")));
        };
        let is_outdated = |node: &&serde_json::Value| super::skew::is_outdated(ctx.cluster(), node);
        let names = items(&nodes, "/items").iter().filter(is_outdated).map(|node| text_at(node, "/metadata/name"));
        drained.extend(names.filter(|name| ctx.facts(name).is_some()).map(str::to_owned));
    }
    let mut finding = Finding::warning(DESTROYS, "Draining the nodes deletes these pods' `emptyDir` volumes.");
    for node in drained {
        let pods = pods_with_local_data(&ctx.api, &node).await?;
        if !pods.is_empty() {
            finding = finding.on([node]).evidence(pods);
        }
    }
    Ok(Some(finding).filter(|finding| !finding.hosts.is_empty()))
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
