//! The certificates that the hosts hold, and when each expires. It changes nothing.

use anyhow::{Result, ensure};
use futures::future::join_all;
use serde::Serialize;
use time::OffsetDateTime;

use crate::cluster::Cluster;
use crate::cluster::paths::PKI_DIR;
use crate::kube::files;
use crate::remote::{Fleet, Remote, Script};

#[derive(Debug, Serialize)]
pub struct Certificate {
    /// Its path below the PKI folder.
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
        .map(|host| async { (host.name.clone(), async { read(&*fleet.get(&host.name)?).await }.await) });
    join_all(reads).await
}

async fn read(host: &dyn Remote) -> Result<Vec<Certificate>> {
    let listed = host.run(Script::new(format!("cd {PKI_DIR} && printf '%s\\n' *.crt etcd/*.crt"))).await?.text();
    let found = files::read_pki(host, &listed.lines().collect::<Vec<_>>()).await?;
    ensure!(!found.is_empty(), "it holds no certificate");
    let parse = |(name, text): (String, crate::secret::Secret)| {
        let (subject, expires) = crate::pki::expiry(text.expose()).map_err(|error| error.context(name.clone()))?;
        Ok(Certificate { name, subject, expires })
    };
    found.into_iter().map(parse).collect()
}
