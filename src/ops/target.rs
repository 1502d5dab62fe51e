//! What one step acts on, and how it runs scripts and waits there.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep};

use super::Goal;
use super::glance::{Glance, Question, SharedGlance};
use crate::artifacts::Progress;
use crate::cluster::paths::RUN_DIR;
use crate::cluster::{Arch, Host};
use crate::probe::Facts;
use crate::remote::{Input, Output, Remote, Script};
use crate::text::{quote, sha256_hex};

const LIBRARY: &str = include_str!("host.sh");
const CHANGE_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Clone)]
pub struct Target {
    pub goal: Arc<Goal>,
    pub step: String,
    pub host: Option<String>,
    /// Is told what the step is waiting for.
    pub progress: Progress,
}

/// Ends a wait early: more time will not help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Hopeless(pub String);

/// Ends a wait without a verdict: what a proof needs is not there, which is reported elsewhere.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotChecked(pub(super) String);

impl Target {
    /// The same step, acting on a host.
    pub(super) fn on(&self, host: &str) -> Self {
        Self { host: Some(host.to_owned()), ..self.clone() }
    }

    pub(super) fn host(&self) -> Result<&Host> {
        self.host.as_deref().and_then(|name| self.goal.host(name)).context("this step needs a host")
    }

    pub(super) fn facts(&self) -> Result<&Facts> {
        match self.goal.survey.get(&self.host()?.name).context("the host was not read")? {
            Ok(facts) => Ok(facts),
            // As text, so that it is not retried.
            Err(error) => bail!("the host could not be read: {}", error.message),
        }
    }

    pub(super) fn arch(&self) -> Result<Arch> {
        self.facts()?.arch.context("the host's architecture is neither amd64 nor arm64")
    }

    pub(super) fn address(&self) -> Result<Ipv4Addr> {
        Ok(self.goal.layout.member(&self.host()?.name)?.address)
    }

    pub(super) fn remote(&self) -> Result<Arc<dyn Remote>> {
        self.facts()?;
        Ok(self.goal.fleet.get(&self.host()?.name)?)
    }

    /// Runs a script that changes nothing, and returns what it printed.
    pub(super) async fn read(&self, script: &str) -> Result<String> {
        said(self.output(script).await?)
    }

    /// As [`read`](Self::read), but its status and its bytes are left to the caller.
    pub(super) async fn output(&self, script: &str) -> Result<Output> {
        self.run(Script::new(script)).await
    }

    /// What the host has of some files and units.
    pub(super) async fn glance(&self, question: Question<'_>) -> Result<Arc<Glance>> {
        self.shared_glance()?.ask(self, &question).await
    }

    fn shared_glance(&self) -> Result<&SharedGlance> {
        self.goal.glances.get(&self.host()?.name).context("the host was not read")
    }

    /// Runs a script under the host's locks.
    pub(super) async fn change(&self, script: &str) -> Result<String> {
        self.receive(&format!("guard\n{script}"), Input::None).await
    }

    /// Runs a script with input. It calls `guard` itself once the input is in, so that an upload which
    /// hangs on a cut network holds no lock.
    pub(super) async fn receive(&self, script: &str, input: Input) -> Result<String> {
        self.shared_glance()?.end().await;
        said(self.run(Script::new(script).input(input).timeout(CHANGE_TIMEOUT)).await?)
    }

    /// Waits for this step's earlier commands, which outlive a dropped connection.
    pub async fn await_earlier_attempt(&self) -> Result<()> {
        if self.host.is_some() {
            let script = format!("lock={RUN_DIR}/step.$STEP_ID; [[ ! -e $lock ]] || flock \"$lock\" true");
            self.receive(&script, Input::None).await?;
        }
        Ok(())
    }

    async fn run(&self, mut script: Script) -> Result<Output> {
        let (id, token) = (sha256_hex(&self.step), quote(&self.goal.lock_token));
        script.text = format!("STEP_ID={} LOCK_TOKEN={token}\n{LIBRARY}{}\n", &id[..16], script.text);
        Ok(self.remote()?.run(script).await?)
    }

    /// Looks until `look` succeeds, is [`Hopeless`], or the time is up. It is given the time waited so far.
    pub(super) async fn wait<T, F: Future<Output = Result<T>>>(
        &self,
        subject: &str,
        timeout: Duration,
        look: impl Fn(Duration) -> F,
    ) -> Result<T> {
        let began = Instant::now();
        let mut told = String::new();
        loop {
            let error = match look(began.elapsed()).await {
                Ok(seen) => return Ok(seen),
                Err(error) => error,
            };
            let waited = began.elapsed();
            if error.is::<NotChecked>() {
                return Err(error);
            } else if error.is::<Hopeless>() {
                bail!("stopped waiting for {subject}: {error}");
            }
            let reason = format!("{error:#}");
            if waited > timeout || self.goal.stop_waiting.is_cancelled() {
                bail!("waited {} s for {subject}: {reason}", waited.as_secs());
            }
            if waited > Duration::from_secs(2) && reason != told {
                (self.progress)(format!("{subject}: {reason}"));
                told = reason;
            }
            sleep((waited / 10).clamp(Duration::from_millis(150), Duration::from_secs(1))).await;
        }
    }
}

/// What a script printed, or its last words if it failed.
fn said(output: Output) -> Result<String> {
    if output.status == 0 {
        return Ok(output.text());
    }
    let words = if output.stderr.trim().is_empty() { output.text() } else { output.stderr };
    let lines: Vec<&str> = words.trim().lines().collect();
    bail!("{} (exit status {})", lines[lines.len().saturating_sub(6)..].join("\n"), output.status)
}
