//! Keeps the generated parts of the manual in step with the code. `UPDATE=1` rewrites them.

use serde_json::{Value, json};

use super::ansible::reference as variables;
use super::convert::inline;
use super::draft::child;
use super::schema::{self, Kind, Schema};
use crate::cluster::Cluster;

/// Every key of the TOML inventory, in Markdown.
fn keys() -> String {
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
                    if field.is_secret() { "[secret](#secrets)".to_owned() } else { type_name(&kind) },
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
        Kind::Map(of) if of.is_secret() => "table of [secrets](#secrets)".to_owned(),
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

const MARK: &str = "<!-- Generated below this line: UPDATE=1 cargo test --lib inventory::manual -->\n";

fn keep_in_step(file: &str, expected: impl Fn(&str) -> String) {
    let present =
        fs_err::read_to_string(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap_or_default();
    let expected = expected(&present);
    if std::env::var_os("UPDATE").is_some() {
        return fs_err::write(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file), expected).unwrap();
    }
    assert!(present == expected, "{file} is out of date. Run: UPDATE=1 cargo test --lib inventory::manual");
}

fn with_tables(page: &str, tables: &str) -> String {
    format!("{}{MARK}{tables}", page.split(MARK).next().unwrap())
}

#[test]
fn the_json_schema_is_current() {
    keep_in_step("docs/inventory.schema.json", |_| super::schema::json());
}

#[test]
fn the_reference_of_keys_is_current() {
    keep_in_step("docs/inventory.md", |page| with_tables(page, &keys()));
}

#[test]
fn the_reference_of_variables_is_current() {
    keep_in_step("docs/ansible.md", |page| with_tables(page, &variables()));
}
