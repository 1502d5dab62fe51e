//! What is particular to a site: where artifacts come from, its proxy, its own additions.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::secret::Secret;

/// Where binaries and images come from. The default is the publishers' releases.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ArtifactSources {
    /// An offline bundle, or a directory with one for each version. `--bundle` replaces it.
    pub bundle: Option<PathBuf>,
    /// The URL of an unpacked bundle on an HTTP server.
    #[schemars(with = "Option<Secret>")]
    pub mirror: Option<String>,
    /// A server to use in place of `https://dl.k8s.io`, such as a caching proxy of it.
    #[schemars(with = "Option<Secret>")]
    pub kubernetes_url: Option<String>,
    /// A server to use in place of `https://github.com`.
    #[schemars(with = "Option<Secret>")]
    pub github_url: Option<String>,
    /// A server to use in place of `https://get.helm.sh`.
    #[schemars(with = "Option<Secret>")]
    pub helm_url: Option<String>,
    /// SHA-256 checksums that replace the pinned or published ones, by the path of a download on its server or an image's name.
    pub checksums: BTreeMap<String, String>,
    /// Whether hosts fetch binaries and images from each other while a run lasts, on port 32767 and unencrypted. On unless set.
    pub host_to_host: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Registry {
    /// URLs that are tried before the registry itself.
    pub mirrors: Vec<String>,
    /// A PEM file with the CA of the registry and its mirrors.
    pub ca: Option<PathBuf>,
    /// The login for the mirrors where there are any, and otherwise for the registry.
    pub username: Option<String>,
    /// Its password or token.
    pub password: Option<Secret>,
}

/// The HTTP proxy that hosts use for packages and images.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Proxy {
    /// The URL of the proxy for `http://`.
    #[schemars(with = "Option<Secret>")]
    pub http: Option<String>,
    /// The URL of the proxy for `https://`.
    #[schemars(with = "Option<Secret>")]
    pub https: Option<String>,
    /// Exceptions besides the cluster's own hosts, names and ranges.
    pub no_proxy: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    /// Ids of checks whose errors become warnings.
    pub skip: Vec<String>,
}

/// The site's own additions, relative to the inventory.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    /// Playbooks that add phases.
    pub playbooks: Option<PathBuf>,
    /// Templates that replace built-in ones of the same name, or add to them.
    pub templates: Option<PathBuf>,
    /// Log-pattern rules for diagnosis.
    pub rules: Option<PathBuf>,
    /// A file with more Kubernetes releases, or other components for ours.
    pub releases: Option<PathBuf>,
}

pub(super) fn add_secrets_of_urls(value: &Value, secrets: &mut Vec<Secret>) {
    match value {
        Value::String(text) if text.contains("://") => secrets.extend(secrets_in(text)),
        Value::Array(items) => items.iter().for_each(|item| add_secrets_of_urls(item, secrets)),
        Value::Object(fields) => fields.values().for_each(|field| add_secrets_of_urls(field, secrets)),
        _ => {}
    }
}

/// As they are written: the password of `scheme://user:password@host`, a token in the user's place, and the query's values.
fn secrets_in(url: &str) -> impl Iterator<Item = Secret> {
    let login = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')).map(|(login, _)| login);
    let password = login.map(|login| match login.split_once(':') {
        Some((token, "" | "x-oauth-basic")) => token,
        Some((_, password)) => password,
        None => login,
    });
    let query = url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
    let values = query.filter_map(|pair| pair.rsplit('=').find(|value| value.len() >= 8));
    password.into_iter().chain(values).map(Secret::new)
}

#[cfg(test)]
mod tests {
    #[test]
    fn passwords_in_urls_count_as_secrets() {
        let inventory = "proxy.http = 'http://me:a@b:c@proxy:3128'\nartifacts.mirror = 'https://files:8443/k8s'";
        let secrets = toml::from_str::<crate::cluster::Cluster>(inventory).unwrap().secrets();
        assert_eq!(secrets, [super::Secret::new("a@b:c")]);
    }
}
