//! What only a running cluster can say against an operation, and what a failed one has left behind.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;

use super::drain::is_cordoned_by_us;
use super::etcd::roster;
use super::leave::departing_member;
use super::{leaving, snapshot_source};
use crate::cluster::paths::BIN_DIR;
use crate::cluster::versions;
use crate::event::Operation;
use crate::finding::{Finding, Id};
use crate::kube::{health, items, text_at};
use crate::ops::RunContext;
use crate::text::list;

/// Changes nothing.
pub async fn obstacles(ctx: &Arc<RunContext>) -> Vec<Finding> {
    match &ctx.inputs.operation {
        Operation::Backup { .. } | Operation::Reset => Vec::new(),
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
            let (skew, too_few, leaving) =
                tokio::join!(version_skew(ctx), too_few_to_join(ctx), leaving::obstacles(ctx));
            [skew, too_few].into_iter().flatten().chain(leaving).collect()
        }
    }
}

/// The hosts' records say what was last asked for, and the Nodes what really runs.
async fn version_skew(ctx: &RunContext) -> Option<Finding> {
    let mut running: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let started = ctx.survey.iter().filter_map(|(host, facts)| Some((host, facts.as_ref().ok()?)));
    for (host, facts) in started.filter(|(_, facts)| facts.active_units.iter().any(|unit| unit.starts_with("kube"))) {
        facts.record.iter().for_each(|record| running.entry(record.kubernetes.clone()).or_default().push(host.clone()));
    }
    if !running.is_empty() {
        for (host, version) in kubelet_versions(ctx).await {
            running.entry(version).or_default().push(host);
        }
    }
    let wanted = &ctx.cluster().kubernetes.version;
    let (version, hosts, fix) = running.into_iter().find_map(|(version, hosts)| {
        let fix = skew(&version, wanted, matches!(ctx.inputs.operation, Operation::Upgrade { .. }))?;
        Some((version, hosts, fix))
    })?;
    let message = format!("The cluster runs Kubernetes {version}, and the inventory asks for {wanted}.");
    Some(
        Finding::error(Id::ClusterVersion, message)
            .on(hosts)
            .at(ctx.cluster().origins.of("kubernetes.version"))
            .fix(fix),
    )
}

/// Each node's kubelet version, from the API, or from the hosts while the API does not answer.
async fn kubelet_versions(ctx: &RunContext) -> Vec<(String, String)> {
    if let Ok(nodes) = ctx.api.get("/api/v1/nodes").await {
        let version = |node| versions::plain(text_at(node, "/status/nodeInfo/kubeletVersion"));
        let nodes =
            items(&nodes, "/items").iter().map(|node| (text_at(node, "/metadata/name").to_owned(), version(node)));
        return nodes.filter(|(name, _)| ctx.host(name).is_some() && !ctx.topology.left_out.contains(name)).collect();
    }
    let started = |name: &&String| ctx.facts(name).is_some_and(|facts| facts.state.started.contains("kubelet"));
    // A host without a working kubelet has no version to keep.
    let asked = ctx.survey.keys().filter(started).map(|name| async move {
        let said = ctx.fleet.get(name).ok()?.version_of(&format!("{BIN_DIR}/kubelet")).await.ok()?;
        Some((name.clone(), versions::plain(said.strip_prefix("Kubernetes ")?)))
    });
    join_all(asked).await.into_iter().flatten().collect()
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

/// The fix, if a host cannot go from `running` to `wanted`.
fn skew(running: &str, wanted: &str, upgrading: bool) -> Option<String> {
    let minor = |version: &str| Some(semver::Version::parse(version).ok()?.minor);
    let (from, to) = (minor(running)?, minor(wanted)?);
    match to.checked_sub(from) {
        None => Some(format!("Kubernetes cannot go back a minor version. Set `kubernetes.version` to {running}.")),
        Some(2..) => Some(format!("Upgrade one minor version at a time: to 1.{} first.", from + 1)),
        _ if running == wanted || upgrading => None,
        _ => Some(format!("Run `installer upgrade`, or set `kubernetes.version` to {running}.")),
    }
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

/// Nodes that an upgrade or a removal which stopped has left cordoned.
pub async fn leftovers(ctx: &RunContext) -> Option<Finding> {
    if !matches!(ctx.inputs.operation, Operation::Upgrade { .. } | Operation::Remove { .. }) {
        return None;
    }
    let nodes = ctx.api.get("/api/v1/nodes").await.ok()?;
    let cordoned = items(&nodes, "/items").iter().filter(|node| is_cordoned_by_us(node));
    let finding = Finding::warning(Id::NodeCordoned, "These nodes are still cordoned and take no new pods.")
        .on(cordoned.map(|node| text_at(node, "/metadata/name")))
        .fix("`installer resume` finishes them. `kubectl uncordon NODE` uncordons one now.");
    (!finding.hosts.is_empty()).then_some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_upgrade_changes_the_version_and_only_by_one_minor() {
        assert_eq!(skew("1.34.3", "1.34.3", false), None);
        assert_eq!(skew("1.33.4", "1.34.3", true), None);
        assert!(skew("1.34.1", "1.34.3", false).unwrap().contains("installer upgrade"));
        assert!(skew("1.32.0", "1.34.3", true).unwrap().contains("to 1.33 first"));
        assert!(skew("1.34.3", "1.33.4", true).unwrap().contains("cannot go back"));
    }
}
