//! Holds a draft against the schema. What does not fit is reported and repaired, so that validation
//! can go on and the user hears of every mistake at once.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::draft::{Draft, Problems, child, excerpt, shown, tidy};
use super::schema::{self, Kind, Schema};
use super::secrets;
use crate::cluster::{Cluster, FORMAT_VERSION};
use crate::finding::{BadInput, Finding, Id};
use crate::text::{closest, suggest};

/// Comes first and alone, since a later format's keys would all look like mistakes.
pub fn check_format_version(draft: &Draft) -> Result<(), BadInput> {
    match draft.settings.get("version").and_then(Value::as_i64) {
        Some(version) if version != i64::from(FORMAT_VERSION) => {
            let message = format!("the file has format version {version}; this release reads version {FORMAT_VERSION}");
            let fix = format!("Use a newer installer, or write `version = {FORMAT_VERSION}`.");
            Err(Finding::error(Id::InventoryVersion, message).at(draft.problems.origins.of("version")).fix(fix).into())
        }
        _ => Ok(()),
    }
}

pub fn conform(draft: &mut Draft) -> Result<Cluster, BadInput> {
    let Draft { settings, spellings, problems, .. } = draft;
    Walk { problems, spellings }.table(settings, schema::root(), "");
    match Cluster::deserialize(&*settings) {
        Ok(mut cluster) => {
            cluster.origins = problems.origins.clone();
            Ok(cluster)
        }
        Err(error) => {
            let fix = "`installer explain inventory` lists every setting.";
            problems.add("", Finding::error(Id::InventoryValue, error.to_string()).fix(fix));
            Err(BadInput(tidy(std::mem::take(&mut problems.findings))))
        }
    }
}

struct Walk<'a> {
    problems: &'a mut Problems,
    spellings: &'a HashMap<String, String>,
}

impl Walk<'_> {
    /// Whether the value can be used, perhaps after repair. Text is quoted only where it is never a secret.
    fn fits(&mut self, value: &mut Value, schema: Schema, path: &str) -> bool {
        let (complaint, fix) = match (schema.kind(), &mut *value) {
            (Kind::Any, _) | (Kind::Boolean, Value::Bool(_)) => return true,
            (Kind::Text, Value::Object(reference)) if schema.is_secret() => {
                match secrets::look_up(reference, self.problems.origins.of(path)) {
                    Ok(secret) => {
                        *value = secret.into();
                        return true;
                    }
                    Err(mistake) => mistake,
                }
            }
            (Kind::Table, Value::Object(table)) => {
                self.table(table, schema, path);
                return true;
            }
            (Kind::Map(of), Value::Object(map)) => {
                map.retain(|key, value| self.entry(value, of, &child(path, key)));
                return true;
            }
            (Kind::List(of), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    if !self.fits(item, of, &child(path, index)) {
                        *item = stand_in(of);
                    }
                }
                return true;
            }
            (Kind::Choice(choices), Value::String(text)) => {
                if choices.contains(&text.as_str()) {
                    return true;
                }
                (format!("cannot be `{}`", excerpt(text)), suggest(&excerpt(text).to_lowercase(), choices))
            }
            (Kind::Address, Value::String(text)) => match text.parse::<Ipv4Addr>() {
                Ok(_) => return true,
                Err(_) => (
                    format!("is `{}`, which is not an IPv4 address", excerpt(text)),
                    "Write four numbers from 0 to 255, such as \"192.0.2.11\". IPv6 is not supported.".to_owned(),
                ),
            },
            (Kind::Text, Value::String(text)) => {
                if !matches!(path, "network.pods" | "network.services") || text.parse::<Ipv4Net>().is_ok() {
                    return true;
                }
                let fix = "Write an address and a prefix length, such as \"10.128.0.0/14\". IPv6 is not supported.";
                (format!("is `{}`, which is not an IPv4 range", excerpt(text)), fix.to_owned())
            }
            (Kind::Text, Value::Number(_)) if path == "kubernetes.version" => return self.entry(value, schema, path),
            (Kind::Integer { least, most }, Value::Number(number)) => {
                if number.as_i64().is_some_and(|number| (least..=most).contains(&number)) {
                    return true;
                }
                (format!("cannot be {number}"), format!("Write a whole number from {least} to {most}."))
            }
            (kind, found) => (format!("is {}, but must be {}", described(found), expected(&kind)), how(&kind, path)),
        };
        self.problems.bad_value(path, complaint, fix);
        self.problems.mark_replaced(path);
        false
    }

    /// Flags, labels and versions are text, but `30` or `true` there means only one thing.
    fn entry(&mut self, value: &mut Value, schema: Schema, path: &str) -> bool {
        if matches!(schema.kind(), Kind::Text) && (value.is_number() || value.is_boolean()) {
            let spelling = self.spellings.get(path).filter(|_| value.is_f64());
            *value = spelling.cloned().unwrap_or_else(|| value.to_string()).into();
        }
        self.fits(value, schema, path)
    }

    fn table(&mut self, table: &mut Map<String, Value>, schema: Schema, path: &str) {
        let mut misspelt = Vec::new();
        table.retain(|key, value| match schema.field(key) {
            Some(field) => self.fits(value, field, &child(path, key)),
            None => {
                misspelt.extend(self.unknown_key(key, schema, path));
                false
            }
        });
        for meant in misspelt.into_iter().filter(|meant| !table.contains_key(*meant)) {
            self.problems.mark_replaced(&child(path, meant));
        }
        for key in schema.required() {
            if let (false, Some(field)) = (table.contains_key(key), schema.field(key)) {
                let path = child(path, key);
                let finding = Finding::error(Id::InventoryMissingKey, format!("`{}` is missing", shown(&path)));
                self.problems.add(&path, finding.fix(format!("Add `{key}`, which is {}.", expected(&field.kind()))));
                self.problems.mark_replaced(&path);
                table.insert(key.to_owned(), stand_in(field));
            }
        }
    }

    /// Returns the key that was probably meant.
    fn unknown_key(&mut self, key: &str, schema: Schema, path: &str) -> Option<&'static str> {
        let known = schema.fields().map(|(key, _)| key);
        let word = excerpt(key).to_lowercase();
        let meant = closest(&word, known.clone());
        let fix = match home_of(&word, schema::root(), "") {
            Some(home) if meant.is_none() && home.is_empty() => "Move it above the first `[table]`.".to_owned(),
            Some(home) if meant.is_none() => format!("It belongs under `{home}`. Here: {}", suggest(&word, known)),
            _ => suggest(&word, known),
        };
        let place = if path.is_empty() { String::new() } else { format!(" in `{}`", shown(path)) };
        let finding = Finding::error(Id::InventoryUnknownKey, format!("unknown key `{}`{place}", excerpt(key)));
        self.problems.add(&child(path, key), finding.fix(fix));
        meant
    }
}

/// The table that does have this key.
fn home_of(key: &str, schema: Schema, path: &str) -> Option<String> {
    match schema.kind() {
        Kind::Table if schema.field(key).is_some() => Some(path.to_owned()),
        Kind::Table => schema.fields().find_map(|(name, field)| home_of(key, field, &child(path, name))),
        Kind::List(of) => home_of(key, of, path),
        _ => None,
    }
}

fn stand_in(schema: Schema) -> Value {
    match schema.kind() {
        Kind::Table => schema.required().filter_map(|key| Some((key, stand_in(schema.field(key)?)))).collect(),
        Kind::Map(_) | Kind::Any => Map::new().into(),
        Kind::List(_) => Value::Array(Vec::new()),
        Kind::Choice(choices) => choices.last().copied().into(),
        Kind::Address => "0.0.0.0".into(),
        Kind::Text => "".into(),
        Kind::Integer { least, .. } => least.into(),
        Kind::Boolean => false.into(),
    }
}

fn described(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a table",
    }
}

fn expected(kind: &Kind) -> String {
    match kind {
        Kind::Table | Kind::Map(_) | Kind::Any => "a table".to_owned(),
        Kind::List(of) => format!("a list, each item {}", expected(&of.kind())),
        Kind::Choice(choices) => format!("one of {}", choices.join(", ")),
        Kind::Address => "an IPv4 address".to_owned(),
        Kind::Text => "text".to_owned(),
        Kind::Integer { .. } => "a whole number".to_owned(),
        Kind::Boolean => "true or false".to_owned(),
    }
}

fn how(kind: &Kind, path: &str) -> String {
    match kind {
        Kind::List(of) if matches!(of.kind(), Kind::Table) => {
            format!("Start each with `[[{}]]`, in double brackets.", shown(path))
        }
        Kind::List(_) => "Put it in brackets: `[\"…\"]`.".to_owned(),
        Kind::Table | Kind::Map(_) | Kind::Any => {
            "Write it as `{ key = \"value\" }`. A key that holds dots needs quotes.".to_owned()
        }
        Kind::Choice(_) | Kind::Address | Kind::Text => {
            "Write one value in quotes. A key that holds dots needs quotes too.".to_owned()
        }
        Kind::Integer { .. } | Kind::Boolean => "Write it without quotes.".to_owned(),
    }
}
