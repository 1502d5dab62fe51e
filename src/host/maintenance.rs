//! One host's maintenance: the operator's command and a reboot, each noted on the host so that it happens once.

use std::time::Duration;

use anyhow::Result;

use super::call::Call;
use super::client::HostClient;
use super::edit::Edit;
use crate::cluster::paths::STATE_DIR;
use crate::event::Maintenance;
use crate::secret::Secret;

const LIBRARY: &str = include_str!("sh/maintenance.sh");

#[derive(Debug, Default)]
pub struct MaintenanceState {
    pub is_prepared: bool,
    pub has_run: bool,
    pub boot_id: String,
    /// The boot in which it was told to reboot.
    pub rebooted_from: Option<String>,
    /// It shuts down, or is set to.
    pub is_stopping: bool,
}

impl MaintenanceState {
    pub fn has_rebooted(&self) -> bool {
        self.rebooted_from.as_ref().is_some_and(|boot| *boot != self.boot_id)
    }

    pub fn has_work_left(&self, task: &Maintenance) -> bool {
        (task.command.is_some() && !self.has_run) || (task.reboot && !self.has_rebooted())
    }
}

fn of(call: Call, id: &str) -> Call {
    call.set("notes", format!("{STATE_DIR}/maintenance/{id}")).library(LIBRARY)
}

impl HostClient {
    pub async fn maintenance(&self, id: &str) -> Result<MaintenanceState> {
        let reply = self.run(of(Call::new("read the state of its maintenance"), id).command(["report"])).await?;
        Ok(MaintenanceState {
            is_prepared: reply.find("prepared").is_some(),
            has_run: reply.find("ran").is_some(),
            boot_id: reply.get("boot").to_owned(),
            rebooted_from: reply.find("rebooted-from").map(|boot| boot.trim().to_owned()),
            is_stopping: reply.find("stopping").is_some(),
        })
    }
}

impl Edit {
    /// It forgets every earlier maintenance.
    pub fn prepare_maintenance(self, id: &str, command: &Secret) -> Self {
        Self(of(self.0, id).set("text", command.expose())).command(["prepare"])
    }

    pub fn run_maintenance_command(self, id: &str, seconds: u64) -> Self {
        let timeout = Duration::from_secs(seconds.saturating_add(60));
        Self(of(self.0, id).timeout(timeout)).command(["run_command", &seconds.to_string()])
    }

    pub fn reboot(self, id: &str) -> Self {
        Self(of(self.0, id)).command(["start_reboot"])
    }
}
