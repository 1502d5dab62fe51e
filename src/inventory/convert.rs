//! Writes a cluster as TOML, leaving out what is the default and explaining the rest from the schema.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::ansible::{Account, Status, mask_url_passwords};
use super::draft::child;
use super::paths;
use super::schema::{self, Kind, Schema};
use crate::cluster::{Cluster, Named};
use crate::secret::Secret;
use crate::text::{printable, wrap};

const WIDTH: usize = 100;
/// Written even at their default, as a later release's default must not change an installed cluster.
const PINNED: &[&str] =
    &["version", "kubernetes.version", "api.port", "network.pods", "network.services", "network.node_prefix"];

/// Secrets are masked, unless the `given` settings are there to take them from.
pub fn to_toml(cluster: &Cluster, account: Option<&Account>, given: Option<&Map<String, Value>>) -> String {
    let mut cluster = cluster.clone();
    for (_, path) in paths::all(&mut cluster) {
        if let Some(rest) = std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
            *path = Path::new("~").join(rest);
        }
    }
    let mut settings = serde_json::to_value(&cluster).unwrap_or_default();
    // An installed cluster keeps the part of its version that the inventory leaves out.
    match cluster.kubernetes.named {
        Named::Nothing => settings["kubernetes"]["version"] = Value::Null,
        Named::Minor => settings["kubernetes"]["version"] = cluster.release().minor().to_string().into(),
        Named::Patch => {}
    }
    match given {
        Some(given) => reveal(&mut settings, &Value::Object(given.clone())),
        None => mask_urls(&mut settings),
    }
    let origin = account.map(|account| format!("# Converted from an inventory for {}.\n", account.written_for));
    let mut text = origin.unwrap_or_default();
    table(&mut text, &settings, &json!(Cluster::default()), schema::root(), "", true);
    if let Some(account) = account {
        left_out(&mut text, account);
    }
    text
}

fn reveal(value: &mut Value, given: &Value) {
    match value {
        Value::String(text) if text == Secret::MASK => *value = given.clone(),
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| reveal(item, &given[index])),
        Value::Object(map) => map.iter_mut().for_each(|(key, value)| reveal(value, &given[key])),
        _ => {}
    }
}

fn mask_urls(value: &mut Value) {
    match value {
        Value::String(text) if text.contains("://") => *text = mask_url_passwords(text),
        Value::Array(items) => items.iter_mut().for_each(mask_urls),
        Value::Object(map) => map.values_mut().for_each(mask_urls),
        _ => {}
    }
}

pub fn says_nothing(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(says_nothing),
        _ => value.is_null(),
    }
}

/// Plain keys first, then the tables below. Of a list of tables only the first is explained.
fn table(text: &mut String, value: &Value, default: &Value, schema: Schema, path: &str, explain: bool) {
    let mut below = String::new();
    for (key, field) in schema.fields() {
        let (value, default, path) = (&value[key], &default[key], child(path, key));
        let mut section = |header: String, value: &Value, schema: Schema, path: &str, explain: bool| {
            let mut body = String::new();
            table(&mut body, value, default, schema, path, explain);
            if !body.is_empty() {
                let needs_header = !body.starts_with("\n[") || header.starts_with("[[");
                below += &if needs_header { format!("\n{header}\n{body}") } else { body };
            }
        };
        match (field.kind(), value) {
            // Sections drop out when their body is empty. In a free-form table `evictionHard = {}` says something.
            (Kind::Table, _) if !path.starts_with("hosts.") => {
                section(format!("[{path}]"), value, field, &path, explain)
            }
            (Kind::Map(_), Value::Object(map)) if map.is_empty() => {}
            (Kind::Table | Kind::List(_), _) | (_, Value::Null) if says_nothing(value) => {}
            (Kind::List(of), Value::Array(items)) if matches!(of.kind(), Kind::Table) => {
                for (index, item) in items.iter().enumerate() {
                    section(format!("[[{path}]]"), item, of, &path, index == 0);
                }
            }
            (Kind::Map(of), Value::Object(map)) if matches!(of.kind(), Kind::Table) => {
                for (name, item) in map {
                    let path = child(&path, inline_key(name));
                    section(format!("[{path}]"), item, of, &path, explain);
                }
            }
            _ if value == default && !PINNED.contains(&path.as_str()) => {}
            (kind, _) => {
                if explain {
                    comment(text, &field.description(), "");
                }
                let mut value = value.clone();
                if let (Kind::Table, Value::Object(map)) = (kind, &mut value) {
                    map.retain(|_, value| !says_nothing(value));
                }
                *text += &format!("{key} = {}\n", inline(&value));
            }
        }
    }
    *text += &below;
}

fn inline_key(key: &str) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if is_bare { key.to_owned() } else { inline(&key.into()) }
}

/// JSON's strings are TOML's too, but for one character.
pub fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(map) if map.is_empty() => "{}".to_owned(),
        Value::Object(map) => {
            let pairs = map.iter().filter(|(_, value)| !value.is_null());
            let pairs: Vec<String> =
                pairs.map(|(key, value)| format!("{} = {}", inline_key(key), inline(value))).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        _ => value.to_string().replace('\x7f', "\\u007f"),
    }
}

fn comment(text: &mut String, words: &str, hanging: &str) {
    for line in wrap(&printable(words), WIDTH - 2, hanging) {
        *text += &format!("# {line}\n");
    }
}

fn left_out(text: &mut String, account: &Account) {
    let mut topics: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for variable in account.variables.iter().filter(|it| it.status >= Status::Unsupported && it.concern.is_none()) {
        let topic = if variable.status == Status::Unknown { "unknown" } else { variable.note };
        topics.entry(topic).or_default().push(&variable.name);
    }
    if !topics.is_empty() || !account.losses.is_empty() {
        *text += "\n# Not carried over (! affects security or data):\n";
    }
    for loss in &account.losses {
        let mark = if loss.concern.needs_consent() { '!' } else { '-' };
        let causes: Vec<String> = loss.causes.iter().map(|cause| cause.to_string()).collect();
        comment(text, &format!("{mark} {}: {}", loss.what, causes.join(", ")), "  ");
    }
    for (topic, names) in topics {
        comment(text, &format!("- {topic}: {}", names.join(", ")), "  ");
    }
}
