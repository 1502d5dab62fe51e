//! Digests of the inventory's settings, by which a run tells what was edited since the last one.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::digest::sha256_hex;
use crate::ops::Inputs;

pub type Digests = BTreeMap<String, String>;

/// Secrets are masked before they are hashed, so a digest gives nothing to guess against.
pub fn digests(inputs: &Inputs) -> Digests {
    let mut digests = Digests::new();
    let mut add = |key: String, value: &Value| digests.insert(key, sha256_hex(value.to_string())[..12].to_owned());
    let cluster = serde_json::to_value(inputs.cluster_with_departing()).unwrap_or_default();
    for (section, value) in cluster.as_object().into_iter().flatten().filter(|(section, _)| *section != "proxy") {
        match value {
            Value::Object(settings) => {
                settings.iter().for_each(|(key, value)| drop(add(format!("{section}.{key}"), value)))
            }
            Value::Array(hosts) => {
                hosts
                    .iter()
                    .for_each(|host| drop(add(format!("host {}", host["name"].as_str().unwrap_or_default()), host)));
            }
            _ => drop(add(section.clone(), value)),
        }
    }
    for (service, objects) in &inputs.manifests {
        let public: Value = objects.iter().filter(|object| object["kind"] != "Secret").cloned().collect();
        add(format!("manifests of {service}"), &public);
    }
    digests
}

pub fn edited<'a>(before: &'a Digests, now: &'a Digests) -> Vec<&'a str> {
    let gone = before.keys().filter(|key| !now.contains_key(*key));
    now.keys().filter(|key| before.get(*key) != now.get(*key)).chain(gone).map(String::as_str).collect()
}
