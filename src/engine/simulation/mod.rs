//! The real scheduler and steps against simulated hosts.

mod interruptions;
mod model;
mod scheduling;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::step::{Hosts, Steps};
use super::{Recorder, Sink, scheduler};
use crate::cluster::Cluster;
use crate::event::Outcome;
use crate::gather::Redactor;
use crate::plan::Plan;
use crate::playbook::OpSpec;
use crate::store::Runs;

async fn run(plan: &Arc<Plan>, hosts: Arc<dyn Hosts>, sink: Sink) -> Vec<Outcome> {
    run_until(plan, hosts, sink, CancellationToken::new()).await
}

async fn run_until(plan: &Arc<Plan>, hosts: Arc<dyn Hosts>, sink: Sink, stop: CancellationToken) -> Vec<Outcome> {
    // In memory where possible, as every change syncs the journal.
    let state = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let recorder =
        Recorder::new(Runs::of(state.path(), "c").begin().unwrap(), Redactor::new(&Cluster::default()), sink);
    let known: Vec<_> =
        plan.steps.iter().map(|step| matches!(step.spec.op, OpSpec::Preamble(_)).then_some(Outcome::Ok)).collect();
    scheduler::run(plan, &known, &mut Steps::new(plan.clone(), hosts, recorder, stop.clone(), false), &stop).await
}
