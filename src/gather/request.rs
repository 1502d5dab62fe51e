//! What a collector is given, and what it brings back.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use tokio::time::Instant;

use super::redact::Redactor;
use crate::cluster::Cluster;
use crate::diagnose::observations::FailedStep;
use crate::finding::Finding;
use crate::host::Fleet;
use crate::probe::Survey;

/// The time for reading all hosts and objects at once, and then for the probes that follow from them.
pub(super) const COLLECTING: Duration = Duration::from_secs(12);
pub(super) const FOLLOWING: Duration = Duration::from_secs(6);

pub struct Request<'a> {
    pub cluster: &'a Cluster,
    pub fleet: &'a Fleet,
    pub survey: &'a Survey,
    pub failures: &'a [FailedStep],
    /// What preflight found, skipped checks included.
    pub prior: &'a [Finding],
    pub redactor: &'a Redactor,
    /// For a quick look, which ends by then and reads the logs of failing containers only.
    pub deadline: Option<Instant>,
}

impl Request<'_> {
    pub(super) fn allows(&self, time: Duration) -> Duration {
        self.deadline.map_or(time, |deadline| time.min(deadline.saturating_duration_since(Instant::now())))
    }
}

/// Files by their path in the bundle, not yet redacted, and what could not be had.
#[derive(Default)]
pub(super) struct Haul {
    pub files: BTreeMap<String, String>,
    pub left_out: Vec<String>,
}

impl Haul {
    pub(super) fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.left_out.extend(other.left_out);
    }
}

pub(super) async fn within<T, E: Display>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, String> {
    let answer = tokio::time::timeout(limit, work).await;
    answer.map_err(|_| format!("no answer within {} s", limit.as_secs()))?.map_err(|error| format!("{error:#}"))
}
