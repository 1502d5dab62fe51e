//! Whether a host creates etcd, joins it or belongs to it already, as the members' disks tell.

use anyhow::{Context, Result};

use crate::cluster::Cluster;
use crate::cluster::paths::STATE_DIR;
use crate::kube::etcd::Member;
use crate::remote::{Remote, Script};
use crate::text::quote;

/// etcd reads these settings only while it has no data, so they are kept out of the unit.
pub(super) const FIRST_START: &str = "/etc/etcd/first-start.env";

/// Bash that marks a member as one that has served. Without its data it is then told to join a cluster and given
/// no peer, so it exits, where etcd's default is to create an empty cluster.
pub(super) fn seal() -> String {
    format!(
        ": >{STATE_DIR}/etcd-served\nreplace_file {FIRST_START} 644 <<<ETCD_INITIAL_CLUSTER_STATE=existing\n\
         sync {STATE_DIR} /etc/etcd"
    )
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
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

pub(super) async fn disk(cluster: &Cluster, host: &dyn Remote) -> Result<Disk> {
    let script = format!(
        "set -e; for log in {}/*.wal; do [[ ! -e $log ]] || echo data; done\n\
         [[ ! -e {STATE_DIR}/etcd-served ]] || echo served\n[[ ! -f {FIRST_START} ]] || cat {FIRST_START}\n\
         printf '\\nend\\n'",
        quote(cluster.etcd_wal_dir())
    );
    let output = host.run(Script::new(script)).await?;
    Disk::parse(&output.text()).with_context(|| format!("cannot read etcd's files: {}", output.stderr.trim()))
}

impl Disk {
    /// `None` for a reply that ends early, which must not pass for a blank disk.
    fn parse(text: &str) -> Option<Self> {
        let has = |wanted: &str| text.lines().any(|line| line == wanted);
        let founders = text.lines().find_map(|line| line.strip_prefix("ETCD_INITIAL_CLUSTER=")).map(str::to_owned);
        let joined_later = has("ETCD_INITIAL_CLUSTER_STATE=existing");
        has("end").then(|| Self {
            has_data: has("data"),
            has_served: has("served"),
            is_sealed: joined_later && founders.is_none(),
            founders,
            joined_later,
        })
    }
}

/// For a host with data whose member is down or has yet to vote. `listed` is its entry in the list of the other
/// members, if they have a quorum. One that they have let go can never start again, and joins anew.
pub fn standing_with_data(own: &Disk, listed: Option<Option<&Member>>) -> Standing {
    match listed {
        Some(None) => Standing::Newcomer,
        Some(Some(member)) if own.has_served && member.name.is_empty() => Standing::Newcomer,
        Some(Some(member)) if member.is_learner => Standing::Learner,
        _ => Standing::Voter,
    }
}

/// For a host without data. Founding anew beside a member that has served could outvote its data.
pub fn standing_among(others: &[Disk], own_entry: &str, all_entries: String) -> Standing {
    let mut started = others.iter().filter(|disk| disk.has_data);
    if started.clone().any(|disk| disk.has_served || disk.joined_later) {
        return Standing::Newcomer;
    }
    match started.next().map(|disk| disk.founders.clone().unwrap_or_default()) {
        None => Standing::Founder(all_entries),
        Some(founders) if founders.split(',').any(|entry| entry == own_entry) => Standing::Founder(founders),
        Some(_) => Standing::Newcomer,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_host_founds_only_what_has_never_served() {
        let standing = |other: Disk| standing_among(&[Disk::default(), other], "a=A", "a=A,b=B,c=C".into());
        let started = |founders: &str| Disk { has_data: true, founders: Some(founders.into()), ..Disk::default() };
        assert_eq!(standing(Disk::default()), Standing::Founder("a=A,b=B,c=C".into()));
        assert_eq!(standing(started("a=A,b=B")), Standing::Founder("a=A,b=B".into()));
        assert_eq!(standing(started("b=B")), Standing::Newcomer);
        assert_eq!(standing(Disk { has_served: true, ..started("a=A,b=B,c=C") }), Standing::Newcomer);
    }

    #[test]
    fn a_reply_that_ends_early_is_no_blank_disk() {
        assert!(Disk::parse("").is_none() && Disk::parse("served\n").is_none());
        assert!(!Disk::parse("\nend\n").unwrap().has_data);
    }
}
