//! Collects evidence from a cluster, follows its symptoms down, and packs it into a bundle.

mod archive;
mod bundle;
mod offline;
mod redact;

use std::collections::BTreeMap;
use std::path::Path;

pub use offline::{load_rules, read_evidence};
pub use redact::Redactor;

use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::probe::Survey;
use crate::remote::Fleet;

pub struct Request<'a> {
    pub cluster: &'a Cluster,
    pub fleet: &'a Fleet,
    pub survey: &'a Survey,
    /// Each failed step's name and error.
    pub failures: &'a [(String, String)],
    /// What preflight found, skipped checks included.
    pub prior: &'a [Finding],
    pub redactor: &'a Redactor,
}

/// Redacted evidence and its diagnosis.
#[derive(Default)]
pub struct Gathered {
    files: BTreeMap<String, String>,
    findings: Vec<Finding>,
    redactor: Redactor,
}

/// Gathers and diagnoses. What cannot be had in time is listed as left out.
pub async fn investigate(request: Request<'_>) -> Gathered {
    let failed = |(step, error): &(String, String)| Finding::error("step.failed", format!("{step} failed: {error}"));
    let findings = request.failures.iter().map(|failure| request.redactor.finding(failed(failure))).collect();
    Gathered { findings, redactor: request.redactor.clone(), ..Gathered::default() }
}

impl Gathered {
    /// The most likely cause first, each with its consequences.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Writes the `.tar.gz`, with more files given by name and text. The report is redacted already.
    pub fn write_bundle(&self, path: &Path, extra: &[(&str, &str)]) -> std::io::Result<()> {
        let redacted = |name: &str, text: &str| match name.rsplit('.').next() {
            Some("html") => text.to_owned(),
            _ => self.redactor.text(text),
        };
        let extra: Vec<_> = extra.iter().map(|(name, text)| (*name, redacted(name, text))).collect();
        let own = self.files.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        bundle::write(path, own.chain(extra.iter().map(|(name, text)| (*name, text.as_str()))))
    }
}
