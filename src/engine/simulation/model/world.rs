//! Simulated hosts, and what etcd and the API servers on them do by themselves.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::Cluster;
use crate::cluster::record::{EtcdRecord, Record};
use crate::probe::facts::{Certificate, State};
use crate::probe::{Facts, Survey};
use crate::remote::{ErrorKind, RemoteError};

pub type Writes = BTreeSet<u32>;

#[derive(Clone, Debug)]
pub struct Data {
    /// Its place in [`World::clusters`].
    pub cluster: usize,
    /// The member that it is the data of.
    pub member: u32,
    pub writes: Writes,
}

#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub is_dead: bool,
    pub record: Option<Record>,
    pub has_keys: bool,
    pub unit_files: BTreeSet<&'static str>,
    pub enabled: BTreeSet<&'static str>,
    pub state: State,
    pub data: Option<Data>,
    pub has_served: bool,
    /// The members that it was told to create a cluster with, or `None` if it was told to join one.
    pub founders: Option<String>,
    pub superseded: i64,
    /// The members that its API server uses.
    pub etcd_servers: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct EtcdCluster {
    /// By host: the member's id, and whether it votes.
    pub members: BTreeMap<String, (u32, bool)>,
    pub founders: String,
    pub restored: i64,
    /// What `etcd-guard.sh` reads.
    pub mark: i64,
    pub has_served: bool,
}

#[derive(Debug, Default)]
pub struct World {
    pub machines: BTreeMap<String, Machine>,
    pub clusters: Vec<EtcdCluster>,
    pub last_id: u32,
}

impl World {
    pub fn machine(&mut self, host: &str) -> &mut Machine {
        self.machines.entry(host.to_owned()).or_default()
    }

    pub fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// The data of the host's member, if that runs.
    pub fn running(&self, host: &str) -> Option<&Data> {
        let machine = self.machines.get(host).filter(|it| !it.is_dead && it.enabled.contains("etcd"))?;
        let data = machine.data.as_ref().filter(|_| machine.superseded <= machine.state.restored)?;
        self.clusters[data.cluster].members.get(host).is_some_and(|(id, _)| *id == data.member).then_some(data)
    }

    /// The cluster of the host's member, if that has a quorum.
    pub fn quorum(&self, host: &str) -> Option<usize> {
        let cluster = self.running(host)?.cluster;
        let voters = self.clusters[cluster].members.iter().filter(|(_, (_, votes))| *votes);
        let up = voters.clone().filter(|(name, _)| self.running(name).is_some_and(|data| data.cluster == cluster));
        (up.count() * 2 > voters.count()).then_some(cluster)
    }

    /// The member that the host's API server answers from.
    pub fn backend(&self, host: &str) -> Option<&String> {
        let machine = self.machines.get(host).filter(|it| !it.is_dead && it.enabled.contains("kube-apiserver"))?;
        machine.etcd_servers.iter().find(|member| self.quorum(member).is_some())
    }

    pub fn served(&self) -> BTreeSet<usize> {
        self.machines.keys().filter_map(|host| self.quorum(self.backend(host)?)).collect()
    }

    /// Stale members find out, and the others catch up with each other.
    pub fn settle(&mut self) {
        let hosts: Vec<String> = self.machines.keys().cloned().collect();
        for host in &hosts {
            let peers = self.machines[host].state.etcd.iter().flat_map(|record| record.members.keys());
            let marks = peers.filter_map(|peer| Some(self.clusters[self.running(peer)?.cluster].mark)).max();
            let machine = self.machine(host);
            if !machine.is_dead && machine.data.is_some() {
                machine.superseded = machine.superseded.max(marks.unwrap_or(0));
            }
        }
        for host in &hosts {
            let Some(cluster) = self.quorum(host) else { continue };
            let peers = hosts.iter().filter_map(|peer| self.running(peer)).filter(|data| data.cluster == cluster);
            let writes: Writes = peers.flat_map(|data| data.writes.clone()).collect();
            self.machine(host).data.as_mut().unwrap().writes = writes;
            self.clusters[cluster].has_served = true;
        }
    }

    pub fn etcd_record(&self, cluster: usize, restored: i64) -> EtcdRecord {
        let voters = self.clusters[cluster].members.iter().filter(|(_, (_, votes))| *votes);
        let members = voters.map(|(name, _)| (name.clone(), String::new())).collect();
        EtcdRecord { version: 1, cluster_id: cluster.to_string(), restored, members }
    }

    pub fn survey(&self, cluster: &Cluster) -> Survey {
        let read = |host: &crate::cluster::Host| {
            let machine = self.machines.get(&host.name).cloned().unwrap_or_default();
            if machine.is_dead {
                return Err(RemoteError {
                    host: host.name.clone(),
                    kind: ErrorKind::Connect,
                    message: "down".into(),
                    fix: None,
                });
            }
            let units = machine.unit_files.iter().map(|unit| format!("/etc/systemd/system/{unit}.service"));
            let knows_etcd = machine.has_served || machine.state.etcd.is_some();
            Ok(Facts {
                address: host.address,
                traces: units.chain(machine.has_keys.then(|| "/etc/kubernetes/pki/ca.key".to_owned())).collect(),
                certificates: machine
                    .has_keys
                    .then(|| ("ca.crt".to_owned(), Certificate::default()))
                    .into_iter()
                    .collect(),
                state: State { has_etcd_data: machine.data.is_some(), knows_etcd, ..machine.state },
                record: machine.record,
                ..Facts::default()
            })
        };
        cluster.hosts.iter().map(|host| (host.name.clone(), read(host))).collect()
    }
}
