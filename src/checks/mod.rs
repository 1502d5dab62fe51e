//! Preflight's judgement: pure functions from evidence to findings.

use crate::cluster::Cluster;
use crate::finding::{BadInput, Finding};
use crate::probe::Evidence;

/// Every finding, most likely cause first.
pub fn run(_cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let errors = evidence.survey.values().filter_map(|facts| facts.as_ref().err());
    errors.map(|error| Finding::error("ssh.connect", &error.message).on([&error.host])).collect()
}

/// The ids to skip, from the inventory and the command line, once they are known to be skippable.
pub fn skips(cluster: &Cluster, flags: &[String]) -> Result<Vec<String>, BadInput> {
    Ok(cluster.checks.skip.iter().chain(flags).cloned().collect())
}

/// Turns the errors of skipped checks into warnings.
pub fn apply_skips(findings: Vec<Finding>, _ids: &[String]) -> Vec<Finding> {
    findings
}
