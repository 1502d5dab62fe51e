//! How the checks word their findings.

use crate::finding::{Finding, Id};
use crate::probe::paths::Path;

/// "Could not check" is never a pass.
pub(super) fn unchecked(id: Id, host: &str, reason: &str) -> Finding {
    let finding = Finding::warning(id, "This could not be checked");
    finding.seen(host, reason).fix("Fix what the evidence shows, and run `installer preflight` again.")
}

pub(super) trait Seen {
    /// Adds a host, and a line of evidence about it.
    fn seen(self, host: &str, what: impl std::fmt::Display) -> Self;
}

impl Seen for Finding {
    fn seen(self, host: &str, what: impl std::fmt::Display) -> Self {
        self.on([host]).evidence([format!("{host}: {what}")])
    }
}

/// Anything that prints, joined with commas.
pub(super) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    crate::text::list(items.into_iter().map(|item| item.to_string()), 6)
}

pub(super) fn line(path: &Path) -> String {
    format!("{} -> {} ({}): {}", path.from, path.to.as_deref().unwrap_or("the endpoint"), path.target, path.reach)
}
