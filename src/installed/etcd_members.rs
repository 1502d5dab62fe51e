//! etcd's members, and whether their data is still there.

use std::collections::BTreeSet;

use super::Installed;
use crate::cluster::{Cluster, Role};
use crate::finding::{Finding, Id};
use crate::text::list;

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
        let finding =
            Finding::error(Id::RestoreUnfinished, "A restore was interrupted before it reached every member.");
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
