//! Changes to a host, made in one round trip under its locks.

use std::time::Duration;

use anyhow::Result;

use super::call::Call;
use super::client::HostClient;
use super::reply::Reply;
use crate::digest::sha256_hex;

pub(super) const FILES: &str = include_str!("sh/files.sh");
const TIMEOUT: Duration = Duration::from_secs(1800);

#[must_use]
pub struct Edit(pub(super) Call);

impl Edit {
    pub fn new(name: &'static str) -> Self {
        Self(unguarded(name).command(["guard"]))
    }

    pub(super) fn command(self, command: impl IntoIterator<Item = impl ToString>) -> Self {
        Self(self.0.command(command))
    }
}

/// For a call that takes the locks itself once its input is in, so that an upload which hangs holds none.
pub(super) fn unguarded(name: &'static str) -> Call {
    Call::new(name).library(FILES).timeout(TIMEOUT)
}

impl HostClient {
    pub async fn apply(&self, edit: Edit) -> Result<()> {
        self.change(edit.0).await.map(drop)
    }

    pub(super) async fn change(&self, call: Call) -> Result<Reply> {
        self.state.end().await;
        let fence = Call::new("").set("STEP_ID", &sha256_hex(&self.step)[..16]).set("LOCK_TOKEN", &self.lock_token);
        self.run(call.after(fence)).await
    }

    /// Waits for this step's earlier commands, which outlive a dropped connection.
    pub async fn await_earlier_attempt(&self) -> Result<()> {
        self.change(unguarded("wait for the step's earlier commands").command(["await_step"])).await.map(drop)
    }
}
