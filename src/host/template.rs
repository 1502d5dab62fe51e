//! The script templates of playbooks, the site's own included.

use anyhow::Result;
use serde_json::{Map, Value};

use super::call::Call;
use super::client::HostClient;
use super::edit::{Edit, unguarded};

pub enum ScriptOutcome {
    /// The lines that its `observe` prints afterwards.
    Done(Vec<String>),
    /// What it waits for before it can be run again.
    Busy(String),
}

fn running(call: Call, text: &str, entry: &str, variables: &Map<String, Value>) -> Call {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let call = variables.iter().fold(call, |call, (name, value)| match value.as_array() {
        Some(items) => call.set_list(name, items.iter().map(word)),
        None => call.set(name, word(value)),
    });
    let call = call.library(include_str!("sh/packages.sh")).set("__script", text).set("__entry", entry);
    call.script(include_str!("sh/template.sh"))
}

fn lines(text: &str) -> Vec<String> {
    text.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

impl HostClient {
    pub async fn observe_script(&self, text: &str, variables: &Map<String, Value>) -> Result<Vec<String>> {
        let call = unguarded("run a script's observe").timeout(std::time::Duration::from_secs(60));
        Ok(lines(self.run(running(call, text, "observe", variables)).await?.text()))
    }

    pub async fn apply_script(&self, text: &str, variables: &Map<String, Value>) -> Result<ScriptOutcome> {
        let reply = self.change(running(Edit::new("run a script's apply").0, text, "apply", variables)).await?;
        Ok(match reply.find("busy") {
            Some(obstacle) => ScriptOutcome::Busy(obstacle.trim().to_owned()),
            None => ScriptOutcome::Done(lines(reply.text())),
        })
    }
}

impl Edit {
    /// A template that is a program of its own.
    pub fn run_script(self, text: &str, argument: &str) -> Self {
        Self(running(self.0.command(["set", "--", argument]), text, "", &Map::new()))
    }
}
