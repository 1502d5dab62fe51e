//! State that a bash template looks after. Its `observe` prints one line for each change that its
//! `apply` would make.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::{Op, Target, values};
use crate::event::Change;
use crate::text::list;

const LIBRARY: &str = include_str!("script.sh");
/// Long enough for a new host's unattended upgrade.
const BUSY_TIMEOUT: Duration = Duration::from_secs(900);

pub struct HostScript {
    target: Arc<Target>,
    text: String,
}

impl HostScript {
    pub fn new(target: Arc<Target>, template: &str) -> Result<Self> {
        let text = values::for_script(&target)? + LIBRARY + target.goal.inputs.templates.source(template)?;
        Ok(Self { target, text })
    }
}

#[async_trait]
impl Op for HostScript {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let printed = self.target.read(&format!("{}\nobserve", self.text)).await?;
        let change = |line: &str| if line.starts_with("update ") { Change::new(line) } else { Change::missing(line) };
        Ok(printed.lines().filter(|line| !line.is_empty()).map(change).collect())
    }

    async fn apply(&mut self) -> Result<()> {
        let (began, mut told) = (Instant::now(), String::new());
        loop {
            let left = self.target.change(&format!("{}\napply 7>&1 >&2\nobserve", self.text)).await?;
            let Some(obstacle) = left.trim().strip_prefix("busy ") else {
                ensure!(left.trim().is_empty(), "the script ran, but has still to {}", list(left.lines(), 4));
                return Ok(());
            };
            ensure!(began.elapsed() < BUSY_TIMEOUT, "waited {} s for {obstacle}", BUSY_TIMEOUT.as_secs());
            if obstacle != told {
                told = obstacle.to_owned();
                (self.target.progress)(told.clone());
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
