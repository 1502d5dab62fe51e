//! The value of an Ansible variable.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

/// Cheap to clone, so that a YAML alias or a host range shares what it repeats.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Null,
    Bool(bool),
    Int(i64),
    /// With its spelling, since version 3.10 is not 3.1.
    Float(f64, Arc<str>),
    Text(Arc<str>),
    /// Text that is never rendered as Jinja.
    Unsafe(Arc<str>),
    /// Still encrypted.
    Vault(Arc<str>),
    List(Arc<[Data]>),
    Map(Arc<Map>),
}

pub type Map = IndexMap<String, Entry>;

#[derive(Clone, Debug)]
pub struct Entry {
    /// The key's line in a YAML file, or 0.
    pub line: usize,
    pub value: Data,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Data {
    pub fn text(text: impl Into<Arc<str>>) -> Self {
        Self::Text(text.into())
    }

    pub fn map(pairs: impl IntoIterator<Item = (String, Data)>) -> Self {
        Self::Map(Arc::new(pairs.into_iter().map(|(key, value)| (key, Entry { line: 0, value })).collect()))
    }

    /// As `ansible-inventory` prints it.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => json!(flag),
            Self::Int(number) => json!(number),
            Self::Float(number, _) => json!(number),
            Self::Text(text) => json!(text),
            Self::Unsafe(text) => json!({ "__ansible_unsafe": text }),
            Self::Vault(text) => json!({ "__ansible_vault": text }),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => map.iter().map(|(key, entry)| (key, entry.value.to_json())).collect(),
        }
    }

    /// Roughly the bytes that it takes when written out.
    pub fn weight(&self) -> usize {
        8 + match self {
            Self::Text(text) | Self::Unsafe(text) | Self::Vault(text) => text.len(),
            Self::List(items) => items.iter().map(Self::weight).sum(),
            Self::Map(map) => map.iter().map(|(key, entry)| key.len() + entry.value.weight()).sum(),
            _ => 0,
        }
    }

    /// What a scalar becomes as the key of a JSON object.
    pub fn as_key(&self) -> Option<String> {
        match self {
            Self::Null | Self::Float(..) => Some(self.to_json().to_string()),
            _ => self.as_text(),
        }
    }

    pub fn as_text(&self) -> Option<String> {
        match self {
            Self::Text(text) | Self::Unsafe(text) | Self::Float(_, text) => Some(text.to_string()),
            Self::Int(number) => Some(number.to_string()),
            Self::Bool(flag) => Some(flag.to_string()),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        self.as_text()?.trim().parse().ok()
    }

    /// As Ansible's `bool` filter reads it.
    pub fn as_bool(&self) -> Option<bool> {
        match self.as_text()?.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" | "y" | "t" => Some(true),
            "false" | "no" | "off" | "0" | "n" | "f" => Some(false),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<Arc<Map>> {
        if let Self::Map(map) = self.structured() { Some(map) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.as_map()?.get(key).map(|entry| entry.value.clone())
    }

    pub fn text_at(&self, key: &str) -> Option<String> {
        self.get(key)?.as_text()
    }

    /// Empty where there is no list.
    pub fn list_at(&self, key: &str) -> Vec<Self> {
        self.get(key).and_then(|items| items.as_list()).unwrap_or_default()
    }

    /// A list's items, or text divided at its commas.
    pub fn as_list(&self) -> Option<Vec<Self>> {
        match self.structured() {
            Self::List(items) => Some(items.to_vec()),
            other => {
                let text = other.as_text()?;
                Some(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Self::text).collect())
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        match self.structured() {
            Self::Null => true,
            Self::Text(text) | Self::Unsafe(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
            _ => false,
        }
    }
}
