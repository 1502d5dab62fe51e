//! What only a running cluster can say against an operation, and what a failed one has left behind.

use std::sync::Arc;

use futures::future::join_all;

use super::drain::is_cordoned_by_us;
use super::etcd::roster;
use super::leave::departing_member;
use super::{leaving, removed_apis, skew, snapshot_source};
use crate::event::Operation;
use crate::finding::{Finding, Id};
use crate::kube::{health, items, text_at};
use crate::ops::{RunContext, platform};
use crate::text::list;

/// Changes nothing.
pub async fn obstacles(ctx: &Arc<RunContext>) -> Vec<Finding> {
    match &ctx.inputs.operation {
        Operation::Backup { .. } => Vec::new(),
        Operation::Maintain(_) => leaving::obstacles(ctx).await,
        Operation::Reset => Vec::from_iter(leaving::local_volumes(ctx).await.unwrap_or_default()),
        Operation::Restore { .. } => Vec::from_iter(snapshot_source::check(ctx).await.err()),
        Operation::Remove { host, .. } if ctx.layout.departed.is_none() => {
            let fix =
                "Give its full name. If its removal was interrupted at the very end, `installer apply` finishes it.";
            vec![Finding::error(Id::UsageHost, format!("The cluster has no record of a host {host}.")).fix(fix)]
        }
        Operation::Remove { .. } => match quorum(ctx).await {
            Some(refusal) => vec![refusal],
            None => leaving::obstacles(ctx).await,
        },
        _ => {
            let (skew, too_few, leaving, removed, add_ons) = tokio::join!(
                skew::check(ctx),
                too_few_to_join(ctx),
                leaving::obstacles(ctx),
                removed_apis::check(ctx),
                platform::obstacles::check(ctx)
            );
            [skew, Vec::from_iter(too_few), leaving, Vec::from_iter(removed), add_ons].concat()
        }
    }
}

/// A member without data can join only an etcd that has a quorum.
async fn too_few_to_join(ctx: &RunContext) -> Option<Finding> {
    let installed = &ctx.installed;
    let members = installed.etcd_members();
    let is_empty =
        |name: &&&String| ctx.facts(name).is_some_and(|facts| !facts.state.has_etcd_data || ctx.is_stale(name));
    let empty: Vec<&String> = members.iter().filter(is_empty).copied().collect();
    let is_current =
        installed.etcd.record.is_some() && installed.etcd.holders.iter().all(|host| members.contains(host));
    if !is_current || empty.len() * 2 < members.len() || roster(ctx, "").await.is_ok() {
        return None;
    }
    let message = format!(
        "{} of etcd's {} members have no data, so the rest can never have a quorum.",
        empty.len(),
        members.len()
    );
    let fix = "If their disks are not mounted, mount them. Otherwise run `installer restore --from-member HOST` with one that has.";
    Some(Finding::error(Id::EtcdDataLost, message).on(empty).fix(fix))
}

async fn quorum(ctx: &RunContext) -> Option<Finding> {
    let refusal = |message: String| {
        Finding::error(Id::EtcdQuorum, message).fix(
            "Bring the unhealthy members back first. If they are lost, take them out of the inventory and run \
             `installer restore --from-member HOST`.",
        )
    };
    let members = match roster(ctx, "").await {
        Ok((_, members)) => members,
        Err(error) => return Some(refusal(format!("No host can be removed while {error:#}."))),
    };
    let departing = departing_member(ctx, &members)?;
    let staying = members.iter().filter(|member| member.id != departing.id && !member.is_learner);
    let looks = staying.map(|member| async move {
        let healthy =
            async { health::etcd_member_reads(&ctx.fleet.get(&member.name)?, &ctx.etcd_tls).await }.await.is_ok();
        (&member.name, healthy)
    });
    let looks = join_all(looks).await;
    let unhealthy: Vec<&String> = looks.iter().filter(|(_, healthy)| !healthy).map(|(name, _)| *name).collect();
    let message =
        format!("Without this host etcd would lose its quorum, because {} is not healthy.", list(&unhealthy, 5));
    (unhealthy.len() * 2 >= looks.len()).then(|| refusal(message).on(unhealthy))
}

/// Nodes that an operation which stopped has left cordoned.
pub async fn leftovers(ctx: &RunContext) -> Option<Finding> {
    if !matches!(ctx.inputs.operation, Operation::Upgrade { .. } | Operation::Remove { .. } | Operation::Maintain(_)) {
        return None;
    }
    let nodes = ctx.api.get("/api/v1/nodes").await.ok()?;
    let cordoned = items(&nodes, "/items").iter().filter(|node| is_cordoned_by_us(node));
    let finding = Finding::warning(Id::NodeCordoned, "These nodes are still cordoned and take no new pods.")
        .on(cordoned.map(|node| text_at(node, "/metadata/name")))
        .fix("`installer resume` finishes them. `kubectl uncordon NODE` uncordons one now.");
    (!finding.hosts.is_empty()).then_some(finding)
}
