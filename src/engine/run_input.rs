//! What a run is given, and how it ends.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Recorder;
use crate::event::Choices;
use crate::finding::Id;
use crate::gather::Gathered;
use crate::host::Fleet;
use crate::ops::Inputs;
use crate::plan::Plan;

pub struct Run {
    pub command: &'static str,
    pub inputs: Arc<Inputs>,
    pub plan: Arc<Plan>,
    /// Whether each step of the plan may be run.
    pub chosen: Vec<bool>,
    pub choices: Choices,
    /// The ids of checks whose errors are warnings.
    pub skips: Vec<Id>,
    pub dry_run: bool,
    pub fleet: Fleet,
    pub recorder: Arc<Recorder>,
    pub stop: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    Failed,
    /// Nothing was changed.
    Refused,
    /// The operator did not consent, or the inventory does not fit the cluster's version. Nothing was changed.
    Declined,
    Interrupted,
}

pub struct Report {
    pub ending: Ending,
    /// The steps that changed something, or would.
    pub changed: usize,
    /// Whether the operation needs another run: for an upgrade's next version, or a rotation's next stage.
    pub goes_on: bool,
    pub gathered: Option<Gathered>,
    /// What users can open, by name and URL, once a whole install has succeeded.
    pub urls: Vec<(&'static str, String)>,
}
