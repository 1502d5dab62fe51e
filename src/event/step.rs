//! Which step an event is about, and why one has failed.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::finding::Id;

/// `phase/name`, then `@host` for a host's step or `:service` for a catalog service's.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId(String);

impl StepId {
    pub fn new(group: &str, host: Option<&str>, service: Option<&str>) -> Self {
        let part = |mark: char, name: Option<&str>| name.map(|name| format!("{mark}{name}")).unwrap_or_default();
        Self(format!("{group}{}{}", part(':', service), part('@', host)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn phase(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    /// Without its host.
    pub fn group(&self) -> &str {
        self.0.split('@').next().unwrap_or_default()
    }

    /// Without its phase and host.
    pub fn name(&self) -> &str {
        self.group().rsplit('/').next().unwrap_or_default()
    }

    pub fn host(&self) -> Option<&str> {
        self.0.split_once('@').map(|(_, host)| host)
    }

    /// The id under which a proof's failure is reported and can be skipped: `verify.router` for `verify/router@infra1`.
    pub fn check(&self) -> Id {
        self.group().replace('/', ".").into()
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Something whose fault could be the cause of a failure.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Concern {
    Host(String),
    Unit(String),
    Namespace(String),
    /// A pod, a workload or any other object, by its name.
    Object(String),
    /// The API servers and etcd.
    ControlPlane,
    /// The way from a host to the API.
    Endpoint,
}

/// An error of a step. The message is for people, and a diagnosis goes by the other fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    pub concerns: BTreeSet<Concern>,
    /// The service has its last working files again.
    pub rolled_back: bool,
    /// It ends a wait, as more time will not help.
    #[serde(skip)]
    pub is_permanent: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn permanent(message: impl Into<String>) -> Self {
        Self { is_permanent: true, ..Self::new(message) }
    }

    pub fn about(mut self, concerns: impl IntoIterator<Item = Concern>) -> Self {
        self.concerns.extend(concerns);
        self
    }

    /// As an outer wait or step reports it.
    pub fn reworded(self, message: impl FnOnce(&str) -> String) -> Self {
        Self { message: message(&self.message), is_permanent: false, ..self }
    }
}
