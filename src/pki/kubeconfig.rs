//! Kubeconfig files, written as JSON, which every Kubernetes client reads.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::Credential;

pub enum KubeconfigAuth<'a> {
    /// The file stands alone, and is secret.
    Embedded(&'a Credential),
    /// It names `STEM.crt` and `STEM.key`.
    Files(&'a str),
}

/// With an empty `ca_cert`, clients trust what their system does.
pub fn kubeconfig(cluster: &str, server: &str, ca_cert: &str, user: &str, auth: KubeconfigAuth<'_>) -> String {
    let auth = match auth {
        KubeconfigAuth::Embedded(credential) => json!({
            "client-certificate-data": BASE64_STANDARD.encode(&credential.cert),
            "client-key-data": BASE64_STANDARD.encode(credential.key.expose()),
        }),
        KubeconfigAuth::Files(stem) => {
            json!({"client-certificate": format!("{stem}.crt"), "client-key": format!("{stem}.key")})
        }
    };
    // Unique across clusters, so that several such files can be merged.
    let context = format!("{user}@{cluster}");
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{
            "name": cluster,
            "cluster": {"server": server, "certificate-authority-data": BASE64_STANDARD.encode(ca_cert)},
        }],
        "users": [{"name": context, "user": auth}],
        "contexts": [{"name": context, "context": {"cluster": cluster, "user": context}}],
        "current-context": context,
    });
    format!("{config:#}\n")
}
