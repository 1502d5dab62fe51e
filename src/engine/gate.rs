//! Everything that can refuse a run before its first change, in the order that disturbs the hosts least.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;

use super::lock::{Held, Lock};
use super::{Ending, Run, identity, prerequisites};
use crate::artifacts::{self, Artifacts};
use crate::cluster::Cluster;
use crate::event::{Event, Operation, Outcome};
use crate::finding::{Finding, Id, Severity};
use crate::host::Fleet;
use crate::installed::{DESTROYS, Installed};
use crate::ops::RunContext;
use crate::probe::Survey;
use crate::{checks, installed, ops, probe};

pub(super) struct Prepared {
    pub ctx: Arc<RunContext>,
    /// The outcomes of the steps that are not to be run.
    pub known: Vec<Option<Outcome>>,
    pub held: Option<Held>,
}

fn unexpected(error: anyhow::Error) -> Finding {
    Finding::error(Id::InstallerFailed, format!("{error:#}"))
}

/// On the control plane and on `hosts`, as far as they answer.
fn lock<'a>(
    cluster: &'a Cluster,
    fleet: &Fleet,
    survey: &Survey,
    hosts: impl Iterator<Item = &'a String>,
) -> Result<Lock, Finding> {
    let names = cluster.masters().into_iter().chain(cluster.etcd()).map(|host| &host.name).chain(hosts);
    let mut seen = HashSet::new();
    let reachable = names.filter(|name| seen.insert(*name) && survey.get(*name).is_some_and(Result::is_ok));
    Lock::new(reachable.filter_map(|name| fleet.get(name).ok()).collect()).map_err(unexpected)
}

/// A killed run's commands go on, and a host that changes under the checks would fail them. After such a run, this
/// waits for them and reads the hosts again.
pub async fn settle(cluster: &Cluster, fleet: &Fleet, survey: &mut Survey, note: &(dyn Fn(String) + Sync)) {
    let Ok(lock) = lock(cluster, fleet, survey, survey.keys()) else { return };
    if !lock.is_abandoned().await {
        return;
    }
    lock.await_earlier_commands(note).await;
    let read = cluster.hosts.iter().filter(|host| survey.get(&host.name).is_some_and(Result::is_ok));
    let again =
        join_all(read.map(|host| async { (host.name.clone(), probe::facts(cluster, fleet, host).await) })).await;
    survey.extend(again);
}

/// Another operator's lock, whose run the checks' listeners would take ports from, and what becomes of the edits.
pub async fn obstacles(cluster: &Cluster, fleet: &Fleet, survey: &Survey) -> Vec<Finding> {
    let edits = Installed::read(cluster, survey, None).judge(cluster, &Operation::Apply);
    lock_holder(cluster, fleet, survey).await.into_iter().chain(edits).collect()
}

async fn lock_holder(cluster: &Cluster, fleet: &Fleet, survey: &Survey) -> Option<Finding> {
    lock(cluster, fleet, survey, std::iter::empty()).ok()?.peek().await
}

impl Run {
    /// `seen` receives the findings that did not refuse the run too.
    pub(super) async fn prepare(
        &self,
        survey: &Arc<Survey>,
        artifacts: Arc<Artifacts>,
        seen: &mut Vec<Finding>,
        consent: impl AsyncFnOnce(&str, bool) -> bool,
    ) -> Result<Prepared, Ending> {
        let (cluster, fleet) = (self.cluster(), &self.fleet);
        let installed = self.inputs.installed(survey);
        let first = Vec::from_iter(lock_holder(cluster, fleet, survey).await);
        self.judge([first, installed.judge(cluster, &self.inputs.operation), self.misfits_of_backup()].concat(), seen)?;
        self.judge(self.check(survey, &artifacts).await, seen)?;
        let mut held = None;
        let mut judged = match self.take_hold(survey, artifacts, &mut held).await {
            Ok((ctx, known, findings)) => self.judge(findings, seen).map(|()| (ctx, known)),
            Err(finding) => self.judge(vec![finding], seen).and(Err(Ending::Refused)),
        };
        let destroys = self.inputs.operation.destroys() || seen.iter().any(|finding| finding.id == DESTROYS);
        if judged.is_ok() && !consent(installed.name.as_ref().unwrap_or(&cluster.name), destroys).await {
            judged = Err(Ending::Declined);
        }
        if let Ok((ctx, _)) = &judged {
            let is_reset = self.inputs.operation == Operation::Reset;
            let id = if is_reset { installed.id } else { Some(ctx.pki.cluster_id()) };
            // A master that is being removed still answers for the inventory that has it.
            let masters = ctx.topology.masters.iter().filter_map(|(name, _)| ctx.layout.members.get(name));
            let master_ids = masters.chain(&ctx.layout.departed).filter_map(|member| member.id.clone()).collect();
            if let Some(cluster_id) = id {
                self.recorder.emit(Event::Identified { cluster_id, master_ids });
            }
        }
        if let Some(held) = held.take_if(|_| judged.is_err()) {
            held.release().await;
        }
        judged.map(|(ctx, known)| Prepared { ctx, known, held })
    }

    pub(super) fn judge(&self, findings: Vec<Finding>, seen: &mut Vec<Finding>) -> Result<(), Ending> {
        let refused = findings.iter().any(Finding::is_error);
        findings.iter().for_each(|finding| self.recorder.emit(Event::Finding(finding.clone())));
        seen.extend(findings);
        match refused {
            true => Err(Ending::Refused),
            false if self.stop.is_cancelled() => Err(Ending::Interrupted),
            false => Ok(()),
        }
    }

    async fn check(&self, survey: &Survey, artifacts: &Arc<Artifacts>) -> Vec<Finding> {
        let (cluster, operation) = (self.cluster(), &self.inputs.operation);
        let mut findings = if operation.installs() {
            let recorder = self.recorder.clone();
            let options = probe::Options { progress: Some(Arc::new(move |line| recorder.note(line))) };
            let mut evidence = probe::collect(cluster, &self.fleet, survey, artifacts, options).await;
            evidence.backup = self.inputs.backup.as_ref().map(|backup| backup.record.clone());
            evidence.meant_cluster = evidence.backup.as_ref().map(|record| record.cluster_id.clone());
            let mut own = checks::run(cluster, &evidence);
            own.retain(|finding| finding.id != Id::VersionEndOfLife || self.inputs.later.is_empty());
            let later =
                if own.iter().any(Finding::is_error) { Vec::new() } else { self.check_later_versions(survey).await };
            [own, later].concat()
        } else {
            checks::access(cluster, survey)
        };
        for finding in findings.iter_mut().filter(|finding| operation.repairs().contains(&finding.id)) {
            finding.severity = Severity::Info;
            finding.fix = format!("This does not stop `installer {}`.", operation.command());
        }
        checks::apply_skips(findings, &self.skips)
    }

    /// So that an upgrade which cannot arrive does not set out.
    async fn check_later_versions(&self, survey: &Survey) -> Vec<Finding> {
        let mut findings = Vec::new();
        for cluster in &self.inputs.later {
            let recorder = self.recorder.clone();
            let source = Artifacts::new(cluster, Arc::new(move |line| recorder.note(line)));
            let wanted = artifacts::wanted(cluster, |host| survey.get(&host.name)?.as_ref().ok()?.arch);
            findings.extend(artifacts::add_ons::findings(cluster, &source.prefetch(&wanted).await));
            findings.extend(checks::of_systems(cluster, survey));
        }
        findings.retain(Finding::is_error);
        findings
    }

    fn misfits_of_backup(&self) -> Vec<Finding> {
        let (Some(backup), cluster) = (&self.inputs.backup, self.cluster()) else { return Vec::new() };
        let record = &backup.record;
        let mut misfits = installed::fixed_settings_of_backup(record, cluster);
        if record.kubernetes != cluster.kubernetes.version {
            let message = format!(
                "The backup is of Kubernetes {}, and the inventory asks for {}.",
                record.kubernetes, cluster.kubernetes.version
            );
            let fix = "Restore with the backup's version, and upgrade afterwards.";
            misfits.push(
                Finding::error(Id::ClusterVersion, message).at(cluster.origins.of("kubernetes.version")).fix(fix),
            );
        }
        misfits
    }

    /// Takes the lock, and only then reads the PKI and asks the running cluster.
    async fn take_hold(
        &self,
        survey: &Arc<Survey>,
        artifacts: Arc<Artifacts>,
        held: &mut Option<Held>,
    ) -> Result<(Arc<RunContext>, Vec<Option<Outcome>>, Vec<Finding>), Finding> {
        let mut survey = survey.clone();
        let departing = self.inputs.departing.as_ref();
        if let Some(host) = departing {
            let facts = probe::facts(self.cluster(), &self.fleet, host).await;
            if let Err(error) = &facts {
                let (name, why) = (&host.name, &error.message);
                self.recorder.note(format!(
                    "{name} cannot be reached ({why}). Once the API sees it as dead too, it is removed without being cleaned."
                ));
            }
            Arc::make_mut(&mut survey).insert(host.name.clone(), facts);
        }
        let acted_on = || self.acting_steps().filter_map(|step| step.host.as_ref());
        let lock = lock(self.cluster(), &self.fleet, &survey, acted_on().chain(departing.map(|host| &host.name)))?;
        if !self.dry_run {
            let recorder = self.recorder.clone();
            let tell = Arc::new(move |event| recorder.emit(event));
            *held = Some(lock.acquire(tell, &self.stop).await?);
        }
        let pki = identity::pki(&self.inputs, &self.fleet, &survey).await?;
        let mut ctx =
            RunContext::new(self.inputs.clone(), self.fleet.locked_with(lock.token()), survey, artifacts, pki)
                .map_err(unexpected)?;
        ctx.options.hosts = acted_on().cloned().collect();
        ctx.topology.ring.retain(|node| ctx.options.hosts.contains(node));
        ctx.options.prune = self.choices.prune;
        ctx.options.skips.clone_from(&self.skips);
        let ctx = Arc::new(ctx);
        let obstacles = self.stop.run_until_cancelled(ops::obstacles(&ctx));
        let ((known, missing), obstacles) =
            tokio::join!(prerequisites::confirm(&self.plan, &self.chosen, &ctx), obstacles);
        // The other obstacles guard the cluster's data, and cannot be skipped.
        let skips = Vec::from_iter(self.skips.iter().filter(|id| **id == Id::VersionRemovedApi).cloned());
        let unrouted = prerequisites::unrouted(&self.plan, &self.chosen, &ctx).into_iter().collect();
        Ok((ctx, known, [checks::apply_skips(obstacles.unwrap_or_default(), &skips), unrouted, missing].concat()))
    }
}
