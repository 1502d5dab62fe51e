//! Masks secrets in text, objects and findings before they are written or shown.

mod harmless;
mod known;
mod learn;
mod settings;
mod shapes;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::kube::text_at;
use crate::secret::Secret;
use known::Known;

/// Masking a shorter text everywhere would destroy the evidence, and show what the secret is.
const SHORTEST: usize = 4;
/// Fields that hold one of Kubernetes' own words, which a setting may happen to equal.
const FIXED_WORDS: [&str; 8] = ["apiVersion", "kind", "type", "reason", "phase", "status", "state", "effect"];

/// Masks the values that it has learnt, and whatever has the form or the label of a secret.
#[derive(Clone)]
pub struct Redactor {
    secrets: Known,
    /// The inventory's flags and Helm values.
    values: Known,
    /// What objects are configured with.
    settings: Known,
    /// By namespace, the settings that are ordinary words. Masked everywhere, one could hide any fault in the cluster.
    words: BTreeMap<String, Known>,
}

impl Default for Redactor {
    fn default() -> Self {
        let (values, settings) = (Known::of_whole_words(), Known::of_whole_words());
        Self { secrets: Known::default(), values, settings, words: BTreeMap::new() }
    }
}

impl Redactor {
    /// Knows the values of the inventory, of its Helm releases and of its manifests.
    pub fn new(cluster: &Cluster) -> Self {
        let mut redactor = Self::default();
        redactor.learn_inventory(cluster);
        redactor
    }

    pub fn add(&mut self, secret: &str) {
        if secret.trim().len() >= SHORTEST {
            self.secrets.add(secret.trim());
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.text_in("", text)
    }

    /// For text that comes from a namespace's pods.
    pub fn text_in(&self, namespace: &str, text: &str) -> String {
        let words = self.words.get(namespace).filter(|_| !namespace.is_empty());
        let known = [&self.secrets, &self.values, &self.settings].into_iter().chain(words);
        shapes::masked(&known.fold(text.to_owned(), |text, known| known.masked(&text)))
    }

    /// Masks inside the strings, so that the document stays valid.
    pub fn value(&self, value: &mut Value) {
        self.value_in("", value);
    }

    fn value_in(&self, namespace: &str, value: &mut Value) {
        let own = text_at(value, "/metadata/namespace").to_owned();
        let namespace = if own.is_empty() { namespace } else { &own };
        match value {
            Value::String(text) => *text = self.text_in(namespace, text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value_in(namespace, item)),
            Value::Object(map) => {
                for (key, item) in map {
                    match item {
                        Value::String(text) if shapes::names_a_secret(key) => *text = Secret::MASK.into(),
                        Value::String(text) if FIXED_WORDS.contains(&key.as_str()) && !text.contains(' ') => {
                            *text = self.secrets.masked(text);
                        }
                        _ => self.value_in(namespace, item),
                    }
                }
            }
            _ => {}
        }
    }

    pub fn finding(&self, finding: Finding) -> Finding {
        Finding {
            message: self.text(&finding.message),
            evidence: finding.evidence.iter().map(|line| self.text(line)).collect(),
            fix: self.text(&finding.fix),
            consequences: finding.consequences.into_iter().map(|effect| self.finding(effect)).collect(),
            ..finding
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn learnt(mut objects: Vec<Value>) -> (Redactor, Value) {
        let mut redactor = Redactor::default();
        redactor.learn_objects(&mut objects);
        redactor.value(&mut objects[0]);
        (redactor, objects.remove(0))
    }

    #[test]
    fn a_pod_keeps_only_harmless_settings_and_its_logs_none_of_the_others() {
        let container = json!({
            "env": [{"name": "FLAVOUR", "value": "Zq81mfkA"}, {"name": "WORKERS", "value": "4"}],
            "command": ["sh", "-c", "redis-server --requirepass abracadabra; echo connection refused"],
            "args": ["--etcd-servers=https://m1:2379", "--seed=opensesame", "-pXk29dmq7", "--port", "80", "--with", "a:b"],
        });
        let pod = json!({"metadata": {"namespace": "team"}, "spec": container});
        let secret = json!({"kind": "Secret", "data": {"password": "c3dvcmRmaXNo"}});
        let (redactor, pod) = learnt(vec![pod, secret]);
        let shown = json!({
            "env": [{"name": "FLAVOUR", "value": "*"}, {"name": "WORKERS", "value": "4"}],
            "command": ["sh", "-c", "*"],
            "args": ["--etcd-servers=https://m1:2379", "--seed=*", "*", "--port", "80", "--with", "*"],
        });
        assert_eq!(pod["spec"].to_string().replace(Secret::MASK, "*"), shown.to_string());
        let log = "Zq81mfkA abracadabra opensesame swordfish: connection refused";
        assert_eq!(redactor.text_in("team", log).replace(Secret::MASK, "*"), "* * * *: connection refused");
    }

    #[test]
    fn a_pods_settings_cannot_hide_the_clusters_state() {
        let env = ["refused", "CrashLoopBackOff", "web-server-2"].map(|value| json!({"name": "A", "value": value}));
        let metadata = json!({"namespace": "team", "name": "web-server-2"});
        let (redactor, pod) = learnt(vec![json!({"metadata": metadata, "env": env, "reason": "CrashLoopBackOff"})]);
        assert_eq!((&pod["metadata"], &pod["reason"]), (&metadata, &json!("CrashLoopBackOff")));
        assert_eq!(redactor.text("etcd: connection refused"), "etcd: connection refused");
    }

    #[test]
    fn every_helm_value_and_flag_is_learnt_but_for_the_harmless() {
        let inventory = "kubernetes.etcd_flags = {discovery = 'https://find.example.com/7c1f09aa42'}
            [[catalog.services]]
            name = 'shop'
            helm.values = {a = [{b = 'correct horse'}], pin = 48213977, image = {repository = 'example/shop'}}";
        let redactor = Redactor::new(&toml::from_str(inventory).unwrap());
        let masked = redactor.text("example/shop: correct horse, 48213977, 7c1f09aa42");
        assert_eq!(masked.replace(Secret::MASK, "*"), "example/shop: *, *, *");
    }
}
