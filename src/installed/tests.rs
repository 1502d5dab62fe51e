//! Inventories, against the hosts that an earlier inventory installed.

use super::*;
use crate::cluster::record::EtcdRecord;
use crate::event::Operation;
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
            facts.address = host.address;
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

/// Each finding as its id and hosts, for an edit of a cluster of three masters and two workers.
fn verdicts(
    settings: &str,
    hosts: &str,
    edit: impl FnOnce(&mut Cluster, &mut Hosts),
    operation: Operation,
) -> Vec<String> {
    let mut installed = Hosts::installed(&inventory("", "m1:master m2:master m3:master n1:node n2:node"));
    let mut cluster = inventory(settings, hosts);
    edit(&mut cluster, &mut installed);
    let findings = installed.read(&cluster).judge(&cluster, &operation);
    findings.iter().map(|finding| format!("{} {}", finding.id, finding.hosts.join(" ")).trim().to_owned()).collect()
}

const ALL: &str = "m1:master m2:master m3:master n1:node n2:node";

fn rename(cluster: &mut Cluster, hosts: &mut Hosts, index: usize, name: &str) {
    let facts = hosts.0.remove(&cluster.hosts[index].name).unwrap();
    hosts.0.insert(name.into(), facts);
    cluster.hosts[index].name = name.into();
}

#[test]
fn each_edit_is_carried_out_asked_about_or_refused() {
    let of = |settings, hosts| verdicts(settings, hosts, |_, _| (), Operation::Apply);
    assert_eq!(of("", ALL), [""; 0]);
    assert_eq!(of("api.port = 9443", ALL), ["cluster.edit"]);
    assert_eq!(of("network.domain = 'other'", ALL), ["cluster.immutable"]);
    assert_eq!(of("kubernetes.etcd_flags.data-dir = '/a'", ALL), ["cluster.immutable"]);
    assert_eq!(of("", "m1:master m2:master m3:master n1:node n3:node"), ["cluster.edit n3", "cluster.host-missing n2"]);
    assert_eq!(of("", "m1:master m2:master m3:node n1:node n2:node"), ["cluster.edit m3"; 3]);
    assert_eq!(
        of("", "m1:master m2:master m3:master n1:node n2:node e1:etcd").last().unwrap(),
        "operation.destroys m1 m2 m3"
    );

    let edited = |edit: fn(&mut Cluster, &mut Hosts)| verdicts("", ALL, edit, Operation::Apply);
    assert_eq!(edited(|cluster, hosts| rename(cluster, hosts, 3, "w1")), ["cluster.edit w1"]);
    assert_eq!(edited(|cluster, hosts| rename(cluster, hosts, 2, "m9")), ["cluster.edit-refused m9"]);
    assert_eq!(edited(|cluster, _| cluster.hosts[3].address = Some([10, 0, 0, 1].into())), ["cluster.edit n1"]);
    assert_eq!(edited(|cluster, _| cluster.hosts[2].address = Some([10, 0, 0, 1].into())), ["cluster.immutable m3"]);
    assert_eq!(edited(|cluster, _| cluster.hosts[3].name = "w1".into())[0], "cluster.edit-refused w1");
}

#[test]
fn a_renamed_member_is_not_removed_under_its_former_name() {
    let remove = Operation::Remove { host: "m3".into(), drain_seconds: 1 };
    assert_eq!(
        verdicts("", ALL, |cluster, hosts| rename(cluster, hosts, 2, "m9"), remove),
        ["cluster.edit-refused m9"]
    );
}

#[test]
fn another_written_name_is_asked_about_and_stops_a_reset() {
    let written = |cluster: &mut Cluster, _: &mut Hosts| cluster.origins.insert("name", Default::default());
    assert_eq!(verdicts("name = 'staging'", ALL, written, Operation::Apply), ["operation.destroys"]);
    assert_eq!(verdicts("name = 'staging'", ALL, written, Operation::Reset), ["cluster.edit-refused"]);
    assert_eq!(verdicts("name = 'a-file-name'", ALL, |_, _| (), Operation::Reset), [""; 0]);
}

#[test]
fn the_side_from_before_a_restore_is_the_stale_one_though_it_is_the_larger() {
    let restored = |_: &mut Cluster, hosts: &mut Hosts| hosts.facts("m3").state.restored = 5;
    assert_eq!(verdicts("", ALL, restored, Operation::Apply), ["cluster.edit m1 m2"]);
    let cut_short = |cluster: &mut Cluster, hosts: &mut Hosts| {
        restored(cluster, hosts);
        hosts.facts("m1").state.stopped = 5;
    };
    assert_eq!(verdicts("", ALL, cut_short, Operation::Apply)[0], "restore.unfinished m1");
}

#[test]
fn only_a_worker_that_has_joined_is_left_out_when_it_is_dead() {
    let mut hosts = Hosts::installed(&inventory("", ALL));
    let cluster = inventory("", "m1:master m2:master m3:node n1:node n2:node n3:node");
    ["m2", "m3", "n1", "n3"].into_iter().for_each(|host| hosts.stop(host));
    assert_eq!(hosts.read(&cluster).dead_workers(&cluster, &hosts.survey(&cluster), None), ["n1".to_owned()].into());
}
