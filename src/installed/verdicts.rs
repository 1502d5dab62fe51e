//! What becomes of each edit: it is carried out, asked about, or refused with the way to get there.

use super::edits::fixed_edits;
use super::settings::Class;
use super::{Edit, Installed, settings};
use crate::cluster::record::Record;
use crate::cluster::{Cluster, Role};
use crate::event::Operation;
use crate::finding::{Finding, Id, Location};

/// The id of the findings that need consent.
pub const DESTROYS: Id = Id::OperationDestroys;

fn carried(message: String) -> Finding {
    Finding::info(Id::ClusterEdit, message)
}

fn refused(message: String, way: impl Into<String>) -> Finding {
    Finding::error(Id::ClusterEditRefused, message).fix(way)
}

impl Installed {
    /// Everything that the hosts' records say for or against an operation.
    pub fn judge(&self, cluster: &Cluster, operation: &Operation) -> Vec<Finding> {
        let judge = Judge { installed: self, cluster, operation, edits: &self.edits(cluster) };
        let mut findings: Vec<Finding> = judge.edits.iter().filter_map(|edit| judge.verdict(edit)).collect();
        match operation {
            Operation::Backup { .. } => return Vec::new(),
            Operation::Reset => {}
            Operation::Restore { began, .. } if *began < self.etcd.restored => findings.push(
                Finding::error(Id::RestoreSuperseded, "The cluster has been restored since this restore began.")
                    .fix("Run `installer restore` again. If you just did, this machine's clock is behind."),
            ),
            Operation::Restore { .. } => {}
            Operation::Remove { .. } | Operation::Maintain(_) => findings.extend(self.unfinished_restore()),
            Operation::Apply | Operation::Upgrade { .. } | Operation::RenewCerts { .. } | Operation::Rotate { .. } => {
                findings.extend(self.unfinished_restore().or_else(|| self.lost_etcd_data(cluster)));
                findings.extend(judge.fewer_members());
                let stale =
                    carried("etcd's data from before the last restore is set aside, and its hosts rejoin.".into());
                findings.extend((!self.etcd.stale.is_empty()).then(|| stale.on(&self.etcd.stale)));
            }
        }
        findings
    }
}

/// A backup fits only an inventory with its fixed settings.
pub fn fixed_settings_of_backup(record: &Record, cluster: &Cluster) -> Vec<Finding> {
    let refusal = |edit| match edit {
        Edit::Fixed { key, from, to } => Some(fixed(cluster, &key, &from, &to).on(["the backup"])),
        _ => None,
    };
    fixed_edits(record, &settings::desired(cluster)).into_iter().filter_map(refusal).collect()
}

fn fixed(cluster: &Cluster, key: &str, from: &str, to: &str) -> Finding {
    let [from, to] = [from, to].map(|value| if value.is_empty() { "its default" } else { value });
    let (message, back) = match settings::class_of(key) {
        Some(Class::Fixed(why)) => {
            (format!("`{key}` cannot change from {from} to {to} on a live cluster: {why}."), from)
        }
        _ => (
            format!("`{key}` cannot change on a live cluster: the installer has no safe way to apply it."),
            "what it was",
        ),
    };
    let fix = format!("Set it back to {back}, or install a new cluster.");
    Finding::error(Id::ClusterImmutable, message).at(cluster.origins.of(key)).fix(fix)
}

struct Judge<'a> {
    installed: &'a Installed,
    cluster: &'a Cluster,
    operation: &'a Operation,
    edits: &'a [Edit],
}

impl Judge<'_> {
    fn verdict(&self, edit: &Edit) -> Option<Finding> {
        let Self { cluster, operation, .. } = *self;
        let finding = match edit {
            Edit::ClusterRenamed { from } => return Some(self.cluster_renamed(from)),
            _ if *operation == Operation::Reset => return None,
            Edit::Fixed { key, from, to } => fixed(cluster, key, from, to),
            Edit::EndpointMoved { from, to } => carried(format!(
                "The API moves from {}:{} to {}:{}, and the API servers from port {} to {}.",
                from.name, from.port, to.name, to.port, from.master_port, to.master_port
            ))
            .fix("Afterwards, give its users new kubeconfigs: `installer kubeconfig`."),
            Edit::HostAdded { .. } | Edit::HostGone { .. } if !operation.installs() => return None,
            Edit::HostAdded { host } => carried(format!("{host} joins the cluster.")).on([host]),
            Edit::HostGone { host } => Finding::warning(
                Id::ClusterHostMissing,
                format!("{host} is missing from the inventory, and is left as it is."),
            )
            .on([host])
            .fix(format!("Put it back, or run `installer remove {host}`.")),
            Edit::AddressTaken { from, .. } if operation.departing() == Some(from) => return None,
            Edit::AddressTaken { .. } if matches!(operation, Operation::Restore { .. }) => return None,
            Edit::AddressTaken { host, from } => refused(
                format!("{host} has the address of {from}, which is still part of the cluster."),
                format!("Run `installer remove {from}` first."),
            )
            .on([host])
            .at(self.place(host, "address")),
            Edit::HostRenamed { host, from } => self.renamed(host, from).on([host]).at(self.place(host, "name")),
            Edit::HostReaddressed { host, from, to } => {
                self.readdressed(host, &from.to_string(), &to.to_string()).on([host]).at(self.place(host, "address"))
            }
            Edit::RoleGained { host, role } => carried(format!("{host} gains the role {}.", role.name())).on([host]),
            Edit::RoleLost { host, role } => self.role_lost(host, *role).on([host]).at(self.place(host, "roles")),
        };
        // It would record the edit as done, and do only part of it.
        if matches!(operation, Operation::Remove { .. } | Operation::Maintain(_)) && !finding.is_error() {
            let message = format!("`{}` does not carry out other edits: {}", operation.command(), finding.message);
            return Some(refused(message, "Undo that edit for now, or run `installer apply` first.").on(finding.hosts));
        }
        Some(finding)
    }

    fn place(&self, host: &str, key: &str) -> Option<Location> {
        let index = self.cluster.hosts.iter().position(|other| other.name == host)?;
        self.cluster.origins.of(&format!("hosts.{index}.{key}"))
    }

    /// The likelier cause is a copied inventory that still lists the other cluster's hosts.
    fn cluster_renamed(&self, from: &str) -> Finding {
        let message = format!("These hosts are the cluster {from}, and the inventory calls it {}.", self.cluster.name);
        let finding = match self.operation {
            Operation::Apply => {
                Finding::warning(DESTROYS, format!("{message} Its settings would replace those of {from}."))
            }
            _ => refused(
                message,
                format!("Check the hosts. Then set `name` to {from}, or rename it with `installer apply`."),
            ),
        };
        finding.at(self.cluster.origins.of("name"))
    }

    fn is_control_plane(&self, host: &str) -> bool {
        [Role::Master, Role::Etcd].into_iter().any(|role| self.installed.has_role(host, role))
    }

    fn renamed(&self, host: &str, from: &str) -> Finding {
        let renames = self.edits.iter().filter(|edit| matches!(edit, Edit::HostRenamed { .. })).count();
        if self.cluster.host(from).is_some() {
            let way =
                "Check both hosts' addresses. If this one is a copy of the other, reinstall its operating system.";
            refused(format!("{host} was installed as {from}, which the inventory has too."), way)
        } else if self.is_control_plane(host) {
            let way = format!("Name it {from} again and run `installer remove {from}`. Then add it as {host}.");
            refused(format!("{from} cannot be renamed to {host}: it is a master or an etcd member."), way)
        } else if renames > 1 {
            let message = format!("{from} cannot be renamed to {host} together with others: each is drained for it.");
            refused(message, "Rename one host at a time.")
        } else {
            carried(format!("{from} is renamed to {host}. If it is a node, it is drained and joins again."))
        }
    }

    fn readdressed(&self, host: &str, from: &str, to: &str) -> Finding {
        // A restored member may have any address.
        if !self.installed.has_role(host, Role::Etcd) || matches!(self.operation, Operation::Restore { .. }) {
            return carried(format!("{host} moves from {from} to {to}."));
        }
        let message = format!("{host} cannot move from {from} to {to}: etcd's members know each other by address.");
        Finding::error(Id::ClusterImmutable, message).fix(format!(
            "Set it back to {from}. To move it, run `installer remove {host}` and add it again. If every member has \
             moved, run `installer restore --from-member {host}`."
        ))
    }

    fn role_lost(&self, host: &str, role: Role) -> Finding {
        let holds_volumes = self.installed.hosts.get(host).is_some_and(|host| host.present.contains(&Role::Nfs));
        let how = match role {
            Role::Nfs if holds_volumes && self.cluster.exports().next().is_some() => {
                let way = "Copy their data and set each volume's `server`, or take them out of the inventory, first.";
                return refused(format!("{host} cannot lose the role nfs: it holds the volumes' data."), way);
            }
            Role::Master => "Its control plane is stopped and its keys are deleted, once the other masters serve.",
            Role::Etcd => "It leaves etcd and its data is deleted, once the inventory's members have caught up.",
            Role::LoadBalancer => "Its balancer is stopped, once the nodes use the inventory's.",
            Role::Nfs => "Its exports are removed, and their directories are kept.",
            Role::Infra | Role::Node if self.cluster.host(host).is_some_and(|host| !host.is_node()) => {
                "It is drained, and its containers and their `emptyDir` volumes are deleted."
            }
            Role::Infra | Role::Node => "Its labels and taints are updated.",
        };
        carried(format!("{host} loses the role {}. {how}", role.name()))
    }

    /// One host with the role `etcd` takes it from all masters, which the operator has not written anywhere.
    fn fewer_members(&self) -> Option<Finding> {
        let lost = self.edits.iter().filter_map(|edit| match edit {
            Edit::RoleLost { host, role: Role::Etcd } => self.cluster.host(host).filter(|host| host.has(Role::Master)),
            _ => None,
        });
        let (lost, now) = (Vec::from_iter(lost.map(|host| &host.name)), self.installed.etcd_members().len());
        let then = self.cluster.etcd().len();
        let message = format!("etcd is removed from these masters, and then has {then} in place of {now} members.");
        let fix = "To keep them as members, give them the role `etcd` too.";
        (!lost.is_empty() && then < now).then(|| Finding::warning(DESTROYS, message).on(lost).fix(fix))
    }
}
