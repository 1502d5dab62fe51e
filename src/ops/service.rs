//! A systemd service that is enabled, running, and was last started with its present inputs.
//! The host remembers those inputs' digests, so a restart that is owed survives the installer.

use std::collections::HashSet;
use std::slice::from_ref;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use regex::Regex;

use super::content::File;
use super::{Op, Target, failure_of, proof};
use crate::digest::sha256_hex;
use crate::event::{Change, Failure};
use crate::host::{Edit, Query, UnitState, last_working_list, stamp_of};
use crate::playbook::{Proof, ServiceSpec};
use crate::remote::RemoteError;

const READY_TIMEOUT: Duration = Duration::from_secs(600);
/// How long a service may give no answer that it has not given before.
const STANDSTILL: Duration = Duration::from_secs(120);
/// How often a unit may exit while it is waited for.
const MOST_EXITS: u32 = 3;
/// How long a service must stay up with new settings. The first host waits for a kubelet's report of its conditions.
const TRIAL: Duration = Duration::from_secs(3);
const FIRST_TRIAL: Duration = Duration::from_secs(12);
const GATE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Service {
    target: Arc<Target>,
    spec: ServiceSpec,
    /// The `systemctl` verb that is owed, if any.
    verb: Option<&'static str>,
    /// A line for each input: its digest, or `absent`, and its path.
    inputs: String,
    /// Inputs that are written with the restart.
    files: Vec<File>,
    /// Whether the host has last working files to go back to.
    is_on_trial: bool,
    /// The spec's gate, if it held before the change.
    gate: Option<Proof>,
    /// A unit that depends on it, and is stopped for as long as it restarts.
    pub pauses: Option<&'static str>,
}

impl Service {
    pub fn new(target: Arc<Target>, spec: ServiceSpec) -> Self {
        Self {
            target,
            spec,
            verb: None,
            inputs: String::new(),
            files: Vec::new(),
            is_on_trial: false,
            gate: None,
            pauses: None,
        }
    }

    async fn property(&self, name: &str) -> Result<String> {
        self.target.client()?.unit_property(&self.spec.unit, name).await
    }

    async fn await_ready(&self) -> Result<()> {
        let Some(ready) = self.spec.ready else { return Ok(()) };
        let watch = &tokio::sync::Mutex::new(Watch::default());
        let look = |waited: Duration| async move {
            let Err(error) = self.healthy().await else { return Ok(()) };
            let mut watch = watch.lock().await;
            if watch.stands_still(format!("{error:#}"), waited) {
                bail!(Failure {
                    is_permanent: true,
                    ..failure_of(&error).reworded(|why| format!("no progress in {} s: {why}", STANDSTILL.as_secs()))
                });
            }
            if waited > watch.restarts_read_at + Duration::from_secs(1) {
                let restarts: u32 = self.property("NRestarts").await?.parse().unwrap_or(0);
                watch.restarts_read_at = waited;
                if restarts >= *watch.first_restarts.get_or_insert(restarts) + MOST_EXITS {
                    bail!(Failure::permanent(format!("{}.service keeps exiting", self.spec.unit)));
                }
            }
            Err(error)
        };
        self.target.wait(ready.subject(), READY_TIMEOUT, look).await
    }

    /// A kubelet can answer its health check, and exit over a setting a moment later.
    async fn pass_trial(&self) -> Result<()> {
        let (target, unit, rollout) = (&*self.target, &self.spec.unit, &self.target.ctx.progress.rollout);
        self.await_ready().await?;
        let process = self.property("MainPID").await?;
        tokio::time::sleep(if self.gate.is_some() && !rollout.has_tried(unit) { FIRST_TRIAL } else { TRIAL }).await;
        ensure!(self.property("MainPID").await? == process, "{unit}.service does not stay up");
        let gate =
            |gate: Proof| target.wait(gate.subject(), GATE_TIMEOUT, move |waited| proof::look(gate, target, waited));
        target.wait(&format!("{unit}.service to stay healthy"), GATE_TIMEOUT, |_| self.healthy()).await?;
        futures::future::OptionFuture::from(self.gate.map(gate)).await.transpose()?;
        rollout.note_tried(unit);
        target.client()?.apply(Edit::new("forget the last working files").forget_last_working(unit)).await
    }

    /// The failure, with what has become of the host. A lost connection says nothing against the new files.
    async fn roll_back(&self, failure: anyhow::Error) -> anyhow::Error {
        if !self.is_on_trial || RemoteError::is_passing_in(&failure) {
            return failure;
        }
        let back = async {
            let host = self.target.client()?;
            let complaint = last_complaint(&host.journal(&self.spec.unit).await.unwrap_or_default());
            host.apply(Edit::new("roll a service back").roll_back(&self.spec.unit)).await?;
            self.await_ready().await.map(|()| complaint.map(|line| format!(": {line}")).unwrap_or_default())
        };
        let failure = failure_of(&failure);
        anyhow::Error::from(match back.await {
            Ok(said) => Failure { rolled_back: true, ..failure }
                .reworded(|why| format!("{why}{said}. It runs with its last working configuration again")),
            Err(error) => failure
                .reworded(|why| format!("{why}. Going back to its last working configuration failed too: {error:#}")),
        })
    }
}

fn last_complaint(journal: &str) -> Option<String> {
    let pattern =
        r"^[EF][0-9]{4} .*(command failed|Failed to start|run\.go)|^Error|fatal|panic|invalid value|flag provided";
    let complaint = Regex::new(pattern).ok()?;
    Some(journal.lines().rfind(|line| complaint.is_match(line))?.chars().take(400).collect())
}

/// What has been seen of a service that is not ready yet.
#[derive(Default)]
struct Watch {
    answers: HashSet<String>,
    progressed_at: Duration,
    restarts_read_at: Duration,
    first_restarts: Option<u32>,
}

impl Watch {
    fn stands_still(&mut self, answer: String, waited: Duration) -> bool {
        if self.answers.insert(answer) {
            self.progressed_at = waited;
        }
        waited > self.progressed_at + STANDSTILL
    }
}

#[async_trait]
impl Op for Service {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (unit, texts) = (&self.spec.unit, [stamp_of(&self.spec.unit), last_working_list(&self.spec.unit)]);
        let query = Query { texts: &texts, digested: &self.spec.inputs, units: from_ref(unit) };
        let seen = self.target.client()?.state(query).await?;
        let held = |path: &str| seen.file(path).map(|file| file.sha256.clone());
        let mut withheld = self.target.ctx.progress.rollout.withheld(&self.target, unit);
        withheld.retain(|(_, file)| held(&file.path) != Some(sha256_hex(&file.text)));
        let mut changes;
        (changes, self.files) = withheld.into_iter().unzip::<_, _, Vec<_>, _>();
        let digest = |path: &String| {
            let written = self.files.iter().find(|file| file.path == *path);
            written.map(|file| sha256_hex(&file.text)).or_else(|| held(path))
        };
        let line = |path: &String| format!("{} {path}\n", digest(path).as_deref().unwrap_or("absent"));
        let started_with = seen.text(&texts[0]).unwrap_or_default();
        // An input that a later release has added is no edit while it does not exist.
        let counts = |path: &&String| digest(path).is_some() || started_with.contains(&format!(" {path}\n"));
        let edited: Vec<&String> =
            self.spec.inputs.iter().filter(counts).filter(|path| !started_with.contains(&line(path))).collect();
        self.inputs = self.spec.inputs.iter().map(line).collect();
        self.is_on_trial = seen.file(&texts[1]).is_some();

        let UnitState { enabled, active } = seen.unit(unit);
        changes.extend((!enabled).then(|| Change::new(format!("enable {unit}"))));
        self.verb = None;
        if !active {
            // A restart also cuts short the pause of a unit that is between two failed starts.
            self.verb = Some("restart");
            changes.push(Change::missing(format!("start {unit}")));
        } else if !edited.is_empty() {
            self.verb = Some(self.spec.restart_verb());
            changes.push(self.spec.restart_for(edited));
        }
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        let (target, unit, mut edit) = (self.target.clone(), &self.spec.unit, Edit::new("start a service"));
        if !self.files.is_empty() {
            if self.is_on_trial || self.healthy().await.is_ok() {
                edit = edit.keep_last_working(unit, self.files.iter().map(|file| &file.path));
                self.is_on_trial = true;
            }
            if let Some(gate) = self.spec.gate {
                self.gate = proof::look(gate, &target, Duration::ZERO).await.is_ok().then_some(gate);
            }
            edit = edit.write(self.files.iter().map(File::parts));
        }
        let around = |edit: Edit, verb| self.pauses.into_iter().fold(edit, |edit, other| edit.systemctl(verb, other));
        let edit = around(around(edit, "stop").start_service(unit, self.verb, &self.inputs), "start");
        match target.client()?.apply(edit).await {
            Ok(()) => Ok(()),
            Err(failure) => Err(self.roll_back(failure).await),
        }
    }

    async fn settle(&self) -> Result<()> {
        let result = if self.is_on_trial { self.pass_trial().await } else { self.await_ready().await };
        match result {
            Ok(()) => Ok(()),
            Err(failure) => Err(self.roll_back(failure).await),
        }
    }

    async fn healthy(&self) -> Result<()> {
        match self.spec.ready {
            Some(ready) => proof::look(ready, &self.target, Duration::ZERO).await,
            None => match self.property("ActiveState").await?.as_str() {
                "active" => Ok(()),
                state => bail!("{}.service is {state}", self.spec.unit),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_answer_is_progress_and_an_old_one_is_not() {
        let mut watch = Watch::default();
        let looks =
            [("refused", 0), ("two checks fail", 100), ("one check fails", 200), ("refused", 300), ("refused", 330)];
        let verdicts = looks.map(|(answer, at)| watch.stands_still(answer.to_owned(), Duration::from_secs(at)));
        assert_eq!(verdicts, [false, false, false, false, true]);
    }
}
