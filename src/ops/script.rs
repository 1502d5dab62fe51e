//! State that a bash template looks after. Its `observe` prints one line for each change that its
//! `apply` would make.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{Op, Target, values};
use crate::event::Change;
use crate::host::ScriptOutcome;
use crate::text::list;

/// Long enough for a new host's unattended upgrade.
const BUSY_TIMEOUT: Duration = Duration::from_secs(900);

pub struct HostScript {
    target: Arc<Target>,
    text: String,
    variables: Map<String, Value>,
}

impl HostScript {
    pub fn new(target: Arc<Target>, template: &str) -> Result<Self> {
        let text = target.ctx.inputs.templates.source(template)?.to_owned();
        Ok(Self { variables: values::for_script(&target)?, target, text })
    }

    pub fn timer(target: Arc<Target>, unit: String) -> Result<Self> {
        let mut script = Self::new(target, "scripts/timer.sh")?;
        script.variables.insert("UNIT".to_owned(), unit.into());
        Ok(script)
    }

    /// The site's script of that name, if it has one, and otherwise the built-in op.
    pub fn or(target: Arc<Target>, template: &str, built_in: impl Op + 'static) -> Result<Box<dyn Op>> {
        Ok(if target.ctx.inputs.templates.source(template).is_ok() {
            Box::new(Self::new(target, template)?)
        } else {
            Box::new(built_in)
        })
    }
}

#[async_trait]
impl Op for HostScript {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let lines = self.target.client()?.observe_script(&self.text, &self.variables).await?;
        let change = |line: String| if line.starts_with("update ") { Change::new(line) } else { Change::missing(line) };
        Ok(lines.into_iter().map(change).collect())
    }

    async fn apply(&mut self) -> Result<()> {
        let (began, mut told) = (Instant::now(), String::new());
        loop {
            let obstacle = match self.target.client()?.apply_script(&self.text, &self.variables).await? {
                ScriptOutcome::Done(left) if left.is_empty() => return Ok(()),
                ScriptOutcome::Done(left) => bail!("the script ran, but still needs to {}", list(left, 4)),
                ScriptOutcome::Busy(obstacle) => obstacle,
            };
            ensure!(began.elapsed() < BUSY_TIMEOUT, "waited {} s for {obstacle}", BUSY_TIMEOUT.as_secs());
            if obstacle != told {
                told = obstacle;
                (self.target.progress)(told.clone());
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
