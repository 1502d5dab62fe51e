//! Units, and the last working files that a service can go back to.

use std::collections::BTreeMap;

use anyhow::Result;

use super::call::{Call, words};
use super::client::HostClient;
use super::edit::Edit;
use crate::cluster::paths::STATE_DIR;

const LIBRARY: &str = include_str!("sh/systemd.sh");

/// It holds the digests of the inputs that the service was last started with.
pub fn stamp_of(unit: &str) -> String {
    format!("{STATE_DIR}/services/{unit}")
}

/// It lists the files whose last working copies are kept, and exists only until the new ones have proven themselves.
pub fn last_working_list(unit: &str) -> String {
    format!("{STATE_DIR}/last-working/{unit}.list")
}

impl HostClient {
    pub async fn unit_property(&self, unit: &str, property: &str) -> Result<String> {
        let show = ["systemctl", "show", "--value", "-p", property, "--", &format!("{unit}.service")];
        Ok(self.run(Call::new("read a unit's state").command(show)).await?.text().to_owned())
    }

    /// The end of what the service itself has logged.
    pub async fn journal(&self, unit: &str) -> Result<String> {
        let read = ["journalctl", "-q", "-o", "cat", "-n", "200", &format!("_SYSTEMD_UNIT={unit}.service")];
        Ok(self.run(Call::new("read a unit's journal").section("log").command(read)).await?.get("log").to_owned())
    }

    /// By each of the units that runs: what its running program says of its version.
    pub async fn running_versions(
        &self,
        units: impl IntoIterator<Item = impl ToString>,
    ) -> Result<BTreeMap<String, String>> {
        let call = Call::new("read running versions").set_list("units", units).script(include_str!("sh/versions.sh"));
        let reply = self.probe(call).await?;
        Ok(reply
            .text()
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(unit, said)| (unit.into(), said.into()))
            .collect())
    }

    pub async fn version_of(&self, program: &str) -> Result<String> {
        Ok(self.run(Call::new("read a program's version").command([program, "--version"])).await?.text().to_owned())
    }
}

impl Edit {
    fn on_units(self, function: &[&str], arguments: impl IntoIterator<Item = impl ToString>) -> Self {
        Self(self.0.library(LIBRARY)).command([words(function), words(arguments)].concat())
    }

    /// Enables a service. With a `verb` of systemctl, it is run and `inputs` go into the service's stamp.
    pub fn start_service(self, unit: &str, verb: Option<&str>, inputs: &str) -> Self {
        Self(self.0.set("inputs", inputs.trim_end())).on_units(&["start_service", unit], [verb.unwrap_or_default()])
    }

    pub fn systemctl(self, verb: &str, unit: &str) -> Self {
        self.command(["systemctl", verb, "--", unit])
    }

    /// A unit that does not exist is no error.
    pub fn stop(self, unit: &str) -> Self {
        Self(self.0.attempt(["systemctl", "stop", "--", unit]))
    }

    /// Stops units without waiting for them to finish their work.
    pub fn kill(self, units: impl IntoIterator<Item = impl ToString>) -> Self {
        self.on_units(&["kill_units"], units)
    }

    /// `systemctl disable` would reload all units.
    pub fn disable(self, units: impl IntoIterator<Item = impl ToString>) -> Self {
        let link = |unit: String| match unit.ends_with(".timer") {
            true => format!("/etc/systemd/system/timers.target.wants/{unit}"),
            false => format!("/etc/systemd/system/multi-user.target.wants/{unit}.service"),
        };
        self.delete(words(units).into_iter().map(link))
    }

    pub fn keep_last_working(self, unit: &str, paths: impl IntoIterator<Item = impl ToString>) -> Self {
        self.on_units(&["keep_working", unit], paths)
    }

    /// Puts the last working files back, and restarts the service with them.
    pub fn roll_back(self, unit: &str) -> Self {
        self.on_units(&["put_back"], [unit])
    }

    pub fn forget_last_working(self, unit: &str) -> Self {
        self.on_units(&["forget_working"], [unit])
    }
}
