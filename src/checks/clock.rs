//! The hosts' clocks, and the operator's.

use super::phrasing::{Seen, unchecked};
use crate::cluster::Cluster;
use crate::finding::{Finding, Id, Severity};
use crate::probe::Evidence;

const WARNING_SECONDS: f64 = 2.0;
const ERROR_SECONDS: f64 = 60.0;

/// The least and the most by which a clock is ahead.
type Bounds = (f64, f64);

pub(super) fn check(_: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let (mut findings, mut clocks) = (Vec::new(), Vec::<(&String, Bounds)>::new());
    for (host, probed) in &evidence.hosts {
        match probed.clock_ahead {
            Some(bounds) => clocks.push((host, bounds)),
            None => findings.push(unchecked(Id::HostClockSkew, host, "its clock could not be read")),
        }
    }
    clocks.sort_by(|(_, one), (_, other)| one.0.total_cmp(&other.0));
    let Some(&(_, middle)) = clocks.get(clocks.len() / 2) else { return findings };
    let agreeing = clocks.iter().filter(|(_, bounds)| severity(ahead(*bounds, middle)).is_none()).count();
    let operator = ahead((0.0, 0.0), middle);
    let mut reference = (0.0, 0.0);
    if let Some(severity) = severity(operator).filter(|_| agreeing > 1 && agreeing * 2 > clocks.len()) {
        let message = format!("This machine's clock is {} the hosts'", words(operator));
        let finding = Finding::new(severity, Id::HostClockSkew, message);
        findings.push(finding.evidence([format!("{agreeing} of {} hosts agree with each other", clocks.len())]));
        reference = middle;
    }
    let others = if reference == (0.0, 0.0) { "this machine" } else { "the other hosts" };
    for (host, bounds) in clocks {
        let seconds = ahead(bounds, reference);
        let finding =
            severity(seconds).map(|severity| Finding::new(severity, Id::HostClockSkew, "A host's clock is off"));
        findings.extend(finding.map(|finding| finding.seen(host, format!("{} {others}", words(seconds)))));
    }
    findings
}

/// By how much one clock is certainly ahead of another.
fn ahead(one: Bounds, other: Bounds) -> f64 {
    (one.0 - other.1).max(0.0) + (one.1 - other.0).min(0.0)
}

fn severity(seconds: f64) -> Option<Severity> {
    let limits = [(ERROR_SECONDS, Severity::Error), (WARNING_SECONDS, Severity::Warning)];
    limits.into_iter().find(|(limit, _)| seconds.abs() > *limit).map(|(_, severity)| severity)
}

fn words(seconds: f64) -> String {
    format!("{:.0} s {}", seconds.abs(), if seconds > 0.0 { "ahead of" } else { "behind" })
}
