//! The operator's command and the reboot.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use tokio::time::{sleep, timeout};

use crate::event::{Change, Concern, Failure, Maintenance};
use crate::host::Edit;
use crate::ops::{Op, Target, failure_of};
use crate::remote::RemoteError;
use crate::secret::Secret;

/// A host that has gone down leaves its connection open and silent.
const LOOK_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Prepare {
    pub target: Arc<Target>,
    pub task: Maintenance,
}

#[async_trait]
impl Op for Prepare {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let Some(command) = &self.task.command else { return Ok(Vec::new()) };
        if self.target.client()?.maintenance(&self.task.id).await?.is_prepared {
            return Ok(Vec::new());
        }
        ensure!(command.expose() != Secret::MASK, "the host does not have the command: run `installer maintain` again");
        Ok(vec![Change::new("store the command")])
    }

    async fn apply(&mut self) -> Result<()> {
        let command = self.task.command.as_ref().context("there is no command")?;
        self.target.client()?.apply(Edit::new("store the command").prepare_maintenance(&self.task.id, command)).await
    }
}

pub struct Run {
    pub target: Arc<Target>,
    pub task: Maintenance,
}

#[async_trait]
impl Op for Run {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let is_due = self.task.command.is_some() && !self.target.client()?.maintenance(&self.task.id).await?.has_run;
        Ok(Vec::from_iter(is_due.then(|| Change::new("run the command"))))
    }

    async fn apply(&mut self) -> Result<()> {
        let edit = Edit::new("run the command").run_maintenance_command(&self.task.id, self.task.run_seconds);
        self.target.client()?.apply(edit).await
    }
}

pub struct Reboot {
    pub target: Arc<Target>,
    pub task: Maintenance,
}

impl Reboot {
    async fn look(&self) -> Result<()> {
        let host = self.target.client()?;
        let seen = timeout(LOOK_TIMEOUT, host.maintenance(&self.task.id)).await.ok().context("it does not answer");
        match seen.and_then(|seen| seen) {
            Ok(state) if state.has_rebooted() => Ok(()),
            Ok(state) if state.rebooted_from.is_none() => bail!(Failure::permanent("it was never told to reboot")),
            Ok(_) => bail!("it is still shutting down"),
            Err(error) => {
                // While it stops or starts, a host refuses the logins of all but root.
                sleep(Duration::from_secs(if RemoteError::is_passing_in(&error) { 1 } else { 5 })).await;
                host.reconnect().await;
                Err(error)
            }
        }
    }
}

#[async_trait]
impl Op for Reboot {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        if !self.task.reboot {
            return Ok(Vec::new());
        }
        let state = self.target.client()?.maintenance(&self.task.id).await?;
        let is_under_way = state.rebooted_from.is_some() && state.is_stopping;
        Ok(Vec::from_iter((!state.has_rebooted() && !is_under_way).then(|| Change::new("reboot the host"))))
    }

    async fn apply(&mut self) -> Result<()> {
        match self.target.client()?.apply(Edit::new("reboot").reboot(&self.task.id)).await {
            // The shutdown may end the session before it has answered. The wait tells.
            Err(error) if RemoteError::is_passing_in(&error) => Ok(()),
            answer => answer,
        }
    }

    async fn settle(&self) -> Result<()> {
        if !self.task.reboot {
            return Ok(());
        }
        let (name, patience) = (self.target.host()?.name.clone(), Duration::from_secs(self.task.reboot_seconds));
        let back = self.target.wait("the host to come back from its reboot", patience, |_| self.look()).await;
        back.map_err(|error| failure_of(&error).about([Concern::Host(name)]).into())
    }
}
