//! The root shells of one host. They are started one at a time while callers wait, up to what the server allows.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::Notify;

use super::error::Result;
use super::link::Failure;
use super::shell::Shell;
use crate::sync::lock;

/// Below sshd's default MaxSessions of 10.
const MOST_SHELLS: usize = 8;
/// A refusal may have been due to a session that was still closing, so it is not believed for ever.
const REFUSAL_HOLDS: Duration = Duration::from_secs(5);

/// A new shell costs its host more than a dozen short scripts do, so none is started while one is about to come free.
const SHORT_SCRIPT: Duration = Duration::from_millis(150);

#[async_trait]
pub trait Source: Send + Sync {
    /// `None` if the server allows no further session while the `open` ones last.
    async fn start_shell(&self, open: &AtomicUsize) -> Result<Option<Shell>>;
}

pub struct Pool {
    source: Arc<dyn Source>,
    /// Callers are served in order: only the first in line waits for `census.changed`.
    line: tokio::sync::Mutex<()>,
    census: Arc<Census>,
    state: Mutex<State>,
}

#[derive(Default)]
struct Census {
    open: AtomicUsize,
    changed: Notify,
}

#[derive(Default)]
struct State {
    idle: Vec<Lease>,
    is_starting: bool,
    /// When a shell was last lent.
    lent_at: Option<Instant>,
    /// How many sessions were open when the server refused another, and when that was.
    refusal: Option<(usize, Instant)>,
    failure: Option<Failure>,
}

/// A shell in use. Unless it is given back, it is closed.
pub struct Lease {
    pub shell: Shell,
    pub seat: Seat,
}

/// One of the host's sessions.
pub struct Seat(Arc<Census>);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Ordering::SeqCst);
        self.0.changed.notify_one();
    }
}

impl Pool {
    pub fn new(source: Arc<dyn Source>) -> Arc<Self> {
        Arc::new(Self { source, line: Default::default(), census: Arc::default(), state: Mutex::default() })
    }

    pub async fn take(self: &Arc<Self>) -> Result<Lease> {
        let _first_in_line = self.line.lock().await;
        loop {
            if let Some(lease) = self.take_or_grow()? {
                return Ok(lease);
            }
            let _ = tokio::time::timeout(SHORT_SCRIPT / 3, self.census.changed.notified()).await;
        }
    }

    pub fn give_back(&self, lease: Lease) {
        lock(&self.state).idle.push(lease);
        self.census.changed.notify_one();
    }

    pub fn close_idle(&self) {
        lock(&self.state).idle.clear();
    }

    pub fn forget_failure(&self) {
        lock(&self.state).failure = None;
    }

    fn take_or_grow(self: &Arc<Self>) -> Result<Option<Lease>> {
        let mut state = lock(&self.state);
        state.idle.retain(|lease| lease.shell.is_ready());
        if let Some(lease) = state.idle.pop() {
            state.lent_at = Some(Instant::now());
            return Ok(Some(lease));
        }
        Failure::check(&state.failure)?;
        let refusal = state.refusal.filter(|(_, at)| at.elapsed() < REFUSAL_HOLDS);
        let limit = refusal.map_or(MOST_SHELLS, |(open, _)| open.max(1));
        let open = self.census.open.load(Ordering::SeqCst);
        let may_come_free = open > 0 && state.lent_at.is_some_and(|lent| lent.elapsed() < SHORT_SCRIPT);
        if !state.is_starting && !may_come_free && open < limit {
            state.is_starting = true;
            tokio::spawn(self.clone().grow());
        }
        Ok(None)
    }

    async fn grow(self: Arc<Self>) {
        let started = self.source.start_shell(&self.census.open).await;
        let mut state = lock(&self.state);
        state.is_starting = false;
        match started {
            Ok(Some(shell)) => {
                self.census.open.fetch_add(1, Ordering::SeqCst);
                state.idle.push(Lease { shell, seat: Seat(self.census.clone()) });
            }
            Ok(None) => state.refusal = Some((self.census.open.load(Ordering::SeqCst), Instant::now())),
            Err(error) => state.failure = Some(Failure::new(error)),
        }
        self.census.changed.notify_one();
    }
}
