//! Tells which variables hold secrets, by name, by content and by use.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::builder::is_variable_name;
use super::model::{Inventory, Variable};
use crate::secret::Secret;

const SECRET_WORDS: &str =
    "passw|passphrase|pass$|pass_|_pw$|pwd|secret|token|credential|psk|key$|keys$|key_id|auth$|^vault_|hash$|_salt";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i-u){SECRET_WORDS}")));
/// Names of things that only point at a secret.
static HARMLESS_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i-u)(file|path|dir|_url|_name|_enabled|_in_ssl_keys)$"));
/// A password hash, a private key, or an assignment to a secret's name, all inside longer text.
static SECRET_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let assignment = r#"(pass|passw[a-z]*|secret|token|[_a-z]key)[a-z_]*['"]? *[:=]|sshpass"#;
    pattern(&format!(r"(?i-u)\$(apr1|[1256y][abxy]?|argon2[a-z]*)\$|\{{SS?HA\}}|PRIVATE KEY-----|{assignment}"))
});
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^:/@ ]+:)[^/ ][^ ]*@|(://[^:/@ ]*:)[^ ]+@"));

pub fn mask_url_passwords(text: &str) -> String {
    if !text.contains('@') || text.contains("@sha256:") {
        return text.to_owned();
    }
    URL_PASSWORD.replace_all(text, format!("${{1}}${{2}}{}@", Secret::MASK)).into_owned()
}

fn is_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(name) && !HARMLESS_NAME.is_match(name)
}

pub struct Masker<'a> {
    secret_names: HashSet<&'a str>,
}

impl<'a> Masker<'a> {
    /// A variable that a secret one refers to is secret too, whatever its name.
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut definitions: HashMap<&str, Vec<&Variable>> = HashMap::new();
        inventory.definitions().for_each(|(name, variable)| definitions.entry(name).or_default().push(variable));
        let mut masker = Self { secret_names: HashSet::new() };
        let mut hidden = Vec::new();
        let mut pending: Vec<&str> = definitions.keys().copied().collect();
        while let Some(name) = pending.pop() {
            if is_secret_name(name) || !is_variable_name(name) {
                masker.secret_names.insert(name);
            }
            for variable in &definitions[name] {
                mask(&mut variable.value.to_json(), masker.secret_names.contains(name), &mut hidden);
            }
            for text in hidden.drain(..) {
                let expressions = text.split("{{").skip(1).map(|rest| rest.split("}}").next().unwrap_or(rest));
                let words = expressions.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'));
                let named = words.filter_map(|word| definitions.get_key_value(word)).map(|(name, _)| *name);
                pending.extend(named.filter(|name| masker.secret_names.insert(name)));
            }
        }
        masker
    }

    pub fn shown(&self, name: &str, variable: &Variable) -> Value {
        let mut value = variable.value.to_json();
        mask(&mut value, variable.from_vault || self.secret_names.contains(name), &mut Vec::new());
        value
    }
}

/// Moves the texts that it masks to `hidden`.
fn mask(value: &mut Value, is_secret: bool, hidden: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, is_secret, hidden)),
        Value::Object(map) => {
            for (key, value) in map {
                // A bare `key` names a label, a taint or an edit.
                mask(value, is_secret || key == "__ansible_vault" || (key != "key" && is_secret_name(key)), hidden);
            }
        }
        Value::String(text) => {
            let shown = if is_secret || SECRET_TEXT.is_match(text) {
                Secret::MASK.to_owned()
            } else {
                mask_url_passwords(text)
            };
            if shown != *text {
                hidden.push(std::mem::replace(text, shown));
            }
        }
        Value::Number(_) if is_secret => *value = Secret::MASK.into(),
        _ => {}
    }
}
