//! The API server's `EncryptionConfiguration`. Its first key encrypts, and any of them decrypts.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::secret::random;

pub const FILE: &str = "encryption.json";
const KEYS: &str = "/resources/0/providers/0/secretbox/keys";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EncryptionKey {
    /// etcd stores it in front of each value.
    pub name: String,
    secret: String,
}

impl EncryptionKey {
    pub fn generate(name: String) -> Self {
        Self { name, secret: BASE64_STANDARD.encode(random::<32>()) }
    }
}

pub fn generate() -> String {
    let config = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{
            "resources": ["secrets"],
            "providers": [{"secretbox": {"keys": [EncryptionKey::generate("key1".to_owned())]}}, {"identity": {}}],
        }],
    });
    format!("{config:#}\n")
}

/// Errors never quote the file.
pub fn keys(text: &str) -> Result<Vec<EncryptionKey>> {
    let config: Value = serde_json::from_str(text).unwrap_or_default();
    let is_ours = config["resources"].as_array().is_some_and(|all| all.len() == 1)
        && config["resources"][0]["resources"] == json!(["secrets"]);
    let keys = config.pointer(KEYS).and_then(|keys| Vec::deserialize(keys).ok());
    keys.filter(|keys| is_ours && !keys.is_empty()).with_context(|| format!("{FILE} was not written by the installer"))
}

pub fn with_keys(text: &str, keys: &[EncryptionKey]) -> Result<String> {
    let mut config: Value = serde_json::from_str(text).unwrap_or_default();
    *config.pointer_mut(KEYS).with_context(|| format!("{FILE} has no secretbox keys"))? = json!(keys);
    Ok(format!("{config:#}\n"))
}
