//! The certificates that the hosts and the cluster hold, and when each expires. It changes nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use serde::Serialize;
use time::OffsetDateTime;

use crate::cluster::Cluster;
use crate::cluster::paths::PKI_DIR;
use crate::host::{Fleet, HostClient};
use crate::kube::Api;
use crate::ops::TlsSecret;

const API_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize)]
pub struct Certificate {
    /// Its path below the PKI directory, or its Secret's namespace and name.
    pub name: String,
    pub subject: String,
    #[serde(with = "time::serde::rfc3339")]
    pub expires: OffsetDateTime,
}

/// By host, sorted.
pub async fn held(cluster: &Cluster, fleet: &Fleet) -> Vec<(String, Result<Vec<Certificate>>)> {
    let mut hosts = [cluster.control_plane(), cluster.nodes()].concat();
    hosts.sort_by_key(|host| &host.name);
    hosts.dedup_by_key(|host| &host.name);
    let reads = hosts
        .into_iter()
        .map(|host| async { (host.name.clone(), async { read(&fleet.get(&host.name)?).await }.await) });
    join_all(reads).await
}

async fn read(host: &HostClient) -> Result<Vec<Certificate>> {
    let listed = host.list(&[(PKI_DIR, "*.crt"), (PKI_DIR, "etcd/*.crt")]).await?;
    let names: Vec<&str> = listed.keys().filter_map(|path| path.strip_prefix(PKI_DIR)?.strip_prefix('/')).collect();
    let found = host.read_pki(&names).await?;
    ensure!(!found.is_empty(), "it holds no certificate");
    found.into_iter().map(|(name, text)| parse(name, text.expose())).collect()
}

/// Those in Secrets, sorted. Only they need the API.
pub async fn in_secrets(cluster: &Cluster, fleet: &Fleet) -> Result<Vec<Certificate>> {
    let secrets = TlsSecret::all(cluster);
    if secrets.is_empty() {
        return Ok(Vec::new());
    }
    let read = async {
        let (api, mut found) = (Api::connect(cluster, fleet).await?, BTreeMap::new());
        for secret in secrets {
            if let Some(held) = secret.read(&api).await? {
                found.insert(format!("{}/{}", secret.namespace, secret.name), held.cert);
            }
        }
        found.into_iter().map(|(name, text)| parse(name, &text)).collect()
    };
    tokio::time::timeout(API_TIMEOUT, read).await.ok().context("the API does not answer")?
}

fn parse(name: String, pem: &str) -> Result<Certificate> {
    let (subject, expires) = crate::pki::expiry(pem).with_context(|| name.clone())?;
    Ok(Certificate { name, subject, expires })
}
