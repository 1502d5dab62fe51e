//! The versions that really run, which after a failed upgrade are not the inventory's.

use std::collections::HashMap;

use futures::future::join_all;

use super::patience::Watch;
use super::steps;
use crate::cluster::paths::UNITS;
use crate::cluster::{AddOn, versions};
use crate::kube::text_at;
use crate::ops::RunContext;

/// By component and host. That of a workload has no host.
pub(super) type Versions = HashMap<(String, String), String>;

pub(super) async fn read(ctx: &RunContext, watch: &Watch<'_>) -> Versions {
    let of_hosts = ctx.survey.iter().filter(|(_, facts)| facts.is_ok()).map(|(host, _)| async move {
        let programs = UNITS
            .iter()
            .filter(|unit| !["etcd-guard", "pod-network", "pod-network-guard", "port-filter"].contains(unit));
        let said = watch.within(ctx.fleet.get(host).ok()?.running_versions(programs)).await.ok()?.ok()?;
        let found = said.iter().filter_map(|(unit, said)| {
            Some(((steps::component_of_unit(unit).to_owned(), host.clone()), versions::reported(said)?.to_string()))
        });
        Some(found.collect::<Vec<_>>())
    });
    let add_ons = AddOn::all().filter(|add_on| ctx.cluster().has(*add_on));
    let add_ons = add_ons.map(|it| (it.name, format!("{}/{}/{}", it.namespace(), it.workload, it.name)));
    let of_workloads = add_ons.chain([("coredns", "kube-system/deployments/coredns".to_owned())]);
    let of_workloads = of_workloads.map(|(component, path)| async move {
        let workload = watch.within(ctx.api.get(&format!("/apis/apps/v1/namespaces/{path}"))).await.ok()?.ok()?;
        let image = text_at(&workload, "/spec/template/spec/containers/0/image").rsplit('/').next()?.to_owned();
        Some(((component.to_owned(), String::new()), image))
    });
    let (of_hosts, of_workloads) = tokio::join!(join_all(of_hosts), join_all(of_workloads));
    of_hosts.into_iter().flatten().flatten().chain(of_workloads.into_iter().flatten()).collect()
}
