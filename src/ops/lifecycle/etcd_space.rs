//! etcd refuses every write once its file has reached the quota, until the alarm is cleared.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::etcd::roster;
use crate::event::Change;
use crate::kube::etcd::Etcd;
use crate::kube::text_at;
use crate::ops::{Op, Target};

pub struct EtcdSpace(pub Arc<Target>);

#[async_trait]
impl Op for EtcdSpace {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let ctx = &self.0.ctx;
        let status = Etcd { host: &roster(ctx, "").await?.0, tls: &ctx.etcd_tls }.status().await?;
        let is_full = status["errors"].to_string().contains("NOSPACE");
        Ok(Vec::from_iter(is_full.then(|| Change::new("compact and defragment etcd, and clear its NOSPACE alarm"))))
    }

    async fn apply(&mut self) -> Result<()> {
        let ctx = &self.0.ctx;
        let host = roster(ctx, "").await?.0;
        let (etcd, first) = (Etcd { host: &host, tls: &ctx.etcd_tls }, self.0.on(host.name()).client()?);
        let revision: u64 = text_at(&etcd.status().await?, "/header/revision").parse()?;
        match first.etcdctl(&["compact", "--physical", &revision.to_string()]).await {
            Err(error) if !error.to_string().contains("has been compacted") => return Err(error),
            _ => {}
        }
        for (member, _) in &ctx.topology.etcd {
            self.0.on(member).client()?.etcdctl(&["defrag"]).await?;
        }
        first.etcdctl(&["alarm", "disarm"]).await?;
        let advice = "etcd is still full: raise `kubernetes.etcd_flags.quota-backend-bytes`";
        etcd.put("/installer/space", "").await.context(advice)
    }
}
