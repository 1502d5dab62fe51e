//! The self-contained HTML report of a run.

use crate::event::Stamped;
use crate::gather::Gathered;

/// One page, with no script and nothing fetched from elsewhere.
pub fn render(events: &[Stamped], gathered: Option<&Gathered>) -> String {
    let findings = gathered.map_or(0, |gathered| gathered.findings().len());
    format!("<!doctype html><title>Report</title>{} events, {findings} findings", events.len())
}
