//! Inventories, against the hosts that an earlier inventory installed.

use super::*;
use crate::cluster::record::EtcdRecord;
use crate::ops::Layout;
use crate::remote::{ErrorKind, RemoteError};

/// Each host is `NAME:ROLE+ROLE`, and has an address made from its name.
pub fn inventory(settings: &str, hosts: &str) -> Cluster {
    let host = |word: &str| {
        let (name, roles) = word.split_once(':').unwrap();
        let (bytes, roles) = (name.as_bytes(), Vec::from_iter(roles.split('+')));
        format!("[[hosts]]\nname = '{name}'\naddress = '10.0.{}.{}'\nroles = {roles:?}\n", bytes[0], bytes[1])
    };
    let mut cluster: Cluster =
        toml::from_str(&format!("{settings}\n{}", hosts.split(' ').map(host).collect::<String>())).unwrap();
    if cluster.name.is_empty() {
        cluster.name = "prod".to_owned();
    }
    cluster
}

/// What the hosts answer.
pub struct Hosts(pub Survey);

impl Hosts {
    pub fn installed(cluster: &Cluster) -> Self {
        let mut survey: Survey = cluster.hosts.iter().map(|host| (host.name.clone(), Ok(Facts::default()))).collect();
        let layout = Layout::decide(cluster, &survey, None, None).unwrap();
        let members = cluster.etcd().into_iter().map(|host| (host.name.clone(), String::new())).collect();
        let etcd = EtcdRecord { version: 1, cluster_id: "7".into(), restored: 0, members };
        for host in &cluster.hosts {
            let facts = survey.get_mut(&host.name).unwrap().as_mut().unwrap();
            facts.record = Some(layout.record(cluster, "ours".into(), host).unwrap());
            facts.state.has_etcd_data = cluster.is_etcd_member(host);
            facts.state.knows_etcd = facts.state.has_etcd_data || host.has(Role::Master);
            facts.state.etcd = facts.state.knows_etcd.then(|| etcd.clone());
        }
        Self(survey)
    }

    pub fn facts(&mut self, host: &str) -> &mut Facts {
        self.0.get_mut(host).unwrap().as_mut().unwrap()
    }

    pub fn stop(&mut self, host: &str) {
        let error = RemoteError { host: host.into(), kind: ErrorKind::Dropped, message: "down".into(), fix: None };
        self.0.insert(host.into(), Err(error));
    }

    /// A host that the earlier inventory lacked is blank.
    pub fn survey(&self, cluster: &Cluster) -> Survey {
        let answer = |host: &Host| self.0.get(&host.name).cloned().unwrap_or_else(|| Ok(Facts::default()));
        cluster.hosts.iter().map(|host| (host.name.clone(), answer(host))).collect()
    }

    pub fn read(&self, cluster: &Cluster) -> Installed {
        Installed::read(cluster, &self.survey(cluster), None)
    }
}

#[test]
fn an_etcd_that_has_run_is_never_created_again() {
    let cluster = inventory("", "m1:master n1:node");
    let mut hosts = Hosts::installed(&cluster);
    assert_eq!(hosts.read(&cluster).lost_etcd_data(&cluster), None);
    hosts.facts("m1").state.has_etcd_data = false;
    assert!(hosts.read(&cluster).lost_etcd_data(&cluster).unwrap().fix.contains("installer restore"));

    // A host with a record of version 1 has only the traces of its services.
    hosts.facts("m1").state = Default::default();
    assert_eq!(hosts.read(&cluster).lost_etcd_data(&cluster), None);
    hosts.facts("n1").state.started.insert("kubelet".into());
    assert!(hosts.read(&cluster).lost_etcd_data(&cluster).is_some());
}

#[test]
fn members_that_left_the_inventory_are_named_and_an_unread_one_is_not_empty() {
    let (apart, stacked) = (inventory("", "m1:master e1:etcd"), inventory("", "m1:master"));
    let mut hosts = Hosts::installed(&apart);
    assert!(hosts.read(&stacked).lost_etcd_data(&stacked).unwrap().fix.contains("back in the inventory: e1."));
    hosts.stop("e1");
    assert_eq!(hosts.read(&apart).lost_etcd_data(&apart), None);
    assert!(hosts.read(&apart).has_role("e1", Role::Etcd));
}

#[test]
fn another_clusters_host_says_nothing_about_this_one() {
    let cluster = inventory("", "m2:master n1:node");
    let installed = Hosts::installed(&inventory("", "m1:master n1:node")).read(&cluster);
    assert_eq!((installed.id, installed.hosts.len(), installed.etcd.started), (None, 0, false));
}
