//! The objects and clients that use an API which an upgrade removes.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use futures::future::join_all;
use serde_json::Value;

use crate::cluster::paths::AUDIT_LOG;
use crate::cluster::versions::{self, Minor};
use crate::cluster::{Release, RemovedApi};
use crate::event::Operation;
use crate::finding::{Finding, Id};
use crate::kube::http::{Request, send};
use crate::kube::{describe, items, text_at};
use crate::ops::RunContext;

const METRIC: &str = "apiserver_requested_deprecated_apis{";

pub(super) async fn check(ctx: &RunContext) -> Option<Finding> {
    if !matches!(ctx.inputs.operation, Operation::Upgrade { .. }) {
        return None;
    }
    // While the API is down nothing can be asked, and the upgrade may be its cure.
    let serving = Minor::of(&versions::reported(text_at(&ctx.api.get("/version").await.ok()?, "/gitVersion"))?);
    let route = [ctx.cluster()].into_iter().chain(&ctx.inputs.later).map(|cluster| cluster.release());
    let ahead: Vec<&Release> = route.filter(|release| release.minor() > serving).collect();
    let (destination, mut uses) = (ahead.last()?.minor(), BTreeSet::new());
    let unknown = |what: &str, error: anyhow::Error| vec![format!("{what} could not be read: {error:#}")];
    for removed in ahead.iter().flat_map(|release| &release.removes) {
        uses.extend(manifests(ctx, removed));
        uses.extend(objects(ctx, removed).await.unwrap_or_else(|error| unknown(&removed.replacement, error)));
    }
    let gone: Vec<String> = ahead.iter().map(|release| release.minor().to_string()).collect();
    let asked = ctx.topology.masters.iter().map(|(master, _)| requests(ctx, master, &gone));
    // A master that is down has served nobody.
    uses.extend(join_all(asked).await.into_iter().flatten().flatten());
    let message = format!("Kubernetes {destination} no longer serves APIs that are in use");
    (!uses.is_empty()).then(|| Finding::error(Id::VersionRemovedApi, message).evidence(uses))
}

fn manifests(ctx: &RunContext, removed: &RemovedApi) -> Vec<String> {
    let RemovedApi { api_version, kinds, replacement } = removed;
    let all = ctx.inputs.manifests.iter().flat_map(|(service, objects)| objects.iter().map(move |it| (service, it)));
    all.filter(|(_, it)| it["apiVersion"] == *api_version && kinds.iter().any(|kind| it["kind"] == *kind))
        .map(|(service, it)| format!("{} of the service {service} has {api_version}; use {replacement}", describe(it)))
        .collect()
}

/// They are read through the replacement, so that this check is no client of the old API itself.
async fn objects(ctx: &RunContext, removed: &RemovedApi) -> Result<Vec<String>> {
    let (RemovedApi { api_version, kinds, replacement }, mut uses) = (removed, Vec::new());
    for kind in kinds {
        for mut object in ctx.api.list_kind(replacement, kind).await? {
            object["kind"] = kind.as_str().into();
            let writers =
                items(&object, "/metadata/managedFields").iter().filter(|it| it["apiVersion"] == *api_version);
            uses.extend(writers.map(|writer| {
                let (object, writer) = (describe(&object), text_at(writer, "/manager"));
                format!("{object} was written by {writer} as {api_version}; use {replacement}")
            }));
        }
    }
    Ok(uses)
}

/// What one API server has been asked since it started, and by whom as far as its audit log says.
async fn requests(ctx: &RunContext, master: &str, gone: &[String]) -> Result<Vec<String>> {
    let (host, cluster) = (ctx.fleet.get(master)?, ctx.cluster());
    let metrics =
        send(&host, Request::get("127.0.0.1", cluster.master_port(), "/metrics", Some(ctx.api.tls()))).await?;
    ensure!(metrics.status == 200, "/metrics answers {}", metrics.status);
    let mut uses = requested(&metrics.text(), gone);
    if !uses.is_empty() {
        let log = cluster.kubernetes.api_server_flags.get("audit-log-path").map_or(AUDIT_LOG, String::as_str);
        let events = host.last_matches(log, "k8s.io/removed-release").await.unwrap_or_default();
        uses.extend(events.lines().filter_map(|line| client(&serde_json::from_str(line).ok()?, gone)));
    }
    Ok(uses)
}

fn requested(metrics: &str, gone: &[String]) -> Vec<String> {
    let series = metrics.lines().filter_map(|line| line.strip_prefix(METRIC)?.strip_suffix("} 1"));
    let described = series.filter_map(|labels| {
        let label =
            |name: &str| labels.split(',').find_map(|it| it.strip_prefix(name)?.strip_prefix("=\"")?.strip_suffix('"'));
        let release = label("removed_release").filter(|release| gone.iter().any(|gone| gone == release))?;
        let (group, version, resource) = (label("group")?, label("version")?, label("resource")?);
        Some(format!(
            "{group}/{version} {resource}, removed in {release}, has had requests since an API server started"
        ))
    });
    described.collect()
}

fn client(event: &Value, gone: &[String]) -> Option<String> {
    gone.iter().find(|gone| event["annotations"]["k8s.io/removed-release"] == **gone)?;
    let [user, agent, group, version, resource] =
        ["/user/username", "/userAgent", "/objectRef/apiGroup", "/objectRef/apiVersion", "/objectRef/resource"]
            .map(|field| text_at(event, field));
    let program = agent.split(' ').next().unwrap_or_default();
    Some(format!("the user {user} wrote {group}/{version} {resource} with {program}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_requests_for_what_the_upgrade_removes_count() {
        let series = |group: &str, release: &str| {
            format!(
                "{METRIC}group=\"{group}\",removed_release=\"{release}\",resource=\"things\",subresource=\"\",version=\"v1beta1\"}} 1\n"
            )
        };
        let metrics = [series("a.io", "1.37"), series("b.io", "1.40"), series("", "")].concat();
        let found = requested(&metrics, &["1.36".to_owned(), "1.37".to_owned()]);
        assert_eq!(found, ["a.io/v1beta1 things, removed in 1.37, has had requests since an API server started"]);
    }
}
