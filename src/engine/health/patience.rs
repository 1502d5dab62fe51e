//! When an examination stops waiting. A large or slow cluster is waited for as long as answers keep coming.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::host::Fleet;
use crate::sync::lock;

/// A pause of this length between two answers means that no more are on their way.
const SILENCE: Duration = Duration::from_secs(2);

pub struct Patience<'a> {
    fleet: &'a Fleet,
    began: Instant,
    last_answer: Mutex<Instant>,
}

impl<'a> Patience<'a> {
    pub fn new(fleet: &'a Fleet) -> Self {
        Self { fleet, began: Instant::now(), last_answer: Mutex::new(Instant::now()) }
    }

    pub fn answered(&self) {
        *lock(&self.last_answer) = Instant::now();
    }

    /// So long after the start. The time that the operator takes to type a password does not count.
    pub fn after(&self, time: Duration) -> Instant {
        self.fleet.last_prompt().map_or(self.began, |prompted| self.began.max(prompted.into())) + time
    }

    /// Returns once `time` has passed and answers have stopped.
    pub async fn runs_out(&self, time: Duration) {
        while Instant::now() < self.after(time).max(*lock(&self.last_answer) + SILENCE) {
            sleep(Duration::from_millis(50)).await;
        }
    }
}

/// Bounds each request of an examination, and notes those that are answered.
pub(super) struct Watch<'a> {
    pub patience: Patience<'a>,
    pub over: CancellationToken,
}

impl Watch<'_> {
    pub(super) async fn within<T, E>(&self, work: impl Future<Output = Result<T, E>>) -> Result<Result<T, E>> {
        let Some(result) = self.over.run_until_cancelled(work).await else { bail!("no answer in time") };
        if result.is_ok() {
            self.patience.answered();
        }
        Ok(result)
    }
}
