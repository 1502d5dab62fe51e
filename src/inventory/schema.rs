//! The JSON Schema of the TOML inventory, which drives validation, conversion and the reference.

use std::sync::LazyLock;

use serde_json::Value;

use crate::cluster::Cluster;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = schemars::generate::SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<Cluster>().to_value();
    remove_nulls(&mut schema);
    schema
});

pub fn json() -> String {
    format!("{:#}\n", *SCHEMA)
}

pub(super) fn root() -> Schema {
    Schema(&SCHEMA)
}

/// TOML has no null: an optional setting is simply left out.
fn remove_nulls(schema: &mut Value) {
    match schema {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            if let Some(Value::Array(types)) = map.get_mut("type") {
                types.retain(|name| name != "null");
                if let [only] = types.as_slice() {
                    map["type"] = only.clone();
                }
            }
            if let Some([Value::Object(some), none]) = map.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
                && none["type"] == "null"
            {
                let mut merged = some.clone();
                map.shift_remove("anyOf");
                merged.append(map);
                *map = merged;
            }
            map.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}

/// One setting's part of the schema.
#[derive(Clone, Copy)]
pub(super) struct Schema(&'static Value);

pub(super) enum Kind {
    /// A table with known keys.
    Table,
    /// A table with keys of the user's choosing.
    Map(Schema),
    List(Schema),
    Choice(Vec<&'static str>),
    Address,
    Text,
    Integer {
        least: i64,
        most: i64,
    },
    Boolean,
    Any,
}

impl Schema {
    pub fn kind(self) -> Kind {
        let schema = self.0;
        let choices = self.choices();
        match schema["type"].as_str() {
            _ if !choices.is_empty() => Kind::Choice(choices),
            _ if self.is_secret() => Kind::Text,
            Some("object") if schema["properties"].is_object() => Kind::Table,
            Some("object") => Kind::Map(Self(&schema["additionalProperties"])),
            Some("array") => Kind::List(Self(&schema["items"])),
            Some("string") if schema["format"] == "ipv4" => Kind::Address,
            Some("string") => Kind::Text,
            Some("boolean") => Kind::Boolean,
            Some("integer") => Kind::Integer {
                least: schema["minimum"].as_i64().unwrap_or(i32::MIN.into()),
                most: schema["maximum"].as_i64().unwrap_or(i32::MAX.into()),
            },
            _ => Kind::Any,
        }
    }

    /// Whether it is or may hold one, and so can come from the environment or a file.
    pub fn is_secret(self) -> bool {
        self.0["writeOnly"] == true
    }

    fn choices(self) -> Vec<&'static str> {
        let nested = list(&self.0["oneOf"]).iter().flat_map(|choice| Self(choice).choices());
        list(&self.0["enum"]).iter().chain([&self.0["const"]]).filter_map(Value::as_str).chain(nested).collect()
    }

    pub fn fields(self) -> impl Iterator<Item = (&'static str, Schema)> + Clone {
        let fields = self.0["properties"].as_object().into_iter().flatten();
        fields.map(|(key, schema)| (key.as_str(), Self(schema)))
    }

    pub fn field(self, key: &str) -> Option<Schema> {
        self.0["properties"].get(key).map(Self)
    }

    /// The schema of a field, an entry or an item.
    pub fn below(self, key: &str) -> Option<Schema> {
        match self.kind() {
            Kind::Map(of) | Kind::List(of) => Some(of),
            _ => self.field(key),
        }
    }

    /// On one line.
    pub fn description(self) -> String {
        self.0["description"].as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub fn required(self) -> impl Iterator<Item = &'static str> {
        list(&self.0["required"]).iter().filter_map(Value::as_str)
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
