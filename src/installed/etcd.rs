//! Whether the cluster's etcd exists, and which hosts hold its data.

use std::collections::BTreeSet;

use super::majority::commonest;
use crate::cluster::record::EtcdRecord;
use crate::probe::facts::State;

#[derive(Debug, Default)]
pub struct Etcd {
    /// A member has been started. From then on the keys and the fixed settings are in use.
    pub started: bool,
    /// It has had a quorum, and is never created again.
    pub created: bool,
    pub record: Option<EtcdRecord>,
    /// When the latest restore began, or 0.
    pub restored: i64,
    /// The hosts that were read and have its data.
    pub holders: BTreeSet<String>,
    /// Those whose data is from before the latest restore instead.
    pub stale: BTreeSet<String>,
    /// Those that the latest restore has stopped, and has yet to give its data.
    pub unrestored: BTreeSet<String>,
}

impl Etcd {
    pub(super) fn read<'a>(hosts: impl Iterator<Item = (&'a String, &'a State)> + Clone) -> Self {
        let states = || hosts.clone().map(|(_, state)| state);
        let records = || states().filter_map(|state| state.etcd.as_ref());
        // An API server is started only after etcd has had a quorum, and a kubelet only after that.
        let follows_etcd =
            |state: &State| ["kube-apiserver", "kubelet"].iter().any(|unit| state.started.contains(*unit));
        let created = states().any(|state| state.knows_etcd || follows_etcd(state));
        let restored = states().map(State::generation).max().unwrap_or(0);
        let with_data = |wanted: &dyn Fn(&State) -> bool| -> BTreeSet<String> {
            let found = hosts.clone().filter(|(_, state)| state.has_etcd_data && wanted(state));
            found.map(|(name, _)| name.clone()).collect()
        };
        // A member that an earlier release added after a restore has neither a stamp nor a record.
        let is_stale = |state: &State| state.etcd.is_some() && state.generation() < restored;
        let latest = records().map(|record| record.restored).max();
        Self {
            started: created || states().any(|state| state.has_etcd_data || state.started.contains("etcd")),
            created,
            record: commonest(&Vec::from_iter(records().filter(|it| Some(it.restored) == latest))).cloned(),
            restored,
            holders: with_data(&|state| !is_stale(state)),
            stale: with_data(&is_stale),
            unrestored: with_data(&|state| state.stopped == restored && state.generation() < restored),
        }
    }
}
