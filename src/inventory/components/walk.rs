//! Holds one component's fields or flags against its table.

use serde_json::{Map, Value};

use super::component::Component;
use super::scalar::Scalar;
use super::table::{Fields, Gate, Table, Type};
use super::{spelling, units};
use crate::cluster::Flags;
use crate::finding::{Finding, Id};
use crate::inventory::draft::{Problems, child, excerpt, shown};
use crate::inventory::validate::names::is_flag;

pub struct Walk<'a> {
    table: &'static Table,
    component: Component,
    problems: &'a mut Problems,
    /// The keys from the component's top to the table that is being read.
    parents: Vec<String>,
    sound: bool,
}

impl<'a> Walk<'a> {
    pub fn new(table: &'static Table, component: Component, problems: &'a mut Problems) -> Self {
        Self { table, component, problems, parents: Vec::new(), sound: true }
    }

    /// Whether all is well. A number or a boolean becomes text where the field is text, as `cpu = 1` means one thing.
    pub fn configuration(mut self, given: &mut Map<String, Value>, path: &str) -> bool {
        self.fields(self.table.fields(self.component), given, path);
        self.sound
    }

    /// Whether all is well.
    pub fn flags(mut self, given: &Flags, path: &str) -> bool {
        let known = self.table.fields(self.component);
        for (name, text) in given {
            let path = child(path, name);
            match known.get(name) {
                Some(kind) => self.flag(kind, text, &path),
                None if is_flag(name) => self.unknown(known, name, &path),
                None => {
                    let fix = "Write the name alone, without dashes in front: `audit-log-maxage = \"30\"`.";
                    self.bad_value(&path, "is not a flag's name", fix);
                }
            }
        }
        self.sound
    }

    fn fields(&mut self, known: &Fields, given: &mut Map<String, Value>, path: &str) {
        for (key, value) in given {
            let path = child(path, key);
            match known.get(key) {
                Some(kind) => {
                    self.parents.push(key.clone());
                    self.field(kind, value, &path);
                    self.parents.pop();
                }
                None => self.unknown(known, key, &path),
            }
        }
    }

    fn field(&mut self, kind: &Type, value: &mut Value, path: &str) {
        match (kind, value) {
            (Type::Ignored, _) => self.ignored(path),
            // YAML's way to ask for the default.
            (_, Value::Null) => {}
            (Type::Fields(known), Value::Object(given)) => self.fields(known, given, path),
            (Type::Map(entry), Value::Object(given)) => {
                given.iter_mut().for_each(|(key, value)| self.field(entry, value, &child(path, key)));
            }
            (Type::FeatureGates, Value::Object(given)) => {
                for (name, value) in given {
                    let path = child(path, name);
                    self.field(&Type::Scalar(Scalar::Bool), value, &path);
                    self.gate(name, value.as_bool(), &path);
                }
            }
            (Type::List(item), Value::Array(items)) => {
                items.iter_mut().enumerate().for_each(|(index, value)| self.field(item, value, &child(path, index)));
            }
            (Type::List(_), _) => self.bad_value(path, "must be a list", "Put it in brackets: `[…]`."),
            (Type::Scalar(scalar), value) => self.scalar(scalar, value, path),
            _ => self.bad_value(path, "must be a table", "Write it as `{ key = value }`."),
        }
    }

    fn scalar(&mut self, scalar: &Scalar, value: &mut Value, path: &str) {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match value {
            _ if scalar.accepts_field(value) => {}
            Value::Array(_) | Value::Object(_) => {
                let fix = "Write one value. A key that holds dots needs quotes.";
                self.bad_value(path, &format!("must be {}", scalar.expected()), fix);
            }
            _ if scalar.accepts_field(&text.as_str().into()) => *value = text.into(),
            _ if text.parse::<Value>().is_ok_and(|bare| scalar.accepts_field(&bare)) => {
                let fix = "Write it without quotes.";
                self.bad_value(path, &format!("is text, but must be {}", scalar.expected()), fix);
            }
            _ => self.misfit(scalar, "is", &text, path),
        }
    }

    fn flag(&mut self, kind: &Type, text: &str, path: &str) {
        let items = || text.split(',').filter(|_| !text.is_empty());
        match kind {
            Type::Ignored => self.ignored(path),
            Type::Scalar(scalar) if !scalar.accepts(text) => self.misfit(scalar, "is", text, path),
            Type::List(item) => {
                if let Type::Scalar(scalar) = &**item {
                    items().filter(|item| !scalar.accepts(item)).for_each(|it| self.misfit(scalar, "holds", it, path));
                }
            }
            Type::FeatureGates => {
                for item in items().filter(|item| !item.trim().is_empty()) {
                    let (name, state) = item.split_once('=').unwrap_or((item, ""));
                    let (name, state) = (name.trim().trim_start_matches("kube:"), units::boolean(state.trim()));
                    if state.is_none() {
                        let fix = "Write each gate as `Name=true` or `Name=false`, with commas between them.";
                        self.bad_value(path, &format!("holds `{}`, which sets no feature gate", excerpt(item)), fix);
                    } else {
                        self.gate(name, state, path);
                    }
                }
            }
            _ => {}
        }
    }

    fn gate(&mut self, name: &str, wanted: Option<bool>, path: &str) {
        let (table, quoted) = (self.table, excerpt(name));
        let minor = table.minor;
        match (table.gates.get(name), wanted) {
            (Some(Gate::AlwaysOn), Some(on @ false)) | (Some(Gate::AlwaysOff), Some(on @ true)) => {
                let message = format!("the feature gate `{quoted}` is locked to {} in Kubernetes {minor}", !on);
                self.report(path, Finding::error(Id::InventoryValue, message).fix("Remove it."));
            }
            (Some(_), _) => {}
            (None, _) => {
                let likely = || spelling::meant(name, table.gates.keys().map(String::as_str));
                let fix = spelling::other_versions(table, |other| other.gates.contains_key(name))
                    .or_else(|| likely().map(|likely| format!("Did you mean `{likely}`?")))
                    .unwrap_or_else(|| "Remove it. A gate is dropped once its feature is always on, or gone.".into());
                let message = format!("Kubernetes {minor} has no feature gate `{quoted}`");
                self.report(path, Finding::error(Id::InventoryUnknownKey, message).fix(fix));
            }
        }
    }

    fn unknown(&mut self, known: &Fields, key: &str, path: &str) {
        let (program, minor) = (self.component.program(), self.table.minor);
        let noun = if self.component.takes_flags() { "flag" } else { "field" };
        let name = excerpt(&child(&self.parents.join("."), key));
        let message = format!("{program} has no {noun} `{name}` in Kubernetes {minor}");
        let fix = spelling::fix(self.table, self.component, &self.parents, known, key);
        self.report(path, Finding::error(Id::InventoryUnknownKey, message).fix(fix));
    }

    fn ignored(&mut self, path: &str) {
        let (program, minor) = (self.component.program(), self.table.minor);
        let message = format!("`{}` has no effect: {program} ignores it in Kubernetes {minor}", shown(path));
        self.report(path, Finding::error(Id::InventoryNoEffect, message).fix("Remove it."));
    }

    fn misfit(&mut self, scalar: &Scalar, verb: &str, text: &str, path: &str) {
        // A URL may hold a password.
        let quoted = if text.contains('@') { "a value".to_owned() } else { format!("`{}`", excerpt(text)) };
        let fix = match scalar.meant(text) {
            Some(likely) => format!("Did you mean `{likely}`?"),
            None => format!("Write {}.", scalar.expected()),
        };
        self.bad_value(path, &format!("{verb} {quoted}, which {} cannot use", self.component.program()), &fix);
    }

    /// By its own path, since one Ansible variable may hold many settings.
    fn bad_value(&mut self, path: &str, complaint: &str, fix: &str) {
        self.report(path, Finding::error(Id::InventoryValue, format!("`{}` {complaint}", shown(path))).fix(fix));
    }

    fn report(&mut self, path: &str, finding: Finding) {
        self.sound = false;
        self.problems.add(path, finding);
    }
}
