//! etcd's members, their data and their disks.

use std::net::Ipv4Addr;

use super::foreign;
use super::phrasing::{Seen, listed, unchecked};
use crate::cluster::{Cluster, Host};
use crate::finding::{Finding, Id};
use crate::installed::{Installed, commonest};
use crate::probe::etcd::{Member, Status};
use crate::probe::{Evidence, Facts};

const SLOW_MILLISECONDS: f64 = 10.0;

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let (members, ours) = (cluster.etcd(), foreign::cluster_id(cluster, evidence));
    let mut findings = Vec::new();
    let count = members.len();
    if count > 0 && count.is_multiple_of(2) {
        let message = format!("etcd has {count} members, and survives no more failures than with {}", count - 1);
        findings.push(Finding::warning(Id::EtcdTopology, message).on(members.iter().map(|host| &host.name)));
    }
    let mut hosts = evidence.read(members);
    hosts.retain(|(host, facts)| !foreign::is_foreign(host, facts, ours.as_deref()));
    for (host, facts) in &hosts {
        if let Some(directory) = data(facts).filter(|_| !facts.is_managed()) {
            let finding = Finding::error(Id::EtcdStaleData, "The etcd data directory holds another cluster's data");
            findings
                .push(finding.seen(&host.name, format!("{directory} exists, and the installer has never run here")));
        }
        findings.extend(disk(evidence, host));
    }
    findings.extend(health(cluster, evidence, &hosts));
    findings
}

fn data(facts: &Facts) -> Option<&String> {
    facts.traces.iter().find(|path| path.starts_with(crate::cluster::paths::ETCD_DATA_DIR))
}

fn disk(evidence: &Evidence, host: &Host) -> Option<Finding> {
    let writes = match evidence.hosts.get(&host.name)?.synced_writes.as_ref()? {
        Ok(writes) => writes,
        Err(reason) => return Some(unchecked(Id::EtcdSlowDisk, &host.name, reason)),
    };
    let mean = writes.seconds * 1000.0 / f64::from(writes.count.max(1));
    let message = format!("A synced write to etcd's disk takes more than {SLOW_MILLISECONDS} ms");
    let finding = Finding::warning(Id::EtcdSlowDisk, message);
    (mean > SLOW_MILLISECONDS).then(|| finding.seen(&host.name, format!("{mean:.1} ms, the mean of {}", writes.count)))
}

fn health(cluster: &Cluster, evidence: &Evidence, hosts: &[(&Host, &Facts)]) -> Vec<Finding> {
    let asked = |host: &Host| evidence.hosts.get(&host.name)?.etcd.as_ref();
    let running: Vec<(&Host, &Status)> =
        hosts.iter().filter_map(|(host, _)| Some((*host, asked(host)?.as_ref().ok()?))).collect();
    // The members of the latest restore are the cluster, however few they are.
    let generation = |host: &Host| evidence.facts(&host.name).map_or(0, |facts| facts.state.generation());
    let latest = hosts.iter().map(|(host, _)| generation(host)).max().unwrap_or(0);
    let current = running.iter().filter(|(host, _)| generation(host) == latest);
    let id = commonest(&current.map(|(_, status)| status.cluster_id).collect::<Vec<_>>());
    let set_aside = Installed::read(cluster, &evidence.survey, None).etcd.stale;
    let repairable = |message: &str| {
        Finding::warning(Id::EtcdUnhealthy, message)
            .fix("`installer apply` starts it. If that fails, `installer gather` says why.")
    };
    let mut findings = Vec::new();
    for (host, facts) in hosts {
        let finding = match asked(host) {
            _ if set_aside.contains(&host.name) => continue,
            None if facts.has_own_unit("etcd") && data(facts).is_some() => repairable("An etcd member is down").seen(&host.name, "etcd is not listening"),
            Some(Err(reason)) => repairable("An etcd member is down").seen(&host.name, reason),
            Some(Ok(status)) if id.is_some_and(|id| id != status.cluster_id) => Finding::error(Id::EtcdStaleData, "An etcd member runs on the data of another cluster, or from before a restore")
                .seen(&host.name, format!("its cluster id is {:x}, not {:x}", status.cluster_id, id.unwrap_or_default())),
            Some(Ok(status)) if status.alarms.iter().any(|alarm| alarm != "NOSPACE") => Finding::error(Id::EtcdUnhealthy, "etcd has raised an alarm, and refuses writes")
                .seen(&host.name, listed(&status.alarms))
                .fix("Replace the member: `installer remove` it, and add it again."),
            Some(Ok(status)) if !status.alarms.is_empty() => Finding::warning(Id::EtcdUnhealthy, "etcd is out of space, and refuses writes")
                .seen(&host.name, listed(&status.alarms))
                .fix("`installer apply` compacts it and clears the alarm. If that frees too little, raise `kubernetes.etcd_flags.quota-backend-bytes`."),
            Some(Ok(status)) if !status.has_leader => Finding::warning(Id::EtcdUnhealthy, "etcd has no quorum")
                .seen(&host.name, "it has no leader")
                .fix("More than half of the members must run and reach each other. `installer apply` starts them. If they are lost, take them out of the inventory and run `installer restore --from-member HOST`."),
            _ => continue,
        };
        findings.push(finding);
    }
    let listing = running.iter().find(|(_, status)| Some(status.cluster_id) == id && !status.members.is_empty());
    findings.extend(listing.into_iter().flat_map(|(_, status)| membership(cluster, evidence, status)));
    findings
}

fn membership(cluster: &Cluster, evidence: &Evidence, status: &Status) -> Vec<Finding> {
    let judge = |member: &Member| {
        let peers_at = |address: Ipv4Addr| member.peer_urls.iter().any(|url| url.contains(&format!("//{address}:")));
        let at = |host: &Host| evidence.address(host).is_some_and(peers_at);
        let line = format!("member {:x} {} at {}", member.id, member.name, listed(&member.peer_urls));
        let Some(host) = cluster.hosts.iter().find(|host| host.name == member.name || at(host)) else {
            let message = "etcd has a member that the inventory does not, and it counts towards the quorum";
            let fix = "Put its host back in the inventory, or take it out with `installer remove`.";
            return Some(Finding::warning(Id::EtcdUnhealthy, message).evidence([line]).fix(fix));
        };
        let finding = if member.name.is_empty() || member.is_learner {
            Finding::warning(Id::EtcdUnhealthy, "An etcd member has not finished joining")
                .fix("Run `installer resume`.")
        } else {
            evidence.facts(&host.name).filter(|facts| data(facts).is_none())?;
            Finding::warning(Id::EtcdUnhealthy, "An etcd member has no data").fix("`installer apply` adds it again.")
        };
        Some(finding.seen(&host.name, line))
    };
    status.members.iter().filter_map(judge).collect()
}
