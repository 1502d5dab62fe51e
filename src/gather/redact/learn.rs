//! Finds the values that could be secrets, in the inventory and its files and in the cluster's objects.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

use super::known::{Known, is_word};
use super::shapes::names_a_secret;
use super::{Redactor, harmless, settings};
use crate::cluster::Cluster;
use crate::kube::text_at;

/// Of a value that is not known to be a secret. Shorter ones are user names, ports and the like.
const SHORTEST: usize = 6;
/// A longer value is a file or a script, which no log repeats whole.
const LONGEST: usize = 4096;

static WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"[^\s"'`;,&?(){}<>|\\]+"#).expect("a valid pattern"));

/// The value, and those of its parts that a program could log by themselves.
fn parts(value: &str) -> BTreeSet<&str> {
    let mut parts = BTreeSet::from_iter(Some(value.trim()).filter(|it| it.len() <= LONGEST));
    let looks_random = |part: &&str| {
        let (letters, digits) = (part.matches(char::is_alphabetic).count(), part.matches(char::is_numeric).count());
        part.len() >= 8 && letters > 0 && digits > 0 && !harmless::setting("", part)
    };
    let mut before = "";
    for word in WORDS.find_iter(value).map(|found| found.as_str()) {
        let (name, rest) = word.split_once('=').unwrap_or((before.trim_end_matches(':'), word));
        if word.contains('=') && !harmless::setting(name, rest) || names_a_secret(name) || name.ends_with("pass") {
            parts.insert(rest);
        }
        let login = word.rsplit_once('@').map(|(login, _)| login.split_once("://").map_or(login, |(_, login)| login));
        parts.extend(login.and_then(|login| Some(login.split_once(':')?.1)));
        parts.extend(word.split(['=', ':', '/', '@']).filter(looks_random));
        before = word;
    }
    parts.retain(|part| part.len() >= SHORTEST);
    parts
}

fn secret_values(secret: &Value) -> Vec<(&String, String)> {
    let fields = |key: &str| secret[key].as_object().into_iter().flatten();
    let plain = fields("stringData").filter_map(|(name, text)| Some((name, text.as_str()?.to_owned())));
    let decode = |data: &Value| String::from_utf8(BASE64_STANDARD.decode(data.as_str()?).ok()?).ok();
    let all = plain.chain(fields("data").filter_map(|(name, data)| Some((name, decode(data)?))));
    // Keys are known by their form, and certificates are public.
    all.filter(|(_, text)| !text.contains("-----BEGIN ")).collect()
}

/// The strings under these keys, at any depth.
fn strings_at(value: &Value, keys: &[&str], is_inside: bool, found: &mut BTreeSet<String>) {
    match value {
        Value::String(text) if is_inside => drop(found.insert(text.clone())),
        Value::Array(items) => items.iter().for_each(|item| strings_at(item, keys, is_inside, found)),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| strings_at(it, keys, is_inside || keys.contains(&key.as_str()), found));
        }
        _ => {}
    }
}

/// A file that cannot be read is reported by the step that needs it.
fn documents(path: &Path) -> Vec<Value> {
    let in_directory = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let texts = in_directory.chain([path.to_owned()]).filter_map(|file| crate::store::read_text(&file).ok());
    texts.flat_map(|text| serde_saphyr::from_multiple::<Value>(&text).unwrap_or_default()).collect()
}

impl Redactor {
    pub(super) fn learn_inventory(&mut self, cluster: &Cluster) {
        cluster.secrets().iter().for_each(|secret| self.add(secret.expose()));
        let kubernetes = &cluster.kubernetes;
        let flags = [
            &kubernetes.api_server_flags,
            &kubernetes.controller_manager_flags,
            &kubernetes.scheduler_flags,
            &kubernetes.etcd_flags,
        ];
        flags.into_iter().flatten().for_each(|(name, value)| self.learn_values(name, &value.as_str().into()));
        cluster.catalog.sources.iter().flat_map(|source| &source.spec).for_each(|(key, it)| self.learn_values(key, it));
        let mut manifests = Vec::new();
        for service in &cluster.catalog.services {
            if let Some(helm) = &service.helm {
                helm.values.iter().for_each(|(key, value)| self.learn_values(key, value));
                helm.values_files.iter().flat_map(|file| documents(file)).for_each(|it| self.learn_values("", &it));
            }
            for mut document in service.manifests.iter().flat_map(|path| documents(path)) {
                match document["items"].as_array_mut() {
                    Some(items) => manifests.append(items),
                    None => manifests.push(document),
                }
            }
        }
        self.learn_objects(&mut manifests);
        let services = cluster.catalog.services.iter().flat_map(|it| [it.name.clone(), it.namespace().to_owned()]);
        let hosts = cluster.hosts.iter().map(|host| host.name.clone());
        self.values.forget(&services.chain(hosts).chain([cluster.name.clone()]).collect());
    }

    /// Every value in a tree of settings. `name` is its key.
    fn learn_values(&mut self, name: &str, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.learn_values(name, item)),
            Value::Object(fields) => {
                let own_name = value["name"].as_str();
                for (key, field) in fields {
                    self.learn_values(own_name.filter(|_| key == "value").unwrap_or(key), field);
                }
            }
            Value::Number(number) => self.learn_values(name, &number.to_string().into()),
            Value::String(text) if !harmless::setting(name, text) => {
                parts(text).into_iter().for_each(|part| self.values.add(part));
                if names_a_secret(name) && !is_word(text) {
                    self.add(text);
                }
            }
            _ => {}
        }
    }

    /// Takes the settings out of the objects, and remembers them and the Secrets' values for the logs that repeat them.
    pub fn learn_objects<'a>(&mut self, objects: impl IntoIterator<Item = &'a mut Value>) {
        let (mut names, mut labels) = (BTreeSet::new(), BTreeSet::new());
        for object in objects {
            let namespace = text_at(object, "/metadata/namespace").to_owned();
            if object["kind"] == "Secret" {
                let values = secret_values(object).into_iter().filter(|(name, it)| !harmless::setting(name, it));
                values.for_each(|(name, value)| self.learn_setting(&namespace, name, &value));
                continue;
            }
            settings::take_out(object, &mut |name, value| self.learn_setting(&namespace, name, value));
            strings_at(object, &["name", "namespace", "image", "mountPath", "secretName"], false, &mut names);
            strings_at(object, &["labels"], false, &mut labels);
        }
        // Masking these would hide nothing, and make the objects look alike.
        self.values.forget(&names);
        names.extend(labels);
        self.words.values_mut().chain([&mut self.settings]).for_each(|known| known.forget(&names));
    }

    fn learn_setting(&mut self, namespace: &str, name: &str, value: &str) {
        for part in parts(value) {
            match is_word(part) && !names_a_secret(name) {
                true => self.words.entry(namespace.to_owned()).or_insert_with(Known::of_whole_words).add(part),
                false => self.settings.add(part),
            }
        }
    }
}
