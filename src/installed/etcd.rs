//! Whether the cluster's etcd exists, and which hosts hold its data.

use std::collections::BTreeSet;

use crate::cluster::{Cluster, Role};
use crate::cluster::record::EtcdRecord;
use crate::finding::{Finding, Id};
use crate::probe::facts::State;
use crate::text::list;
use super::Installed;
use super::majority::commonest;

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

impl Installed {
    /// The members as they were last recorded.
    pub fn etcd_members(&self) -> BTreeSet<&String> {
        let listed = self.listed.iter().filter(|(_, member)| member.roles.contains(&Role::Etcd));
        match &self.etcd.record {
            Some(record) => record.members.keys().collect(),
            None => listed.map(|(name, _)| name).collect(),
        }
    }

    /// Some members would start with the backup's data, and the others with their own.
    pub(super) fn unfinished_restore(&self) -> Option<Finding> {
        let finding = Finding::error(Id::RestoreUnfinished, "A restore was cut short before it reached every member.");
        let fix = "Run `installer resume`, or `installer restore` again.";
        (!self.etcd.unrestored.is_empty()).then(|| finding.on(&self.etcd.unrestored).fix(fix))
    }

    /// Refuses to go on where the only way would be a new, empty etcd.
    pub fn lost_etcd_data(&self, cluster: &Cluster) -> Option<Finding> {
        let members = self.etcd_members();
        let is_member = |name: &String| members.contains(name) || cluster.etcd().iter().any(|host| host.name == *name);
        if !self.etcd.created || !self.etcd.holders.is_empty() || self.unread.iter().any(is_member) {
            return None;
        }
        let left_out: Vec<&String> = members.iter().copied().filter(|name| cluster.host(name).is_none()).collect();
        let fix = match left_out.is_empty() {
            true => "If its disk is not mounted, mount it. Otherwise run `installer restore FILE`".to_owned(),
            false => format!(
                "Put its members back in the inventory: {}. To move etcd, give the new hosts the role `etcd` as well, \
                 apply, and then run `installer remove` for each old one. If they are lost, run `installer restore FILE`",
                list(left_out, 5)
            ),
        };
        let message = "This cluster's etcd has run before, but no host in the inventory has its data. \
            A new etcd would be empty, so none is created.";
        Some(
            Finding::error(Id::EtcdDataLost, message)
                .on(cluster.etcd().into_iter().map(|host| &host.name))
                .evidence([format!("{} is missing or empty", cluster.etcd_wal_dir())])
                .fix(format!("{fix}, or `installer reset` to start again.")),
        )
    }
}
