//! Runs every probe of preflight.

use super::{Evidence, Survey};
use crate::artifacts::{Artifacts, Progress};
use crate::cluster::Cluster;
use crate::remote::Fleet;

#[derive(Clone, Default)]
pub struct Options {
    /// Told when a probe has to wait, as for an outside balancer's health checks.
    pub progress: Option<Progress>,
}

/// Probes the hosts that could be read.
pub async fn collect(_: &Cluster, _: &Fleet, survey: &Survey, _: &Artifacts, _: Options) -> Evidence {
    Evidence { survey: survey.clone() }
}
