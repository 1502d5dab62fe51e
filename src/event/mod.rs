//! The one stream that the journal, the terminal, JSON output, `status` and the report all read.

mod choices;
mod rotation;
mod step;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::finding::Finding;

pub use choices::{Choices, Maintenance, Operation, Protection, Selection};
pub use rotation::{Key, Stage};
pub use step::{Concern, Failure, StepId};

/// The version of the stream's format, carried by [`Event::Started`].
pub const VERSION: u32 = 1;

/// An event and when it happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamped {
    #[serde(flatten)]
    pub event: Event,
    /// Milliseconds since the run began.
    pub at_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Started {
        version: u32,
        /// Names the run's directory. Ids sort by time.
        run: String,
        command: String,
        cluster: String,
        /// RFC 3339.
        time: String,
        dry_run: bool,
        phases: Vec<PhaseInfo>,
        /// A digest of each setting, so that a later run can say which were edited.
        settings: std::collections::BTreeMap<String, String>,
        #[serde(default)]
        choices: Box<Choices>,
    },
    /// The cluster that the run acts on, told before its first change.
    Identified {
        cluster_id: String,
        /// The ids of its masters. A cluster that was restored elsewhere from its backup has only the cluster id in common.
        master_ids: Vec<String>,
    },
    StepStarted {
        step: StepId,
        /// The step whose end let this one start. Followed backwards, it gives the critical path.
        after: Option<StepId>,
    },
    /// Synced to the journal before the changes are made.
    StepChanging {
        step: StepId,
        changes: Vec<Change>,
    },
    StepWaiting {
        step: StepId,
        waiting_for: String,
    },
    StepFinished {
        step: StepId,
        outcome: Outcome,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changes: Vec<Change>,
        /// The error, or why the step was not run.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    PhaseFinished {
        phase: String,
        state: PhaseState,
        duration_ms: u64,
        changed: usize,
    },
    Finding(Finding),
    Note {
        message: String,
    },
    Finished {
        ok: bool,
        changed: usize,
        bundle: Option<PathBuf>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        report: Option<PathBuf>,
        /// The command that carries on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        resume: Option<String>,
    },
}

impl Event {
    /// The end of a command that has changed and written nothing.
    pub(crate) fn ended(ok: bool) -> Self {
        Self::Finished { ok, changed: 0, bundle: None, report: None, resume: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PhaseInfo {
    pub id: String,
    pub title: String,
    pub steps: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Already as it should be.
    Ok,
    Changed,
    /// A dry run found a difference.
    WouldChange,
    /// A dry run cannot tell until earlier changes are made.
    Unknown,
    Failed,
    /// Something that it needs failed, or the run was interrupted.
    NotRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PhaseState {
    Complete,
    Failed,
    Incomplete,
    NotStarted,
}

/// One difference between a host and its goal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    /// Such as `update /etc/haproxy/haproxy.cfg` or `restart etcd`.
    pub summary: String,
    /// The file that it writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// A unified diff. A secret file has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// It stops something that is running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disruptive: bool,
    /// The thing is absent or stopped, not merely different.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub missing: bool,
}

impl Change {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    pub fn missing(summary: impl Into<String>) -> Self {
        Self { missing: true, ..Self::new(summary) }
    }

    /// Creating or updating a file.
    pub fn to_file(path: &str, exists: bool) -> Self {
        let verb = if exists { "update" } else { "create" };
        Self { path: Some(path.to_owned()), missing: !exists, ..Self::new(format!("{verb} {path}")) }
    }
}

/// The time in RFC 3339, to the second.
pub fn now() -> String {
    let now = time::OffsetDateTime::now_utc();
    now.replace_nanosecond(0).unwrap_or(now).format(&time::format_description::well_known::Rfc3339).unwrap_or_default()
}
