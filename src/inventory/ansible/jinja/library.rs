//! What Ansible adds to Jinja, as far as inventories use it. Nothing here writes a file or runs a program.

use std::path::{Path, PathBuf};

use base64::Engine;
use minijinja::value::{Kwargs, Value};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior};

use crate::inventory::ansible::data::Data;
use crate::inventory::ansible::limits;
use crate::inventory::file::TextFile;
use crate::inventory::paths::absolute;

pub fn environment(directory: PathBuf) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(limits::JINJA_STEPS_PER_VALUE));
    environment.set_debug(false);
    if let Ok(syntax) = minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).build() {
        environment.set_syntax(syntax);
    }
    environment.remove_global("namespace");
    environment.remove_global("debug");
    environment.set_formatter(|output, _, value| match value.is_none() {
        true => Ok(()),
        false => write!(output, "{value}").map_err(Error::from),
    });
    environment.set_unknown_method_callback(|_, value, method, arguments| text_method(value, method, arguments));
    environment.add_function("lookup", move |plugin: &str, term: &str, options: Kwargs| {
        lookup(plugin, term, &options, &directory)
    });
    environment.add_filter("bool", |value: &Value| Data::text(value.to_string()).as_bool().unwrap_or(false));
    environment.add_filter("mandatory", |value: Value| match value.is_undefined() {
        true => Err(Error::from(ErrorKind::UndefinedError)),
        false => Ok(value),
    });
    environment.add_filter("ternary", |test: &Value, yes: Value, no: Value| if test.is_true() { yes } else { no });
    environment.add_filter("extract", |key: &Value, from: &Value, inner: Option<Value>| {
        let item = from.get_item(key)?;
        inner.map_or(Ok(item.clone()), |inner| item.get_item(&inner))
    });
    environment.add_filter("basename", |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned());
    environment.add_filter("dirname", |path: &str| path.rsplit_once('/').unwrap_or_default().0.to_owned());
    environment.add_filter("expanduser", |path: &str| match path.starts_with('~') {
        true => absolute(Path::new(path), Path::new("")).display().to_string(),
        false => path.to_owned(),
    });
    environment.add_filter("b64decode", |text: &str| {
        let bytes = base64::engine::general_purpose::STANDARD.decode(text.trim()).map_err(|_| refused("not base64"))?;
        Ok::<_, Error>(String::from_utf8_lossy(&bytes).into_owned())
    });
    environment.add_filter("regex_replace", |text: &str, pattern: &str, replacement: &str| {
        let pattern = regex::Regex::new(pattern).map_err(|_| refused("the regular expression is not understood"))?;
        let groups = (1..=9)
            .fold(replacement.replace('$', "$$"), |text, n| text.replace(&format!("\\{n}"), &format!("${{{n}}}")));
        Ok::<_, Error>(pattern.replace_all(text, groups).into_owned())
    });
    environment
}

fn refused(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, why.into())
}

fn lookup(plugin: &str, term: &str, options: &Kwargs, directory: &Path) -> Result<Value, Error> {
    match plugin.trim_start_matches("ansible.builtin.") {
        "env" => {
            let default = options.get::<Option<Value>>("default")?.unwrap_or_else(|| "".into());
            Ok(std::env::var(term).map_or(default, Value::from))
        }
        "file" => {
            let file = TextFile::read(&nearby(term, directory)).map_err(|finding| refused(finding.message))?;
            Ok(file.text.trim_end().into())
        }
        other => Err(refused(format!("the lookup `{other}` is never run; only `env` and `file` are"))),
    }
}

/// Ansible starts a relative path from where it is run. Failing that, the inventory's directory is meant.
pub fn nearby(path: &str, directory: &Path) -> PathBuf {
    let from_here = absolute(Path::new(path), Path::new(""));
    if from_here.exists() { from_here } else { absolute(Path::new(path), directory) }
}

fn text_method(value: &Value, method: &str, arguments: &[Value]) -> Result<Value, Error> {
    let unknown = || Error::from(ErrorKind::UnknownMethod);
    let text = value.as_str().ok_or_else(unknown)?;
    let words: Option<Vec<&str>> = arguments.iter().map(Value::as_str).collect();
    Ok(match (method, words.ok_or_else(unknown)?.as_slice()) {
        ("lower", []) => text.to_lowercase().into(),
        ("upper", []) => text.to_uppercase().into(),
        ("strip", []) => text.trim().into(),
        ("split", []) => text.split_whitespace().collect(),
        ("split", [separator]) => text.split(separator).collect(),
        ("replace", [old, new]) => text.replace(old, new).into(),
        ("startswith", [start]) => text.starts_with(start).into(),
        ("endswith", [end]) => text.ends_with(end).into(),
        _ => return Err(unknown()),
    })
}
