//! The operator's command on many hosts at once. It has no journal, so `resume` never repeats it.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use super::lock::{Lock, Tell};
use crate::finding::{Finding, Id};
use crate::host::{Call, Executed, Fleet, HostClient};
use crate::remote::RemoteError;

pub struct Exec<'a> {
    pub hosts: BTreeSet<&'a str>,
    pub words: &'a [String],
    pub timeout: Duration,
    pub takes_lock: bool,
    /// Only logs in.
    pub dry_run: bool,
}

/// `None` in a dry run.
pub type Answer = Result<Option<Executed>, RemoteError>;

impl<'a> Exec<'a> {
    /// A host that cannot be reached holds up no other. Another operator's lock refuses all.
    pub async fn run(&self, fleet: &Fleet, tell: Tell) -> Result<Vec<(&'a str, Answer)>, Finding> {
        let logins = self.hosts.iter().map(|name| async move {
            let host = fleet.get(name)?;
            host.probe(Call::new("log in")).await.map(|_| host)
        });
        let logins: Vec<Result<HostClient, RemoteError>> = join_all(logins).await;
        let lock = Lock::new(logins.iter().flatten().filter(|_| self.takes_lock).cloned().collect());
        let lock = lock.map_err(|error| Finding::error(Id::InstallerFailed, format!("{error:#}")))?;
        let held = match self.dry_run {
            true => lock.peek().await.map_or(Ok(None), Err)?,
            false => Some(lock.acquire(tell, &CancellationToken::new()).await?),
        };
        let runs = logins.into_iter().map(|login| async move {
            if self.dry_run { login.map(|_| None) } else { login?.exec(self.words, self.timeout).await.map(Some) }
        });
        let answers = join_all(runs).await;
        if let Some(held) = held {
            held.release().await;
        }
        Ok(self.hosts.iter().copied().zip(answers).collect())
    }
}
