//! The versions that really run, which after a failed upgrade are not the inventory's.

use std::collections::HashMap;
use std::sync::LazyLock;

use futures::future::join_all;
use regex::Regex;

use super::{Watch, steps};
use crate::cluster::AddOn;
use crate::cluster::paths::UNITS;
use crate::kube::text_at;
use crate::ops::Goal;
use crate::remote::Script;
use crate::text::bash_array;

/// By component and host. That of a workload has no host.
pub(super) type Versions = HashMap<(String, String), String>;

pub(super) async fn read(goal: &Goal, watch: &Watch<'_>) -> Versions {
    let of_hosts = goal.survey.iter().filter(|(_, facts)| facts.is_ok()).map(|(host, _)| async move {
        let programs = UNITS
            .iter()
            .filter(|unit| !["etcd-guard", "pod-network", "pod-network-guard", "port-filter"].contains(unit));
        let script = Script::new(bash_array("units", programs) + include_str!("versions.sh"));
        let output = watch.within(goal.fleet.get(host).ok()?.run(script)).await.ok()?.ok()?.text();
        let found = output.lines().filter_map(|line| line.split_once(' ')).filter_map(|(unit, said)| {
            Some(((steps::component_of_unit(unit).to_owned(), host.clone()), number_in(said)?))
        });
        Some(found.collect::<Vec<_>>())
    });
    let add_ons = AddOn::ALL.into_iter().filter(|add_on| goal.cluster().has(*add_on)).map(|add_on| {
        let (name, kind) = (add_on.name(), if add_on == AddOn::Router { "daemonsets" } else { "deployments" });
        (name, format!("installer-{name}/{kind}/{name}"))
    });
    let of_workloads = add_ons.chain([("coredns", "kube-system/deployments/coredns".to_owned())]);
    let of_workloads = of_workloads.map(|(component, path)| async move {
        let workload = watch.within(goal.api.get(&format!("/apis/apps/v1/namespaces/{path}"))).await.ok()?.ok()?;
        let image = text_at(&workload, "/spec/template/spec/containers/0/image").rsplit('/').next()?.to_owned();
        Some(((component.to_owned(), String::new()), image))
    });
    let (of_hosts, of_workloads) = tokio::join!(join_all(of_hosts), join_all(of_workloads));
    of_hosts.into_iter().flatten().flatten().chain(of_workloads.into_iter().flatten()).collect()
}

fn number_in(said: &str) -> Option<String> {
    static NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[0-9]+\.[0-9]+\.[0-9]+").ok());
    Some(NUMBER.as_ref()?.find(said)?.as_str().to_owned())
}
