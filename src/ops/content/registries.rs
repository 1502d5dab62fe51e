//! How containerd reaches each registry: the same servers, CAs and logins as the installer's own pulls.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::{File, HEADER};
use crate::artifacts::endpoints;
use crate::cluster::Registry;

pub const DIRECTORY: &str = "/etc/containerd/certs.d";

/// containerd reads these at each pull, so a change needs no restart.
pub fn files(registries: &BTreeMap<String, Registry>, with_logins: bool) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for name in registries.keys() {
        let (mut tables, mut has_login) = (Vec::new(), false);
        for (index, endpoint) in endpoints(registries, name)?.iter().enumerate() {
            let mut table = json!({"capabilities": ["pull", "resolve"], "override_path": true});
            if let Some(ca) = &endpoint.ca {
                let path = format!("{DIRECTORY}/{name}/installer-ca-{index}.pem");
                files.push(File::public(&path, certificates(&crate::store::read_bytes(ca)?)));
                table["ca"] = path.into();
            }
            if let Some((user, password)) = endpoint.login.as_ref().filter(|_| with_logins) {
                let login = BASE64_STANDARD.encode(format!("{user}:{}", password.expose()));
                (table["header"], has_login) = (json!({"authorization": format!("Basic {login}")}), true);
            }
            tables.push((endpoint.url.to_string(), table));
        }
        // The last resort is written at the top level.
        let Some((server, mut hosts)) = tables.pop() else { continue };
        hosts["server"] = server.into();
        let mut text = format!("{HEADER}{}", toml::to_string(&hosts)?);
        // containerd 1.7 silently ignores a file that has no such table.
        text += "[host]\n";
        for (url, table) in tables {
            text += &toml::to_string(&json!({"host": {url: table}}))?;
        }
        let file = if has_login { File::secret } else { File::public };
        files.push(file(format!("{DIRECTORY}/{name}/hosts.toml"), text));
    }
    Ok(files)
}

/// The `registry.configs` table of containerd's CRI plugin, which goes by the server that is asked.
pub fn logins(registries: &BTreeMap<String, Registry>) -> Result<Map<String, Value>> {
    let mut logins = Map::new();
    for name in registries.keys() {
        for endpoint in endpoints(registries, name)? {
            if let Some((user, password)) = &endpoint.login {
                logins.insert(endpoint.authority(), json!({"auth": {"username": user, "password": password.expose()}}));
            }
        }
    }
    Ok(logins)
}

/// Leaves out the private key that is often kept in the same file.
fn certificates(pem: &[u8]) -> String {
    const END: &str = "-----END CERTIFICATE-----";
    let text = crate::text::decode(pem).unwrap_or_default();
    let blocks = text.split_inclusive(END).filter(|block| block.ends_with(END));
    blocks.filter_map(|block| Some(format!("{}\n", &block[block.rfind("-----BEGIN CERTIFICATE-----")?..]))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_keep_their_order_and_the_password_stays_out_of_public_files() {
        let settings = "['docker.io']\nmirrors = ['https://z.test/v2/hub', 'http://a.test:5000']\n\
                        username = 'me'\npassword = 'hunter2'";
        let registries = toml::from_str(settings).unwrap();
        let text = &files(&registries, false).unwrap()[0].text;
        let at = |part| text.find(part).unwrap_or_else(|| panic!("no {part} in {text}"));
        assert!(at("server = \"https://registry-1.docker.io/v2\"") < at("[host.\"https://z.test/v2/hub\"]"));
        text.parse::<toml::Table>().unwrap();
        assert!(at("z.test") < at("[host.\"http://a.test:5000/v2\"]") && !text.contains("hunter2"));
        assert_eq!(Vec::from_iter(logins(&registries).unwrap().keys()), ["z.test", "a.test:5000"]);

        let file = files(&registries, true).unwrap().remove(0);
        let hosts: toml::Table = file.text.parse().unwrap();
        let sent = &hosts["host"]["https://z.test/v2/hub"]["header"]["authorization"];
        assert_eq!((sent.as_str(), hosts.get("header"), file.mode), (Some("Basic bWU6aHVudGVyMg=="), None, 0o600));
    }

    #[test]
    fn a_registry_without_mirrors_still_has_a_host_table() {
        let text = &files(&[("own.test".to_owned(), Registry::default())].into(), false).unwrap()[0].text;
        assert!(text.parse::<toml::Table>().unwrap()["host"].is_table());
    }

    #[test]
    fn a_key_beside_the_ca_is_not_copied() {
        let block = |kind: &str| format!("-----BEGIN {kind}-----\nAAAA\n-----END {kind}-----\n");
        let (key, certificate) = (block("PRIVATE KEY"), block("CERTIFICATE"));
        assert_eq!(certificates(format!("{key}{certificate}{key}").as_bytes()), certificate);
    }
}
