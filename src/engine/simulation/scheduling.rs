//! The real plan, with ops that only remember whether they were done.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use async_trait::async_trait;

use crate::cluster::{Host, Role};
use crate::engine::step::Hosts;
use crate::event::{Change, Event, Outcome};
use crate::ops::{Op, Progress};
use crate::plan::tests::{lab_ha, plan_of};
use crate::plan::{Plan, Step};
use crate::remote::{ErrorKind, RemoteError};

#[derive(Default)]
struct World {
    done: HashSet<String>,
    /// Steps whose service is running with old inputs.
    outdated: HashSet<String>,
    restarting: HashSet<String>,
    most_restarting: usize,
    /// Steps that never become healthy.
    broken: HashSet<String>,
    /// Steps whose connection drops once, after the change was made.
    dropping: HashSet<String>,
    panicking: Option<String>,
    dead: Option<String>,
    applied: Vec<String>,
}

type Shared = Arc<Mutex<World>>;

struct Remembered(Shared, String);

#[async_trait]
impl Op for Remembered {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let world = self.0.lock().unwrap();
        let disruptive = world.outdated.contains(&self.1);
        Ok((disruptive || !world.done.contains(&self.1))
            .then(|| Change { disruptive, ..Change::new("do") })
            .into_iter()
            .collect())
    }

    async fn apply(&mut self) -> Result<()> {
        let panics = self.0.lock().unwrap().panicking.as_ref() == Some(&self.1);
        assert!(!panics, "as the test asks");
        let mut world = self.0.lock().unwrap();
        world.done.insert(self.1.clone());
        world.applied.push(self.1.clone());
        if world.outdated.remove(&self.1) {
            world.restarting.insert(self.1.clone());
            world.most_restarting = world.most_restarting.max(world.restarting.len());
        }
        let dropped = RemoteError { host: String::new(), kind: ErrorKind::Dropped, message: String::new(), fix: None };
        if world.dropping.remove(&self.1) { Err(dropped.into()) } else { Ok(()) }
    }

    async fn settle(&self) -> Result<()> {
        if self.0.lock().unwrap().restarting.contains(&self.1) {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        let mut world = self.0.lock().unwrap();
        world.restarting.remove(&self.1);
        ensure!(!world.broken.contains(&self.1), "broken");
        Ok(())
    }
}

#[async_trait]
impl Hosts for Shared {
    fn op(&self, step: &Step, _: Progress) -> Result<Box<dyn Op>> {
        Ok(Box::new(Remembered(self.clone(), step.id.to_string())))
    }

    fn leaves_out(&self, step: &Step) -> bool {
        step.host.is_some() && step.host == self.lock().unwrap().dead
    }

    async fn await_earlier_attempt(&self, _: &Step) -> Result<()> {
        Ok(())
    }
}

/// The names of the steps that did not go well.
async fn unfinished(plan: &Arc<Plan>, world: &Shared) -> Vec<String> {
    world.lock().unwrap().applied.clear();
    let outcomes = super::run(plan, Arc::new(world.clone()), Box::new(|_| ())).await;
    let badly =
        plan.steps.iter().zip(outcomes).filter(|(_, outcome)| matches!(outcome, Outcome::Failed | Outcome::NotRun));
    badly.map(|(step, _)| step.id.to_string()).collect()
}

fn api_servers() -> HashSet<String> {
    (1..=3).map(|n| format!("masters/api-server@master{n}.lab.test")).collect()
}

#[tokio::test]
async fn a_failed_worker_holds_up_nothing_else_and_a_second_run_does_only_the_rest() {
    let (plan, world) = (Arc::new(plan_of(&lab_ha())), Shared::default());
    world.lock().unwrap().broken.insert("bootstrap/runtime@node1.lab.test".into());
    let left = unfinished(&plan, &world).await;
    assert!(left.len() > 5 && left.iter().all(|step| step.ends_with("@node1.lab.test")), "{left:?}");

    world.lock().unwrap().broken.clear();
    assert_eq!(unfinished(&plan, &world).await, [""; 0]);
    assert!(world.lock().unwrap().applied.iter().all(|step| left.contains(step)));
}

#[tokio::test]
async fn restarts_take_turns_and_stop_at_the_first_that_fails() {
    let (plan, world) = (Arc::new(plan_of(&lab_ha())), Shared::default());
    unfinished(&plan, &world).await;
    world.lock().unwrap().outdated = api_servers();
    assert_eq!(unfinished(&plan, &world).await, [""; 0]);
    assert_eq!(world.lock().unwrap().most_restarting, 1);

    world.lock().unwrap().outdated = api_servers();
    world.lock().unwrap().broken = api_servers();
    unfinished(&plan, &world).await;
    assert_eq!(world.lock().unwrap().applied.len(), 1);
}

#[tokio::test]
async fn kubelets_restart_on_one_node_and_then_in_batches() {
    let (plan, world) = (Arc::new(plan_of(&lab_ha())), Shared::default());
    unfinished(&plan, &world).await;
    let names = plan.steps.iter().map(|step| step.id.to_string());
    let kubelets: HashSet<String> = names.filter(|name| name.starts_with("node-join/kubelet@")).collect();
    world.lock().unwrap().outdated = kubelets.clone();
    assert_eq!(unfinished(&plan, &world).await, [""; 0]);
    assert_eq!(world.lock().unwrap().most_restarting, 2);

    world.lock().unwrap().outdated = kubelets.clone();
    world.lock().unwrap().broken = kubelets;
    unfinished(&plan, &world).await;
    assert_eq!(world.lock().unwrap().applied.len(), 1);
}

#[tokio::test]
async fn a_dead_worker_is_passed_over_and_holds_up_nothing() {
    let (plan, world, dead) = (Arc::new(plan_of(&lab_ha())), Shared::default(), "node1.lab.test");
    world.lock().unwrap().dead = Some(dead.into());
    assert_eq!(unfinished(&plan, &world).await, [""; 0]);
    assert!(world.lock().unwrap().applied.iter().all(|step| !step.ends_with(dead)));
}

#[tokio::test]
async fn after_a_dropped_connection_a_step_is_observed_and_not_repeated() {
    let (plan, world) = (Arc::new(plan_of(&lab_ha())), Shared::default());
    world.lock().unwrap().dropping = api_servers();
    assert_eq!(unfinished(&plan, &world).await, [""; 0]);
    assert_eq!(world.lock().unwrap().applied.iter().filter(|step| api_servers().contains(*step)).count(), 3);
}

#[tokio::test]
async fn a_step_that_panics_is_reported_as_failed() {
    let (plan, world, step) = (Arc::new(plan_of(&lab_ha())), Shared::default(), "masters-additional/dns");
    world.lock().unwrap().panicking = Some(step.into());
    let (sender, events) = std::sync::mpsc::channel();
    super::run(&plan, Arc::new(world), Box::new(move |stamped| sender.send(stamped.event.clone()).unwrap())).await;
    let is_its_end = |event| matches!(event, Event::StepFinished { step: name, outcome: Outcome::Failed, .. } if name.as_str() == step);
    assert!(events.try_iter().any(is_its_end));
}

#[tokio::test]
#[ignore = "benchmark"]
async fn bench_2000_simulated_hosts() {
    for hosts in [200, 2000] {
        let mut cluster = lab_ha();
        let worker = |n| Host { name: format!("worker{n}"), roles: vec![Role::Node], ..Host::default() };
        cluster.hosts.extend((cluster.hosts.len()..hosts).map(worker));
        let began = std::time::Instant::now();
        let plan = Arc::new(plan_of(&cluster));
        let planned = began.elapsed();
        assert_eq!(unfinished(&plan, &Shared::default()).await, [""; 0]);
        println!(
            "{hosts} hosts, {} steps: planned in {planned:.1?}, run in {:.1?}",
            plan.steps.len(),
            began.elapsed() - planned
        );
    }
}
