//! A mistake in how the lab is used.

use crate::finding::{BadInput, Finding, Id};

pub(super) fn refuse(id: Id, message: impl Into<String>, fix: impl Into<String>) -> anyhow::Error {
    BadInput::from(Finding::error(id, message).fix(fix)).into()
}
