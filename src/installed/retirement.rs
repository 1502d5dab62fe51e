//! What a host still runs or holds that the inventory no longer gives it.

use super::{Installed, desired_roles};
use crate::cluster::{Cluster, Host, Role};
use crate::event::Operation;
use crate::playbook::Retiring;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Retirement {
    /// Its etcd data is from before a restore.
    StaleData,
    /// Its Node has this name, and is to have another.
    NodeName(String),
    /// It is no node any more. Its Node has this name.
    Node(String),
    Master,
    Etcd,
    Balancer,
    Nfs,
    LocalBalancer,
    PortFilter,
    Backups,
}

impl Installed {
    /// In the order in which they are given up. It goes by the host's files, so a run that was cut short is finished
    /// by the next, whatever the records say by then.
    pub fn retirements(
        &self,
        cluster: &Cluster,
        host: &Host,
        operation: &Operation,
        when: Retiring,
    ) -> Vec<Retirement> {
        let Some(installed) = self.hosts.get(&host.name) else { return Vec::new() };
        let (roles, node) = (desired_roles(cluster, host), || installed.record.host.clone());
        let lost = |role| installed.present.contains(&role) && !roles.contains(&role);
        let has_kubelet = installed.present.contains(&Role::Node);
        let is_stale = self.etcd.stale.contains(&host.name) && !matches!(operation, Operation::Restore { .. });
        let all = match when {
            Retiring::First => vec![
                is_stale.then_some(Retirement::StaleData),
                (has_kubelet && !host.is_node()).then(|| Retirement::Node(node())),
                (has_kubelet && host.is_node() && node() != host.name).then(|| Retirement::NodeName(node())),
            ],
            Retiring::Last => vec![
                (installed.has_backups && !(host.has(Role::Master) && cluster.backups.are_scheduled()))
                    .then_some(Retirement::Backups),
                lost(Role::LoadBalancer).then_some(Retirement::Balancer),
                lost(Role::Master).then_some(Retirement::Master),
                lost(Role::Etcd).then_some(Retirement::Etcd),
                (installed.present.contains(&Role::Nfs) && !cluster.serves_nfs(host)).then_some(Retirement::Nfs),
                (installed.has_local_balancer && !(host.is_node() && cluster.has_local_balancers()))
                    .then_some(Retirement::LocalBalancer),
                (installed.has_port_filter && !cluster.filters_ports(host)).then_some(Retirement::PortFilter),
            ],
        };
        all.into_iter().flatten().collect()
    }
}
