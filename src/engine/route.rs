//! Which Kubernetes a run is for, once the hosts have been read, and which an upgrade goes on to.

use futures::future::join_all;
use semver::Version;

use crate::artifacts::Offer;
use crate::cluster::versions::{self, Minor};
use crate::cluster::{Cluster, Named};
use crate::event::Operation;
use crate::finding::{BadInput, Finding, Id};
use crate::host::Fleet;
use crate::inventory;
use crate::ops::Inputs;
use crate::probe::Survey;

/// What decides the part of the version that the inventory leaves out.
#[derive(Default)]
struct Known<'a> {
    /// What was last asked for.
    recorded: Option<Version>,
    /// The oldest that runs on a node.
    running: Option<Version>,
    backup: Option<Version>,
    offers: &'a [Offer],
    is_upgrade: bool,
}

/// For a command that reads no host.
pub fn of_new_cluster(cluster: &Cluster, offers: &[Offer]) -> Result<Cluster, BadInput> {
    let known = Known { offers, ..Known::default() };
    at(cluster, &known.destination(cluster), offers)
}

/// For a command that changes no version.
pub fn of_installed(cluster: &Cluster, survey: &Survey, offers: &[Offer]) -> Result<Cluster, BadInput> {
    let known = Known { recorded: recorded(cluster, survey), offers, ..Known::default() };
    at(cluster, &known.destination(cluster), offers)
}

pub(super) async fn decide(
    inputs: &mut Inputs,
    fleet: &Fleet,
    survey: &Survey,
    offers: &[Offer],
) -> Result<(), BadInput> {
    // These write nothing that depends on the version, and must work whatever it is.
    if matches!(inputs.operation, Operation::Reset | Operation::Backup { .. }) {
        return Ok(());
    }
    let (cluster, is_upgrade) = (&inputs.cluster, matches!(inputs.operation, Operation::Upgrade { .. }));
    let backup = inputs.backup.as_ref().and_then(|backup| backup.record.kubernetes.parse().ok());
    let running = if is_upgrade { oldest_running(cluster, fleet, survey).await } else { None };
    let known = Known { recorded: recorded(cluster, survey), running, backup, offers, is_upgrade };
    let route = known.route(cluster).into_iter().map(|version| at(cluster, &version, offers));
    inputs.later = route.collect::<Result<_, _>>()?;
    inputs.cluster = inputs.later.remove(0);
    Ok(())
}

/// The masters' word counts, and the other hosts' once every master has been wiped.
fn recorded(cluster: &Cluster, survey: &Survey) -> Option<Version> {
    let of = |host: &String| survey.get(host)?.as_ref().ok()?.record.as_ref()?.kubernetes.parse().ok();
    cluster.masters().iter().filter_map(|host| of(&host.name)).max().or_else(|| survey.keys().filter_map(of).max())
}

async fn oldest_running(cluster: &Cluster, fleet: &Fleet, survey: &Survey) -> Option<Version> {
    let nodes = cluster.nodes().into_iter().filter(|host| survey.get(&host.name).is_some_and(Result::is_ok));
    let asked =
        nodes.map(|host| async { fleet.get(&host.name).ok()?.running_versions(["kubelet", "kube-proxy"]).await.ok() });
    join_all(asked).await.into_iter().flatten().flatten().filter_map(|(_, said)| versions::reported(&said)).min()
}

impl Known<'_> {
    fn patch_of(&self, minor: Minor, cluster: &Cluster) -> Version {
        let offered = self.offers.iter().map(|offer| &offer.kubernetes).filter(|it| Minor::of(it) == minor).max();
        let listed = cluster.releases.kubernetes.get(&minor).map(|release| &release.patch);
        offered.or(listed).cloned().unwrap_or(Version::new(minor.0, minor.1, 0))
    }

    fn destination(&self, cluster: &Cluster) -> Version {
        let written = versions::reported(&cluster.kubernetes.version).unwrap_or(cluster.release().patch.clone());
        let minor = match cluster.kubernetes.named {
            Named::Patch => return written,
            Named::Minor => Minor::of(&written),
            Named::Nothing => {
                let offered = self.offers.iter().map(|offer| &offer.kubernetes).max();
                Minor::of(self.recorded.as_ref().or(self.backup.as_ref()).or(offered).unwrap_or(&written))
            }
        };
        let held = [&self.backup, &self.recorded].into_iter().flatten().find(|held| Minor::of(held) == minor);
        match held.cloned() {
            Some(held) if self.is_upgrade && cluster.kubernetes.named == Named::Minor => {
                held.max(self.patch_of(minor, cluster))
            }
            Some(held) => held,
            None => self.patch_of(minor, cluster),
        }
    }

    /// The versions to install in turn. It is never empty.
    fn route(&self, cluster: &Cluster) -> Vec<Version> {
        let (destination, mut route) = (self.destination(cluster), Vec::new());
        let (last, recorded) = (Minor::of(&destination), self.recorded.as_ref().filter(|_| self.is_upgrade));
        if let Some(recorded) = recorded.filter(|it| it.major == last.0 && it.minor < last.1) {
            // The records are written first, so they may name a version that has not arrived everywhere.
            if self.running.as_ref().is_some_and(|running| Minor::of(running) < Minor::of(recorded)) {
                route.push(recorded.clone());
            }
            route.extend((recorded.minor + 1..last.1).map(|minor| self.patch_of(Minor(last.0, minor), cluster)));
        }
        route.push(destination);
        route
    }
}

/// The cluster at one version, with the components that its source really has.
fn at(cluster: &Cluster, version: &Version, offers: &[Offer]) -> Result<Cluster, BadInput> {
    let mut cluster = cluster.clone();
    cluster.kubernetes.version = version.to_string();
    let Some(release) = cluster.releases.kubernetes.get_mut(&Minor::of(version)) else {
        let message = format!("Kubernetes {version} is needed, and this installer does not know that release.");
        let fix = "Use a newer installer, or add its row with `site.releases` (docs/versions.md).";
        return Err(Finding::error(Id::ClusterVersion, message).fix(fix).into());
    };
    if let Some(offer) = offers.iter().find(|offer| offer.kubernetes == *version) {
        (release.etcd, release.containerd) = (offer.components.etcd.clone(), offer.components.containerd.clone());
        cluster.artifacts.bundle.clone_from(&offer.bundle);
    }
    inventory::fit_their_version(&mut cluster)?;
    Ok(cluster)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `situation` has words such as `named=1.36`, `recorded=1.34.3`, `offered=1.35.6` and `upgrade`.
    fn route(situation: &str) -> String {
        let all = |key: &'static str| situation.split(' ').filter_map(move |word| word.strip_prefix(key));
        let version = |key| all(key).next().map(|it| it.parse().unwrap());
        let mut cluster = Cluster::default();
        if let Some(named) = all("named=").next() {
            let is_minor = named.parse::<Minor>().is_ok();
            cluster.kubernetes.version = if is_minor { format!("{named}.99") } else { named.to_owned() };
            cluster.kubernetes.named = if is_minor { Named::Minor } else { Named::Patch };
        }
        let offer = |it: &str| Offer {
            kubernetes: it.parse().unwrap(),
            components: cluster.release().components(),
            bundle: None,
        };
        let known = Known {
            recorded: version("recorded="),
            running: version("running="),
            backup: version("backup="),
            offers: &all("offered=").map(offer).collect::<Vec<_>>(),
            is_upgrade: situation.contains("upgrade"),
        };
        known.route(&cluster).iter().map(Version::to_string).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn what_the_inventory_leaves_out_comes_from_the_cluster_the_backup_the_bundle_or_the_table() {
        for (situation, expected) in [
            ("", "1.36.4"),
            ("offered=1.34.3", "1.34.3"),
            ("recorded=1.33.4 offered=1.36.2", "1.33.4"),
            ("recorded=1.33.4 upgrade", "1.33.4"),
            ("backup=1.34.3", "1.34.3"),
            ("backup=1.34.3 recorded=1.34.11", "1.34.3"),
            ("backup=1.34.3 recorded=1.36.2", "1.36.2"),
            ("named=1.34", "1.34.11"),
            ("named=1.34 recorded=1.34.3", "1.34.3"),
            ("named=1.34 recorded=1.34.3 upgrade", "1.34.11"),
            ("named=1.34 recorded=1.34.12 upgrade", "1.34.12"),
            ("named=1.34.5 recorded=1.34.3 offered=1.34.4", "1.34.5"),
        ] {
            assert_eq!(route(situation), expected, "{situation}");
        }
    }

    #[test]
    fn an_upgrade_finishes_one_minor_version_before_it_begins_the_next() {
        for (situation, expected) in [
            ("named=1.36 recorded=1.33.4 running=1.33.4 upgrade", "1.34.11 1.35.8 1.36.4"),
            ("named=1.36 recorded=1.34.3 offered=1.35.6 offered=1.36.2 upgrade", "1.35.6 1.36.2"),
            ("named=1.36 recorded=1.35.6 running=1.34.3 upgrade", "1.35.6 1.36.4"),
            ("named=1.36 recorded=1.35.6 running=1.35.6 upgrade", "1.36.4"),
            ("named=1.36 recorded=1.36.4 running=1.35.6 upgrade", "1.36.4"),
            ("named=1.36 recorded=1.34.3", "1.36.4"),
            ("named=1.33 recorded=1.34.3 upgrade", "1.33.13"),
        ] {
            assert_eq!(route(situation), expected, "{situation}");
        }
    }
}
