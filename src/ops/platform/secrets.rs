//! Secrets that hold certificates and logins.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::kube::Api;
use crate::pki::{Ca, Credential, LEAF_LIFETIME, Leaf};
use crate::secret::Secret;

pub fn object(name: &str, fields: &[(&str, &str)]) -> Value {
    let encoded = fields.iter().map(|(key, text)| ((*key).to_owned(), BASE64_STANDARD.encode(text).into()));
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": encoded.collect::<Map<_, _>>()})
}

/// A Secret with `ca.crt`, `tls.crt` and `tls.key`. The certificate that the cluster has is kept while it is right.
pub async fn issued(api: &Api, namespace: &str, name: &str, leaf: &Leaf, ca: &Ca) -> Result<Value> {
    let held = api.find(&format!("/api/v1/namespaces/{namespace}/secrets/{name}")).await?;
    let field = |key: &str| String::from_utf8(BASE64_STANDARD.decode(held.as_ref()?["data"][key].as_str()?).ok()?).ok();
    let held = field("tls.crt").zip(field("tls.key")).map(|(cert, key)| Credential { cert, key: Secret::new(key) });
    let Credential { cert, key } = match held.filter(|held| leaf.accepts(held, ca).is_ok()) {
        Some(held) => held,
        None => ca.issue(leaf, LEAF_LIFETIME)?,
    };
    Ok(object(name, &[("ca.crt", &ca.cert), ("tls.crt", &cert), ("tls.key", key.expose())]))
}
