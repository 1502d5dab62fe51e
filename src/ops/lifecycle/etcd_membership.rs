//! Whether a host creates etcd, joins it or belongs to it already, as the members' disks tell.

use anyhow::Result;

use crate::cluster::Cluster;
use crate::cluster::paths::STATE_DIR;
use crate::host::{Edit, HostClient, setting};
use crate::kube::etcd::Member;

/// etcd reads these settings only while it has no data, so they are kept out of the unit.
pub(super) const FIRST_START: &str = "/etc/etcd/first-start.env";
pub(super) const SERVED: &str = "/var/lib/installer/etcd-served";

/// Marks a member as one that has served. Without its data it is then told to join a cluster and given no peer, so it
/// exits, where etcd's default is to create an empty cluster.
pub(super) fn seal(edit: Edit) -> Edit {
    edit.touch(SERVED).write([(FIRST_START, "ETCD_INITIAL_CLUSTER_STATE=existing\n", 0o644)]).sync(STATE_DIR)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Membership {
    Voter,
    /// It starts a new cluster with these members.
    Founder(String),
    /// The cluster exists, and this host has no data.
    Newcomer,
    Learner,
}

/// What a host's disk says of its member.
#[derive(Debug, Default)]
pub struct Disk {
    pub has_data: bool,
    /// It has been part of a quorum.
    pub has_served: bool,
    /// It cannot start without its data.
    pub is_sealed: bool,
    pub founders: Option<String>,
    pub joined_later: bool,
}

pub(super) async fn disk(cluster: &Cluster, host: &HostClient) -> Result<Disk> {
    let (wal, paths) = (cluster.etcd_wal_dir(), [SERVED, FIRST_START].map(str::to_owned));
    let (logs, files) = tokio::try_join!(async { host.list(&[(&wal, "*.wal")]).await }, host.read_files(&paths))?;
    let first_start = |key| setting(&files.get(FIRST_START)?.text, key);
    let founders = first_start("ETCD_INITIAL_CLUSTER").map(str::to_owned);
    let joined_later = first_start("ETCD_INITIAL_CLUSTER_STATE") == Some("existing");
    let is_sealed = joined_later && founders.is_none();
    Ok(Disk { has_data: !logs.is_empty(), has_served: files.contains_key(SERVED), is_sealed, founders, joined_later })
}

/// For a host with data whose member is down or has yet to vote. `listed` is its entry in the list of the other
/// members, if they have a quorum. One that they have let go can never start again, and joins anew.
pub fn membership_with_data(own: &Disk, listed: Option<Option<&Member>>) -> Membership {
    match listed {
        Some(None) => Membership::Newcomer,
        Some(Some(member)) if own.has_served && member.name.is_empty() => Membership::Newcomer,
        Some(Some(member)) if member.is_learner => Membership::Learner,
        _ => Membership::Voter,
    }
}

/// For a host without data. Founding anew beside a member that has served could outvote its data.
pub fn membership_among(others: &[Disk], own_entry: &str, all_entries: String) -> Membership {
    let mut started = others.iter().filter(|disk| disk.has_data);
    if started.clone().any(|disk| disk.has_served || disk.joined_later) {
        return Membership::Newcomer;
    }
    match started.next().map(|disk| disk.founders.clone().unwrap_or_default()) {
        None => Membership::Founder(all_entries),
        Some(founders) if founders.split(',').any(|entry| entry == own_entry) => Membership::Founder(founders),
        Some(_) => Membership::Newcomer,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_host_founds_only_what_has_never_served() {
        let membership = |other: Disk| membership_among(&[Disk::default(), other], "a=A", "a=A,b=B,c=C".into());
        let started = |founders: &str| Disk { has_data: true, founders: Some(founders.into()), ..Disk::default() };
        assert_eq!(membership(Disk::default()), Membership::Founder("a=A,b=B,c=C".into()));
        assert_eq!(membership(started("a=A,b=B")), Membership::Founder("a=A,b=B".into()));
        assert_eq!(membership(started("b=B")), Membership::Newcomer);
        assert_eq!(membership(Disk { has_served: true, ..started("a=A,b=B,c=C") }), Membership::Newcomer);
    }
}
