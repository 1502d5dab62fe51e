//! Every step of the install, observed and proven at once and without a change.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use tokio_util::sync::CancellationToken;

use super::patience::Watch;
use crate::artifacts::NotCached;
use crate::cluster::Cluster;
use crate::diagnose::observations::FailedStep;
use crate::engine::scheduler::{self, Driver};
use crate::engine::step::{Hosts, failed_step};
use crate::event::{Change, Failure, Outcome};
use crate::gather::Answered;
use crate::ops::{NotChecked, RunContext, failure_of};
use crate::plan::{Plan, Step};
use crate::playbook::{OpSpec, Proof};
use crate::sync::lock;

pub(super) enum Verdict {
    Works,
    Fails(Failure),
    /// It may well work, and this says why that is not known.
    NotChecked(String),
    /// Its host or the API is down, which is reported once for all such steps.
    OutOfReach,
}

pub(super) struct Look {
    pub drift: Vec<Change>,
    pub verdict: Verdict,
}

/// The name under which a step's health is shown. One that runs nothing has none, and can only drift.
pub(super) fn component(step: &Step) -> Option<String> {
    let own_name = step.id.name();
    let name = match &step.spec.op {
        OpSpec::Service(service) | OpSpec::EtcdMember(service) => component_of_unit(&service.unit),
        OpSpec::CatalogService {} => return Some(format!("catalog/{}", step.service.as_deref()?)),
        OpSpec::AddOn(name) => name,
        OpSpec::Olm {} => "olm",
        OpSpec::Prove(Proof::NodeReady) => "node",
        OpSpec::Prove(Proof::ClusterDns) => "coredns",
        OpSpec::Prove(Proof::CatalogSources) => "catalog-sources",
        OpSpec::Prove(_) => own_name,
        _ => return None,
    };
    Some(name.to_owned())
}

pub(super) fn component_of_unit(unit: &str) -> &str {
    match unit {
        "kube-apiserver" => "api-server",
        "kube-proxy" => unit,
        _ => unit.trim_start_matches("kube-"),
    }
}

/// Whether a step does the engine's work, or proves what another proves too.
fn is_redundant(step: &Step) -> bool {
    match step.spec.op {
        OpSpec::Preamble(_) | OpSpec::Prove(Proof::Services) => true,
        OpSpec::Prove(Proof::Endpoint) => step.id.phase() == "node-join",
        _ => false,
    }
}

/// Whether the API serves objects, and one look for each of the plan's steps that is not redundant.
pub(super) async fn look_at_all(
    plan: &Plan,
    ctx: &Arc<RunContext>,
    watch: &Watch<'_>,
) -> (Result<()>, Vec<Option<Look>>) {
    let api = async {
        let answer = watch.within(ctx.api.get("/api/v1/namespaces/default")).await;
        answer.and_then(|answer| answer).map(drop).map_err(|error| format!("{error:#}"))
    };
    let api = &api.shared();
    let looks = plan.steps.iter().map(|step| async move {
        if is_redundant(step) {
            return None;
        }
        let is_unread = step.host.as_ref().is_some_and(|host| !ctx.survey.get(host).is_some_and(Result::is_ok));
        Some(match is_unread || (step.spec.op.needs_api() && api.clone().await.is_err()) {
            true => Look { drift: Vec::new(), verdict: Verdict::OutOfReach },
            false => look(step, ctx, watch).await,
        })
    });
    let (api, looks) = tokio::join!(api.clone(), join_all(looks));
    (api.map_err(|error| anyhow!(error)), looks)
}

async fn look(step: &Step, ctx: &Arc<RunContext>, watch: &Watch<'_>) -> Look {
    let (mut drift, waiting_for) = (Vec::new(), Arc::new(Mutex::new(None)));
    let told = waiting_for.clone();
    let work = async {
        let mut op = ctx.op(step, Arc::new(move |reason| *lock(&told) = Some(reason)))?;
        drift = op.observe().await?;
        match &step.spec.op {
            OpSpec::Service(service) | OpSpec::EtcdMember(service) => loop {
                match op.healthy().await.with_context(|| format!("{}.service", service.unit)) {
                    // A busy host may miss one probe. A unit that has none would pass between two crashes.
                    Err(error) if service.ready.is_some() && !ctx.options.stop_waiting.is_cancelled() => {
                        *lock(&waiting_for) = Some(format!("{error:#}"));
                        tokio::time::sleep(Duration::from_millis(500)).await;
                    }
                    result => break result,
                }
            },
            _ => op.settle().await,
        }
    };
    let verdict = match watch.within(work).await {
        Ok(Ok(())) => Verdict::Works,
        Ok(Err(error)) if error.is::<NotChecked>() || error.is::<NotCached>() => Verdict::NotChecked(error.to_string()),
        Ok(Err(error)) => Verdict::Fails(failure_of(&error)),
        Err(late) => Verdict::Fails(Failure::new(
            lock(&waiting_for).take().map_or(late.to_string(), |it| format!("waited for {it}")),
        )),
    };
    Look { drift, verdict }
}

/// Each host's passed proofs of things that the evidence asks too.
pub(super) fn answers(plan: &Plan, looks: &[Option<Look>]) -> Vec<(String, Answered)> {
    let answer = |(step, look): (&Step, &Option<Look>)| {
        let answered = match step.spec.op {
            OpSpec::Prove(Proof::EtcdMembership) => Answered::EtcdMember,
            OpSpec::Prove(Proof::ApiServer) => Answered::ApiServer,
            OpSpec::Prove(Proof::Endpoint) => Answered::Endpoint,
            _ => return None,
        };
        matches!(look.as_ref()?.verdict, Verdict::Works).then_some((step.host.clone()?, answered))
    };
    plan.steps.iter().zip(looks).filter_map(answer).collect()
}

/// The failures that no earlier step accounts for, each with its error. A run would have met just these.
pub(super) async fn first_failures(plan: &Plan, looks: &[Option<Look>], cluster: &Cluster) -> Vec<FailedStep> {
    struct Replay<'a>(&'a [Option<Look>]);

    impl Driver for Replay<'_> {
        fn start(&mut self, step: usize, _: Option<usize>) -> BoxFuture<'static, Outcome> {
            let is_bad = |look: &Look| matches!(look.verdict, Verdict::Fails(_) | Verdict::OutOfReach);
            let outcome = if self.0[step].as_ref().is_some_and(is_bad) { Outcome::Failed } else { Outcome::Ok };
            std::future::ready(outcome).boxed()
        }

        fn skip(&mut self, _: usize, _: String) {}
    }

    let outcomes = scheduler::run(plan, &vec![None; looks.len()], &mut Replay(looks), &CancellationToken::new()).await;
    let failure = |((step, look), outcome): ((&Step, &Option<Look>), Outcome)| match &look.as_ref()?.verdict {
        Verdict::Fails(error) if outcome == Outcome::Failed => Some(failed_step(step, error.clone(), cluster)),
        _ => None,
    };
    plan.steps.iter().zip(looks).zip(outcomes).filter_map(failure).collect()
}
