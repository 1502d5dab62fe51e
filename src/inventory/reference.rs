//! The reference tables of the manual, made from the schema and from the table of Ansible variables.

use serde_json::{Value, json};

pub use super::ansible::reference as variables;
use super::convert::inline;
use super::draft::child;
use super::schema::{self, Kind, Schema};
use crate::cluster::Cluster;

/// Every key of the TOML inventory, in Markdown.
pub fn keys() -> String {
    table("Top level", "", schema::root(), schema::root(), &json!(Cluster::default()))
}

fn table(title: &str, path: &str, field: Schema, schema: Schema, default: &Value) -> String {
    let (mut rows, mut below) = (String::new(), String::new());
    for (key, field) in schema.fields() {
        let path = child(path, key);
        match field.kind() {
            Kind::Table if path == "hosts.ssh" => {
                rows += "| `ssh` | table | | The keys of `[ssh]`, for this host alone. |\n"
            }
            Kind::Table => below += &table(&format!("`[{path}]`"), &path, field, field, &default[key]),
            Kind::List(of) if matches!(of.kind(), Kind::Table) => {
                below += &table(&format!("`[[{path}]]`"), &path, field, of, &Value::Null)
            }
            Kind::Map(of) if matches!(of.kind(), Kind::Table) => {
                below += &table(&format!("`[{path}.\"NAME\"]`"), &path, field, of, &Value::Null)
            }
            kind => {
                let default = match &default[key] {
                    _ if schema.required().any(|required| required == key) => "required".to_owned(),
                    value if value.is_null() || *value == "" || value.is_array() || value.is_object() => String::new(),
                    value => format!("`{}`", inline(value)),
                };
                rows += &format!(
                    "| `{key}` | {} | {default} | {} |\n",
                    type_name(&kind),
                    field.description().replace('|', "\\|")
                );
            }
        }
    }
    let about = Some(field.description()).filter(|text| !text.is_empty() && !path.is_empty()).map(|text| text + "\n\n");
    match rows.is_empty() {
        true => below,
        false => format!(
            "\n### {title}\n\n{}| Key | Type | Default | Meaning |\n|---|---|---|---|\n{rows}{below}",
            about.unwrap_or_default()
        ),
    }
}

fn type_name(kind: &Kind) -> String {
    match kind {
        Kind::Map(of) if matches!(of.kind(), Kind::Text) => "table of text".to_owned(),
        Kind::Table | Kind::Map(_) | Kind::Any => "table".to_owned(),
        Kind::List(of) => format!("list of {}", type_name(&of.kind())),
        Kind::Choice(choices) => choices.iter().map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(", "),
        Kind::Address => "IPv4 address".to_owned(),
        Kind::Text => "text".to_owned(),
        Kind::Integer { .. } => "number".to_owned(),
        Kind::Boolean => "boolean".to_owned(),
    }
}
