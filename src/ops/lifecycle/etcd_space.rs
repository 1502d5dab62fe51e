//! etcd refuses every write once its file has reached the quota, until the alarm is cleared.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::etcd::roster;
use crate::cluster::paths::PKI_DIR;
use crate::event::Change;
use crate::kube::etcd::Etcd;
use crate::kube::text_at;
use crate::ops::{Op, Target};

pub struct EtcdSpace(pub Arc<Target>);

async fn etcdctl(member: &Target, words: &str) -> Result<()> {
    let login = "--cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key --command-timeout 10m";
    member
        .change(&format!("cd {PKI_DIR}/etcd; etcdctl --endpoints https://127.0.0.1:2379 {login} {words}"))
        .await
        .map(drop)
}

#[async_trait]
impl Op for EtcdSpace {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let goal = &self.0.goal;
        let status = Etcd { host: &*roster(goal, "").await?.0, tls: &goal.etcd_tls }.status().await?;
        let is_full = status["errors"].to_string().contains("NOSPACE");
        Ok(Vec::from_iter(is_full.then(|| Change::new("compact and defragment etcd, and clear its NOSPACE alarm"))))
    }

    async fn apply(&mut self) -> Result<()> {
        let goal = &self.0.goal;
        let host = roster(goal, "").await?.0;
        let (etcd, first) = (Etcd { host: &*host, tls: &goal.etcd_tls }, self.0.on(host.host()));
        let revision: u64 = text_at(&etcd.status().await?, "/header/revision").parse()?;
        match etcdctl(&first, &format!("compact --physical {revision}")).await {
            Err(error) if !error.to_string().contains("has been compacted") => return Err(error),
            _ => {}
        }
        for (member, _) in &goal.etcd {
            etcdctl(&self.0.on(member), "defrag").await?;
        }
        etcdctl(&first, "alarm disarm").await?;
        let advice = "etcd is still full: raise `kubernetes.etcd_flags.quota-backend-bytes`";
        etcd.put("/installer/space", "").await.context(advice)
    }
}
