//! What the rules read one component's settings through, and report through.

use serde_json::Value;

use super::table::{Gate, Table};
use super::units;
use crate::finding::{Finding, Id};
use crate::inventory::draft::{Problems, child, shown};

/// Names are dotted paths below the component's key, such as `memorySwap.swapBehavior`.
pub struct Review<'a> {
    settings: &'a Value,
    path: &'a str,
    /// The part of `settings` that a host gave, and its key.
    host: Option<(&'a Value, String)>,
    problems: &'a mut Problems,
}

impl<'a> Review<'a> {
    pub fn new(settings: &'a Value, path: &'a str, problems: &'a mut Problems) -> Self {
        Self { settings, path, host: None, problems }
    }

    pub fn with_host(self, own: &'a Value, path: String) -> Self {
        Self { host: Some((own, path)), ..self }
    }

    pub fn get(&self, name: &str) -> &'a Value {
        lookup(self.settings, name)
    }

    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_null()
    }

    /// Whether it is there and is not false, empty or a zero duration.
    pub fn is_on(&self, name: &str) -> bool {
        match self.get(name) {
            Value::Null => false,
            Value::Bool(on) => *on,
            Value::String(text) => !(text.is_empty() || text.ends_with('s') && units::duration(text) == Some(0.0)),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            Value::Number(_) => true,
        }
    }

    pub fn text(&self, name: &str) -> &'a str {
        self.get(name).as_str().unwrap_or_default()
    }

    pub fn seconds(&self, name: &str) -> Option<f64> {
        units::duration(self.text(name))
    }

    /// The keys of a table. The empty name is the component's own.
    pub fn keys(&self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let table = if name.is_empty() { self.settings } else { self.get(name) };
        table.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
    }

    /// The component would not start. The finding is at the first of `names` that the host set, or else the cluster.
    pub fn conflict(&mut self, names: &[&str], complaint: &str, fix: &str) {
        let path = self.blame(names);
        let message = format!("`{}` cannot be used: {complaint}", shown(&path));
        self.problems.add(&path, Finding::error(Id::InventoryValue, message).fix(fix));
    }

    /// The component would start, and the setting would not do what it says.
    pub fn no_effect(&mut self, name: &str, why: &str, fix: &str) {
        let path = self.blame(&[name]);
        let message = format!("`{}` has no effect: {why}", shown(&path));
        self.problems.add(&path, Finding::error(Id::InventoryNoEffect, message).fix(fix));
    }

    /// Refuses a field whose feature gate is off. A version that has dropped the gate has the feature.
    pub fn needs_gate(&mut self, name: &str, gate: &str, table: &Table) {
        let by_default = !matches!(table.gates.get(gate), Some(Gate::Off | Gate::AlwaysOff));
        if self.is_on(name) && !self.get("featureGates")[gate].as_bool().unwrap_or(by_default) {
            let complaint = format!("the feature gate {gate} is off in Kubernetes {}", table.minor);
            self.conflict(&[name], &complaint, &format!("Add `featureGates.{gate} = true` beside it, or remove it."));
        }
    }

    /// Hidden metrics can be shown for the version before this one, and for no other.
    pub fn hidden_metrics(&mut self, name: &str, table: &Table) {
        let previous = format!("1.{}", table.minor.1 - 1);
        if self.is_on(name) && self.text(name) != previous {
            let complaint = format!("Kubernetes {} takes only the version before it", table.minor);
            self.conflict(&[name], &complaint, &format!("Write \"{previous}\", or remove it."));
        }
    }

    fn blame(&self, names: &[&str]) -> String {
        let set_in = |settings: &Value, path: &str| {
            names.iter().find(|name| !lookup(settings, name).is_null()).map(|name| child(path, name))
        };
        let of_host = self.host.as_ref().and_then(|(own, path)| set_in(own, path));
        of_host.or_else(|| set_in(self.settings, self.path)).unwrap_or_else(|| self.path.to_owned())
    }
}

/// A key may hold dots itself, as `memory.available` does.
fn lookup<'a>(value: &'a Value, name: &str) -> &'a Value {
    match (value.get(name), name.split_once('.')) {
        (Some(found), _) => found,
        (None, Some((first, rest))) => lookup(&value[first], rest),
        (None, None) => &Value::Null,
    }
}
