//! One line of `status`.

use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Health {
    pub component: String,
    /// Empty for a part of the whole cluster.
    pub host: String,
    pub healthy: bool,
    /// False where nothing speaks against it, but it could not be tried. `detail` says why.
    pub checked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub detail: String,
}

impl Health {
    pub(super) fn of(component: &str, host: &str, result: Result<String>) -> Self {
        let (healthy, detail) = (result.is_ok(), result.unwrap_or_else(|error| format!("{error:#}")));
        Self { component: component.to_owned(), host: host.to_owned(), healthy, checked: true, version: None, detail }
    }
}
