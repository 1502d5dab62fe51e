//! What the real plan's steps do to simulated hosts. Every decision is made by the product's own functions.

use futures::FutureExt;
use futures::future::BoxFuture;

use super::world::{Data, EtcdCluster, World, Writes};
use crate::cluster::Cluster;
use crate::engine::scheduler::Driver;
use crate::event::{Operation, Outcome};
use crate::installed::{Installed, Retirement};
use crate::kube::etcd::Member;
use crate::ops::Layout;
use crate::ops::etcd_membership::{Disk, Membership, membership_among, membership_with_data};
use crate::plan::Plan;
use crate::playbook::{OpSpec, Retiring};

pub struct Steps<'a> {
    pub world: &'a mut World,
    pub plan: &'a Plan,
    pub cluster: &'a Cluster,
    pub operation: &'a Operation,
    pub installed: &'a Installed,
    pub layout: &'a Layout,
    /// What a restore brings.
    pub snapshot: &'a Writes,
    /// How many steps it still takes before it is killed.
    pub steps_left: usize,
    /// Looks at the world after every step.
    pub watch: &'a mut dyn FnMut(&mut World),
}

impl Driver for Steps<'_> {
    fn start(&mut self, step: usize, _: Option<usize>) -> BoxFuture<'static, Outcome> {
        let step = &self.plan.steps[step];
        let host = step.host.clone().unwrap_or_default();
        let went_well = match &step.spec.op {
            _ if self.steps_left == 0 => false,
            // Only a worker's death gets past the checks.
            _ if step.host.is_some() && self.world.machine(&host).is_dead => true,
            OpSpec::Retire(when) => self.retire(&host, *when).is_some(),
            _ => self.take(step.id.group(), &host).is_some(),
        };
        self.steps_left = self.steps_left.saturating_sub(1);
        (self.watch)(self.world);
        std::future::ready(if went_well { Outcome::Changed } else { Outcome::Failed }).boxed()
    }

    fn skip(&mut self, _: usize, _: String) {}
}

impl Steps<'_> {
    fn members(&self) -> Vec<String> {
        self.cluster.etcd().into_iter().map(|host| host.name.clone()).collect()
    }

    fn restored(&self) -> i64 {
        if let Operation::Restore { began, .. } = self.operation { *began } else { self.installed.etcd.restored }
    }

    fn is_restore(&self) -> bool {
        matches!(self.operation, Operation::Restore { .. })
    }

    fn roster(&self, except: &str) -> Option<usize> {
        let etcd = &self.installed.etcd;
        let asked = self.members().into_iter().chain(etcd.holders.clone());
        let mut asked = asked.filter(|host| host != except && (self.is_restore() || !etcd.stale.contains(host)));
        asked.find_map(|host| self.world.quorum(&host))
    }

    fn start_unit(&mut self, host: &str, unit: &'static str) {
        let machine = self.world.machine(host);
        machine.unit_files.insert(unit);
        machine.enabled.insert(unit);
        machine.state.started.insert(unit.to_owned());
        self.world.settle();
    }

    fn remove_unit(&mut self, host: &str, unit: &str) {
        let machine = self.world.machine(host);
        machine.unit_files.remove(unit);
        machine.enabled.remove(unit);
        machine.state.started.remove(unit);
    }

    /// `None` for a failure.
    fn take(&mut self, step: &str, host: &str) -> Option<()> {
        let (restored, departing) = (self.restored(), self.operation.departing().unwrap_or_default());
        match step {
            "bootstrap/authority" | "bootstrap/record" => {
                let record = self.layout.record(self.cluster, "ours".into(), self.cluster.host(host)?).ok();
                let machine = self.world.machine(host);
                (machine.record, machine.has_keys) = (record, machine.has_keys || step.ends_with("authority"));
            }
            "etcd/config" => drop(self.world.machine(host).unit_files.insert("etcd")),
            "etcd/service" => self.start_member(host)?,
            "masters/api-server" => {
                let all = self.members();
                let servers = if all.iter().any(|member| member == host) { vec![host.to_owned()] } else { all };
                // The real step waits for a quorum, and takes its files back if none comes.
                servers.iter().find_map(|member| self.world.quorum(member))?;
                self.world.machine(host).etcd_servers = servers;
                self.start_unit(host, "kube-apiserver");
            }
            "node-join/kubelet" => {
                self.world.served().first()?;
                self.start_unit(host, "kubelet");
            }
            "role-cleanup/etcd-record" => {
                self.world.machine(host).state.etcd = Some(self.world.etcd_record(self.roster("")?, restored));
            }
            "remove/etcd" => {
                let cluster = self.roster("")?;
                self.world.clusters[cluster].members.remove(departing);
            }
            "remove/clean" if !self.world.machine(departing).is_dead => {
                *self.world.machine(departing) = Default::default()
            }
            "restore/stop" if self.world.machine(host).state.stopped != restored => {
                let machine = self.world.machine(host);
                machine.enabled.retain(|unit| *unit == "kubelet");
                machine.state.stopped = restored;
            }
            "restore/data" if self.world.machine(host).state.restored != restored => {
                let cluster =
                    self.cluster_of(|it| it.restored == restored, EtcdCluster { restored, ..Default::default() });
                let data = Data {
                    cluster,
                    member: self.world.clusters[cluster].members.get(host)?.0,
                    writes: self.snapshot.clone(),
                };
                let machine = self.world.machine(host);
                (machine.data, machine.has_served, machine.founders, machine.state.restored) =
                    (Some(data), true, None, restored);
            }
            "restore/mark" => {
                let cluster = self.roster("")?;
                self.world.clusters[cluster].mark = restored;
            }
            "verify/api-server" => drop(self.world.backend(host)?),
            "verify/etcd" => drop(self.world.quorum(host)?),
            _ => {}
        }
        Some(())
    }

    /// One that `fits`, or else `new` with the inventory's members.
    fn cluster_of(&mut self, fits: impl Fn(&EtcdCluster) -> bool, mut new: EtcdCluster) -> usize {
        self.world.clusters.iter().position(fits).unwrap_or_else(|| {
            new.members = self.members().into_iter().map(|host| (host, (self.world.new_id(), true))).collect();
            self.world.clusters.push(new);
            self.world.clusters.len() - 1
        })
    }

    fn disk(&mut self, host: &str) -> Disk {
        let machine = self.world.machine(host);
        Disk {
            has_data: machine.data.is_some() || machine.is_dead,
            has_served: machine.has_served || machine.is_dead,
            is_sealed: machine.has_served,
            founders: machine.founders.clone(),
            joined_later: machine.data.is_some() && machine.founders.is_none(),
        }
    }

    fn start_member(&mut self, host: &str) -> Option<()> {
        let own = self.disk(host);
        let membership = if own.has_data {
            let id = self.world.machine(host).data.as_ref()?.member;
            let entry = |(listed, votes): &(u32, bool)| Member {
                name: if *listed == id { host.to_owned() } else { String::new() },
                is_learner: !votes,
                ..Member::default()
            };
            let listed = self.roster(host).map(|cluster| self.world.clusters[cluster].members.get(host).map(entry));
            if self.is_restore() {
                Membership::Voter
            } else {
                membership_with_data(&own, listed.as_ref().map(Option::as_ref))
            }
        } else if self.installed.etcd.created {
            Membership::Newcomer
        } else {
            let others: Vec<Disk> = self.members().iter().filter(|it| *it != host).map(|it| self.disk(it)).collect();
            membership_among(&others, host, self.members().join(","))
        };
        match membership {
            Membership::Founder(founders) => {
                let new = EtcdCluster { founders: founders.clone(), ..Default::default() };
                let cluster = self.cluster_of(|it| it.founders == founders && !it.has_served, new);
                let member = self.world.clusters[cluster].members.get(host)?.0;
                let machine = self.world.machine(host);
                (machine.data, machine.founders) =
                    (Some(Data { cluster, member, writes: Writes::new() }), Some(founders));
            }
            Membership::Newcomer => {
                let (cluster, member, restored) = (self.roster(host)?, self.world.new_id(), self.restored());
                self.world.clusters[cluster].members.insert(host.to_owned(), (member, false));
                let machine = self.world.machine(host);
                (machine.data, machine.founders) = (Some(Data { cluster, member, writes: Writes::new() }), None);
                (machine.has_served, machine.state.restored) = (false, restored);
            }
            Membership::Voter | Membership::Learner => {}
        }
        self.start_unit(host, "etcd");
        // A real step waits for the members that start after it, so only those that have a quorum can be told here.
        if let Some(cluster) = self.world.quorum(host) {
            self.world.clusters[cluster].members.get_mut(host)?.1 = true;
            for member in
                self.members().iter().filter(|it| self.world.quorum(it).is_some()).cloned().collect::<Vec<_>>()
            {
                self.world.machine(&member).has_served = true;
            }
        }
        Some(())
    }

    fn retire(&mut self, host: &str, when: Retiring) -> Option<()> {
        for retirement in self.installed.retirements(self.cluster, self.cluster.host(host)?, self.operation, when) {
            match retirement {
                Retirement::StaleData => {
                    let machine = self.world.machine(host);
                    machine.enabled.retain(|unit| *unit == "kubelet");
                    machine.data = None;
                }
                Retirement::Node(_) => self.remove_unit(host, "kubelet"),
                Retirement::Master => {
                    self.remove_unit(host, "kube-apiserver");
                    self.world.machine(host).has_keys = false;
                }
                Retirement::Etcd => {
                    let cluster = self.roster(host)?;
                    let votes =
                        |it: &String| self.world.clusters[cluster].members.get(it).is_some_and(|(_, votes)| *votes);
                    self.members().iter().all(|it| votes(it) && self.world.quorum(it).is_some()).then_some(())?;
                    self.world.clusters[cluster].members.remove(host);
                    self.remove_unit(host, "etcd");
                    self.world.machine(host).data = None;
                }
                Retirement::NodeName(_)
                | Retirement::Balancer
                | Retirement::Nfs
                | Retirement::LocalBalancer
                | Retirement::Backups
                | Retirement::PortFilter => {}
            }
        }
        Some(())
    }
}
