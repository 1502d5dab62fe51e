//! Removing what the installer has put on a host, by its ledger, and nothing else.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::removals;
use crate::event::Change;
use crate::host::{Edit, Removal};
use crate::ops::script::HostScript;
use crate::ops::{Op, Target};

pub fn op(target: Arc<Target>) -> Result<Box<dyn Op>> {
    HostScript::or(target.clone(), "scripts/reset.sh", Reset { target, removals: Vec::new() })
}

struct Reset {
    target: Arc<Target>,
    removals: Vec<Removal>,
}

#[async_trait]
impl Op for Reset {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        self.removals = removals::everything(&self.target.client()?.ledger().await?);
        Ok(self.removals.iter().filter_map(Removal::summary).map(Change::missing).collect())
    }

    async fn apply(&mut self) -> Result<()> {
        self.target.client()?.apply(Edit::new("remove the installation").remove(&self.removals)).await
    }
}
