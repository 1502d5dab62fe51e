//! What every kind of desired state can do.

use anyhow::Result;
use async_trait::async_trait;

use crate::event::Change;

/// A dry run is `observe` alone, so no op knows whether it is in one.
#[async_trait]
pub trait Op: Send + Sync {
    /// The differences from the goal. It changes nothing.
    async fn observe(&mut self) -> Result<Vec<Change>>;

    /// Makes the changes that `observe` last found.
    async fn apply(&mut self) -> Result<()>;

    /// Waits until the state has taken effect, whether or not anything was changed. It can be cut short.
    async fn settle(&self) -> Result<()> {
        Ok(())
    }

    /// Whether what it runs is healthy at this moment.
    async fn healthy(&self) -> Result<()> {
        Ok(())
    }
}

/// For a step that does not concern its host.
pub struct Nothing;

#[async_trait]
impl Op for Nothing {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        Ok(Vec::new())
    }

    async fn apply(&mut self) -> Result<()> {
        Ok(())
    }
}
