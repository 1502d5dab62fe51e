//! Whether a host founds etcd, joins it or belongs to it already, as the members' disks tell.

use anyhow::Result;

use crate::cluster::paths::{ETCD_DATA_DIR, STATE_DIR};
use crate::remote::{Remote, Script};

/// etcd reads these settings only while it has no data, so they are kept out of the unit.
pub(super) const FIRST_START: &str = "/etc/etcd/first-start.env";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Standing {
    Voter,
    /// It starts a new cluster with these members.
    Founder(String),
    /// The cluster exists, and this host has no data.
    Newcomer,
    Learner,
}

/// What a host's disk says of its member.
#[derive(Debug, Default)]
pub(super) struct Disk {
    pub has_data: bool,
    /// It has been part of a quorum.
    pub has_served: bool,
    pub founders: Option<String>,
    pub joined_later: bool,
}

pub(super) async fn disk(host: &dyn Remote) -> Result<Disk> {
    let script = format!(
        "[[ ! -d {ETCD_DATA_DIR}/member/wal ]] || echo data\n[[ ! -e {STATE_DIR}/etcd-served ]] || echo served\n\
         [[ ! -f {FIRST_START} ]] || echo \"$(<{FIRST_START})\""
    );
    let text = host.run(Script::new(script)).await?.text();
    let has = |wanted: &str| text.lines().any(|line| line == wanted);
    let founders = text.lines().find_map(|line| line.strip_prefix("ETCD_INITIAL_CLUSTER=")).map(str::to_owned);
    Ok(Disk {
        has_data: has("data"),
        has_served: has("served"),
        founders,
        joined_later: has("ETCD_INITIAL_CLUSTER_STATE=existing"),
    })
}

/// For a host without data. Founding anew beside a member that has served could outvote its data.
pub(super) fn standing_among(others: &[Disk], own_entry: &str, all_entries: String) -> Standing {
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
}
