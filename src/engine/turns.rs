//! Hosts take turns at a rolling step, and none follows one whose turn went badly.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{Semaphore, SemaphorePermit};

pub(super) struct Turns {
    places: Semaphore,
    /// How many may go at once, after the first has gone alone.
    batch: usize,
    has_widened: AtomicBool,
    failed: OnceLock<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("not changed, because {0} did not come back healthy")]
pub(super) struct HeldBack(String);

/// It is given up when it is dropped.
pub(super) struct Turn<'a> {
    turns: &'a Turns,
    _place: Option<SemaphorePermit<'a>>,
}

impl Turns {
    pub fn new(batch: usize) -> Self {
        Self { places: Semaphore::new(1), batch, has_widened: AtomicBool::new(false), failed: OnceLock::new() }
    }

    pub async fn take(&self) -> Result<Turn<'_>, HeldBack> {
        let place = self.places.acquire().await.ok();
        match self.failed.get() {
            Some(step) => Err(HeldBack(step.clone())),
            None => Ok(Turn { turns: self, _place: place }),
        }
    }
}

impl Turn<'_> {
    pub fn end(self, step: &str, went_well: bool) {
        let Turns { places, batch, has_widened, failed } = self.turns;
        if !went_well {
            let _ = failed.set(step.to_owned());
        } else if !has_widened.swap(true, Ordering::Relaxed) {
            places.add_permits(batch.saturating_sub(1));
        }
    }
}
