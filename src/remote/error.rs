//! Why a host could not be used.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{host}: {message}")]
pub struct RemoteError {
    pub host: String,
    pub kind: ErrorKind,
    pub message: String,
    /// What the operator can do about it, where that is known.
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    Connect,
    Auth,
    HostKey,
    Sudo,
    /// The connection was lost while a script ran, so its effect is unknown.
    Dropped,
    /// A script ran past its time.
    Timeout,
    /// The host is fine, but what it dialled did not answer.
    Dial,
    /// A script's input could not be read on this machine, or its output was too large to keep.
    Transfer,
}

impl RemoteError {
    /// The host's name is filled in as the error leaves this module.
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { host: String::new(), kind, message: message.into(), fix: None }
    }

    pub(super) fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Whether trying again may help.
    pub fn is_passing(&self) -> bool {
        matches!(self.kind, ErrorKind::Connect | ErrorKind::Dropped)
    }

    /// Whether such an error is the cause of another.
    pub fn is_passing_in(error: &anyhow::Error) -> bool {
        error.chain().any(|cause| cause.downcast_ref().is_some_and(Self::is_passing))
    }
}

pub(super) type Result<T, E = RemoteError> = std::result::Result<T, E>;
