//! Text as the report's HTML shows it.

use crate::text::printable;

/// Foreign text, safe between tags and inside quoted attributes, with its control characters shown.
pub(super) fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// A step often takes less than a tenth of a second.
pub(super) fn duration(ms: u64) -> String {
    if ms < 1000 { format!("{ms} ms") } else { crate::ui::table::duration(ms) }
}
