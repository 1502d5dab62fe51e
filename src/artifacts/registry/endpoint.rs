//! The servers behind a registry's name, and which of them gets which password.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use reqwest::Url;

use crate::artifacts::http;
use crate::cluster::Registry;
use crate::secret::Secret;

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// The root of its API. It ends in `/v2`.
    pub url: Url,
    pub is_mirror: bool,
    pub ca: Option<PathBuf>,
    pub login: Option<(String, Secret)>,
}

impl Endpoint {
    /// The host, and the port where it is not the scheme's own.
    pub fn authority(&self) -> String {
        authority(&self.url)
    }
}

fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

fn login(settings: &Registry) -> Option<(String, Secret)> {
    Some((settings.username.clone()?, settings.password.clone().unwrap_or_default()))
}

/// The mirrors in order, and then the registry itself.
///
/// A password that is written beside mirrors is theirs, and is kept from the registry. A mirror with an entry of its
/// own uses that instead.
pub fn endpoints(registries: &BTreeMap<String, Registry>, name: &str) -> Result<Vec<Endpoint>> {
    let settings = registries.get(name).cloned().unwrap_or_default();
    let (mut all, mut own_login) = (Vec::new(), login(&settings));
    for mirror in &settings.mirrors {
        let url = api_root(mirror).with_context(|| format!("a mirror of {name}"))?;
        let entry = registries.get(&authority(&url));
        if entry.is_none() {
            own_login = None;
        }
        let ca = entry.and_then(|entry| entry.ca.clone()).or(settings.ca.clone());
        all.push(Endpoint { url, is_mirror: true, ca, login: login(entry.unwrap_or(&settings)) });
    }
    let is_local = matches!(name.split(':').next(), Some("localhost" | "127.0.0.1"));
    let scheme = if is_local && settings.ca.is_none() { "http" } else { "https" };
    let host = if name == "docker.io" { "registry-1.docker.io" } else { name };
    let url = api_root(&format!("{scheme}://{host}")).with_context(|| format!("the registry {name}"))?;
    // A registry that is listed as its own mirror, as for plain HTTP, is not asked twice.
    if all.iter().all(|mirror| mirror.authority() != authority(&url)) {
        all.push(Endpoint { url, is_mirror: false, ca: settings.ca, login: own_login });
    }
    Ok(all)
}

/// A mirror that names `/v2` itself, as a project of Harbor does, is taken as it is.
fn api_root(base: &str) -> Result<Url> {
    let mut url = http::join(base, "")?;
    // containerd would ignore it, and keep it in a file that all can read.
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "move the login from its URL to `username` and `password`"
    );
    let path = url.path().to_owned();
    url.set_path(&if path.contains("/v2/") { path.trim_end_matches('/').to_owned() } else { format!("{path}v2") });
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logins(toml: &str) -> Vec<(String, Option<String>)> {
        let found = endpoints(&toml::from_str(toml).unwrap(), "docker.io").unwrap();
        found.into_iter().map(|endpoint| (endpoint.url.to_string(), endpoint.login.map(|login| login.0))).collect()
    }

    #[test]
    fn a_password_goes_only_to_the_server_that_it_is_for() {
        let (hub, user) = ("https://registry-1.docker.io/v2".to_owned(), Some("u".to_owned()));
        let mirror = "https://m.test/v2/hub".to_owned();
        let entry = "['docker.io']\nusername = 'u'\n";
        assert_eq!(logins(entry), [(hub.clone(), user.clone())]);
        let entry = format!("{entry}mirrors = ['{mirror}/']\n");
        assert_eq!(logins(&entry), [(mirror.clone(), user.clone()), (hub.clone(), None)]);
        assert_eq!(logins(&format!("{entry}['m.test']")), [(mirror, None), (hub, user)]);
    }
}
