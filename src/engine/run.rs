//! One run, from reading the hosts to naming the cause of a failure.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures::future::join_all;

use super::gate::{Prepared, settle};
use super::run_input::{Ending, Report, Run};
use super::step::{Hosts, Steps, failed_step};
use super::{route, scheduler, settings};
use crate::artifacts::Artifacts;
use crate::cluster::{AddOn, Cluster, Named, Url};
use crate::diagnose::observations::FailedStep;
use crate::event::{Event, Operation, Outcome, StepId};
use crate::finding::{BadInput, Finding, Id};
use crate::gather::Gathered;
use crate::ops::{Op, Progress, RunContext, Target};
use crate::plan::Step;
use crate::playbook::{OpSpec, Preamble};
use crate::probe::Survey;
use crate::sync::lock;
use crate::{event, gather, ops, plan, probe, text};

/// The hosts as a run found them.
pub struct Reading {
    survey: Arc<Survey>,
    /// The step that took longest.
    last_read: Option<StepId>,
    /// What the inventory has that does not fit the version.
    mistakes: Option<BadInput>,
}

impl Run {
    pub(super) fn cluster(&self) -> &Cluster {
        &self.inputs.cluster
    }

    pub fn announce(&self) {
        let mut phases = self.plan.phases.clone();
        phases.iter_mut().for_each(|phase| phase.steps = 0);
        self.chosen_steps().for_each(|step| phases[step.phase].steps += 1);
        phases.retain(|phase| phase.steps > 0);
        self.recorder.emit(Event::Started {
            version: event::VERSION,
            run: self.recorder.journal.id.clone(),
            command: self.command.to_owned(),
            cluster: self.cluster().name.clone(),
            time: event::now(),
            dry_run: self.dry_run,
            phases,
            settings: settings::digests(&self.inputs),
            choices: Box::new(self.choices.clone()),
        });
    }

    /// Reads the hosts, and with that decides which version the run is for.
    pub async fn read(&mut self) -> Reading {
        let source = Artifacts::new(self.cluster(), Arc::new(drop));
        let ((mut survey, last_read), offers) = tokio::join!(self.read_hosts(), source.offers());
        let note = |line| self.recorder.note(line);
        self.stop.run_until_cancelled(settle(self.cluster(), &self.fleet, &mut survey, &note)).await;
        let decided = route::decide(Arc::make_mut(&mut self.inputs), &self.fleet, &survey, &offers).await;
        if decided.is_ok() && matches!(self.inputs.operation, Operation::Upgrade { .. }) {
            self.recorder.note(self.describe_upgrade());
        }
        Reading { survey: Arc::new(survey), last_read, mistakes: decided.err() }
    }

    fn describe_upgrade(&self) -> String {
        let version = &self.cluster().kubernetes.version;
        let later = text::list(self.inputs.later.iter().map(|cluster| &cluster.kubernetes.version), usize::MAX);
        match self.cluster().kubernetes.named {
            Named::Nothing => format!("The inventory has no `kubernetes.version`, so the cluster stays on {version}."),
            _ if later.is_empty() => format!("Upgrading to Kubernetes {version}."),
            _ => format!("Upgrading to Kubernetes {version} in this run, and then to {later}."),
        }
    }

    /// `consent` is asked once the checks have passed and before anything is changed. It is given the name that
    /// the hosts know the cluster by, and whether the run destroys something.
    pub async fn execute(&self, reading: Reading, consent: impl AsyncFnOnce(&str, bool) -> bool) -> Report {
        let (Reading { survey, last_read, mistakes }, progress) = (reading, self.recorder.clone());
        let artifacts = Arc::new(Artifacts::new(self.cluster(), Arc::new(move |line| progress.note(line))));
        let checks = &self.preamble(Preamble::Checks).map(|step| step.id.clone()).next().unwrap_or_default();
        self.recorder.emit(Event::StepStarted { step: checks.clone(), after: last_read });

        let mut findings = Vec::new();
        let prepared = match &mistakes {
            None => self.prepare(&survey, artifacts, &mut findings, consent).await,
            Some(BadInput(mistakes)) => self.judge(mistakes.clone(), &mut findings).and(Err(Ending::Refused)),
        };
        let outcome = if matches!(prepared, Err(Ending::Refused)) { Outcome::Failed } else { Outcome::Ok };
        self.recorder.emit(Event::StepFinished { step: checks.clone(), outcome, changes: Vec::new(), reason: None });
        let Prepared { ctx, mut known, mut held } = match prepared {
            Ok(prepared) => prepared,
            Err(ending) => {
                let later = self.acting_steps();
                later.for_each(|step| self.recorder.not_run(&step.id, "the run ended before any change"));
                let ending = if mistakes.is_some() { Ending::Declined } else { ending };
                return Report { ending, changed: 0, goes_on: false, gathered: None, urls: Vec::new() };
            }
        };
        for (step, known) in self.plan.steps.iter().zip(&mut known) {
            if matches!(step.spec.op, OpSpec::Preamble(_)) {
                *known = Some(Outcome::Ok);
            }
        }
        if !self.dry_run {
            ctx.progress.rollout.begin(plan::rolling_readers(&self.plan));
        }
        let mut steps = Steps::new(
            self.plan.clone(),
            Arc::new(ctx.clone()),
            self.recorder.clone(),
            self.stop.clone(),
            self.dry_run,
        );
        let outcomes = scheduler::run(&self.plan, &known, &mut steps, &self.stop).await;
        ctx.take_remarks().into_iter().for_each(|finding| self.recorder.emit(Event::Finding(finding)));
        let lost_lock = held.as_mut().is_some_and(|held| held.was_lost());
        if let Some(held) = held {
            held.release().await;
        }
        let ran = || outcomes.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(outcome, _)| *outcome);
        let changed = ran().filter(|outcome| matches!(outcome, Outcome::Changed | Outcome::WouldChange)).count();
        let (ending, gathered) = match ran().all(scheduler::went_well) {
            true => (self.ending_without(&ctx), None),
            false if lost_lock => (Ending::Failed, None),
            false if self.stop.is_cancelled() => (Ending::Interrupted, None),
            false => (Ending::Failed, self.investigate(&steps, &outcomes, &survey, &findings).await),
        };
        if ending != Ending::Done {
            ops::leftovers(&ctx).await.into_iter().for_each(|finding| self.recorder.emit(Event::Finding(finding)));
        }
        let is_done = ending == Ending::Done && !self.dry_run;
        if is_done && let Some(finding) = ops::rotation::outcome(&ctx).await {
            self.recorder.emit(Event::Finding(finding));
        }
        let goes_on = is_done && (!self.inputs.later.is_empty() || ops::rotation::goes_on(&ctx));
        let is_whole_install = self.inputs.operation == Operation::Apply && self.chosen.iter().all(|chosen| *chosen);
        let urls = if is_done && is_whole_install { urls(&ctx).await } else { Vec::new() };
        Report { ending, changed, goes_on, gathered, urls }
    }

    /// Of a run in which every step went well, but those of dead workers were passed over.
    fn ending_without(&self, ctx: &Arc<RunContext>) -> Ending {
        let hosts = self.acting_steps().filter(|step| ctx.leaves_out(step));
        let hosts: Vec<&String> = hosts.filter_map(|step| step.host.as_ref()).collect();
        // These two have done what they are for, and the next `apply` brings the worker up to date.
        let is_served = matches!(self.inputs.operation, Operation::Remove { .. } | Operation::Restore { .. });
        if hosts.is_empty() || is_served || self.dry_run {
            return Ending::Done;
        }
        let finding =
            Finding::error(Id::HostLeftOut, "Everything is done, except on these workers, which do not answer.");
        let fix = "Bring them back and resume, or take each out with `installer remove`.";
        self.recorder.emit(Event::Finding(finding.on(hosts).fix(fix)));
        Ending::Failed
    }

    fn chosen_steps(&self) -> impl Iterator<Item = &Step> {
        self.plan.steps.iter().zip(&self.chosen).filter(|(_, chosen)| **chosen).map(|(step, _)| step)
    }

    fn preamble(&self, kind: Preamble) -> impl Iterator<Item = &Step> {
        self.plan.steps.iter().filter(move |step| matches!(step.spec.op, OpSpec::Preamble(own) if own == kind))
    }

    /// Every host's facts, and the step that took longest to read them.
    async fn read_hosts(&self) -> (Survey, Option<StepId>) {
        let mut hosts: Vec<_> = self.cluster().hosts.iter().collect();
        hosts.sort_by_key(|host| &host.name);
        let reads = self.preamble(Preamble::Facts).zip(hosts).map(|(step, host)| async move {
            self.recorder.emit(Event::StepStarted { step: step.id.clone(), after: None });
            let facts = probe::facts(self.cluster(), &self.fleet, host).await;
            let reason = facts.as_ref().err().map(|error| error.message.clone());
            let outcome = if facts.is_ok() { Outcome::Ok } else { Outcome::Failed };
            self.recorder.emit(Event::StepFinished { step: step.id.clone(), outcome, changes: Vec::new(), reason });
            ((std::time::Instant::now(), step.id.clone()), (host.name.clone(), facts))
        });
        let (ends, survey): (Vec<_>, Survey) = join_all(reads).await.into_iter().unzip();
        (survey, ends.into_iter().max().map(|(_, step)| step))
    }

    pub(super) fn acting_steps(&self) -> impl Iterator<Item = &Step> {
        self.chosen_steps().filter(|step| !matches!(step.spec.op, OpSpec::Preamble(_)))
    }

    async fn investigate(
        &self,
        steps: &Steps,
        outcomes: &[Outcome],
        survey: &Survey,
        prior: &[Finding],
    ) -> Option<Gathered> {
        if let Some(error) = self.recorder.journal_error() {
            let message = format!("The journal cannot be written, so no further change was made: {error}");
            let finding = Finding::error(Id::StateUnwritable, message)
                .fix("Make room in the state directory, or give another --state-dir.");
            self.recorder.emit(Event::Finding(finding));
            return None;
        }
        let failed = |step: &Step| Some(failed_step(step, lock(&steps.failures).remove(&step.id)?, self.cluster()));
        let failures: Vec<FailedStep> = self.plan.steps.iter().filter_map(failed).collect();
        self.recorder.note(format!("{} failed. Gathering evidence.", text::count(failures.len(), "step")));
        let (cluster, fleet, redactor) = (self.cluster(), &self.fleet, &self.recorder.redactor);
        let request = gather::Request { cluster, fleet, survey, failures: &failures, prior, redactor, deadline: None };
        // Any other operation's steps have something to change whenever they are asked.
        let settled = if self.inputs.operation == Operation::Apply && !self.dry_run { outcomes } else { &[] };
        let (collected, drift) = tokio::join!(gather::collect(&request), steps.drift(settled));
        let gathered = collected.with_checks(&request).await.diagnose(&request, drift);
        gathered.findings().iter().for_each(|finding| self.recorder.emit(Event::Finding(finding.clone())));
        Some(gathered)
    }
}

async fn urls(ctx: &RunContext) -> Vec<(&'static str, String)> {
    let (cluster, api) = (ctx.cluster(), &ctx.cluster().api);
    let mut urls =
        vec![("API", format!("https://{}:{}", api.public_name.as_ref().unwrap_or(&ctx.topology.endpoint), api.port))];
    let domain = cluster.apps.domain.as_deref().unwrap_or_default();
    for add_on in AddOn::all() {
        if let Some(Url { title, label }) = add_on.url
            && ops::is_in_use(ctx, add_on).await.unwrap_or(false)
        {
            urls.push((title, format!("https://{label}.{domain}")));
        }
    }
    urls
}

fn target(ctx: &Arc<RunContext>, step: &Step, progress: Progress) -> Target {
    Target { ctx: ctx.clone(), step: step.id.clone(), host: step.host.clone(), progress }
}

#[async_trait]
impl Hosts for Arc<RunContext> {
    fn op(&self, step: &Step, progress: Progress) -> Result<Box<dyn Op>> {
        ops::make(&step.spec.op, step.service.as_deref(), target(self, step, progress))
    }

    fn leaves_out(&self, step: &Step) -> bool {
        step.host.as_ref().is_some_and(|host| self.topology.left_out.contains(host))
    }

    async fn await_earlier_attempt(&self, step: &Step) -> Result<()> {
        if step.host.is_none() {
            return Ok(());
        }
        target(self, step, Arc::new(drop)).client()?.await_earlier_attempt().await
    }
}
