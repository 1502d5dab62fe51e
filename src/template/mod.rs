//! Templates of configuration files, units and manifests. They are built in, and a site can replace any.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use handlebars::{Handlebars, handlebars_helper};
use include_dir::{Dir, include_dir};
use serde_json::Value;

use crate::finding::{BadInput, Finding, Id, Location};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

#[derive(Clone)]
pub struct Templates {
    registry: Handlebars<'static>,
    sources: BTreeMap<String, String>,
}

/// One word of a systemd command line, whatever it holds.
pub fn unit_word(word: &str) -> String {
    let escaped = word.replace('%', "%%").replace('$', "$$");
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=/.,:@+*".contains(c)) {
        return escaped;
    }
    format!("\"{}\"", escaped.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r"))
}

handlebars_helper!(JsonHelper: |value: Json| value.to_string());
handlebars_helper!(WordHelper: |text: str| unit_word(text));

impl Templates {
    pub fn load(site: Option<&Path>) -> Result<Self, BadInput> {
        let mistake = |message: String| Finding::error(Id::TemplateInvalid, message);
        let mut sources = BTreeMap::new();
        collect(&BUILT_IN, &mut sources);
        if let Some(directory) = site {
            let fix = "Point `site.templates` at a directory of text files.";
            sources
                .extend(crate::store::read_directory(directory).map_err(|error| mistake(error.to_string()).fix(fix))?);
        }
        let mut registry = Handlebars::new();
        registry.set_strict_mode(true);
        registry.register_escape_fn(handlebars::no_escape);
        registry.register_helper("json", Box::new(JsonHelper));
        registry.register_helper("word", Box::new(WordHelper));
        // Scripts are plain bash, and get their values as variables.
        let mistakes: Vec<Finding> = sources
            .iter()
            .filter(|(name, _)| !name.ends_with(".sh"))
            .filter_map(|(name, text)| {
                let error = registry.register_template_string(name, text).err()?;
                let file = site.unwrap_or(Path::new("templates")).join(name).display().to_string();
                let location = Location { file, line: error.pos().map_or(0, |(line, _)| line) };
                Some(mistake(error.reason().to_string()).at(location).fix("Correct the Handlebars syntax."))
            })
            .collect();
        if mistakes.is_empty() { Ok(Self { registry, sources }) } else { Err(BadInput(mistakes)) }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.sources.keys().map(String::as_str)
    }

    pub fn is_built_in(&self, name: &str) -> bool {
        BUILT_IN.get_file(name).and_then(|file| file.contents_utf8()) == self.sources.get(name).map(String::as_str)
    }

    pub fn source(&self, name: &str) -> Result<&str> {
        self.sources.get(name).map(String::as_str).with_context(|| format!("there is no template {name}"))
    }

    pub fn render(&self, name: &str, data: &Value) -> Result<String> {
        if name.ends_with(".sh") {
            return self.source(name).map(str::to_owned);
        }
        Ok(self.registry.render(name, data)?)
    }
}

fn collect(dir: &Dir<'_>, sources: &mut BTreeMap<String, String>) {
    for file in dir.files() {
        sources.insert(file.path().display().to_string(), file.contents_utf8().unwrap_or_default().to_owned());
    }
    dir.dirs().for_each(|below| collect(below, sources));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flag_stays_one_word_of_a_unit() {
        assert_eq!(unit_word("--a=b,c"), "--a=b,c");
        assert_eq!(unit_word("--a=5% $HOME \"x\"\nUser=y"), r#""--a=5%% $$HOME \"x\"\nUser=y""#);
        assert_eq!(unit_word(";"), "\";\"");
    }

    #[test]
    fn a_site_replaces_a_template_and_unknown_values_are_errors() {
        let site = tempfile::tempdir().unwrap();
        std::fs::write(site.path().join("haproxy.cfg"), "{{value}}\r\n").unwrap();
        let templates = Templates::load(Some(site.path())).unwrap();
        assert_eq!(templates.render("haproxy.cfg", &json!({"value": "a=<b>"})).unwrap(), "a=<b>\n");
        assert!(templates.render("haproxy.cfg", &json!({})).is_err());
    }
}
