//! What is chosen once for each host and then kept: its id, its address and its share of the pod range.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Context, Result};

use crate::cluster::record::{self, Endpoint, Member, Record};
use crate::cluster::{Cluster, Host, Role};
use crate::digest::sha256_hex;
use crate::installed::{Installed, desired_roles, settings};
use crate::probe::Survey;

#[derive(Debug, Default)]
pub struct Layout {
    /// Includes hosts that have gone missing from the inventory, whose pod ranges may still be in use.
    pub members: BTreeMap<String, Member>,
    /// What the host that is being removed had.
    pub departed: Option<Member>,
    /// The names that the endpoint has had.
    pub former_names: BTreeSet<String>,
}

impl Layout {
    pub fn decide(
        cluster: &Cluster,
        survey: &Survey,
        backup: Option<&Record>,
        departing: Option<&str>,
    ) -> Result<Self> {
        let network = &cluster.network;
        let installed = Installed::read(cluster, survey, backup.map(|record| record.cluster_id.as_str()));
        let records = || survey.iter().filter_map(|(host, facts)| Some((host, facts.as_ref().ok()?.record.as_ref()?)));
        // Hosts may have left since the backup, so it counts only where no master or member remembers better.
        let backup = backup.filter(|_| installed.listed.is_empty());
        let mut members = backup.map_or(&installed.listed, |record| &record.members).clone();
        // A host knows best about itself, and takes what it has to its new name.
        let own: BTreeMap<&String, (&String, &Member)> = records()
            .filter_map(|(host, record)| Some((host, (&record.host, record.members.get(&record.host)?))))
            .collect();
        let former: HashSet<&String> =
            own.values().flat_map(|(name, member)| member.id.iter().chain([*name])).collect();
        members.retain(|name, member| !member.id.iter().chain([name]).any(|known| former.contains(known)));
        members.extend(own.iter().map(|(host, (_, member))| ((*host).clone(), (*member).clone())));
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
            member.pod_subnet = member.pod_subnet.filter(|_| host.is_node());
        }
        let mut taken = HashSet::new();
        // A range may have gone to another host while one was out of the cluster, or since the backup.
        let mut claims: Vec<_> = members.iter_mut().collect();
        claims.sort_by_key(|(name, _)| (!installed.listed.contains_key(*name), !own.contains_key(name)));
        for (_, member) in claims {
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
        let mut layout = Self { members, departed, former_names: BTreeSet::new() };
        let now = layout.endpoint(cluster).ok().map(|endpoint| endpoint.name);
        let last = installed.endpoint.filter(|_| installed.etcd.created).map(|endpoint| endpoint.name);
        let names = installed.former_names.into_iter().chain(last);
        layout.former_names = names.filter(|name| Some(name) != now.as_ref()).collect();
        Ok(layout)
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
            former_names: self.former_names.clone(),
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

    fn subnets(cluster: &Cluster, hosts: &Hosts) -> Vec<String> {
        let members = Layout::decide(cluster, &hosts.survey(cluster), None, None).unwrap().members;
        members.iter().map(|(name, member)| format!("{name} {}", member.pod_subnet.unwrap())).collect()
    }

    #[test]
    fn a_new_node_never_takes_the_range_of_another_even_of_one_that_left() {
        let hosts = Hosts::installed(&inventory("", "m1:master n1:node"));
        let taken = subnets(&inventory("", "a1:node m1:master"), &hosts);
        assert_eq!(taken, ["a1 10.128.4.0/23", "m1 10.128.0.0/23", "n1 10.128.2.0/23"]);
    }

    #[test]
    fn a_renamed_node_keeps_its_range_and_leaves_no_entry_behind() {
        let mut hosts = Hosts::installed(&inventory("", "m1:master n1:node"));
        let facts = hosts.0.remove("n1").unwrap();
        hosts.0.insert("w1".into(), facts);
        assert_eq!(subnets(&inventory("", "m1:master w1:node"), &hosts), ["m1 10.128.0.0/23", "w1 10.128.2.0/23"]);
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
