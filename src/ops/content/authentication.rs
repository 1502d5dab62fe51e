//! What the API server is given for its users: OpenID providers, and the certificate for the public name.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::File;
use super::file::pki_path;
use crate::cluster::{Cluster, OpenId, RESERVED_PREFIXES};
use crate::pki::{Credential, read_certificates};

const CONFIG: &str = "/etc/kubernetes/authentication.json";

pub fn flags(cluster: &Cluster) -> Value {
    let mut flags = json!({});
    if !cluster.access.openid.is_empty() {
        flags["authentication-config"] = CONFIG.into();
    }
    // For that name alone: nodes and pods trust only the cluster's CA, whatever else the certificate covers.
    if let (Some(_), Some(name)) = (&cluster.api.certificate, &cluster.api.public_name) {
        flags["tls-sni-cert-key"] = format!("{},{}:{name}", pki_path("public.crt"), pki_path("public.key")).into();
    }
    flags
}

pub fn files(cluster: &Cluster) -> Result<Vec<File>> {
    let mut files = Vec::new();
    if !cluster.access.openid.is_empty() {
        let all = &cluster.access.openid;
        let providers = all.iter().map(|openid| provider(openid, all)).collect::<Result<Vec<_>>>()?;
        let (version, kind) = ("apiserver.config.k8s.io/v1beta1", "AuthenticationConfiguration");
        files.push(File::json(CONFIG, &json!({"apiVersion": version, "kind": kind, "jwt": providers})));
    }
    if let (Some(supplied), Some(name)) = (&cluster.api.certificate, &cluster.api.public_name) {
        let Credential { cert, key } = Credential::read(supplied, name).context("api.certificate")?;
        files.extend([File::secret(pki_path("public.key"), key.expose()), File::public(pki_path("public.crt"), cert)]);
    }
    Ok(files)
}

fn provider(openid: &OpenId, all: &[OpenId]) -> Result<Value> {
    let prefix = openid.prefix();
    // With a prefix that is empty, or the start of another, a token could name `system:masters` or another's user.
    let longer = all.iter().map(OpenId::prefix).filter(|other| other.starts_with(prefix) && *other != prefix);
    let reserved: Vec<&str> = RESERVED_PREFIXES.into_iter().chain(longer).collect();
    let mut provider = json!({
        "issuer": {"url": openid.issuer, "audiences": [openid.client_id]},
        "claimMappings": {"username": {"claim": openid.username_claim.as_deref().unwrap_or("sub"), "prefix": prefix}},
        "userValidationRules": [{
            "expression": format!(
                "{}.all(p, !user.username.startsWith(p) && user.groups.all(g, !g.startsWith(p)))",
                json!(reserved)
            ),
            "message": format!("names that start with {} are reserved", reserved.join(" or ")),
        }],
    });
    if let Some(claim) = &openid.groups_claim {
        provider["claimMappings"]["groups"] = json!({"claim": claim, "prefix": prefix});
    }
    if let Some(ca) = &openid.ca {
        provider["issuer"]["certificateAuthority"] = read_certificates(ca)?.into();
    }
    Ok(provider)
}
