//! Says of every variable what became of it, and gathers what needs the operator's consent.

use std::fmt::{self, Write};

use indexmap::IndexMap;
use serde::Serialize;

use super::members::Flavour;
use super::table::{self, Row, Treatment, When};
use super::values::{Output, Reader};
use crate::finding::{Finding, Location};
use crate::inventory::ansible::builder::is_variable_name;
use crate::inventory::ansible::data::Data;
use crate::inventory::ansible::model::Variable;
use crate::inventory::draft::excerpt;
use crate::text::{count, list};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Honoured,
    Translated,
    Unsupported,
    Unknown,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What is at stake when a variable is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Concern {
    Feature,
    Data,
    Security,
}

impl Concern {
    pub fn needs_consent(self) -> bool {
        self != Self::Feature
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct VariableUse {
    /// A group that is left out appears as `[name]`.
    pub name: String,
    pub status: Status,
    /// The setting, the effect, or what is left out.
    pub note: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concern: Option<Concern>,
    /// A definition that is in force, or else the first.
    pub location: Location,
}

#[derive(Default)]
pub struct Account {
    /// `openshift-ansible` or `kubespray`.
    pub written_for: &'static str,
    pub variables: Vec<VariableUse>,
    /// The variable that asks for an OpenShift release, as `name=value`, and where.
    pub release: Option<(String, Location)>,
}

const STORAGE_GROUPS: &[(&str, &str)] =
    &[("glusterfs", table::GLUSTERFS), ("glusterfs_registry", table::GLUSTERFS), ("heketi-node", table::GLUSTERFS)];

pub fn make(reader: &Reader, out: &mut Output) -> Account {
    let mut first: IndexMap<&str, &Variable> = IndexMap::new();
    for (name, variable) in reader.inventory.definitions().filter(|(name, _)| is_variable_name(name)) {
        first.entry(name).or_insert(variable);
    }
    let mut variables: Vec<VariableUse> =
        first.iter().map(|(name, first)| classify(reader, out, name, first)).collect();
    for (group, note) in STORAGE_GROUPS.iter().filter(|(group, _)| !reader.inventory.members(group).is_empty()) {
        let location = reader.inventory.groups[*group].at.clone();
        variables.push(VariableUse {
            name: format!("[{group}]"),
            status: Status::Unsupported,
            note,
            concern: Some(Concern::Data),
            location,
        });
    }
    variables.sort_by(|a, b| (a.status, &a.location).cmp(&(b.status, &b.location)));
    let strange = variables.iter().filter(|variable| variable.status >= Status::Unsupported);
    out.draft.problems.findings.extend(strange.take(1000).filter_map(|variable| misspelling(variable, reader)));
    Account { written_for: reader.flavour.name(), variables, release: release(reader) }
}

fn classify(reader: &Reader, out: &Output, name: &str, first: &Variable) -> VariableUse {
    let mut at = reader.definitions(name).next().map(|(_, variable)| variable);
    let mut concern = None;
    let (status, note) = match reader.flavour.rows().find(|row| row.matches(name)).map(|row| &row.treatment) {
        Some(Treatment::Sets(_) | Treatment::Translated(_)) if at.is_none() && !reader.renderer.is_referenced(name) => {
            (Status::Unsupported, "settings of hosts outside the cluster")
        }
        _ if let Some((topic, stake)) = out.left_out.get(name) => {
            concern = *stake;
            (Status::Unsupported, *topic)
        }
        Some(Treatment::Sets(path)) => (Status::Honoured, *path),
        Some(Treatment::Translated(effect)) => (Status::Translated, *effect),
        Some(Treatment::Unsupported(_, None)) | None if reader.renderer.is_referenced(name) => {
            (Status::Honoured, "other variables' Jinja")
        }
        Some(Treatment::Unsupported(topic, rule)) => {
            if let Some((stake, when)) = rule
                && let Some((_, variable)) = reader.definitions(name).find(|(_, it)| matters(&it.value, *when, reader))
            {
                (concern, at) = (Some(*stake), Some(variable));
            }
            (Status::Unsupported, *topic)
        }
        None => (Status::Unknown, "nothing reads it"),
    };
    VariableUse { name: excerpt(name), status, note, concern, location: (*at.unwrap_or(first).at).clone() }
}

/// Nothing is rendered for this, so a value with Jinja counts as on.
fn matters(value: &Data, when: When, reader: &Reader) -> bool {
    let is_on = |value: &Data| {
        !value.is_empty() && value.as_bool() != Some(false) && value.as_text().as_deref() != Some("absent")
    };
    match when {
        When::On => is_on(value),
        When::Off => value.as_bool() == Some(false),
        When::Unless(usual) => is_on(value) && !value.as_text().is_some_and(|text| usual.contains(&text.as_str())),
        When::With(switches) => {
            is_on(value)
                && switches.split_whitespace().flat_map(|name| reader.definitions(name)).any(|(_, it)| is_on(&it.value))
        }
    }
}

fn misspelling(variable: &VariableUse, reader: &Reader) -> Option<Finding> {
    let name = &variable.name;
    let lower = name.to_lowercase();
    let acted_on = reader.flavour.rows().filter(|row| !matches!(row.treatment, Treatment::Unsupported(_, None)));
    let near = |known: &&str| {
        let allowed = (known.len() / 10).min(2);
        known.len().abs_diff(name.len()) <= allowed && strsim::osa_distance(&lower, known) <= allowed
    };
    let candidates: Vec<&str> =
        acted_on.flat_map(Row::names).filter(|known| !known.contains('*')).filter(near).collect();
    let meant = candidates.first().filter(|_| !candidates.contains(&name.as_str()))?;
    let finding = Finding::warning("inventory.unknown-variable", format!("nothing reads `{name}`"));
    Some(finding.at(variable.location.clone()).fix(format!("Did you mean `{meant}`?")))
}

fn release(reader: &Reader) -> Option<(String, Location)> {
    let names = ["openshift_release", "openshift_version", "openshift_image_tag", "openshift_pkg_version"];
    names.into_iter().find_map(|name| {
        let (_, variable) = reader.definitions(name).next()?;
        Some((format!("{name}={}", excerpt(&variable.value.as_text()?)), (*variable.at).clone()))
    })
}

impl Account {
    /// One finding for each thing left out that bears on security or data.
    pub fn needs_consent(&self) -> Vec<Finding> {
        let mut topics: IndexMap<(&str, Concern), Vec<&VariableUse>> = IndexMap::new();
        for variable in &self.variables {
            if let Some(concern) = variable.concern.filter(|concern| concern.needs_consent()) {
                topics.entry((variable.note, concern)).or_default().push(variable);
            }
        }
        let finding = |((topic, concern), variables): ((&str, Concern), Vec<&VariableUse>)| {
            let stake = if concern == Concern::Security { "security" } else { "data" };
            Finding::warning(
                format!("inventory.ignored-{stake}"),
                format!("the install leaves out {topic}, which bears on {stake}"),
            )
            .at(variables[0].location.clone())
            .evidence(variables.iter().map(|variable| format!("{} at {}", variable.name, variable.location)))
            .fix("Provide for it another way (see docs/ansible.md), then remove the setting or pass --yes to `apply`.")
        };
        topics.into_iter().map(finding).collect()
    }

    /// What to know before installing Kubernetes `version`, beyond what needs consent.
    pub fn remarks(&self, version: &str) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.written_for == Flavour::OpenShift.name() {
            let asked = self.release.as_ref().map_or("this inventory".to_owned(), |(text, _)| format!("`{text}`"));
            let message = format!(
                "{asked} installs upstream Kubernetes {version}, not OpenShift: no Routes, builds or `oc login`"
            );
            let finding =
                Finding::info("inventory.release", message).at(self.release.as_ref().map(|(_, at)| at.clone()));
            findings.push(finding.fix("`kubernetes.version` in a --settings file chooses another version."));
        }
        let unused = self.variables.iter().filter(|variable| variable.status >= Status::Unsupported);
        let mut features: Vec<&str> =
            unused.clone().filter(|it| it.concern == Some(Concern::Feature)).map(|it| it.note).collect();
        features.sort_unstable();
        features.dedup();
        let fix = "`installer inventory check` accounts for every variable.";
        let number = count(unused.clone().count(), "variable");
        if !features.is_empty() {
            let message = format!("the install leaves out {}; it ignores {number}", features.join("; "));
            findings.push(Finding::warning("inventory.ignored", message).fix(fix));
        } else if unused.clone().next().is_some() {
            let message = format!("the install ignores {number}: {}", list(unused.map(|it| &it.name), 4));
            findings.push(Finding::info("inventory.ignored", message).fix(fix));
        }
        findings
    }
}

/// The tables of variables, in Markdown.
pub fn reference() -> String {
    let mut text = String::new();
    for (title, rows) in
        [("Both", table::CONNECTION), ("openshift-ansible", table::OPENSHIFT), ("kubespray", table::KUBESPRAY)]
    {
        let _ = write!(
            text,
            "\n### {title}\n\n| Variables | Status | Setting, effect, or what is left out |\n|---|---|---|\n"
        );
        for row in rows {
            let (status, note) = match row.treatment {
                Treatment::Sets(path) => (Status::Honoured, format!("`{path}`")),
                Treatment::Translated(effect) => (Status::Translated, effect.to_owned()),
                Treatment::Unsupported(topic, Some((concern, _))) if concern.needs_consent() => {
                    (Status::Unsupported, format!("{topic} (**needs consent**)"))
                }
                Treatment::Unsupported(topic, _) => (Status::Unsupported, topic.to_owned()),
            };
            let names: Vec<String> = row.names().map(|name| format!("`{name}`")).collect();
            let _ = writeln!(text, "| {} | {status} | {note} |", names.join(", "));
        }
    }
    text
}
