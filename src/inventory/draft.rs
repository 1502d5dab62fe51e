//! Settings on their way to becoming a cluster, and the mistakes found in them.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::cluster::Origins;
use crate::finding::{BadInput, Finding, Id, Location};

/// More than this many mistakes are counted, not listed.
const MOST_FINDINGS: usize = 50;

/// Settings as a reader found them. Nothing is known yet about their shape.
pub struct Draft {
    pub settings: Map<String, Value>,
    /// Floats as they were written, by path, so that version 1.30 does not become 1.3.
    pub spellings: HashMap<String, String>,
    /// Whether a master may become the balancer if nothing else is one, as kubespray needs none.
    pub may_add_balancer: bool,
    pub problems: Problems,
}

impl Draft {
    pub fn new(inventory: Location) -> Self {
        let mut problems = Problems::default();
        problems.origins.insert("", inventory);
        Self { settings: Map::new(), spellings: HashMap::new(), may_add_balancer: false, problems }
    }
}

#[derive(Default)]
pub struct Problems {
    pub origins: Origins,
    pub findings: Vec<Finding>,
    /// Whether fixes should speak of groups and variables.
    pub speaks_ansible: bool,
    /// The Ansible variable behind each path, and where it stands.
    variables: HashMap<String, (&'static str, Location)>,
    /// Paths whose value was unusable and has a stand-in, about which nothing more is said.
    replaced: HashSet<String>,
}

impl Problems {
    /// Reports a finding at the line of the setting that `path` names.
    pub fn add(&mut self, path: &str, finding: Finding) {
        if !self.is_replaced(path) {
            self.findings.push(finding.at(self.origins.of(path)));
        }
    }

    pub fn bad_value(&mut self, path: &str, complaint: impl AsRef<str>, fix: impl Into<String>) {
        let name = self.variable(path).map_or_else(|| shown(path), |(name, _)| (*name).to_owned());
        let message = format!("`{name}` {}", complaint.as_ref());
        self.add(path, Finding::error(Id::InventoryValue, message).fix(fix));
    }

    /// The Ansible variable that gave a setting, unless a settings file has replaced it.
    pub fn variable(&self, path: &str) -> Option<&(&'static str, Location)> {
        self.variables.get(path).filter(|(_, at)| self.origins.of(path).as_ref() == Some(at))
    }

    pub fn name_variable(&mut self, path: &str, name: &'static str, at: &Location) {
        self.origins.insert(path, at.clone());
        self.variables.insert(path.to_owned(), (name, at.clone()));
    }

    pub fn copy_origin(&mut self, from: &str, to: &str) {
        if let Some((name, at)) = self.variables.get(from).cloned() {
            self.name_variable(to, name, &at);
        }
    }

    pub fn mark_replaced(&mut self, path: &str) {
        self.replaced.insert(path.to_owned());
    }

    pub fn is_replaced(&self, path: &str) -> bool {
        let ancestors = path.match_indices('.').map(|(end, _)| &path[..end]);
        !self.replaced.is_empty() && ancestors.chain([path]).any(|path| self.replaced.contains(path))
    }

    pub fn any_replaced(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.replaced.iter().any(|path| wanted(path))
    }

    pub fn into_result(self) -> Result<Vec<Finding>, BadInput> {
        let findings = tidy(self.findings);
        if findings.iter().any(Finding::is_error) { Err(BadInput(findings)) } else { Ok(findings) }
    }
}

/// Errors first, then in the files' order, without repeats and of a length that can be read.
pub fn tidy(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by(|a, b| (a.severity, &a.location, &a.message).cmp(&(b.severity, &b.location, &b.message)));
    findings.dedup_by(|later, first| {
        let same = later.location == first.location && later.message == first.message;
        if same {
            first.hosts.append(&mut later.hosts);
        }
        same
    });
    for finding in &mut findings {
        finding.hosts.sort();
        finding.hosts.dedup();
    }
    if let Some(next) = findings.get(MOST_FINDINGS) {
        let message = format!("{} more findings are not shown", findings.len() - MOST_FINDINGS);
        let rest = Finding::new(next.severity, Id::InventoryLimit, message).fix("Correct those above and run again.");
        findings.truncate(MOST_FINDINGS);
        findings.push(rest);
    }
    findings
}

pub fn child(path: &str, key: impl std::fmt::Display) -> String {
    if path.is_empty() { key.to_string() } else { format!("{path}.{key}") }
}

/// A path as it is written in TOML. The line says which element of a list is meant.
pub fn shown(path: &str) -> String {
    let keys: Vec<&str> = path.split('.').filter(|key| key.parse::<usize>().is_err()).collect();
    excerpt(&keys.join("."))
}

/// The user's text, short enough for a message and on one line.
pub fn excerpt(text: &str) -> String {
    const MOST: usize = 80;
    let mut short: String = text.chars().take(MOST).collect();
    if short.len() < text.len() {
        short.push('…');
    }
    short.replace('\n', "\\n")
}

impl From<Box<Finding>> for BadInput {
    fn from(finding: Box<Finding>) -> Self {
        Self(vec![*finding])
    }
}
