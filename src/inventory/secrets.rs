//! A secret that is written as `{ env = "NAME" }` or `{ file = "PATH" }`.

use std::path::Path;

use serde_json::{Map, Value};

use super::draft::excerpt;
use super::paths::absolute;
use crate::finding::Location;
use crate::store::read_text;

/// The error is a complaint and a fix. A relative path starts from the file `at`.
pub fn look_up(reference: &Map<String, Value>, at: Option<Location>) -> Result<String, (String, String)> {
    let only = reference.iter().next().filter(|_| reference.len() == 1);
    let (source, text, fix) = match only.and_then(|(key, value)| Some((key.as_str(), value.as_str()?))) {
        Some(("env", name)) => {
            let text = std::env::var(name).map_err(|_| "which is not set".to_owned());
            (format!("the environment variable `{}`", excerpt(name)), text, "Export it before you run the installer.")
        }
        Some(("file", path)) => {
            let inventory = at.unwrap_or_default().file;
            let path = absolute(Path::new(path), Path::new(&inventory).parent().unwrap_or(Path::new("")));
            let text = read_text(&path)
                .map(|text| text.trim().to_owned())
                .map_err(|error| format!("which cannot be read: {error}"));
            ("a file".to_owned(), text, "Put the secret in that file, alone.")
        }
        _ => {
            let fix = r#"Write the secret in quotes, or `{ env = "NAME" }`, or `{ file = "PATH" }`."#;
            return Err(("is a table that names neither one variable nor one file".to_owned(), fix.to_owned()));
        }
    };
    // A CI system sets the variable of a secret that it lacks to nothing.
    let secret = text.and_then(|text| match text.trim_end_matches(['\r', '\n']) {
        "" => Err("which is empty".to_owned()),
        secret if secret.contains(['\r', '\n']) => Err("which has several lines".to_owned()),
        secret => Ok(secret.to_owned()),
    });
    secret.map_err(|why| (format!("comes from {source}, {why}"), fix.to_owned()))
}
