//! What is chosen once for each host and then kept: its address and its share of the pod range.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};

use crate::cluster::Cluster;
use crate::cluster::record::{Member, Record};
use crate::probe::Survey;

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
        members.extend(records().filter_map(|record| Some((record.host.clone(), *record.members.get(&record.host)?))));
        let departed = departing.and_then(|name| members.remove(name));
        for host in &cluster.hosts {
            let read = survey.get(&host.name).and_then(|facts| facts.as_ref().ok()?.address);
            if let Some(address) = host.address.or(read) {
                members.entry(host.name.clone()).or_insert(Member { address, pod_subnet: None }).address = address;
            }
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
        self.members.get(host).copied().with_context(unknown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Host, Role};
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
        };
        let survey = Survey::from([("c".into(), Ok(Facts { record: Some(record), ..Facts::default() }))]);
        let layout = Layout::decide(&cluster(&["a", "c"]), &survey, None, None).unwrap();
        let subnets = ["a", "b", "c"].map(|host| layout.member(host).unwrap().pod_subnet.unwrap().to_string());
        assert_eq!(subnets, ["10.128.4.0/23", "10.128.0.0/23", "10.128.2.0/23"]);
    }
}
