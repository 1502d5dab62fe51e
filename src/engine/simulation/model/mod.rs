//! Random edits, kills, deaths, wiped disks and operations, through the real verdicts, layout, plan and scheduler.

mod steps;
mod world;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tokio_util::sync::CancellationToken;

use self::steps::Steps;
use self::world::{World, Writes};
use crate::cluster::Cluster;
use crate::engine::scheduler;
use crate::event::Operation;
use crate::finding::Finding;
use crate::installed::Installed;
use crate::installed::tests::inventory;
use crate::ops::Layout;
use crate::playbook::Playbook;
use crate::template::Templates;
use crate::{checks, plan, playbook};

const HOSTS: [&str; 5] = ["m1", "m2", "m3", "x1", "x2"];
const ROLES: [&str; 6] = ["master", "master+etcd", "node", "etcd", "etcd+node", ""];
const NEVER: usize = usize::MAX;

static PLAYBOOKS: LazyLock<(Vec<Playbook>, Templates)> =
    LazyLock::new(|| (playbook::load(None).unwrap(), Templates::load(None).unwrap()));

/// Roles by host.
type Inventory = BTreeMap<&'static str, &'static str>;

#[derive(Debug, PartialEq)]
enum Ending {
    Done,
    Failed,
    Refused(String),
}

#[derive(Default)]
struct Trial {
    world: World,
    inventory: Inventory,
    acknowledged: Writes,
    /// The data of the latest restore.
    snapshot: Writes,
    clock: i64,
    history: Vec<String>,
}

fn cluster_of(hosts: &Inventory) -> Cluster {
    let listed = hosts.iter().filter(|(_, roles)| !roles.is_empty()).map(|(host, roles)| format!("{host}:{roles}"));
    inventory("api.name = 'api.test'", &listed.collect::<Vec<_>>().join(" "))
}

/// Holds the world to the promises, and has a client write to it.
fn watch(world: &mut World, acknowledged: &mut Writes, history: &[String]) {
    world.settle();
    let founded = world.clusters.iter().filter(|cluster| cluster.has_served && cluster.restored == 0).count();
    assert!(founded <= 1, "etcd was created twice: {history:#?}");
    let served = world.served();
    assert!(served.len() <= 1, "two clusters are served: {history:#?}");
    // Old members that come back while all restored ones are down cannot know better.
    let latest = world.clusters.iter().map(|cluster| cluster.restored).max();
    let Some(cluster) = served.first().filter(|it| Some(world.clusters[**it].restored) == latest) else { return };
    let member = world.machines.keys().find(|host| world.quorum(host) == Some(*cluster)).unwrap().clone();
    let write = world.new_id();
    let writes = &mut world.machine(&member).data.as_mut().unwrap().writes;
    assert!(acknowledged.is_subset(writes), "an acknowledged write is lost: {history:#?}");
    // Now and then, which keeps the sets small.
    if write.is_multiple_of(16) || acknowledged.is_empty() {
        writes.insert(write);
        acknowledged.insert(write);
        world.settle();
    }
}

impl Trial {
    async fn run(&mut self, operation: &Operation, steps_left: usize) -> Ending {
        let ending = self.attempt(operation, steps_left).await;
        let hosts: String = self.inventory.iter().map(|(host, roles)| format!(" {host}:{roles}")).collect();
        let subject = operation.departing().unwrap_or_default();
        let kill = if steps_left == NEVER { String::new() } else { format!(", killed after {steps_left} steps") };
        self.history.push(format!("{} {subject} with{hosts}{kill}: {ending:?}", operation.command()));
        ending
    }

    async fn attempt(&mut self, operation: &Operation, steps_left: usize) -> Ending {
        let mut hosts = self.inventory.clone();
        hosts.retain(|host, _| Some(*host) != operation.departing());
        let has = |hosts: &Inventory, role: &str| hosts.values().any(|roles| roles.contains(role));
        if !has(&hosts, "master") || has(&self.inventory, "etcd") != has(&hosts, "etcd") {
            return Ending::Refused("usage".into());
        }
        let cluster = cluster_of(&hosts);
        let survey = self.world.survey(&cluster);
        let installed = Installed::read(&cluster, &survey, None);
        let findings = [installed.judge(&cluster, operation), checks::access(&cluster, &survey)].concat();
        if let Some(refusal) = findings.into_iter().find(Finding::is_error) {
            return Ending::Refused(refusal.id.to_string());
        }
        if installed.id.is_none() && survey.values().flatten().any(|facts| facts.record.is_some()) {
            return Ending::Refused("pki.mismatch".into());
        }
        let layout = &Layout::decide(&cluster, &survey, None, operation.departing()).unwrap();
        let plan = &plan::compile_for(operation, &cluster, &PLAYBOOKS.0, &PLAYBOOKS.1).unwrap();
        let Self { world, acknowledged, history, snapshot, .. } = self;
        let watch = &mut |world: &mut World| {
            // Consent covers whatever the snapshot lacks, until the restored cluster serves.
            if let Operation::Restore { began, .. } = operation
                && world.clusters.iter().any(|cluster| cluster.restored == *began && !cluster.has_served)
            {
                acknowledged.retain(|write| snapshot.contains(write));
            }
            watch(world, acknowledged, history);
        };
        let (cluster, installed) = (&cluster, &installed);
        let mut steps = Steps { world, plan, cluster, operation, installed, layout, snapshot, steps_left, watch };
        let outcomes = scheduler::run(plan, &vec![None; plan.steps.len()], &mut steps, &CancellationToken::new()).await;
        if outcomes.into_iter().all(scheduler::went_well) { Ending::Done } else { Ending::Failed }
    }

    /// From the member with the latest data, or else from a backup of what was acknowledged.
    fn restore(&mut self) -> Operation {
        let all = self.world.machines.values().filter(|it| !it.is_dead).filter_map(|it| it.data.as_ref());
        let latest = all.max_by_key(|data| (self.world.clusters[data.cluster].restored, data.writes.len()));
        self.snapshot = latest.map_or(self.acknowledged.clone(), |data| data.writes.clone());
        self.clock += 1;
        Operation::Restore {
            file: "snapshot".into(),
            host: None,
            passphrase_file: None,
            identity: None,
            began: self.clock,
        }
    }

    async fn act(&mut self, pick: &mut impl FnMut(usize) -> usize) {
        let (host, steps_left) = (HOSTS[pick(HOSTS.len())], if pick(2) == 0 { NEVER } else { pick(150) });
        match pick(10) {
            0..=3 => {
                let before = self.inventory.insert(host, ROLES[pick(ROLES.len())]);
                // An edit is undone if it is refused, and now and then half-way.
                let ending = self.run(&Operation::Apply, steps_left).await;
                if matches!(ending, Ending::Refused(_)) || (ending == Ending::Failed && pick(2) == 0) {
                    self.inventory.insert(host, before.unwrap_or_default());
                }
            }
            4 | 5 => {
                self.world.machine(host).is_dead ^= true;
                self.history.push(format!("{host} dies or returns"));
            }
            6 => {
                self.world.machine(host).data = None;
                self.history.push(format!("{host} loses etcd's data"));
            }
            7 => {
                if self.run(&Operation::Remove { host: host.into(), drain_seconds: 0 }, steps_left).await
                    == Ending::Done
                {
                    self.inventory.remove(host);
                }
            }
            8 => {
                let whole = self.inventory.clone();
                self.inventory.retain(|host, _| !self.world.machine(host).is_dead);
                let restore = self.restore();
                self.run(&restore, steps_left).await;
                self.inventory = whole;
            }
            _ => drop(self.run(&Operation::Apply, steps_left).await),
        }
        watch(&mut self.world, &mut self.acknowledged, &self.history);
    }

    /// With every host back: `apply`, and where that says so, `restore`. Returns whether it took a restore.
    async fn recover(&mut self) -> bool {
        for (host, machine) in &mut self.world.machines {
            machine.is_dead = false;
            // As `cluster.host-missing` and `etcd.data-lost` advise.
            let host = HOSTS.into_iter().find(|known| known == host).unwrap();
            if machine.record.is_some() && self.inventory.get(host).is_none_or(|roles| roles.is_empty()) {
                self.inventory.insert(host, if machine.has_keys { "master" } else { "node" });
            }
        }
        // The real steps wait for each other where these fail.
        for _ in 0..3 {
            if self.run(&Operation::Apply, NEVER).await == Ending::Done {
                return false;
            }
        }
        assert!(self.world.served().is_empty(), "apply fails on a cluster that serves: {:#?}", self.history);
        let restore = self.restore();
        for _ in 0..2 {
            if self.run(&restore, NEVER).await == Ending::Done {
                return true;
            }
        }
        panic!("there is no way back to health: {:#?}", self.history)
    }
}

#[tokio::test]
async fn no_sequence_of_edits_accidents_and_operations_loses_the_cluster() {
    const TRIALS: u16 = 300;
    let mut restored = 0;
    for seed in 0..TRIALS {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed.to_le_bytes(); 16].concat());
        let mut pick = |count: usize| random.next_u32() as usize % count;
        let masters = HOSTS[..[1, 3, 3][pick(3)]].iter().map(|host| (*host, "master"));
        let inventory = masters.chain([("x1", "node")]).collect();
        let mut trial = Trial { inventory, history: vec![format!("seed {seed}")], ..Trial::default() };
        trial.run(&Operation::Apply, pick(200)).await;
        assert!(!trial.recover().await && !trial.acknowledged.is_empty());
        for _ in 0..6 {
            trial.act(&mut pick).await;
        }
        restored += u16::from(trial.recover().await);
        assert_eq!(trial.world.served().len(), 1);
    }
    assert!((1..TRIALS / 2).contains(&restored), "{restored} trials needed a restore");
}
