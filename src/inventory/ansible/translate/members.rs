//! Which hosts belong to the cluster, and in which roles.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::table::{self, Row};
use crate::cluster::Role;
use crate::finding::{Finding, Id};
use crate::inventory::ansible::model::Inventory;
use crate::inventory::draft::excerpt;
use crate::inventory::validate::names::normalise;
use crate::text::{closest, list};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    OpenShift,
    Kubespray,
}

const OPENSHIFT_GROUPS: &[(&str, Role)] = &[
    ("masters", Role::Master),
    ("new_masters", Role::Master),
    ("etcd", Role::Etcd),
    ("new_etcd", Role::Etcd),
    ("lb", Role::LoadBalancer),
    ("nfs", Role::Nfs),
    ("nodes", Role::Node),
    ("new_nodes", Role::Node),
];
const KUBESPRAY_GROUPS: &[(&str, Role)] = &[
    ("kube_control_plane", Role::Master),
    ("kube-master", Role::Master),
    ("kube_master", Role::Master),
    ("etcd", Role::Etcd),
    ("kube_node", Role::Node),
    ("kube-node", Role::Node),
];

impl Flavour {
    pub fn of(inventory: &Inventory) -> Result<Self, Box<Finding>> {
        let has_masters = |flavour: &Self| {
            flavour.groups().iter().any(|(group, role)| *role == Role::Master && !inventory.members(group).is_empty())
        };
        [Self::Kubespray, Self::OpenShift].into_iter().find(has_masters).ok_or_else(|| {
            let groups = inventory.groups.keys().skip(2).map(|group| excerpt(group));
            let evidence = (inventory.groups.len() > 2).then(|| format!("its groups are {}", list(groups, 12)));
            let message = "no host is in `masters` (openshift-ansible) or `kube_control_plane` (kubespray)";
            let fix =
                "List the masters in one of those groups. The installer's own form is TOML: see `installer init`.";
            Finding::error(Id::InventoryTopology, message).evidence(evidence).fix(fix).into()
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenShift => "openshift-ansible",
            Self::Kubespray => "kubespray",
        }
    }

    fn groups(self) -> &'static [(&'static str, Role)] {
        match self {
            Self::OpenShift => OPENSHIFT_GROUPS,
            Self::Kubespray => KUBESPRAY_GROUPS,
        }
    }

    pub fn rows(self) -> impl Iterator<Item = &'static Row> + Clone {
        table::CONNECTION.iter().chain(if self == Self::OpenShift { table::OPENSHIFT } else { table::KUBESPRAY })
    }
}

#[derive(Default)]
pub struct Member {
    /// Usually one. To Ansible, `Node1` and `node1` are two hosts.
    pub hosts: Vec<usize>,
    pub roles: BTreeSet<Role>,
}

impl Member {
    pub fn is_master(&self) -> bool {
        self.roles.contains(&Role::Master)
    }

    pub fn runs_kubelet(&self) -> bool {
        self.is_master() || self.roles.contains(&Role::Node)
    }
}

/// In the order of their first mention.
pub fn find(inventory: &Inventory, flavour: Flavour, findings: &mut Vec<Finding>) -> Vec<Member> {
    let mut members: IndexMap<String, Member> = IndexMap::new();
    for (group, role) in flavour.groups() {
        // openshift-ansible exports from the first NFS host alone.
        let most = if *role == Role::Nfs { 1 } else { usize::MAX };
        for host in real_hosts(inventory, group, findings).into_iter().take(most) {
            let member = members.entry(normalise(inventory.host_name(host))).or_default();
            member.roles.insert(*role);
            if !member.hosts.contains(&host) {
                member.hosts.push(host);
            }
        }
    }
    findings.extend(misspelt_groups(inventory, flavour, &members));
    if flavour == Flavour::OpenShift {
        findings.extend(outside_osev3(inventory));
    }
    let mut members: Vec<Member> = members.into_values().collect();
    members.sort_by_key(|member| member.hosts[0]);
    members
}

/// A group's hosts, without the names that Ansible makes of wrapped lines and of groups listed as hosts.
fn real_hosts(inventory: &Inventory, group: &str, findings: &mut Vec<Finding>) -> IndexSet<usize> {
    let mut hosts = IndexSet::new();
    for host in inventory.members(group) {
        let name = inventory.host_name(host);
        let meant = inventory.members(name);
        if !meant.is_empty() && !meant.contains(&host) && inventory.variable(host, "ansible_host").is_none() {
            let message =
                format!("Ansible takes the group `{}` for a host here; its hosts are used instead", excerpt(name));
            let finding = Finding::warning(Id::InventoryGroupAsHost, message).at(inventory.hosts[host].at.clone());
            findings.push(finding.fix(format!("List it under `[{group}:children]`.")));
            hosts.extend(meant);
        } else if !name.contains('=') {
            hosts.insert(host);
        }
    }
    hosts
}

fn misspelt_groups(inventory: &Inventory, flavour: Flavour, members: &IndexMap<String, Member>) -> Vec<Finding> {
    let known = flavour.groups().iter().map(|(group, _)| *group).filter(|group| group.len() > 3);
    let absent = known.filter(|group| !inventory.groups.contains_key(*group));
    let finding = |name: &String| {
        let meant = closest(&excerpt(name).to_lowercase(), absent.clone().filter(|group| !group.starts_with("new_")))?;
        let left_out = |host: &usize| !members.contains_key(&normalise(inventory.host_name(*host)));
        let hosts: Vec<&str> =
            inventory.members(name).into_iter().filter(left_out).map(|host| inventory.host_name(host)).collect();
        let message = format!("`{}` is not one of the cluster's groups, so its hosts are left alone", excerpt(name));
        let finding = Finding::warning(Id::InventoryUnknownGroup, message).at(inventory.groups[name].at.clone());
        (!hosts.is_empty()).then(|| finding.on(hosts).fix(format!("Did you mean `{meant}`?")))
    };
    inventory.groups.keys().filter_map(finding).collect()
}

fn outside_osev3(inventory: &Inventory) -> Vec<Finding> {
    let Some(top) = inventory.groups.get_index_of("OSEv3") else { return Vec::new() };
    let (inside, covered) = (inventory.with_descendants(top), inventory.members("OSEv3"));
    let finding = |name: &str| {
        let (_, _, group) = inventory.groups.get_full(name).filter(|(index, ..)| !inside.contains(index))?;
        let hosts = inventory.members(name);
        let left_out: Vec<&str> =
            hosts.iter().filter(|host| !covered.contains(*host)).map(|host| inventory.host_name(*host)).collect();
        let message =
            format!("`{name}` is not a child of `OSEv3`, so being in it gives a host none of the login settings there");
        let finding = Finding::warning(Id::InventoryOutsideOsev3, message).at(group.at.clone());
        let matters = !left_out.is_empty() || (name == "nfs" && !hosts.is_empty());
        matters.then(|| finding.on(left_out).fix(format!("Add `{name}` to `[OSEv3:children]`.")))
    };
    OPENSHIFT_GROUPS.iter().map(|(name, _)| *name).filter_map(finding).collect()
}
