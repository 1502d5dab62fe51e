//! A setting of a Kubernetes component takes effect, or is refused here, before anything changes.

mod component;
mod flag_rules;
mod kubelet_rules;
mod proxy_rules;
mod review;
mod scalar;
mod spelling;
mod table;
#[cfg(test)]
pub(super) mod tests;
mod units;
mod walk;

use serde_json::Value;

use super::draft::Problems;
use crate::cluster::{Cluster, versions};
use component::Component;
use review::Review;
use table::Table;
use walk::Walk;

/// Names and types come first. Only settings that pass are held against each other, so no mistake is told twice.
pub fn check(cluster: &mut Cluster, problems: &mut Problems) {
    // An unknown version is reported where it is read.
    let Some(table) = versions::release(&cluster.kubernetes.version).and_then(|it| Table::of(it.minor)) else { return };
    kubelets(cluster, table, problems);
    let path = Component::KubeProxy.setting();
    if Walk::new(table, Component::KubeProxy, problems).configuration(&mut cluster.kubernetes.kube_proxy, path) {
        let fields = Value::from(cluster.kubernetes.kube_proxy.clone());
        proxy_rules::check(&mut Review::new(&fields, path, problems), table);
    }
    for component in Component::ALL {
        if let Some(flags) = component.flags(&cluster.kubernetes)
            && Walk::new(table, component, problems).flags(flags, component.setting())
        {
            let flags = serde_json::json!(flags);
            flag_rules::check(&mut Review::new(&flags, component.setting(), problems), component, table, cluster);
        }
    }
}

/// The rules judge what each kubelet gets: its host's fields over the cluster's.
fn kubelets(cluster: &mut Cluster, table: &'static Table, problems: &mut Problems) {
    let (shared, own) = (Component::Kubelet.setting(), |index: usize| format!("hosts.{index}.kubelet"));
    let mut walk =
        |fields: &mut _, path: &str| Walk::new(table, Component::Kubelet, problems).configuration(fields, path);
    let shared_is_sound = walk(&mut cluster.kubernetes.kubelet, shared);
    let hosts = cluster.hosts.iter_mut().enumerate();
    let sound: Vec<bool> = hosts.map(|(index, host)| walk(&mut host.kubelet, &own(index)) && shared_is_sound).collect();
    let mut seen_plain = false;
    for (index, host) in cluster.hosts.iter().enumerate().filter(|(index, host)| sound[*index] && host.is_node()) {
        if host.kubelet.is_empty() && std::mem::replace(&mut seen_plain, true) {
            continue;
        }
        let (fields, of_host) = (Value::from(cluster.kubelet_for(host)), Value::from(host.kubelet.clone()));
        let mut review = Review::new(&fields, shared, problems).with_host(&of_host, own(index));
        kubelet_rules::check(&mut review, table, cluster);
    }
}
