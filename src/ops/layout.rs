//! What is chosen once for each host and then kept: its id, its address and its share of the pod range.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};

use crate::cluster::record::{self, Endpoint, Member, Record};
use crate::cluster::{Cluster, Host, Role};
use crate::installed::{desired_roles, settings};
use crate::probe::Survey;
use crate::text::sha256_hex;

#[derive(Debug, Default)]
pub struct Layout {
    /// Includes hosts that have gone missing from the inventory, whose pod ranges may still be in use.
    pub members: BTreeMap<String, Member>,
    /// What the host that is being removed had.
    pub departed: Option<Member>,
}

impl Layout {
    pub fn decide(
        cluster: &Cluster,
        survey: &Survey,
        backup: Option<&Record>,
        departing: Option<&str>,
    ) -> Result<Self> {
        let network = &cluster.network;
        let records = || survey.values().flatten().filter_map(|facts| facts.record.as_ref());
        let mut members: BTreeMap<String, Member> =
            backup.into_iter().chain(records()).flat_map(|record| record.members.clone()).collect();
        // A host knows best about itself.
        let own = |record: &Record| Some((record.host.clone(), record.members.get(&record.host)?.clone()));
        members.extend(records().filter_map(own));
        let departed = departing.and_then(|name| members.remove(name));
        for host in &cluster.hosts {
            let facts = survey.get(&host.name).and_then(|facts| facts.as_ref().ok());
            let Some(address) = host.address.or(facts.and_then(|facts| facts.address)) else { continue };
            let member = members.entry(host.name.clone()).or_insert(Member::at(address));
            member.address = address;
            // A host that cannot be read keeps its id, and the roles that it may have yet to give up.
            if let Some(facts) = facts {
                member.roles.clear();
                // Cloned machines share a machine id, but no two hosts join with one name and address.
                let new_id = || sha256_hex(format!("{} {} {address}", facts.state.machine, host.name))[..32].to_owned();
                member.id = member.id.take().filter(|_| facts.record.is_some()).or_else(|| Some(new_id()));
            }
            member.roles.extend(desired_roles(cluster, host));
        }
        let mut taken = HashSet::new();
        for member in members.values_mut() {
            member.pod_subnet = member.pod_subnet.filter(|subnet| {
                network.pods.contains(subnet) && subnet.prefix_len() == network.node_prefix && taken.insert(*subnet)
            });
        }
        let mut free = network.pods.subnets(network.node_prefix)?.filter(|subnet| !taken.contains(subnet));
        for node in cluster.nodes() {
            if let Some(member) = members.get_mut(&node.name).filter(|member| member.pod_subnet.is_none()) {
                let subnet =
                    free.next().with_context(|| format!("{} has no room left for {}", network.pods, node.name))?;
                member.pod_subnet = Some(subnet);
            }
        }
        Ok(Self { members, departed })
    }

    pub fn member(&self, host: &str) -> Result<Member> {
        let unknown =
            || format!("the address of {host} is unknown: it cannot be reached, and the inventory gives none");
        self.members.get(host).cloned().with_context(unknown)
    }

    pub fn endpoint(&self, cluster: &Cluster) -> Result<Endpoint> {
        let name = match &cluster.api.name {
            Some(name) => name.clone(),
            None => self.member(&cluster.endpoint_host().context("there is no master")?.name)?.address.to_string(),
        };
        Ok(Endpoint { name, port: cluster.api.port, master_port: cluster.master_port() })
    }

    /// What a host is to remember.
    pub fn record(&self, cluster: &Cluster, cluster_id: String, host: &Host) -> Result<Record> {
        let network = &cluster.network;
        Ok(Record {
            version: record::VERSION,
            cluster_id,
            name: Some(cluster.name.clone()),
            pods: network.pods,
            services: network.services,
            node_prefix: network.node_prefix,
            domain: network.domain.clone(),
            fixed: settings::to_record(cluster),
            endpoint: Some(self.endpoint(cluster)?),
            kubernetes: cluster.kubernetes.version.clone(),
            host: host.name.clone(),
            members: match host.has(Role::Master) || host.has(Role::Etcd) {
                true => self.members.clone(),
                false => [(host.name.clone(), self.member(&host.name)?)].into(),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::installed::tests::{Hosts, inventory};
    use crate::probe::Facts;

    fn cluster(names: &[&str]) -> Cluster {
        let host = |name: &&str| Host {
            name: name.to_string(),
            address: Some([192, 0, 2, name.as_bytes()[0]].into()),
            roles: vec![Role::Node],
            ..Host::default()
        };
        Cluster { hosts: names.iter().map(host).collect(), ..Cluster::default() }
    }

    #[test]
    fn a_new_node_never_takes_the_range_of_another_even_of_one_that_left() {
        let first = cluster(&["c", "b"]);
        let members = Layout::decide(&first, &Survey::new(), None, None).unwrap().members;
        let network = first.network;
        let record = Record {
            version: 1,
            cluster_id: String::new(),
            pods: network.pods,
            services: network.services,
            node_prefix: network.node_prefix,
            domain: network.domain,
            kubernetes: String::new(),
            host: "c".into(),
            members,
            ..Record::default()
        };
        let survey = Survey::from([("c".into(), Ok(Facts { record: Some(record), ..Facts::default() }))]);
        let layout = Layout::decide(&cluster(&["a", "c"]), &survey, None, None).unwrap();
        let subnets = ["a", "b", "c"].map(|host| layout.member(host).unwrap().pod_subnet.unwrap().to_string());
        assert_eq!(subnets, ["10.128.4.0/23", "10.128.0.0/23", "10.128.2.0/23"]);
    }

    #[test]
    fn clones_get_ids_of_their_own_and_a_host_keeps_its_id_at_a_new_address() {
        let mut cluster = inventory("", "m1:master n1:node n2:node");
        let hosts = Hosts::installed(&cluster);
        let ids = |cluster: &Cluster| {
            let members = Layout::decide(cluster, &hosts.0, None, None).unwrap().members;
            members.into_values().map(|member| member.id.unwrap()).collect::<HashSet<_>>()
        };
        let before = ids(&cluster);
        cluster.hosts[1].address = Some([192, 0, 2, 1].into());
        assert_eq!((before.len(), ids(&cluster)), (3, before));
    }
}
