//! What one step acts on, and how it waits.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep};

use super::{RunContext, failure_of};
use crate::artifacts::Progress;
use crate::cluster::{Arch, Host};
use crate::event::StepId;
use crate::host::HostClient;
use crate::probe::Facts;
use crate::remote::OVERLOAD_FACTOR;

#[derive(Clone)]
pub struct Target {
    pub ctx: Arc<RunContext>,
    pub step: StepId,
    pub host: Option<String>,
    /// Is told what the step is waiting for.
    pub progress: Progress,
}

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
        self.host.as_deref().and_then(|name| self.ctx.host(name)).context("this step needs a host")
    }

    pub(super) fn facts(&self) -> Result<&Facts> {
        match self.ctx.survey.get(&self.host()?.name).context("the host was not read")? {
            Ok(facts) => Ok(facts),
            // As text, so that it is not retried.
            Err(error) => bail!("the host could not be read: {}", error.message),
        }
    }

    pub(super) fn arch(&self) -> Result<Arch> {
        self.facts()?.arch.context("the host's architecture is neither amd64 nor arm64")
    }

    pub(super) fn address(&self) -> Result<Ipv4Addr> {
        Ok(self.ctx.layout.member(&self.host()?.name)?.address)
    }

    pub fn client(&self) -> Result<HostClient> {
        self.facts()?;
        Ok(self.ctx.fleet.get(&self.host()?.name)?.for_step(self.step.as_str()))
    }

    /// Of the step's host, or else of the first master.
    async fn is_overloaded(&self) -> bool {
        let host = self.host.as_ref().or(self.ctx.topology.masters.first().map(|(name, _)| name));
        let Some(Ok(client)) = host.map(|host| self.ctx.fleet.get(host)) else { return false };
        self.ctx.options.stop_waiting.run_until_cancelled(client.is_overloaded()).await == Some(true)
    }

    /// Looks until `look` succeeds, fails permanently, or the time is up, which takes longer on an overloaded host.
    /// It is given the time waited so far.
    pub(super) async fn wait<T, F: Future<Output = Result<T>>>(
        &self,
        subject: &str,
        timeout: Duration,
        look: impl Fn(Duration) -> F,
    ) -> Result<T> {
        let began = Instant::now();
        let (mut told, mut limit) = (String::new(), timeout);
        loop {
            let error = match look(began.elapsed()).await {
                Ok(seen) => return Ok(seen),
                Err(error) => error,
            };
            let waited = began.elapsed();
            if error.is::<NotChecked>() {
                return Err(error);
            }
            let failure = failure_of(&error);
            if waited > limit && limit < timeout * OVERLOAD_FACTOR && self.is_overloaded().await {
                limit = waited + timeout / 2;
            }
            if failure.is_permanent {
                bail!(failure.reworded(|why| format!("stopped waiting for {subject}: {why}")));
            } else if waited > limit || self.ctx.options.stop_waiting.is_cancelled() {
                bail!(failure.reworded(|why| format!("waited {} s for {subject}: {why}", waited.as_secs())));
            }
            let reason = failure.message;
            if waited > Duration::from_secs(2) && reason != told {
                (self.progress)(format!("{subject}: {reason}"));
                told = reason;
            }
            sleep((waited / 10).clamp(Duration::from_millis(150), Duration::from_secs(1))).await;
        }
    }
}
