//! Whether Kubernetes, etcd and containerd can go from the versions that run to the ones that are wanted.

use std::collections::BTreeMap;

use futures::future::join_all;
use semver::Version;
use serde_json::Value;

use crate::cluster::paths::BIN_DIR;
use crate::cluster::versions::{self, Minor};
use crate::cluster::{Cluster, Release};
use crate::event::Operation;
use crate::finding::{Finding, Id, Severity};
use crate::kube::{items, text_at};
use crate::ops::RunContext;
use crate::probe::Facts;

/// The hosts that have each version.
type Running = BTreeMap<Version, Vec<String>>;

const KUBELET: &str = "/status/nodeInfo/kubeletVersion";
const RUNTIME: &str = "/status/nodeInfo/containerRuntimeVersion";

/// Whether an upgrade replaces the Node's kubelet, or its containerd by another minor version.
pub(super) fn is_outdated(cluster: &Cluster, node: &Value) -> bool {
    let runtime = versions::reported(text_at(node, RUNTIME));
    versions::plain(text_at(node, KUBELET)) != cluster.kubernetes.version
        || runtime.is_some_and(|runtime| Minor::of(&runtime) != Minor::of(&cluster.release().containerd))
}

pub(super) async fn check(ctx: &RunContext) -> Vec<Finding> {
    let is_started = |facts: &&Facts| facts.active_units.iter().any(|unit| unit.starts_with("kube"));
    let recorded = ctx.survey.keys().filter_map(|host| {
        Some((host.clone(), ctx.facts(host).filter(is_started)?.record.as_ref()?.kubernetes.parse().ok()?))
    });
    let recorded: Vec<(String, Version)> = recorded.collect();
    let nodes = async {
        let nodes = if recorded.is_empty() { None } else { ctx.api.get("/api/v1/nodes").await.ok() };
        match nodes {
            Some(nodes) => (of_nodes(ctx, &nodes, KUBELET), of_nodes(ctx, &nodes, RUNTIME)),
            None if recorded.is_empty() => Default::default(),
            None => tokio::join!(on_disk(ctx, "kubelet"), on_disk(ctx, "containerd")),
        }
    };
    let ((kubelets, runtimes), etcd) = tokio::join!(nodes, on_disk(ctx, "etcd"));
    // The records say what was last asked for, and the kubelets what really runs.
    if let Some(refusal) = kubernetes(ctx, by_version([recorded, kubelets].concat())) {
        return vec![refusal];
    }
    let etcd = component(ctx, "etcd", by_version(etcd), |release| &release.etcd, Severity::Error);
    // Its node is drained first, and it holds nothing that cannot be made again.
    let containerd = component(ctx, "containerd", by_version(runtimes), |it| &it.containerd, Severity::Warning);
    etcd.into_iter().chain(containerd).collect()
}

fn by_version(hosts: Vec<(String, Version)>) -> Running {
    let mut running = Running::new();
    hosts.into_iter().for_each(|(host, version)| running.entry(version).or_default().push(host));
    running
}

fn of_nodes(ctx: &RunContext, nodes: &Value, field: &str) -> Vec<(String, Version)> {
    let of = |node| Some((text_at(node, "/metadata/name").to_owned(), versions::reported(text_at(node, field))?));
    let nodes = items(nodes, "/items").iter().filter_map(of);
    nodes.filter(|(name, _)| ctx.host(name).is_some() && !ctx.topology.left_out.contains(name)).collect()
}

/// A host on which the program has never been started, or does not work, has no version to keep.
async fn on_disk(ctx: &RunContext, program: &str) -> Vec<(String, Version)> {
    let started = |name: &&String| ctx.facts(name).is_some_and(|facts| facts.state.started.contains(program));
    let asked = ctx.survey.keys().filter(started).map(|name| async move {
        let said = ctx.fleet.get(name).ok()?.version_of(&format!("{BIN_DIR}/{program}")).await.ok()?;
        Some((name.clone(), versions::reported(&said)?))
    });
    join_all(asked).await.into_iter().flatten().collect()
}

fn is_upgrade(ctx: &RunContext) -> bool {
    matches!(ctx.inputs.operation, Operation::Upgrade { .. })
}

fn kubernetes(ctx: &RunContext, running: Running) -> Option<Finding> {
    let (wanted, at) = (ctx.cluster().kubernetes.version.parse().ok()?, ctx.cluster().origins.of("kubernetes.version"));
    running.into_iter().find_map(|(version, hosts)| {
        let fix = fix_of_skew(&version, &wanted, is_upgrade(ctx))?;
        let message = format!("The cluster runs Kubernetes {version}, and the inventory asks for {wanted}.");
        Some(Finding::error(Id::ClusterVersion, message).on(hosts).at(at.clone()).fix(fix))
    })
}

/// `None` if a host can go from `running` to `wanted` in this run.
fn fix_of_skew(running: &Version, wanted: &Version, is_upgrade: bool) -> Option<String> {
    let (from, to) = (Minor::of(running), Minor::of(wanted));
    Some(match () {
        () if to < from => format!("Kubernetes cannot go back a minor version. Set `kubernetes.version` to {running}."),
        () if running == wanted || (is_upgrade && to <= from.next()) => return None,
        () if is_upgrade => format!("Set `kubernetes.version` to {} and upgrade these hosts first.", from.next()),
        () => format!("Run `installer upgrade`, or set `kubernetes.version` to {running}."),
    })
}

/// The first step that is not allowed, up to the last version of an upgrade.
fn component(
    ctx: &RunContext,
    name: &str,
    running: Running,
    version_in: fn(&Release) -> &Version,
    severity: Severity,
) -> Option<Finding> {
    let (cluster, later) = (ctx.cluster(), ctx.inputs.later.iter().map(|cluster| version_in(cluster.release())));
    let wanted = version_in(cluster.release());
    running.iter().find_map(|(version, hosts)| {
        if !is_upgrade(ctx) && Minor::of(version) != Minor::of(wanted) {
            let message = format!("The cluster runs {name} {version}, and this run would install {wanted}.");
            let fix =
                "Run `installer upgrade`, or use the bundle or `site.releases` that the cluster was installed with.";
            return Some(Finding::error(Id::ClusterVersion, message).on(hosts).fix(fix));
        }
        let route: Vec<&Version> = [version, wanted].into_iter().chain(later.clone()).collect();
        let why = route.windows(2).find_map(|step| cluster.releases.supports_upgrade(name, step[0], step[1]).err())?;
        Some(Finding::new(severity, Id::VersionUpgradePath, why).on(hosts))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_upgrade_changes_the_version_and_one_run_only_by_one_minor() {
        let skew = |running: &str, wanted: &str, is_upgrade| {
            fix_of_skew(&running.parse().unwrap(), &wanted.parse().unwrap(), is_upgrade)
        };
        assert_eq!([skew("1.34.3", "1.34.3", false), skew("1.33.4", "1.34.3", true)], [None, None]);
        assert!(skew("1.34.1", "1.34.3", false).unwrap().contains("installer upgrade"));
        assert!(skew("1.34.1", "1.36.2", false).unwrap().contains("installer upgrade"));
        assert!(skew("1.34.3", "1.36.2", true).unwrap().contains("to 1.35 and upgrade these hosts first"));
        assert!(skew("1.34.3", "1.33.4", true).unwrap().contains("cannot go back"));
    }
}
