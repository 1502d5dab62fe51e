//! Takes the values of environment variables, arguments, headers and annotations out of Kubernetes objects.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::harmless;
use crate::secret::Secret;

static FLAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:-[A-Za-z]|--?[a-z]+(?:[._-][a-z]+)+|--[a-z]{0,20})$").expect("a valid pattern"));
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[\w./-]{1,80}$").expect("a valid pattern"));

/// `taken` is given each value with its name, which is empty for an argument that follows no flag.
pub(super) fn take_out(value: &mut Value, taken: &mut impl FnMut(&str, &str)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| take_out(item, taken)),
        Value::Object(fields) => {
            for (key, field) in fields {
                match (key.as_str(), field) {
                    ("env" | "httpHeaders", Value::Array(pairs)) => {
                        for pair in pairs {
                            let name = pair["name"].as_str().unwrap_or_default().to_owned();
                            pair.get_mut("value").into_iter().for_each(|value| hide(&name, value, taken));
                        }
                    }
                    ("command" | "args", Value::Array(words)) => arguments(words, key == "command", taken),
                    ("annotations" | "volumeAttributes" | "options", Value::Object(map)) => {
                        let unknown = map.iter_mut().filter(|(name, _)| !harmless::annotation(name));
                        unknown.for_each(|(name, value)| hide(name, value, taken));
                    }
                    ("path", Value::String(path)) => {
                        if let Some((before, query)) = path.split_once('?') {
                            taken("", query);
                            *path = format!("{before}?{}", Secret::MASK);
                        }
                    }
                    (_, field) => take_out(field, taken),
                }
            }
        }
        _ => {}
    }
}

fn hide(name: &str, value: &mut Value, taken: &mut impl FnMut(&str, &str)) {
    if let Some(text) = value.as_str().filter(|text| !harmless::setting(name, text)) {
        taken(name, text);
        *value = Secret::MASK.into();
    }
}

/// The program and the flags' names stay.
fn arguments(words: &mut [Value], has_program: bool, taken: &mut impl FnMut(&str, &str)) {
    let mut flag = String::new();
    for (index, word) in words.iter_mut().enumerate() {
        let (text, before) = (word.as_str().unwrap_or_default().to_owned(), std::mem::take(&mut flag));
        if FLAG.is_match(&text) {
            flag = text;
        } else if let Some((name, value)) = text.split_once('=').filter(|(name, _)| FLAG.is_match(name)) {
            if !harmless::setting(name, value) {
                taken(name, value);
                *word = format!("{name}={}", Secret::MASK).into();
            }
        } else if !(has_program && index == 0 && PROGRAM.is_match(&text)) {
            hide(&before, word, taken);
        }
    }
}
