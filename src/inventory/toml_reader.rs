//! Lays a TOML file over a draft. Tables merge, hosts merge by name, and anything else replaces what was there.

use std::collections::HashMap;

use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::draft::{Draft, child, excerpt, tidy};
use super::file::TextFile;
use super::schema::{self, Schema};
use super::validate::names::normalise;
use crate::finding::{BadInput, Finding, Id};

/// Ansible's files have any name, so content comes first: only TOML has `[[`, and only INI `[group:kind]`.
pub fn is_toml(file: &TextFile) -> bool {
    let lines = || file.text.lines().map(str::trim);
    let sets_hosts = |line: &str| line.strip_prefix("hosts").is_some_and(|rest| rest.trim_start().starts_with("= ["));
    let is_ansible = |line: &str| {
        ["---", "all:", "[masters]"].contains(&line)
            || line.starts_with('[') && (line.ends_with(":vars]") || line.ends_with(":children]"))
    };
    lines().any(|line| line.starts_with("[[") && line.trim_start_matches(['[', ' ']).starts_with("host"))
        || (file.name.to_lowercase().ends_with(".toml") || lines().any(sets_hosts)) && !lines().any(is_ansible)
}

pub fn lay_over(draft: &mut Draft, file: &TextFile) -> Result<(), BadInput> {
    let (table, errors) = DeTable::parse_recoverable(&file.text);
    if !errors.is_empty() {
        let mut findings: Vec<Finding> = errors.iter().map(|error| syntax_error(error, file)).collect();
        // Further errors on a line follow from its first.
        findings.sort_by(|a, b| a.location.cmp(&b.location));
        findings.dedup_by(|a, b| a.location == b.location);
        return Err(BadInput(tidy(findings)));
    }
    let mut settings = std::mem::take(&mut draft.settings);
    Reader { draft, file }.merge(&mut settings, table.get_ref(), "");
    draft.settings = settings;
    Ok(())
}

/// The line itself is never quoted: it may hold a password.
fn syntax_error(error: &toml::de::Error, file: &TextFile) -> Finding {
    let at = error.span().map_or(file.at(0), |span| file.at_offset(span.start));
    let line = error.span().map_or("", |span| file.line_around(span.start));
    let fix = if line.contains(['“', '”', '‘', '’']) {
        "Replace the typographic quotes with plain ones."
    } else if line.contains('\u{a0}') {
        "Replace the no-break space on this line with a plain one."
    } else if line.trim_start().starts_with("[hosts]") {
        "Each host starts with `[[hosts]]`, in double brackets."
    } else if line.contains('\\') {
        "Put text with backslashes in single quotes."
    } else {
        "Write `key = \"text\"`, `key = 1`, `key = true` or `key = [\"a\", \"b\"]`. Names and addresses need quotes, \
         and each key may be set once."
    };
    Finding::error(Id::InventorySyntax, format!("this is not valid TOML: {}", error.message())).at(at).fix(fix)
}

/// A later `{ file = … }` replaces an earlier `{ env = … }`.
fn is_secret(path: &str) -> bool {
    // A key of a map, such as a registry's name, may hold dots.
    fn leads_to_one(schema: Schema, path: &str) -> bool {
        let splits = path.match_indices('.').map(|(at, _)| (&path[..at], &path[at + 1..]));
        let mut below = splits.filter_map(|(key, rest)| Some((schema.below(key)?, rest)));
        schema.below(path).is_some_and(Schema::is_secret) || below.any(|(schema, rest)| leads_to_one(schema, rest))
    }
    leads_to_one(schema::root(), path)
}

struct Reader<'a> {
    draft: &'a mut Draft,
    file: &'a TextFile,
}

impl Reader<'_> {
    fn merge(&mut self, into: &mut Map<String, Value>, table: &DeTable, path: &str) {
        for (key, value) in table {
            let name: &str = key.get_ref();
            let path = child(path, name);
            if let ("hosts", Some(Value::Array(hosts)), DeValue::Array(more)) =
                (path.as_str(), into.get_mut(name), value.get_ref())
            {
                self.merge_hosts(hosts, more);
                continue;
            }
            self.draft.problems.origins.insert(path.clone(), self.file.at_offset(key.span().start));
            match (into.get_mut(name), value.get_ref()) {
                (Some(Value::Object(below)), DeValue::Table(table)) if !is_secret(&path) => {
                    self.merge(below, table, &path)
                }
                _ => drop(into.insert(name.to_owned(), self.convert(value, &path))),
            }
        }
    }

    /// A host that the inventory lacks is added if it has roles, so one settings file can serve several inventories.
    fn merge_hosts(&mut self, hosts: &mut Vec<Value>, more: &[Spanned<DeValue>]) {
        let named = |(index, host): (usize, &Value)| Some((normalise(host["name"].as_str()?), index));
        let by_name: HashMap<String, usize> = hosts.iter().enumerate().filter_map(named).collect();
        for host in more {
            let at = self.file.at_offset(host.span().start);
            let name = host.get_ref().get("name").and_then(|name| name.get_ref().as_str()).map(normalise);
            let known = name.as_ref().and_then(|name| by_name.get(name));
            match (known.and_then(|&index| Some((index, hosts[index].as_object_mut()?))), host.get_ref(), name) {
                (Some((index, below)), DeValue::Table(table), _) => self.merge(below, table, &child("hosts", index)),
                (None, DeValue::Table(table), Some(name)) if !table.contains_key("roles") => {
                    let message =
                        format!("the settings for {} are unused: the inventory has no such host", excerpt(&name));
                    self.draft.problems.findings.push(Finding::info(Id::InventoryUnusedSettings, message).at(at));
                }
                _ => {
                    let path = child("hosts", hosts.len());
                    self.draft.problems.origins.insert(path.clone(), at);
                    hosts.push(self.convert(host, &path));
                }
            }
        }
    }

    fn convert(&mut self, value: &Spanned<DeValue>, path: &str) -> Value {
        match value.get_ref() {
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Datetime(date) => date.to_string().into(),
            DeValue::Integer(number) => self.number(i64::from_str_radix(number.as_str(), number.radix()).ok(), path),
            DeValue::Float(number) => {
                self.draft.spellings.insert(path.to_owned(), number.as_str().to_owned());
                self.number(number.as_str().parse::<f64>().ok().filter(|number| number.is_finite()), path)
            }
            DeValue::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| {
                    let path = child(path, index);
                    self.draft.problems.origins.insert(path.clone(), self.file.at_offset(item.span().start));
                    self.convert(item, &path)
                })
                .collect(),
            DeValue::Table(table) => {
                let mut map = Map::new();
                self.merge(&mut map, table, path);
                map.into()
            }
        }
    }

    fn number(&mut self, number: Option<impl Into<Value>>, path: &str) -> Value {
        number.map(Into::into).unwrap_or_else(|| {
            let fix = "Write a finite number that fits in 64 bits.";
            self.draft.problems.bad_value(path, "is not a usable number", fix);
            self.draft.problems.mark_replaced(path);
            Value::Null
        })
    }
}
