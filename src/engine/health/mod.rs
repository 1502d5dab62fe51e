//! The cluster's health at this moment, for `status` and `gather`: the install's own observations and proofs, and the
//! rules of diagnosis over what they find. It takes no lock and repairs nothing.

mod patience;
mod row;
mod steps;
mod upkeep;
mod versions;

pub use row::Health;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use indexmap::IndexMap;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::patience::Patience;
use self::steps::{Look, Verdict};
use super::{identity, route};
use crate::artifacts::{Artifacts, Offer};
use crate::cluster::Cluster;
use crate::cluster::record::Record;
use crate::diagnose::observations::{Drift, FailedStep};
use crate::finding::{BadInput, Finding, Id};
use crate::gather::{Answered, Gathered, Redactor};
use crate::host::Fleet;
use crate::ops::{Inputs, RunContext, rotation};
use crate::plan::Plan;
use crate::probe::Survey;
use crate::remote::{ErrorKind, RemoteError};
use crate::{checks, gather, plan, playbook, probe};
use patience::Watch;

/// From the start: until when `status` waits for logins, and until when a failing proof is tried again.
const FOR_LOGINS: Duration = Duration::from_secs(6);
const FOR_PROOFS: Duration = Duration::from_secs(10);
/// How long the requests that are under way then may still take.
const LAST_CALL: Duration = Duration::from_millis(1500);
/// Evidence gets this long, however long the logins took.
const LEAST_FOR_EVIDENCE: Duration = Duration::from_secs(5);

pub struct Examination {
    /// The record of a master that was read.
    pub master: Option<Record>,
    pub parts: Vec<Health>,
    pub drift: Vec<Drift>,
    /// What preflight would say of the hosts' facts, and what the steps remarked.
    pub remarks: Vec<Finding>,
    pub gathered: Gathered,
}

impl Examination {
    /// Faults of users' own workloads are among the findings, but are not the cluster's.
    pub fn is_healthy(&self) -> bool {
        self.parts.iter().all(|part| part.healthy) && !self.gathered.blames_the_cluster()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Answers within 15 s, and reads only failing containers' logs.
    Status,
    /// Everything that belongs in a bundle.
    Evidence,
}

/// The install that the cluster is compared with.
pub struct Install {
    inputs: Arc<Inputs>,
    plan: Plan,
    skips: Vec<Id>,
}

impl Install {
    pub fn read(cluster: &Cluster) -> Result<Self, BadInput> {
        let (skips, inputs) = (checks::skips(cluster, &[])?, Inputs::read(cluster.clone())?);
        let plan = plan::compile(cluster, &playbook::load(cluster.site.playbooks.as_deref())?, &inputs.templates)?;
        Ok(Self { inputs: Arc::new(inputs), plan, skips })
    }

    pub fn settings(&self) -> super::settings::Digests {
        super::settings::digests(&self.inputs)
    }
}

/// Without an `install` only the evidence is gathered and diagnosed.
pub async fn examine(cluster: &Cluster, install: Option<&Install>, fleet: &Fleet, depth: Depth) -> Examination {
    let watch = &Watch { patience: Patience::new(fleet), over: CancellationToken::new() };
    let survey = async {
        Arc::new(match depth {
            Depth::Status => prompt_survey(cluster, fleet, &watch.patience).await,
            Depth::Evidence => probe::survey(cluster, fleet).await,
        })
    };
    let source = Artifacts::without_downloads(cluster);
    let (survey, offers) = tokio::join!(survey, source.offers());
    let lost = || survey.values().filter_map(|facts| facts.as_ref().err());
    let (fleet, redactor) = (&fleet.without(lost()), &Redactor::new(cluster));
    let deadline = (depth == Depth::Status)
        .then(|| watch.patience.after(FOR_PROOFS + LAST_CALL).max(Instant::now() + LEAST_FOR_EVIDENCE));
    let request = gather::Request { cluster, fleet, survey: &survey, failures: &[], prior: &[], redactor, deadline };
    let compared = async {
        let Some(install) = install else { return Compared::default() };
        compare(install, fleet, &survey, &offers, watch).await.unwrap_or_else(|error| Compared {
            parts: vec![Health::of("cluster", "", Err(error))],
            ..Compared::default()
        })
    };
    let (compared, collected) = match depth {
        Depth::Status => tokio::join!(compared, gather::collect(&request)),
        // Reading every log is load enough to fail a proof on a small host.
        Depth::Evidence => (compared.await, gather::collect(&request).await.with_checks(&request).await),
    };
    let Compared { parts, drift, answers, failures, remarks } = compared;
    let hosts = lost().map(|error| Health::of("host", &error.host, Err(anyhow::anyhow!("{}", error.message))));
    let parts = hosts.chain(parts).map(|part| Health { detail: redactor.text(&part.detail), ..part }).collect();
    let gathered = collected.overruled_by(answers).diagnose(&gather::Request { failures: &failures, ..request }, drift);
    let remarks = remarks.into_iter().map(|finding| redactor.finding(finding)).collect();
    let master = cluster.masters().iter().find_map(|host| survey.get(&host.name)?.as_ref().ok()?.record.clone());
    Examination { master, parts, drift: gathered.drift().to_vec(), remarks, gathered }
}

/// A host that is frozen accepts the connection, and would be waited for as long as a slow login is.
async fn prompt_survey(cluster: &Cluster, fleet: &Fleet, patience: &Patience<'_>) -> Survey {
    let reads = cluster.hosts.iter().map(|host| async move {
        let facts = tokio::select! {
            facts = probe::facts(cluster, fleet, host) => facts.inspect(|_| patience.answered()),
            () = patience.runs_out(FOR_LOGINS) => {
                let message = format!("no answer within {} s", FOR_LOGINS.as_secs());
                Err(RemoteError { host: host.name.clone(), kind: ErrorKind::Connect, message, fix: None })
            }
        };
        (host.name.clone(), facts)
    });
    join_all(reads).await.into_iter().collect()
}

#[derive(Default)]
struct Compared {
    parts: Vec<Health>,
    drift: Vec<Drift>,
    answers: Vec<(String, Answered)>,
    failures: Vec<FailedStep>,
    remarks: Vec<Finding>,
}

async fn compare(
    install: &Install,
    fleet: &Fleet,
    survey: &Arc<Survey>,
    offers: &[Offer],
    watch: &Watch<'_>,
) -> Result<Compared> {
    let stop_waiting = CancellationToken::new();
    let timer = async {
        watch.patience.runs_out(FOR_PROOFS).await;
        stop_waiting.cancel();
        tokio::time::sleep(LAST_CALL).await;
        watch.over.cancel();
        std::future::pending().await
    };
    let work = async {
        let ctx = &Arc::new(watch.within(run_context(install, fleet, survey, offers, stop_waiting.clone())).await??);
        let ((api, looks), certificates, snapshots, backups, versions) = tokio::join!(
            steps::look_at_all(&install.plan, ctx, watch),
            upkeep::certificates(ctx, watch),
            upkeep::snapshots(ctx, watch),
            upkeep::backups(ctx, watch),
            versions::read(ctx, watch),
        );
        let api = api.err().map(|error| Health::of("api", "", Err(error.context("what needs the API is not checked"))));
        let parts = api
            .into_iter()
            .chain(parts(&install.plan, &looks, &versions))
            .chain(certificates)
            .chain(snapshots)
            .chain(backups);
        let seen = install.plan.steps.iter().zip(&looks).filter_map(|(step, look)| Some((step, look.as_ref()?)));
        let drift = seen.filter(|(_, look)| !look.drift.is_empty()).map(|(step, look)| Drift {
            step: step.id.clone(),
            changes: look.drift.iter().map(|change| change.summary.clone()).collect(),
        });
        let now = time::OffsetDateTime::now_utc().unix_timestamp();
        let of_hosts = checks::apply_skips(checks::of_facts(ctx.cluster(), survey, now), &install.skips);
        Ok(Compared {
            parts: parts.collect(),
            drift: drift.collect(),
            answers: steps::answers(&install.plan, &looks),
            failures: steps::first_failures(&install.plan, &looks, ctx.cluster()).await,
            remarks: [of_hosts, ctx.take_remarks(), Vec::from_iter(rotation::unfinished(ctx))].concat(),
        })
    };
    tokio::select! { compared = work => compared, never = timer => never }
}

async fn run_context(
    install: &Install,
    fleet: &Fleet,
    survey: &Arc<Survey>,
    offers: &[Offer],
    stop_waiting: CancellationToken,
) -> Result<RunContext> {
    let cluster = &install.inputs.cluster;
    let masters: Vec<_> = cluster.masters().iter().filter_map(|host| survey.get(&host.name)?.as_ref().ok()).collect();
    anyhow::ensure!(!masters.is_empty(), "no master can be reached");
    anyhow::ensure!(masters.iter().any(|facts| facts.is_managed()), "no master has a cluster installed");
    let pki =
        identity::pki(&install.inputs, fleet, survey).await.map_err(|refusal| anyhow::anyhow!(refusal.message))?;
    let inputs = Inputs { cluster: route::of_installed(cluster, survey, offers)?, ..Inputs::clone(&install.inputs) };
    let artifacts = Arc::new(Artifacts::without_downloads(&inputs.cluster));
    let mut ctx = RunContext::new(Arc::new(inputs), fleet.clone(), survey.clone(), artifacts, pki)?;
    (ctx.options.only_examines, ctx.options.skips, ctx.options.stop_waiting) =
        (true, install.skips.clone(), stop_waiting);
    Ok(ctx)
}

/// One row for each component on each host. Of several steps about the same, the first that is not well speaks.
fn parts(plan: &Plan, looks: &[Option<Look>], versions: &versions::Versions) -> Vec<Health> {
    let mut rows: IndexMap<(String, String), Health> = IndexMap::new();
    for (step, look) in plan.steps.iter().zip(looks) {
        let (healthy, checked, detail) = match look.as_ref().map(|look| &look.verdict) {
            None | Some(Verdict::OutOfReach) => continue,
            Some(Verdict::Works) => (true, true, ""),
            Some(Verdict::NotChecked(why)) => (true, false, why.as_str()),
            Some(Verdict::Fails(error)) => (false, true, error.message.as_str()),
        };
        let component = match steps::component(step) {
            Some(component) => component,
            None if healthy && checked => continue,
            None => "drift".to_owned(),
        };
        let key = (component.clone(), step.host.clone().unwrap_or_default());
        let (host, version) = (key.1.clone(), versions.get(&key).cloned());
        let row = Health { component, host, healthy, checked, version, detail: detail.to_owned() };
        let known = rows.entry(key).or_insert_with(|| row.clone());
        if (row.healthy, row.checked) < (known.healthy, known.checked) {
            *known = row;
        }
    }
    rows.into_values().collect()
}
