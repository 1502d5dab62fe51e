//! What only a running cluster can say against an operation, and what a failed one has left behind.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;

use super::drain::is_cordoned_by_us;
use super::etcd::roster;
use super::leave::departing_member;
use super::{leaving, snapshot_source};
use crate::cluster::paths::BIN_DIR;
use crate::event::Operation;
use crate::finding::Finding;
use crate::kube::{health, items, text_at};
use crate::ops::Goal;
use crate::remote::Script;
use crate::text::list;

/// `1.34.3` from `v1.34.3+build`.
pub(super) fn plain_version(version: &str) -> &str {
    version.trim_start_matches('v').split(['+', '-']).next().unwrap_or_default()
}

/// Changes nothing.
pub async fn obstacles(goal: &Arc<Goal>) -> Vec<Finding> {
    match &goal.inputs.operation {
        Operation::Backup { .. } | Operation::Reset => Vec::new(),
        Operation::Restore { .. } => Vec::from_iter(snapshot_source::check(goal).await.err()),
        Operation::Remove { host, .. } if goal.layout.departed.is_none() => {
            let fix =
                "Give its full name. If its removal was cut short at the very end, `installer apply` finishes it.";
            vec![Finding::error("usage.host", format!("The cluster has no record of a host {host}.")).fix(fix)]
        }
        Operation::Remove { .. } => match quorum(goal).await {
            Some(refusal) => vec![refusal],
            None => leaving::obstacles(goal).await,
        },
        _ => {
            let (versions, too_few, leaving) =
                tokio::join!(versions(goal), too_few_to_join(goal), leaving::obstacles(goal));
            [versions, too_few].into_iter().flatten().chain(leaving).collect()
        }
    }
}

/// The hosts' records say what was last asked for, and the Nodes what really runs.
async fn versions(goal: &Goal) -> Option<Finding> {
    let mut running: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let started = goal.survey.iter().filter_map(|(host, facts)| Some((host, facts.as_ref().ok()?)));
    for (host, facts) in started.filter(|(_, facts)| facts.active_units.iter().any(|unit| unit.starts_with("kube"))) {
        facts.record.iter().for_each(|record| running.entry(record.kubernetes.clone()).or_default().push(host.clone()));
    }
    if !running.is_empty() {
        for (host, version) in kubelet_versions(goal).await {
            running.entry(version).or_default().push(host);
        }
    }
    let wanted = &goal.cluster().kubernetes.version;
    let (version, hosts, fix) = running.into_iter().find_map(|(version, hosts)| {
        let fix = skew(&version, wanted, matches!(goal.inputs.operation, Operation::Upgrade { .. }))?;
        Some((version, hosts, fix))
    })?;
    let message = format!("The cluster runs Kubernetes {version}, and the inventory asks for {wanted}.");
    Some(
        Finding::error("cluster.version", message)
            .on(hosts)
            .at(goal.cluster().origins.of("kubernetes.version"))
            .fix(fix),
    )
}

/// Each node's kubelet version, from the API, or from the hosts while the API does not answer.
async fn kubelet_versions(goal: &Goal) -> Vec<(String, String)> {
    if let Ok(nodes) = goal.api.get("/api/v1/nodes").await {
        let version = |node| plain_version(text_at(node, "/status/nodeInfo/kubeletVersion")).to_owned();
        let nodes =
            items(&nodes, "/items").iter().map(|node| (text_at(node, "/metadata/name").to_owned(), version(node)));
        return nodes.filter(|(name, _)| goal.host(name).is_some() && !goal.left_out.contains(name)).collect();
    }
    let started = |name: &&String| goal.facts(name).is_some_and(|facts| facts.state.started.contains("kubelet"));
    // A host without a working kubelet has no version to keep.
    let asked = goal.survey.keys().filter(started).map(|name| async move {
        let output = goal.fleet.get(name).ok()?.run(Script::new(format!("{BIN_DIR}/kubelet --version"))).await.ok()?;
        Some((name.clone(), plain_version(output.text().trim().strip_prefix("Kubernetes ")?).to_owned()))
    });
    join_all(asked).await.into_iter().flatten().collect()
}

/// A member without data can join only an etcd that has a quorum.
async fn too_few_to_join(goal: &Goal) -> Option<Finding> {
    let installed = &goal.installed;
    let members = installed.etcd_members();
    let is_empty =
        |name: &&&String| goal.facts(name).is_some_and(|facts| !facts.state.has_etcd_data || goal.is_stale(name));
    let empty: Vec<&String> = members.iter().filter(is_empty).copied().collect();
    let is_current =
        installed.etcd.record.is_some() && installed.etcd.holders.iter().all(|host| members.contains(host));
    if !is_current || empty.len() * 2 < members.len() || roster(goal, "").await.is_ok() {
        return None;
    }
    let message = format!(
        "{} of etcd's {} members have no data, so the rest can never have a quorum.",
        empty.len(),
        members.len()
    );
    let fix = "If their disks are not mounted, mount them. Otherwise run `installer restore --from-member HOST` with one that has.";
    Some(Finding::error("etcd.data-lost", message).on(empty).fix(fix))
}

/// The fix, if a host cannot go from `running` to `wanted`.
fn skew(running: &str, wanted: &str, upgrading: bool) -> Option<String> {
    let minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
    let (from, to) = (minor(running)?, minor(wanted)?);
    match to.checked_sub(from) {
        None => Some(format!("Kubernetes cannot go back a minor version. Set `kubernetes.version` to {running}.")),
        Some(2..) => Some(format!("Upgrade one minor version at a time: to 1.{} first.", from + 1)),
        _ if running == wanted || upgrading => None,
        _ => Some(format!("Run `installer upgrade`, or set `kubernetes.version` to {running}.")),
    }
}

async fn quorum(goal: &Goal) -> Option<Finding> {
    let refusal = |message: String| {
        Finding::error("etcd.quorum", message).fix(
            "Bring the unhealthy members back first. If they are lost, take them out of the inventory and run \
             `installer restore --from-member HOST`.",
        )
    };
    let members = match roster(goal, "").await {
        Ok((_, members)) => members,
        Err(error) => return Some(refusal(format!("No host can be removed while {error:#}."))),
    };
    let departing = departing_member(goal, &members)?;
    let staying = members.iter().filter(|member| member.id != departing.id && !member.is_learner);
    let looks = staying.map(|member| async move {
        let healthy =
            async { health::etcd_member_reads(&*goal.fleet.get(&member.name)?, &goal.etcd_tls).await }.await.is_ok();
        (&member.name, healthy)
    });
    let looks = join_all(looks).await;
    let unhealthy: Vec<&String> = looks.iter().filter(|(_, healthy)| !healthy).map(|(name, _)| *name).collect();
    let message =
        format!("Without this host etcd would lose its quorum, because {} is not healthy.", list(&unhealthy, 5));
    (unhealthy.len() * 2 >= looks.len()).then(|| refusal(message).on(unhealthy))
}

/// Nodes that an upgrade or a removal which stopped has left cordoned.
pub async fn leftovers(goal: &Goal) -> Option<Finding> {
    if !matches!(goal.inputs.operation, Operation::Upgrade { .. } | Operation::Remove { .. }) {
        return None;
    }
    let nodes = goal.api.get("/api/v1/nodes").await.ok()?;
    let cordoned = items(&nodes, "/items").iter().filter(|node| is_cordoned_by_us(node));
    let finding = Finding::warning("node.cordoned", "These nodes are still cordoned and take no new pods.")
        .on(cordoned.map(|node| text_at(node, "/metadata/name")))
        .fix("`installer resume` finishes them. `kubectl uncordon NODE` opens one now.");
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
